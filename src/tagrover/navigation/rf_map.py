"""The RF heatmap builder of Wu et al., section III-A: the chance that a tag in each cell has been read by now."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from tagrover.errors import InputError
from tagrover.geometry import Floats, Pose, invert, transform_points, wrap_angle
from tagrover.navigation import _radio
from tagrover.navigation._radio import BEARINGS, LOOK_M, LOOK_RAD
from tagrover.navigation.layer import CELL_M, Layer, cells_of
from tagrover.navigation.spatial_map import SpatialMap
from tagrover.sensors.reader import ReaderModel
from tagrover.world import Antenna, Estimate, Frame, Robot, State

HAZARD_MIN = 0.03
_GAIN = 3.2  # fitted so that the map's chance is the share of tags read in simulated shops
_TAG_HEIGHTS = 0.4, 0.8, 1.2, 1.6
_generic_model = lru_cache(4)(ReaderModel.generic)  # the same for each of many episodes


class RfMap:
    """Sums each cell's dose, the expected number of looks that read a weak tag there. The chance is 1 − exp(−dose).

    It stands still while the reader is down or the robot is not sure of its pose, and fixtures cast shadows on it.
    """

    def __init__(self, robot: Robot, spatial: SpatialMap, model: ReaderModel | None = None) -> None:
        if not robot.antennas:
            raise InputError("the robot has no antenna to plan for: add an [[antenna]] table to its robot file")
        model = model or _generic_model(robot.antennas)
        tables = np.array([_hazard(model, antenna) for antenna in model.refine(robot).antennas])
        tables *= _GAIN / max(len(tables), 2)  # the antennas take turns
        total = tables.sum(axis=0).max(axis=0)
        self.half = int(np.flatnonzero(total >= min(HAZARD_MIN, total.max() / 10))[-1]) + 1
        self._tables = dict(zip((each.port for each in robot.antennas), tables[..., : self.half], strict=True))
        self.hazard = self._hazard_of(tuple(self._tables))  # of all antennas, by [bearing, range in cells]
        self.dose = Layer(np.float32)
        self._spatial, self._inquiry_s = spatial, model.inquiry_s
        up, across = np.mgrid[-self.half : self.half + 1, -self.half : self.half + 1]
        self._bearings = (np.rint(np.arctan2(up, across) / math.tau * BEARINGS) % BEARINGS).astype(np.uint8)
        self._ranges = np.minimum(np.rint(np.hypot(up, across)), self.half).astype(np.uint16)
        self._looked: tuple[float, Pose] | None = None
        self._ports: set[int] = set()

    def update(self, frame: Frame, estimate: Estimate) -> None:
        if estimate.state != State.TRACKING or frame.polled == ():
            self._looked = None
            return
        if self._looked is None:
            self._looked, self._ports = (frame.time, estimate.map_from_base), set()
        self._ports.update(self._tables if frame.polled is None else frame.polled)
        time, before = self._looked
        (x, y, yaw), (x0, y0, yaw0) = estimate.map_from_base.tolist(), before.tolist()
        moved = math.hypot(x - x0, y - y0) / LOOK_M + abs(wrap_angle(yaw - yaw0)) / LOOK_RAD
        if moved < 0.95:
            return
        looks = min(moved, (frame.time - time) / self._inquiry_s, 2.0)
        hazard = self.hazard if self._ports.issuperset(self._tables) else self._hazard_of(tuple(self._ports))
        dose = self.dose.around(x, y, self.half)
        shade = _radio.shade_of(self._spatial.flags.around(x, y, self.half).copy())
        _radio.expose(dose, shade, self._bearings, self._ranges, hazard, round(yaw / math.tau * BEARINGS), looks)
        self._looked, self._ports = (frame.time, estimate.map_from_base), set()

    def chance_at(self, points: Floats) -> NDArray[np.float32]:
        """At (n, 2) map points."""
        return -np.expm1(-self.dose.at(cells_of(points)))

    def _hazard_of(self, ports: tuple[int, ...]) -> NDArray[np.float32]:
        tables = [table for port, table in self._tables.items() if port in ports]
        return sum(tables, np.zeros((BEARINGS, self.half), np.float32))


def _weakness(model: ReaderModel, antenna: Antenna) -> float:
    """The tags that stay unread are the weak ones. They answer with an ordinary tag's chance to this power.

    It makes them answer every other look from close by. A model learned among crowded, shaded shelves has low chances
    throughout, and so needs less of a discount than one of open space.
    """
    close_by = np.mgrid[0.5:2.05:0.1, -0.2:0.25:0.1, -0.2:0.25:0.2].reshape(3, -1).T
    chance = np.clip(model.chance_at(antenna, close_by).mean(), 0.01, 0.99)
    return float(np.clip(np.log(0.5) / np.log(chance), 1.5, 5.0))


def _hazard(model: ReaderModel, antenna: Antenna) -> NDArray[np.float32]:
    """−log of the chance that one look misses a weak tag, by bearing and range from the base."""
    angles, ranges = np.arange(BEARINGS) * math.tau / BEARINGS, np.arange(0, model.reach_m, CELL_M)
    in_base = np.column_stack([np.outer(np.cos(angles), ranges).ravel(), np.outer(np.sin(angles), ranges).ravel()])
    plane = transform_points(invert(antenna.base_from_sensor), in_base)
    at_heights = (np.column_stack([plane, np.full(len(plane), z - antenna.z)]) for z in _TAG_HEIGHTS)
    chance = np.mean([model.chance_at(antenna, points) for points in at_heights], axis=0)
    return -np.log1p(-(np.minimum(chance, 0.95) ** _weakness(model, antenna))).reshape(BEARINGS, -1).astype(np.float32)
