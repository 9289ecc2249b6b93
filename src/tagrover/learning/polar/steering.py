"""Driving by the polar maps."""

from collections.abc import Callable

import numpy as np

from tagrover.geometry import Pose, wrap_angle
from tagrover.learning.agenda import Agenda
from tagrover.learning.polar.haunts import Haunts
from tagrover.learning.polar.maps import Maps, polar_maps
from tagrover.learning.polar.network import best_bearing, scores, shapes
from tagrover.learning.senses import Senses
from tagrover.learning.weights import Trained
from tagrover.navigation.follower import head_for
from tagrover.navigation.pace import Pace
from tagrover.world import STOP, Command, Estimate, Frame

Chooser = Callable[[Maps, Estimate], float | None]
"""The bearing to drive, or None to hold the course."""


def network_chooser(trained: Trained, haunts: Haunts | None = None) -> Chooser:
    """DAgger's pupil has no `haunts`, so that the planner gets to advise it where it is stuck."""
    weights = trained.fitting(shapes(trained.settings.width))

    def choose(maps: Maps, estimate: Estimate) -> float:
        aversion = 0.0 if haunts is None else haunts.aversion(maps, estimate.map_from_base)
        return best_bearing(scores(weights, maps.astype(np.float32)) - aversion)

    return choose


class PolarSteering:
    """Heads for the chosen bearing, and slows where tags are dense."""

    def __init__(self, choose: Chooser, senses: Senses, agenda: Agenda, decide_s: float) -> None:
        self._choose, self._senses, self._agenda, self._decide_s = choose, senses, agenda, decide_s
        self._pace = Pace()
        self._course: float | None = None

    def steer(self, frame: Frame, estimate: Estimate) -> Command:
        pose: Pose = estimate.map_from_base
        self._pace.update(frame)
        if self._senses.take_in(frame, estimate, self._decide_s) and frame.polled != ():
            self._agenda.update(frame.time, pose[:2])
            if (bearing := self._choose(polar_maps(self._senses, self._agenda, pose), estimate)) is not None:
                self._course = float(pose[2]) + bearing
        if self._course is None:
            return STOP
        robot = self._senses.robot
        command = head_for(wrap_angle(self._course - float(pose[2])), robot)
        return Command(min(command.linear, self._pace.share * robot.speed_max), command.angular)
