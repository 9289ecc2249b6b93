"""The log-likelihood of candidate positions for each tag."""

import numpy as np
from numpy.typing import NDArray

from tagrover.geometry import Ints
from tagrover.jit import kernel
from tagrover.sensors._reader import CELLS_PER_M, LAYERS_PER_M, LOG_CHANCE, LOG_MISS, RSSI, nearest_cell

Singles = NDArray[np.float32]
Words = NDArray[np.int32]
# The sums kept for each candidate. A residual is the RSSI less the model's.
DETECTED, MISSED, MEASURED, RESIDUAL, SQUARED_RESIDUAL = range(5)
_CHANCE_STEP, _MISS_STEP, _RSSI_STEP = np.float32(-1 / 128), np.float32(-1 / 1000), np.float32(-1 / 8)


def compact(packed: Singles) -> tuple[Words, np.float32]:
    """`ReaderModel.packed` as bit fields, since look-ups mostly wait for memory; and the RSSI that these count from."""
    loudest = packed[..., RSSI].max()
    chance, miss = packed[..., LOG_CHANCE] / _CHANCE_STEP, packed[..., LOG_MISS] / _MISS_STEP
    rssi = np.minimum((packed[..., RSSI] - loudest) / _RSSI_STEP, 1023)
    high, middle, low = (np.rint(each).astype(np.int32) for each in (rssi, chance, miss))
    return high << 22 | middle << 12 | low, loudest


@kernel
def _look_up(view: Singles, candidates: Singles, table: Words, shape: tuple[int, ...], words: Words) -> None:
    """`view` is x, y, z, cos, sin, pattern and the factor on distances; `candidates` is (3, k)."""
    x, y, z, cos, sin = view[0], view[1], view[2], view[3], view[4]
    layers, side = np.int32(shape[1]), np.int32(shape[2])
    first_layer = np.int32(view[5]) * layers
    cells_per_m, layers_per_m = CELLS_PER_M * view[6], LAYERS_PER_M * view[6]
    for k in range(len(words)):
        dx, dy = candidates[0, k] - x, candidates[1, k] - y
        column = nearest_cell(cos * dx + sin * dy, cells_per_m, side)
        row = nearest_cell(cos * dy - sin * dx, cells_per_m, side)
        layer = nearest_cell(candidates[2, k] - z, layers_per_m, layers)
        words[k] = ((first_layer + layer) * side + row) * side + column
    for k in range(len(words)):  # apart from the arithmetic, so that that vectorizes
        words[k] = table[np.uint32(words[k])]


@kernel
def sum_evidence(
    candidates: Singles,
    table: Words,
    shape: tuple[int, ...],
    views: Singles,
    hit_spans: Ints,
    hit_view: Ints,
    hit_share: Singles,
    hit_rssi: Singles,
    near_spans: Ints,
    budget: int,
) -> Singles:
    """The five sums, as (tag, sum, k), for (tag, 3, k) candidates. `table` is flattened from `shape`.

    Each tag has a span of the hits, and several spans of the views that could have missed it. Of more than `budget`
    hits, or misses, an even selection stands for all.
    """
    tags, _, size = candidates.shape
    sums = np.zeros((tags, 5, size), np.float32)
    words, last_hit_by = np.empty(size, np.int32), np.full(len(views), -1, np.int32)
    for tag in range(tags):
        out, first, end = sums[tag], hit_spans[tag, 0], hit_spans[tag, 1]
        for hit in range(first, end):
            last_hit_by[hit_view[hit]] = tag
        used = min(end - first, budget)
        for turn in range(used):
            stride = (end - first) / used
            hit = first + int((turn + 0.5) * stride)
            _look_up(views[hit_view[hit]], candidates[tag], table, shape, words)
            read, unread = np.float32(stride * hit_share[hit]), np.float32(stride * (1 - hit_share[hit]))
            rssi, weight = (hit_rssi[hit], read) if np.isfinite(hit_rssi[hit]) else (np.float32(0), np.float32(0))
            for k in range(size):
                out[DETECTED, k] += read * _CHANCE_STEP * np.float32(np.int32(words[k] >> 12 & 1023))
                out[MISSED, k] += unread * _MISS_STEP * np.float32(np.int32(words[k] & 4095))
            for k in range(size):
                residual = rssi - _RSSI_STEP * np.float32(np.int32(words[k] >> 22 & 1023))
                out[MEASURED, k] += weight
                out[RESIDUAL, k] += weight * residual
                out[SQUARED_RESIDUAL, k] += weight * residual * residual

        near = 0
        for span in near_spans[tag]:
            near += span[1] - span[0]
        stride = max(near / budget, 1.0)
        ahead, unread = 0.5 * stride, np.float32(stride)
        for span in near_spans[tag]:
            while span[0] + ahead < span[1]:
                view = span[0] + int(ahead)
                ahead += stride
                if last_hit_by[view] != tag:
                    _look_up(views[view], candidates[tag], table, shape, words)
                    for k in range(size):
                        out[MISSED, k] += unread * _MISS_STEP * np.float32(np.int32(words[k] & 4095))
            ahead -= span[1] - span[0]
    return sums
