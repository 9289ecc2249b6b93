"""The planner as DAgger's expert: which way it would go from wherever the learner has got to."""

import math
from collections.abc import Generator

import numpy as np

from tagrover.geometry import Floats, Pose, transform_points, wrap_angle
from tagrover.learning.agenda import Agenda
from tagrover.learning.senses import Senses
from tagrover.navigation.follower import AHEAD, Follower
from tagrover.navigation.roadmap import Nodes, Roadmap
from tagrover.navigation.survey import Survey, one_a_patch
from tagrover.navigation.tour import Tour

_ROADMAP_EVERY_S = 1.7
_TARGETS_TO_REBUILD_FOR, _TRIALS = 20, 30
_AHEAD_AND_BEHIND = np.array([[0.15, 0.0], [-0.55, 0.0]])


class Tutor:
    """It tours the faces on the learner's agenda, on the learner's maps, and mends its last tour at each call."""

    def __init__(self, senses: Senses, agenda: Agenda, least_m: float, seed: int) -> None:
        self._senses, self._agenda, self._least_m = senses, agenda, least_m
        self._follower, self._rng = Follower(senses.robot, senses.spatial, least_m), np.random.default_rng(seed)
        self._path: Floats = np.empty((0, 2))
        self._roadmap: Roadmap | None = None
        self._roadmap_time = -math.inf

    def advise(self, time: float, pose: Pose) -> float | None:
        """A bearing, if the planner has anywhere to go."""
        if time - self._roadmap_time > _ROADMAP_EVERY_S:
            self._roadmap_time = time
            self._roadmap = Roadmap.of(self._senses.spatial, self._senses.masks, self._least_m, pose[:2])
        if self._roadmap is None:
            return None
        self._path = self._tour(self._roadmap, pose).points[1:]
        (x, y, yaw), onward = pose.tolist(), self._path[1 : AHEAD + 1].tolist()
        aim = self._follower.aim(time, x, y, onward) if onward else None
        return None if aim is None else wrap_angle(math.atan2(aim[1] - y, aim[0] - x) - yaw)

    def _tour(self, roadmap: Roadmap, pose: Pose) -> Tour:
        agenda, rf = self._agenda, self._senses.rf
        cells = agenda.cells[one_a_patch(agenda.cells, -agenda.need)] - roadmap.origin
        on_roadmap = ((cells >= 0) & (cells < roadmap.flags.shape[::-1])).all(axis=1)
        survey = _finished(Survey.take(roadmap, rf.hazard, cells[on_roadmap]))
        tour = Tour(survey, self._rest_of_path(roadmap, pose), True, self._rng)
        tour.aim_for(survey.goals(agenda.goal), rf.dose.at(survey.cells))
        if len(tour.due()) > _TARGETS_TO_REBUILD_FOR:
            tour = _finished(tour.built())
        while tour.repair():
            pass
        for _ in range(_TRIALS):
            tour.improve()
        return tour

    def _rest_of_path(self, roadmap: Roadmap, pose: Pose) -> Nodes:
        """It starts behind the robot, so that turning round has its price and the advice does not dither."""
        here, behind = map(roadmap.nearest, transform_points(pose, _AHEAD_AND_BEHIND))
        passed = np.argmin(np.hypot(*(self._path[:4] - roadmap.points[here]).T)) if len(self._path) else 0
        kept = roadmap.nodes_at(self._path[passed + 1 :])
        return np.append(np.int32(behind), roadmap.route_through(np.append(np.int32(here), kept[kept >= 0])))


def _finished[Result](work: Generator[None, None, Result]) -> Result:
    while True:
        try:
            next(work)
        except StopIteration as end:
            return end.value
