"""Kernels of the safety layer. Points are rows of (x, y, 1 if it moves) in the base frame."""

import numpy as np

from tagrover.jit import kernel

_MOVED_M = 0.1
_MOVER_BEAMS = 3
SECTORS = 36


@kernel
def near_points(
    ranges: np.ndarray,
    sweep: tuple[float, float, float, float],
    earlier_ranges: np.ndarray,
    earlier_sweep: tuple[float, float, float, float],
    body: float,
    reach: float,
    watched: np.ndarray,
) -> np.ndarray:
    """A scan's returns between `body` and `reach` from the base. Marks the sectors in which it has valid beams.

    A sweep is the lidar's x and y, the first beam's direction, and the step between beams. A return
    moves if it and its neighbours lie where the earlier scan saw through.
    """
    x0, y0, first, step = sweep
    old_x, old_y, old_first, old_step = earlier_sweep
    points, count, run = np.empty((len(ranges), 3)), 0, 0
    cos, sin, turn_cos, turn_sin = np.cos(first - step), np.sin(first - step), np.cos(step), np.sin(step)
    for beam in range(len(ranges)):
        cos, sin = cos * turn_cos - sin * turn_sin, sin * turn_cos + cos * turn_sin
        length = ranges[beam]
        if np.isnan(length):
            continue
        watched[int((first + beam * step) * (SECTORS / (2 * np.pi)) + 10 * SECTORS + 0.5) % SECTORS] = True
        x, y = x0 + length * cos, y0 + length * sin
        if not (length < np.inf and body * body < x * x + y * y < reach * reach):
            run = 0
            continue
        around = (np.arctan2(y - old_y, x - old_x) - old_first) * np.sign(old_step) % (2 * np.pi)
        old_beam, seen_to = int(around / abs(old_step) + 0.5), 0.0
        if 0 < old_beam < len(earlier_ranges) - 1:
            seen_to = np.minimum(earlier_ranges[old_beam], earlier_ranges[old_beam - 1])
            seen_to = np.minimum(seen_to, earlier_ranges[old_beam + 1])
        run = run + 1 if seen_to > np.hypot(x - old_x, y - old_y) + _MOVED_M else 0
        points[count, 0], points[count, 1], points[count, 2] = x, y, run >= _MOVER_BEAMS
        count += 1
    return points[:count]


@kernel
def free_way(points: np.ndarray, heading: float, radius: float, mover_radius: float) -> float:
    """How far the robot can go on a heading before a point comes within its radius, or nearer if it is within it."""
    cos, sin, way = np.cos(heading), np.sin(heading), np.inf
    for k in range(len(points)):
        ahead, left = cos * points[k, 0] + sin * points[k, 1], cos * points[k, 1] - sin * points[k, 0]
        limit = mover_radius if points[k, 2] else radius
        if ahead > 0 and abs(left) < limit:
            way = min(way, max(ahead - np.sqrt(limit * limit - left * left), 0.0))
    return way
