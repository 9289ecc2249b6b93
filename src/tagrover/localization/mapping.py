"""Occupancy grid mapping with known poses (Thrun, Burgard and Fox, Probabilistic Robotics, section 9.2)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tagrover.geometry import Pose, between
from tagrover.localization import _mapping
from tagrover.localization.canvas import Canvas
from tagrover.localization.localizer import TrustedPoses
from tagrover.sensors._beams import OPEN_RANGE_MAX
from tagrover.sensors.beams import Beams
from tagrover.sensors.motion import travel
from tagrover.world import FREE, OCCUPIED, UNKNOWN, Estimate, Frame, OccupancyGrid, Scan, State

_HIT_RANGE_MAX = 40.0


class GridBuilder:
    """Builds a grid that grows to hold whatever is seen. What moves away fades from it."""

    def __init__(self, resolution: float = 0.05) -> None:
        self._canvas = Canvas(resolution)
        self.odds: NDArray[np.int8] = np.zeros((0, 0), np.int8)  # above 0 is occupied
        self._stamps = np.zeros((0, 0), np.uint16)  # the latest scan that saw each cell; 0 for none
        self._scans = 0

    @property
    def map_from_grid(self) -> Pose:
        """It changes when the grid grows, by whole cells."""
        return np.array([*self._canvas.corner, 0.0])

    def add(self, map_from_base: Pose, scans: Sequence[Scan]) -> None:
        if not scans:
            return
        hits, misses = Beams.of(tuple(scans))
        if hits[4].max(initial=0) > _HIT_RANGE_MAX:
            hits = hits.compress(hits[4] <= _HIT_RANGE_MAX, axis=1)
        misses = misses.compress(misses[4] <= OPEN_RANGE_MAX, axis=1)
        mounts = max(np.hypot(*scan.base_from_lidar[:2]) for scan in scans)
        reach = mounts + max(hits[4].max(initial=0), misses[4].max(initial=0))
        if padding := self._canvas.cover(map_from_base[:2] - reach, map_from_base[:2] + reach):
            self.odds, self._stamps = np.pad(self.odds, padding), np.pad(self._stamps, padding)
        resolution = self._canvas.resolution
        pose_in_cells = (map_from_base - self.map_from_grid) / (resolution, resolution, 1)
        _mapping.trace(self.odds, self._stamps, 1 + self._scans % 65535, pose_in_cells, resolution, hits, misses)
        self._scans += 1

    def grid(self, margin_m: float = 0.5) -> OccupancyGrid:
        """The map so far, cut to what was seen and a margin."""
        resolution, seen = self._canvas.resolution, self._stamps > 0
        if not seen.any():
            return OccupancyGrid(np.full((1, 1), UNKNOWN, np.int8), resolution, self.map_from_grid)
        rows, columns = np.flatnonzero(seen.any(axis=1)), np.flatnonzero(seen.any(axis=0))
        box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        cells = np.where(seen[box], np.where(self.odds[box] > 0, np.int8(OCCUPIED), np.int8(FREE)), np.int8(UNKNOWN))
        margin = round(margin_m / resolution)
        map_from_grid = self.map_from_grid + resolution * np.array([columns[0] - margin, rows[0] - margin, 0])
        return OccupancyGrid(np.pad(cells, margin, constant_values=UNKNOWN), resolution, map_from_grid)


class MappingAtPoses(TrustedPoses):
    """Passes on the poses that came with the drive, and maps the scans at them."""

    _KEY_TRAVEL = 0.05  # a robot that stands still adds nothing

    def __init__(self, resolution: float = 0.05) -> None:
        self._builder = GridBuilder(resolution)
        self._mapped_at: Pose | None = None

    def grid(self) -> OccupancyGrid:
        return self._builder.grid()

    def update(self, frame: Frame) -> Estimate | None:
        estimate, last = super().update(frame), self._mapped_at
        if estimate and estimate.state == State.TRACKING and frame.scans:
            pose = estimate.map_from_base
            if last is None or travel(between(last, pose)) > self._KEY_TRAVEL:
                self._builder.add(pose, frame.scans)
                self._mapped_at = pose
        return estimate
