"""Weighing poses by a scan."""

import numpy as np

from tagrover.jit import kernel
from tagrover.sensors._beams import end_point
from tagrover.sensors._trig import sin_cos

_BLOCK = 512


@kernel
def field_costs(
    table: np.ndarray, map_from_grid: np.ndarray, resolution: float, poses: np.ndarray, hits: np.ndarray, scale: float
) -> np.ndarray:
    """For poses of shape (3, n), `scale` times the sum of `table` under the beams' ends.

    Cell indices are computed in one vectorized pass and loaded in another, which beats the processor's own gathers.
    """
    count, flat = poses.shape[1], table.reshape(-1)
    width, column_max, row_max = np.int32(table.shape[1]), np.float32(table.shape[1] - 1), np.float32(len(table) - 1)
    zero, beams = np.float32(0), hits.shape[1]
    ends = np.full((beams + 3, 2), 1e9, np.float32)  # beams go in fours; the spare ones end off the map
    for k in range(beams):
        forward, left = end_point(hits, k)
        ends[k, 0], ends[k, 1] = forward / resolution, left / resolution
    spare_cost = (-beams % 4) * np.int32(flat[0])
    grid_sin, grid_cos = sin_cos(map_from_grid[2])
    grid_x, grid_y, grid_yaw = map_from_grid[0], map_from_grid[1], map_from_grid[2]
    out = np.empty(count, np.float32)
    xs, ys = np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.float32)
    sins, coss = np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.float32)
    cells, totals = np.empty((4, _BLOCK), np.uint32), np.empty(_BLOCK, np.int32)
    for first in range(0, count, _BLOCK):
        size = min(_BLOCK, count - first)
        block_x, block_y, block_yaw, block_out = poses[0, first:], poses[1, first:], poses[2, first:], out[first:]
        for i in range(size):
            east, north = (block_x[i] - grid_x) / resolution, (block_y[i] - grid_y) / resolution
            xs[i], ys[i] = grid_cos * east + grid_sin * north + 1, grid_cos * north - grid_sin * east + 1
            sins[i], coss[i] = sin_cos(block_yaw[i] - grid_yaw)
            totals[i] = -spare_cost
        for k in range(0, beams, 4):
            for lane in range(4):
                forward, left, indices = ends[k + lane, 0], ends[k + lane, 1], cells[lane]
                for i in range(size):
                    column = min(column_max, max(zero, xs[i] + coss[i] * forward - sins[i] * left))
                    row = min(row_max, max(zero, ys[i] + sins[i] * forward + coss[i] * left))
                    indices[i] = np.int32(row) * width + np.int32(column)
            for i in range(size):
                totals[i] += np.int32(flat[cells[0, i]]) + flat[cells[1, i]] + flat[cells[2, i]] + flat[cells[3, i]]
        for i in range(size):
            block_out[i] = totals[i] * np.float32(scale)
    return out


@kernel
def beam_sums(expected: np.ndarray, measured: np.ndarray, table: np.ndarray, step: float) -> np.ndarray:
    """For each row of `expected`, the sum of `table`, whose middle is where the two ranges agree."""
    sums, middle = np.zeros(len(expected), np.float32), len(table) // 2
    for i in range(len(expected)):
        total = np.float32(0)
        for k in range(len(measured)):
            shortfall = (expected[i, k] - measured[k]) / step
            total += table[np.uint32(min(max(shortfall, -middle), middle) + middle + 0.5)]
        sums[i] = total
    return sums


@kernel
def roughness(ranges: np.ndarray) -> float:
    """The range noise that the scan's smallest third differences imply, or NaN if it has too few returns."""
    counts, total = np.zeros(64, np.int64), 0  # in half octaves, from a quarter of a millimetre up
    returns, count = np.empty(len(ranges), np.float32), 0
    for distance in ranges:
        returns[count] = distance
        count += distance < np.inf
    for i in range(0, count - 3, 1 + count // 64):
        difference = abs(returns[i] - 3 * returns[i + 1] + 3 * returns[i + 2] - returns[i + 3])
        counts[min(int(2 * np.log2(1 + 4000 * difference)), 63)] += 1
        total += 1
    below = 0
    for level in range(64):
        below += counts[level]
        if total and 3 * below >= total:
            return 2 ** (0.5 * level + 0.25) / 4000 / (0.43 * np.sqrt(20))  # a third of normals lie within 0.43
    return np.nan
