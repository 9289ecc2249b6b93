"""Ray casting that jumps from one empty square to the next."""

import numpy as np

from tagrover.jit import kernel
from tagrover.sensors._trig import sin_cos

_BATCH = 512
_NUDGE = np.float32(2e-3)  # cells; carries a ray over the edge that it stopped on


@kernel
def cast(
    clearance: np.ndarray, map_from_grid: np.ndarray, resolution: float, poses: np.ndarray, rays: np.ndarray
) -> np.ndarray:
    """Ranges of shape (poses, rays). `clearance` has a border of zeros, one cell wide, around the grid."""
    ranges = np.full((len(poses), rays.shape[1]), np.inf, np.float32)
    flat = ranges.reshape(-1)
    height, width = clearance.shape
    batch = np.empty((5, _BATCH), np.float32)
    slots = np.empty(_BATCH, np.int64)
    grid_sin, grid_cos = sin_cos(map_from_grid[2])
    filled = np.int64(0)  # a literal would compile `_march` a second time
    for i in range(len(poses)):
        east, north = poses[i, 0] - map_from_grid[0], poses[i, 1] - map_from_grid[1]
        column = (grid_cos * east + grid_sin * north) / resolution + 1
        row = (grid_cos * north - grid_sin * east) / resolution + 1
        sin, cos = sin_cos(poses[i, 2] - map_from_grid[2])
        for k in range(rays.shape[1]):
            x = column + (cos * rays[0, k] - sin * rays[1, k]) / resolution
            y = row + (sin * rays[0, k] + cos * rays[1, k]) / resolution
            if not (1 <= x < width - 1 and 1 <= y < height - 1):
                continue
            batch[0, filled], batch[1, filled] = x, y
            batch[2, filled] = cos * rays[2, k] - sin * rays[3, k]
            batch[3, filled] = sin * rays[2, k] + cos * rays[3, k]
            batch[4, filled] = rays[4, k] / resolution
            slots[filled] = i * rays.shape[1] + k
            filled += 1
            if filled == _BATCH:
                _march(clearance, resolution, batch, slots, filled, flat)
                filled = np.int64(0)
    _march(clearance, resolution, batch, slots, filled, flat)
    return ranges


@kernel
def _march(
    clearance: np.ndarray, resolution: float, batch: np.ndarray, slots: np.ndarray, count: np.int64, ranges: np.ndarray
) -> None:
    """All rays take one jump a round, without branches, so that the processor overlaps their memory loads."""
    xs, ys, dxs, dys, limits = batch[0], batch[1], batch[2], batch[3], batch[4]
    half, one = np.float32(0.5), np.float32(1)
    travelled = np.zeros(count, np.float32)
    per_x, per_y = np.empty(count, np.float32), np.empty(count, np.float32)
    active = np.empty(count, np.uint32)
    for k in range(count):
        per_x[k] = one / np.copysign(max(abs(dxs[k]), np.float32(1e-9)), dxs[k])
        per_y[k] = one / np.copysign(max(abs(dys[k]), np.float32(1e-9)), dys[k])
        active[k] = k
    remaining = int(count)
    while remaining:
        kept = 0
        for slot in range(remaining):
            k = active[slot]
            x, y = xs[k] + travelled[k] * dxs[k], ys[k] + travelled[k] * dys[k]
            column, row = np.floor(x), np.floor(y)
            room = np.float32(clearance[np.uint32(row), np.uint32(column)])
            exit_x = (column + half - x) * per_x[k] + (room - half) * abs(per_x[k])
            exit_y = (row + half - y) * per_y[k] + (room - half) * abs(per_y[k])
            travelled[k] += (max(min(exit_x, exit_y), np.float32(0)) + _NUDGE) * min(room, one)
            active[np.uint32(kept)] = k
            kept += (room > 0) & (travelled[k] < limits[k])
        remaining = kept
    height, width = clearance.shape
    for k in range(count):
        x, y = xs[k] + travelled[k] * dxs[k], ys[k] + travelled[k] * dys[k]
        hit = (travelled[k] < limits[k]) & (x >= 1) & (x < width - 1) & (y >= 1) & (y < height - 1)
        ranges[slots[k]] = travelled[k] * resolution if hit else np.inf
