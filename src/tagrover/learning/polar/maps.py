"""What the polar network sees: the room to drive in and the faces to sweep, by bearing and range from the robot."""

import math

import numpy as np
from numpy.typing import NDArray

from tagrover.geometry import Floats, Pose, invert, transform_points
from tagrover.learning.agenda import Agenda
from tagrover.learning.polar._maps import draw_room
from tagrover.learning.senses import Senses
from tagrover.navigation.layer import middles_of

# These are part of a stored policy's format.
BEARINGS = 32  # anticlockwise from straight ahead
ROOM_RINGS_M = np.array([0.12, 0.25, 0.4, 0.6, 0.8, 1.05, 1.3, 1.6, 1.95, 2.35, 2.8, 3.3])
AMPLE_ROOM_M = 0.75
_NEAR_EDGES_M, _FAR_EDGES_M = np.linspace(0.7, 3.85, 10), np.array([4.2, 5.0, 6.0, 7.5, 9.5, 12.0])
NEED_EDGES_M = np.r_[_NEAR_EDGES_M, _FAR_EDGES_M]  # the last ring has no outer edge
CHANNELS = len(ROOM_RINGS_M) + len(NEED_EDGES_M) + 1
_FULL_BIN = 6  # cells

Maps = NDArray[np.uint8]


def polar_maps(senses: Senses, agenda: Agenda, map_from_base: Pose) -> Maps:
    """Of shape (BEARINGS, CHANNELS): the rings of tightness, then those of need."""
    maps = np.hstack([_tightness(senses, map_from_base), _need(agenda, map_from_base)])
    return (255 * maps + 0.5).astype(np.uint8)


def _tightness(senses: Senses, map_from_base: Pose) -> Floats:
    """How many metres short of ample the room round the footprint would be, at each place.

    A corner, a row of legs and a round rack all look alike in this, whatever the robot's size.
    """
    ample = senses.robot.radius + AMPLE_ROOM_M
    reach = ROOM_RINGS_M[-1] + ample
    mapped = transform_points(invert(map_from_base), senses.spatial.forbidden_near(map_from_base[:2], reach))
    obstacles = np.vstack([mapped, *(scan.points() for scan in senses.scans.values())])
    room = np.full((BEARINGS, len(ROOM_RINGS_M)), ample)
    draw_room(room, ROOM_RINGS_M, *np.ascontiguousarray(obstacles[np.hypot(*obstacles.T) < reach].T))
    return np.clip(ample - room, 0, 1)


def _need(agenda: Agenda, map_from_base: Pose) -> Floats:
    """The greatest need in each bin; down to half of it where there are few faces."""
    ahead, left = transform_points(invert(map_from_base), middles_of(agenda.cells)).T
    bearing = np.rint(np.arctan2(left, ahead) / math.tau * BEARINGS).astype(int) % BEARINGS
    bins = bearing * (len(NEED_EDGES_M) + 1) + NEED_EDGES_M.searchsorted(np.hypot(ahead, left))
    most = np.zeros(BEARINGS * (len(NEED_EDGES_M) + 1))
    np.maximum.at(most, bins, agenda.need)
    return (most * (1 - np.exp(-np.bincount(bins, minlength=len(most)) / _FULL_BIN) / 2)).reshape(BEARINGS, -1)
