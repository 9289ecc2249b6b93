"""How well a scan agrees with the map, and with the scan before it."""

import numpy as np

from tagrover.jit import kernel
from tagrover.sensors._beams import OPEN_RANGE_MAX, beam_weight, end_point
from tagrover.sensors._surfaces import offset, to_cells
from tagrover.sensors._trig import sin_cos

_MISS_WEIGHT = 0.3  # glass and dark cloth return nothing, so a missing return is weak evidence


@kernel
def flanks(hits: np.ndarray, misses: np.ndarray, aside: float) -> np.ndarray:
    """Two rays for each beam, to its left and right. A wall stops both; a grazed corner or a chair leg only one."""
    rays = np.empty((5, 2 * (hits.shape[1] + misses.shape[1])), np.float32)
    for j in range(rays.shape[1]):
        k, shift = j // 2, aside if j % 2 else -aside
        for row in range(5):
            rays[row, j] = hits[row, k] if k < hits.shape[1] else misses[row, k - hits.shape[1]]
        rays[0, j] -= shift * rays[3, j]
        rays[1, j] += shift * rays[2, j]
        rays[4, j] = max(rays[4, j] - 4 * aside, 0)
    return rays


@kernel
def fit(
    nearest: np.ndarray,
    patches: np.ndarray,
    map_from_grid: np.ndarray,
    resolution: float,
    hits: np.ndarray,
    poses: np.ndarray,
    sigma: float,
) -> np.ndarray:
    fits = np.zeros(len(poses))
    for i in range(len(poses)):
        column, row = to_cells(map_from_grid, resolution, poses[i, 0], poses[i, 1])
        sin, cos = sin_cos(poses[i, 2] - map_from_grid[2])
        total, near = 1e-9, 0.0
        for k in range(hits.shape[1]):
            forward, left = end_point(hits, k)
            x, y = cos * forward - sin * left, sin * forward + cos * left
            distance = resolution * offset(nearest, patches, column + x / resolution, row + y / resolution)[0]
            total += beam_weight(hits, k)
            near += beam_weight(hits, k) * np.exp(-0.5 * min((distance / sigma) ** 2, 40.0))
        fits[i] = near / total
    return fits


@kernel
def misfits(
    unexplored: np.ndarray,
    map_from_grid: np.ndarray,
    resolution: float,
    hits: np.ndarray,
    poses: np.ndarray,
    flank_ranges: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """For each pose, the shares of its beams that went through a wall, and that went freely into the unknown."""
    total = 1e-9
    for k in range(hits.shape[1]):
        total += beam_weight(hits, k)
    crossing, unmapped = np.zeros(len(poses)), np.zeros(len(poses))
    for i in range(len(poses)):
        column, row = to_cells(map_from_grid, resolution, poses[i, 0], poses[i, 1])
        sin, cos = sin_cos(poses[i, 2] - map_from_grid[2])
        crossed = unseen = 0.0
        for k in range(flank_ranges.shape[1] // 2):
            walled = max(flank_ranges[i, 2 * k], flank_ranges[i, 2 * k + 1]) < np.inf
            if k >= hits.shape[1]:
                unseen += walled * _MISS_WEIGHT * total / max(hits.shape[1], 1)
            elif walled:
                crossed += beam_weight(hits, k)
            else:
                forward, left = end_point(hits, k)
                x, y = (
                    column + (cos * forward - sin * left) / resolution,
                    row + (sin * forward + cos * left) / resolution,
                )
                if not (0 <= x < unexplored.shape[1] and 0 <= y < len(unexplored)) or unexplored[int(y), int(x)]:
                    unmapped[i] += beam_weight(hits, k) / total
        crossing[i] = (crossed + unseen) / (total + unseen)
    return crossing, unmapped


@kernel
def with_scan(
    ranges: np.ndarray,
    angle_min: float,
    angle_step: float,
    range_max: float,
    base_from_lidar: np.ndarray,
    base_from_other: np.ndarray,
    hits: np.ndarray,
    tolerance: float,
) -> tuple[float, float]:
    """The weight of another scan's hits that this scan confirms, and of those that lie where it saw free space."""
    sin, cos = sin_cos(base_from_other[2])
    confirmed = refuted = 0.0
    angle_step = angle_step or 1.0
    spread = 1 + int(min(0.015 / abs(angle_step), 20))
    for k in range(hits.shape[1]):
        forward, left = end_point(hits, k)
        x = base_from_other[0] + cos * forward - sin * left - base_from_lidar[0]
        y = base_from_other[1] + sin * forward + cos * left - base_from_lidar[1]
        turn = np.sign(angle_step) * (np.arctan2(y, x) - base_from_lidar[2] - angle_min)
        beam = int(turn % (2 * np.pi) / abs(angle_step) + 0.5)
        if beam >= len(ranges):
            continue
        distance, shortest, gap = np.sqrt(x * x + y * y), np.inf, np.inf
        for near in range(max(beam - spread, 0), min(beam + spread + 1, len(ranges))):
            if not np.isnan(ranges[near]):
                seen = min(ranges[near], range_max)
                shortest, gap = min(shortest, seen), min(gap, abs(seen - distance))
        weight = max(beam_weight(hits, k), 2.0)  # a wall that is suddenly close must count too
        if gap < tolerance:
            confirmed += weight
        elif distance < shortest < np.inf:
            # The deeper in free space, the surer; but a long lidar's missing return may be glass.
            sure = shortest < range_max or range_max <= OPEN_RANGE_MAX
            refuted += weight * (min(0.7 + 0.4 * (shortest - distance), 2.5) if sure else _MISS_WEIGHT)
    return confirmed, refuted
