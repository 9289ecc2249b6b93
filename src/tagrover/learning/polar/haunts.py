"""What takes the polar policy out of a dead end, with no search. The idea is Balch and Arkin's "avoiding the past"."""

import math

import numpy as np

from tagrover.geometry import Floats, Pose, transform_points
from tagrover.learning.agenda import Agenda
from tagrover.learning.polar.maps import AMPLE_ROOM_M, BEARINGS, ROOM_RINGS_M, Maps
from tagrover.navigation.layer import CELL_M, Layer, cells_of

_IDLE_S = 3.0  # with no face swept for so long, a stay is in vain
_SPREAD_M, _PASSABLE_M = 0.7, 0.05
_HALF = round(3 * _SPREAD_M / CELL_M)
_BELL = np.exp(-((np.arange(-_HALF, _HALF + 1) * CELL_M / _SPREAD_M) ** 2) / 2)
_ANGLES = np.arange(BEARINGS) * math.tau / BEARINGS
_PLACES = np.column_stack([np.outer(along(_ANGLES), ROOM_RINGS_M).ravel() for along in (np.cos, np.sin)])


class Haunts:
    """The seconds that the robot has spent in vain about each place."""

    def __init__(self, agenda: Agenda, decide_s: float) -> None:
        self._agenda, self._stay, self._seconds = agenda, decide_s * np.outer(_BELL, _BELL), Layer(np.float32)

    def aversion(self, maps: Maps, map_from_base: Pose) -> Floats:
        """For every decision: by bearing, the seconds at the freshest place that the robot could drive straight to.

        A blocked bearing has the most, so that no aversion pushes the robot into something.
        """
        if self._agenda.idle_s > _IDLE_S:
            self._seconds.around(map_from_base[0], map_from_base[1], _HALF)[:] += self._stay
        seconds = self._seconds.at(cells_of(transform_points(map_from_base, _PLACES))).reshape(BEARINGS, -1)
        passable = AMPLE_ROOM_M - maps[:, : len(ROOM_RINGS_M)] / 255 > _PASSABLE_M
        return seconds.min(axis=1, where=np.logical_and.accumulate(passable, axis=1), initial=seconds.max())
