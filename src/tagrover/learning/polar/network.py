"""The polar network: convolutions round the circle of bearings, so that what it learns for one serves all."""

import math
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np

from tagrover.geometry import Floats
from tagrover.learning.polar.maps import BEARINGS, CHANNELS

_SPANS = 1, 1, 2, 4, 8, 2, 1  # how far to either side each layer looks; together they close the circle


def shapes(width: int) -> dict[str, tuple[int, ...]]:
    layers = {f"layer{n}": (3 * (width if n else CHANNELS), width) for n in range(len(_SPANS))}
    return layers | {"bias": (len(_SPANS), width), "bearing": (BEARINGS, width), "score": (width,)}


def scores(weights: Mapping[str, Any], maps: Any, xp: ModuleType = np) -> Any:
    """From (..., BEARINGS, CHANNELS) to a logit for each bearing. It drives in NumPy and trains with `xp=torch`."""
    x = maps / 255
    for n, span in enumerate(_SPANS):
        mixed = xp.concatenate([xp.roll(x, span, -2), x, xp.roll(x, -span, -2)], -1) @ weights[f"layer{n}"]
        x = (x if n else weights["bearing"]) + (mixed + weights["bias"][n]).clip(0)
    return x @ weights["score"]


def best_bearing(logits: Floats) -> float:
    """The middle of the highest peak, in radians. The mean of two ways round an obstacle would lead into it."""
    chance = np.exp(logits - logits.max())
    peak = np.argmax(np.roll(chance, 1) + 1.5 * chance + np.roll(chance, -1)) + np.arange(-1, 2)
    return float(np.average(peak, weights=chance[peak % BEARINGS])) * math.tau / BEARINGS
