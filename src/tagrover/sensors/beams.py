"""The beams of all of a frame's lidars, in the base frame."""

from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tagrover.sensors import _beams
from tagrover.world import Scan

Rays = NDArray[np.float32]
"""Of shape (5, k). The rows are origin x and y, direction x and y, and length."""


class Beams(NamedTuple):
    hits: Rays
    misses: Rays  # no return; as long as the lidar's range

    @staticmethod
    @lru_cache(maxsize=4)  # several parts ask for the same frame's
    def of(scans: tuple[Scan, ...]) -> "Beams":
        parts = [
            _beams.scan_rays(scan.ranges, scan.angle_min, scan.angle_step, float(scan.range_max), scan.base_from_lidar)
            for scan in scans
        ]
        return Beams(*parts[0]) if len(parts) == 1 else Beams(*map(np.hstack, zip(*parts, strict=True)))

    def thinned(self, count: int) -> Self:
        """At most `count` beams, evenly spread."""
        misses = count * self.misses.shape[1] // max(self.hits.shape[1] + self.misses.shape[1], 1)
        return type(self)(thin(self.hits, count - misses), thin(self.misses, misses))


def thin(rays: Rays, count: int) -> Rays:
    """At most `count` rays, evenly spread."""
    return _beams.thin(rays, count)
