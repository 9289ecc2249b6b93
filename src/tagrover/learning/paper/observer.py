"""Data pre-processing (Wu et al., section III-A): the maps as pictures around the robot."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagrover.geometry import Floats, Pose, transform_points
from tagrover.learning.senses import Senses
from tagrover.learning.settings import ModelSettings
from tagrover.navigation.spatial_map import view_points
from tagrover.world import Estimate, Frame

_SECTORS, _SIDES = 64, 4
RAW_SIZE = _SECTORS + 2 * _SIDES


class Observation(NamedTuple):
    pictures: NDArray[np.uint8]  # [map, view, left, ahead]: the spatial and the RF map, centred on the robot
    raw: Floats  # for the baseline: the nearest return in each sector, then the reads and the new tags on each side


class Observer:
    def __init__(self, senses: Senses, settings: ModelSettings) -> None:
        self._senses, self._settings = senses, settings
        views = (view_points(np.zeros(3), settings.pixels, side / settings.pixels) for side in settings.views_m)
        self._points = np.vstack(list(views))
        self._side_of = {each.port: round(each.yaw_deg / 360 * _SIDES) % _SIDES for each in senses.robot.antennas}
        self._heard = [0] * 2 * _SIDES

    def observe(self, frame: Frame, estimate: Estimate) -> Observation | None:
        """Take in every frame. None until the next decision is due."""
        for tag, port in zip(frame.reads.tag.tolist(), frame.reads.port.tolist(), strict=True):
            side = self._side_of.get(port, 0)
            self._heard[side] += 1
            if tag not in self._senses.tags:
                self._heard[_SIDES + side] += 1
                self._senses.tags.add(tag)
        if not self._senses.take_in(frame, estimate, self._settings.decide_s):
            return None
        raw = np.r_[self._nearness(), np.log1p(self._heard) / 4].astype(np.float32)
        self._heard = [0] * 2 * _SIDES
        return Observation(self._pictures(estimate.map_from_base), raw)

    def _pictures(self, map_from_base: Pose) -> NDArray[np.uint8]:
        points, pixels = transform_points(map_from_base, self._points), self._settings.pixels
        maps = np.array([self._senses.spatial.grey_at(points), self._senses.rf.chance_at(points)])
        return (255 * maps + 0.5).astype(np.uint8).reshape(2, -1, pixels, pixels)

    def _nearness(self) -> Floats:
        nearness = np.zeros(_SECTORS)
        for ahead, left in (scan.points().T for scan in self._senses.scans.values()):
            sector = np.rint(np.arctan2(left, ahead) / math.tau * _SECTORS).astype(int) % _SECTORS
            np.maximum.at(nearness, sector, 2 / (1 + np.hypot(ahead, left)))
        return nearness
