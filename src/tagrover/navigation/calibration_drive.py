"""A drive to learn the reader model from."""

import math

from tagrover.geometry import wrap_angle
from tagrover.navigation.planner import Planner
from tagrover.world import Command

_TURN_EVERY_M = 3.0
_TURN_RATE = 0.6  # slow enough that an inquiry has one bearing
_HEARD_MIN = 3.0  # reads a second


class CalibrationDrive(Planner):
    """The planner's tour, with a full turn every few metres wherever tags answer.

    A plain tour shows each antenna its tags from the same few bearings. The turns show it all bearings at all ranges.
    """

    _turned_metres = -math.inf
    _left_to_turn = 0.0
    _yaw = 0.0
    _sense = 1

    def _act(self) -> Command | None:
        command, yaw = super()._act(), float(self._pose[2])
        self._left_to_turn -= wrap_angle(yaw - self._yaw) * self._sense if self._left_to_turn > 0 else 0
        self._yaw = yaw
        if self._homing:
            return command
        if self._metres - self._turned_metres > _TURN_EVERY_M and self.pace.heard > _HEARD_MIN:
            # Turning both ways tells a clock offset from an error in a mount.
            self._turned_metres, self._left_to_turn, self._sense = self._metres, math.tau, -self._sense
        if self._left_to_turn > 0:
            self._turned_metres = self._metres
            return Command(0.0, self._sense * min(_TURN_RATE, self.robot.turn_rate_max))
        return command
