"""Tracing beams into a grid of log-odds."""

import numpy as np

from tagrover.jit import kernel
from tagrover.sensors._trig import sin_cos

HIT, MISS = 6, -2
LEAST, MOST = -20, 60


@kernel
def trace(
    odds: np.ndarray,
    stamps: np.ndarray,
    stamp: int,
    pose_in_cells: np.ndarray,
    resolution: float,
    hits: np.ndarray,
    misses: np.ndarray,
) -> None:
    """Each cell changes once a scan, and a hit beats a miss. Every ray must lie inside the grid."""
    sin, cos = sin_cos(pose_in_cells[2])
    for rays, change, returned in ((hits, HIT, True), (hits, MISS, True), (misses, MISS, False)):
        for k in range(rays.shape[1]):
            x = pose_in_cells[0] + (cos * rays[0, k] - sin * rays[1, k]) / resolution
            y = pose_in_cells[1] + (sin * rays[0, k] + cos * rays[1, k]) / resolution
            dx, dy = cos * rays[2, k] - sin * rays[3, k], sin * rays[2, k] + cos * rays[3, k]
            length, stride = rays[4, k] / resolution, 1 / max(abs(dx), abs(dy))
            # Clearing stops short of the hit, so that range noise does not wear the wall away.
            along, end = (length, length + 0.5) if change == HIT else (0.0, length - 1.5)
            while along < end:
                row, column = np.uint32(y + along * dy), np.uint32(x + along * dx)
                if not returned and odds[row, column] > HIT:
                    break  # glass and dark cloth return nothing either
                if stamps[row, column] != stamp:
                    stamps[row, column] = stamp
                    odds[row, column] = min(max(odds[row, column] + change, LEAST), MOST)
                along += stride
