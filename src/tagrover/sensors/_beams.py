"""Scans as rays."""

import numpy as np

from tagrover.jit import inlined, kernel
from tagrover.sensors._trig import sin_cos

OPEN_RANGE_MAX = 16.0  # indoors, a longer beam with no return has met glass or dark cloth, not open space


@kernel
def scan_rays(
    ranges: np.ndarray, angle_min: float, angle_step: float, range_max: float, base_from_lidar: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The beams that returned, and those that did not. A lone one of those is a dropout, and is left out."""
    returned = unreturned = 0
    for i in range(len(ranges)):
        returned += ranges[i] < np.inf
        unreturned += _is_open(ranges, i)
    hits, misses = np.empty((5, returned), np.float32), np.empty((5, unreturned), np.float32)
    returned = unreturned = 0
    for i in range(len(ranges)):
        sin, cos = sin_cos(base_from_lidar[2] + angle_min + i * angle_step)
        if ranges[i] < np.inf:
            hits[2, returned], hits[3, returned], hits[4, returned] = cos, sin, ranges[i]
            returned += 1
        elif _is_open(ranges, i):
            misses[2, unreturned], misses[3, unreturned], misses[4, unreturned] = cos, sin, range_max
            unreturned += 1
    for axis in range(2):
        hits[axis] = base_from_lidar[axis]
        misses[axis] = base_from_lidar[axis]
    return hits, misses


@inlined
def _is_open(ranges: np.ndarray, i: int) -> bool:
    return ranges[i] == np.inf and ranges[max(i - 1, 0)] == np.inf and ranges[min(i + 1, len(ranges) - 1)] == np.inf


@kernel
def thin(rays: np.ndarray, count: int) -> np.ndarray:
    count = min(count, rays.shape[1])
    picked = np.empty((5, count), np.float32)
    for k in range(count):
        source = int((k + 0.5) * rays.shape[1] / count)
        for row in range(5):
            picked[row, k] = rays[row, source]
    return picked


@inlined
def beam_weight(hits: np.ndarray, k: int) -> float:
    """A beam counts for the length of wall that it stands for, so a person close by does not outvote the room."""
    return min(hits[4, k], 4.0)


@kernel
def thin_by_weight(hits: np.ndarray, count: int) -> np.ndarray:
    count, total = min(count, hits.shape[1]), 0.0
    for k in range(hits.shape[1]):
        total += beam_weight(hits, k)
    picked, source, reached = np.empty((5, count), np.float32), -1, 0.0
    for k in range(count):
        while source < 0 or (reached < (k + 0.5) * total / count and source < hits.shape[1] - 1):
            source += 1
            reached += beam_weight(hits, source)
        for row in range(5):
            picked[row, k] = hits[row, source]
    return picked


@inlined
def end_point(rays: np.ndarray, k: int) -> tuple[float, float]:
    return rays[0, k] + rays[4, k] * rays[2, k], rays[1, k] + rays[4, k] * rays[3, k]
