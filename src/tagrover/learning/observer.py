"""Data pre-processing (Wu et al., section III-A). Training and driving both see the world through this."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagrover.geometry import Floats, Pose, transform_points
from tagrover.learning.settings import ModelSettings
from tagrover.navigation.rf_map import RfMap
from tagrover.navigation.spatial_map import SpatialMap, view_points
from tagrover.sensors.reader import ReaderModel
from tagrover.world import Estimate, Frame, OccupancyGrid, Robot, Scan, State

_SECTORS, _SIDES = 64, 4
RAW_SIZE = _SECTORS + 2 * _SIDES


class Observation(NamedTuple):
    pictures: NDArray[np.uint8]  # [map, view, left, ahead]: the spatial and the RF map, centred on the robot
    raw: Floats  # for the baseline: the nearest return in each sector, then the reads and the new tags on each side


class Observer:
    """Keeps the two maps, and looks at them whenever a decision is due."""

    def __init__(
        self,
        robot: Robot,
        settings: ModelSettings,
        grid: OccupancyGrid | None = None,
        keep_out: OccupancyGrid | None = None,
        model: ReaderModel | None = None,
    ) -> None:
        self.spatial = SpatialMap(grid, keep_out)
        self.rf = RfMap(robot, self.spatial, model)
        self.tags: set[int] = set()
        self._decide_s, self._time = settings.decide_s, -math.inf
        self._shape = 2, len(settings.views_m), settings.pixels, settings.pixels
        views = (view_points(np.zeros(3), settings.pixels, side / settings.pixels) for side in settings.views_m)
        self._points = np.vstack(list(views))
        self._side_of = {each.port: round(each.yaw_deg / 360 * _SIDES) % _SIDES for each in robot.antennas}
        self._heard = [0] * 2 * _SIDES
        self._scans: dict[str, Scan] = {}

    def observe(self, frame: Frame, estimate: Estimate) -> Observation | None:
        """Take in every frame. None until the next decision is due."""
        self.spatial.update(frame, estimate)
        self.rf.update(frame, estimate)
        self._scans.update((scan.lidar, scan) for scan in frame.scans)
        for tag, port in zip(frame.reads.tag.tolist(), frame.reads.port.tolist(), strict=True):
            side = self._side_of.get(port, 0)
            self._heard[side] += 1
            if tag not in self.tags:
                self._heard[_SIDES + side] += 1
                self.tags.add(tag)
        if frame.time - self._time < 0.98 * self._decide_s or estimate.state != State.TRACKING:
            return None
        heard, self._heard, self._time = self._heard, [0] * 2 * _SIDES, frame.time
        raw = np.r_[self._nearness(), np.log1p(heard) / 4].astype(np.float32)
        return Observation(self._pictures(estimate.map_from_base), raw)

    def _pictures(self, map_from_base: Pose) -> NDArray[np.uint8]:
        points = transform_points(map_from_base, self._points)
        maps = np.array([self.spatial.grey_at(points), self.rf.chance_at(points)])
        return (255 * maps + 0.5).astype(np.uint8).reshape(self._shape)

    def _nearness(self) -> Floats:
        nearness = np.zeros(_SECTORS)
        for ahead, left in (scan.points().T for scan in self._scans.values()):
            sector = np.rint(np.arctan2(left, ahead) / math.tau * _SECTORS).astype(int) % _SECTORS
            np.maximum.at(nearness, sector, 2 / (1 + np.hypot(ahead, left)))
        return nearness
