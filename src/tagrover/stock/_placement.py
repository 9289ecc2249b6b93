"""The log-likelihood of candidate positions for each tag."""

import numpy as np
from numpy.typing import NDArray

from tagrover.geometry import Ints
from tagrover.jit import kernel
from tagrover.sensors._reader import CELLS_PER_M, LAYERS_PER_M, LOG_CHANCE, LOG_MISS, RSSI, nearest_cell

Singles = NDArray[np.float32]
# The sums kept for each candidate. A residual is the RSSI less the model's.
DETECTED, MISSED, MEASURED, RESIDUAL, SQUARED_RESIDUAL = range(5)


@kernel
def _find_cells(view: Singles, candidates: Singles, shape: tuple[int, ...], cells: NDArray[np.uint32]) -> None:
    """`view` is x, y, z, cos, sin, pattern and the factor on distances; `candidates` is (3, k)."""
    x, y, z, cos, sin = view[0], view[1], view[2], view[3], view[4]
    layers, side = np.int32(shape[1]), np.int32(shape[2])
    first_layer = np.int32(view[5]) * layers
    cells_per_m, layers_per_m = CELLS_PER_M * view[6], LAYERS_PER_M * view[6]
    for k in range(len(cells)):
        dx, dy = candidates[0, k] - x, candidates[1, k] - y
        column = nearest_cell(cos * dx + sin * dy, cells_per_m, side)
        row = nearest_cell(cos * dy - sin * dx, cells_per_m, side)
        layer = nearest_cell(candidates[2, k] - z, layers_per_m, layers)
        cells[k] = ((first_layer + layer) * side + row) * side + column


@kernel
def sum_evidence(
    candidates: Singles,
    packed: Singles,
    views: Singles,
    hit_spans: Ints,
    hit_view: Ints,
    hit_share: Singles,
    hit_rssi: Singles,
    near_spans: Ints,
    budget: int,
) -> Singles:
    """The five sums, as (tag, sum, k), for (tag, 3, k) candidates.

    Each tag has a span of the hits, and several spans of the views that could have missed it. Of more than `budget`
    hits, or misses, an even selection stands for all.
    """
    tags, _, size = candidates.shape
    sums = np.zeros((tags, 5, size), np.float32)
    table, cells = packed.reshape(-1, 4), np.empty(size, np.uint32)
    last_hit_by = np.full(len(views), -1, np.int32)
    for tag in range(tags):
        out, first, end = sums[tag], hit_spans[tag, 0], hit_spans[tag, 1]
        for hit in range(first, end):
            last_hit_by[hit_view[hit]] = tag
        used = min(end - first, budget)
        for turn in range(used):
            stride = (end - first) / used
            hit = first + int((turn + 0.5) * stride)
            _find_cells(views[hit_view[hit]], candidates[tag], packed.shape, cells)
            read, unread = np.float32(stride * hit_share[hit]), np.float32(stride * (1 - hit_share[hit]))
            rssi, weight = (hit_rssi[hit], read) if np.isfinite(hit_rssi[hit]) else (np.float32(0), np.float32(0))
            for k in range(size):
                cell = cells[k]
                residual = rssi - table[cell, RSSI]
                out[DETECTED, k] += read * table[cell, LOG_CHANCE]
                out[MISSED, k] += unread * table[cell, LOG_MISS]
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
                    _find_cells(views[view], candidates[tag], packed.shape, cells)
                    for k in range(size):
                        out[MISSED, k] += unread * table[cells[k], LOG_MISS]
            ahead -= span[1] - span[0]
    return sums
