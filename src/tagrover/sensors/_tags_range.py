"""The tags near a place, and a selection of those that were missed."""

import numpy as np

from tagrover.geometry import Floats, Ints, Mask
from tagrover.jit import kernel


@kernel
def gather(tags: Ints, spans: Ints) -> Ints:
    """The (n, 2) spans of `tags`, joined."""
    total = 0
    for span in spans:
        total += span[1] - span[0]
    near, total = np.empty(total, np.int64), 0
    for span in spans:
        for row in range(span[0], span[1]):
            near[total] = tags[row]
            total += 1
    return near


@kernel
def distances(places: Floats, tags: Ints, centre: Floats) -> Floats:
    metres = np.empty(len(tags), np.float32)
    for i in range(len(tags)):
        metres[i] = np.sqrt((places[tags[i], 0] - centre[0]) ** 2 + (places[tags[i], 1] - centre[1]) ** 2)
    return metres


@kernel
def select_misses(
    near: Ints, importance: Floats, detected: Ints, starts: Ints, scratch: Mask, limit: int, draw: float
) -> tuple[Ints, Ints, Floats]:
    """The inquiry, tag and weight of at most `limit` misses, whose weighted sums are unbiased (systematic sampling).

    Inquiry i missed the tags of `near` that are not in `detected[starts[i] : starts[i + 1]]`. `scratch` has a False
    for each known tag, and is left so. `draw` is uniform in [0, 1).
    """
    missed, count, total = np.empty((len(starts) - 1, len(near)), np.bool_), 0, 0.0
    for i in range(len(missed)):
        for row in range(starts[i], starts[i + 1]):
            scratch[detected[row]] = True
        for k in range(len(near)):
            missed[i, k] = not scratch[near[k]]
            count += missed[i, k]
            total += missed[i, k] * importance[k]
        for row in range(starts[i], starts[i + 1]):
            scratch[detected[row]] = False

    inquiry, tag, weight, chosen = np.empty(limit, np.int64), np.empty(limit, np.int64), np.empty(limit), 0
    for i in range(len(missed)):
        for k in range(len(near)):
            chance = missed[i, k] * (1.0 if count <= limit else min(importance[k] * (limit / total), 1.0))
            draw -= chance
            if draw < 0 and chosen < limit:
                inquiry[chosen], tag[chosen], weight[chosen] = i, near[k], 1 / chance
                chosen, draw = chosen + 1, draw + 1
    return inquiry[:chosen], tag[:chosen], weight[:chosen]
