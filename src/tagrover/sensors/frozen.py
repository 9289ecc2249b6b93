"""Noticing a lidar driver that has hung, and sends its last scan again and again."""

from dataclasses import replace

import numpy as np

from tagrover.geometry import Pose, between
from tagrover.sensors.motion import travel
from tagrover.world import Frame, Scan

_MOVED = 0.1  # metres or radians after which no working lidar gives the very same ranges


class FrozenScans:
    def __init__(self) -> None:
        self._first_seen: dict[str, tuple[bytes, Pose]] = {}  # each lidar's latest ranges, and the odometry then

    def blanked(self, frame: Frame) -> Frame:
        """The frame, with no information in any scan that has stayed the same while the wheels moved."""
        if frame.odom_from_base is None:
            return frame
        scans = tuple(self._checked(scan, frame.odom_from_base) for scan in frame.scans)
        return frame if scans == frame.scans else replace(frame, scans=scans)

    def _checked(self, scan: Scan, odom_from_base: Pose) -> Scan:
        ranges, first = scan.ranges.tobytes(), self._first_seen.get(scan.lidar)
        if first is None or first[0] != ranges:
            self._first_seen[scan.lidar] = ranges, odom_from_base
        # In open space, every scan is the same because nothing is in range.
        elif travel(between(first[1], odom_from_base)) > _MOVED and np.isfinite(scan.ranges).any():
            return replace(scan, ranges=np.full_like(scan.ranges, np.nan))
        return scan
