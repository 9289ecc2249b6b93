"""Lessons as the trainer takes them."""

import math
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from tagrover.geometry import Floats, Ints
from tagrover.learning.cache import Arrays, digest
from tagrover.learning.polar.maps import AMPLE_ROOM_M, BEARINGS, ROOM_RINGS_M, Maps
from tagrover.learning.polar.network import scores, shapes
from tagrover.learning.settings import ModelSettings

_MIRRORED = -np.arange(BEARINGS) % BEARINGS
_SHARPNESS = 40.0  # of the von Mises distribution about the teacher's bearing: about 9° wide
_NEXT_RINGS = slice(1, 3)
_CLEAR_M, _LACK_M = 0.13, 0.03  # the room to keep, and the lack of it that costs as much as a nat
_TIGHT_SHARE, _SQUEEZE = 0.25, 0.4


class PolarSamples:
    loss_name = "Cross-entropy"

    def __init__(self, lessons: Mapping[str, Arrays], model: ModelSettings) -> None:
        """`lessons` by names that stand for their content."""
        self.model, self.key = model, digest(*lessons, model)
        self._maps, self._bearings, self._mirrors, steps = (
            np.concatenate([each[name] for each in lessons.values()])
            for name in ("maps", "bearings", "mirrors", "steps")
        )
        self.episode: Ints = np.repeat(np.arange(len(lessons)), [len(each["maps"]) for each in lessons.values()])
        self.usable: Ints = np.flatnonzero(np.isfinite(self._bearings))
        self.steps = int(steps.sum())

    def untrained(self, rows: Ints) -> nn.Module:
        spreads = {"bias": 0.0, "bearing": 0.1, "score": 0.05, "layer0": 0.15}
        return nn.ParameterDict(
            {
                name: torch.randn(shape) * spreads.get(name, 0.6 / math.sqrt(shape[0]))
                for name, shape in shapes(self.model.width).items()
            }
        )

    def loss(self, network: nn.Module, rows: Ints, rng: np.random.Generator, device: torch.device) -> Tensor:
        """The cross-entropy with the teacher's bearing, plus a price for bearings that come too close to something.

        The teacher never gets into a tight spot, so some are made up, and those have only the price.
        """
        drawn, mirror = self._maps[rows], self._mirrors[rows] & (rng.random(len(rows)) < 0.5)
        drawn[mirror] = drawn[mirror][:, _MIRRORED]
        maps = torch.from_numpy(np.concatenate([drawn, _tight_spots(drawn, rng)], dtype=np.float32)).to(device)
        log_chances = scores(dict(network.named_parameters()), maps, torch).float().log_softmax(1)
        room = AMPLE_ROOM_M - maps[..., _NEXT_RINGS].amax(2) / 255
        lacking = (room.amax(1, keepdim=True).clip(max=_CLEAR_M) - room).clip(0)
        price = -(log_chances - lacking / _LACK_M).logsumexp(1).sum()
        return (price - (self._wanted(rows, mirror).to(device) * log_chances[: len(rows)]).sum()) / len(rows)

    def constant_loss(self, training: Ints, validation: Ints) -> float:
        return float(-self._wanted(validation).mean(0) @ self._wanted(training).mean(0).clip(1e-6).log())

    def _wanted(self, rows: Ints, mirror: np.ndarray | bool = False) -> Tensor:
        bearings = torch.from_numpy(np.where(mirror, -self._bearings[rows], self._bearings[rows]))
        return (_SHARPNESS * torch.cos(torch.arange(BEARINGS) * math.tau / BEARINGS - bearings[:, None])).softmax(1)


def _tight_spots(maps: Maps, rng: np.random.Generator) -> Floats:
    """The obstacles and the faces of two moments together, around a robot that has grown."""
    first, second = maps[rng.integers(len(maps), size=(2, math.ceil(_TIGHT_SHARE * len(maps))))]
    made = np.maximum(first, np.roll(second, rng.integers(BEARINGS), 1)).astype(np.float32)
    made[..., : len(ROOM_RINGS_M)] *= 1 + _SQUEEZE * rng.random((len(made), 1, 1))
    return made.clip(max=255)
