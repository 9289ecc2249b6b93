"""The surfaces seen so far, for matching scans to while no map exists."""

import numpy as np

from tagrover.geometry import Pose
from tagrover.localization import _sketch
from tagrover.localization.canvas import Canvas
from tagrover.sensors.beams import Rays
from tagrover.sensors.surfaces import Surfaces

_CELL_M = 0.05
_RANGE_MAX_M = 30.0


class Sketch:
    def __init__(self) -> None:
        self._canvas = Canvas(_CELL_M)
        self._nearest = np.full((0, 0), -1, np.int32)
        self._patches, self._moments = np.zeros((0, 5), np.float32), np.zeros((0, 4), np.float32)
        self._count = 0

    @property
    def surfaces(self) -> Surfaces:
        return Surfaces(self._nearest, self._patches, np.array([*self._canvas.corner, 0.0]), _CELL_M)

    def add(self, map_from_base: Pose, hits: Rays) -> None:
        hits = hits.compress(hits[4] < _RANGE_MAX_M, axis=1)
        reach = (hits[4] + np.hypot(hits[0], hits[1])).max(initial=0) + (_sketch.REACH + 3) * _CELL_M
        if padding := self._canvas.cover(map_from_base[:2] - reach, map_from_base[:2] + reach):
            self._nearest = np.pad(self._nearest, padding, constant_values=-1)
            self._patches[:, :2] += padding[1][0], padding[0][0]
        if self._count + hits.shape[1] > len(self._patches):
            spare = (0, len(self._patches) + hits.shape[1]), (0, 0)
            self._patches, self._moments = np.pad(self._patches, spare), np.pad(self._moments, spare)
        pose_in_cells = (map_from_base - self.surfaces.map_from_grid) / (_CELL_M, _CELL_M, 1)
        self._count = _sketch.add_points(
            self._nearest, self._patches, self._moments, self._count, pose_in_cells, _CELL_M, hits
        )
