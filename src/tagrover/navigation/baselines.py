"""Policies to measure the others against."""

import math

import numpy as np

from tagrover.geometry import Floats
from tagrover.navigation._radio import BEARINGS, LOOK_M
from tagrover.navigation.driver import Driver, Work
from tagrover.navigation.layer import CELL_M
from tagrover.navigation.roadmap import Roadmap
from tagrover.world import Command, Estimate, Frame, Robot

_SURVEY_EVERY_M = 5.0
_COLUMN_M = 1.0
_FIXTURE_M = 1.0  # how deep a fixture is, at least


class Lawnmower(Driver):
    """Sweeps lanes along the map's x axis, from the side where it starts, and drives round what stands in them.

    It maps, steers and slows for dense tags just as the planner does. Only its choice of where to go is blind.
    """

    _lane: float | None = None  # its y
    _up = _along = 1  # the signs of the way in which lanes follow each other, and in which this one runs
    _reached = -math.inf  # along it
    _stops: Floats = np.empty((0, 2))

    @property
    def spacing_m(self) -> float:
        """A fixture shades its far side, so each face needs a lane of its own within the reader's range: as far to
        the side as one pass gives the dose that the planner aims at."""
        if self.settings.lane_spacing_m is not None:
            return self.settings.lane_spacing_m
        reach = self.rf.half - 1
        left, ahead = np.mgrid[-reach : reach + 1, -reach : reach + 1]
        bearing, step = np.rint(np.arctan2(left, ahead) / math.tau * BEARINGS).astype(int), np.hypot(left, ahead)
        hazard = self.rf.hazard[bearing, np.minimum(step.astype(int), reach)] * (step <= reach)
        strip_m = float(np.sum(hazard.sum(axis=1) * CELL_M / LOOK_M >= self._required)) * CELL_M
        return strip_m / 2 + _FIXTURE_M

    def _plan(self, roadmap: Roadmap) -> Work:
        points, spacing, (x, y, _) = roadmap.points, self.spacing_m, self._pose
        (left, bottom), (right, top) = points.min(axis=0), points.max(axis=0)
        inset = min(max(spacing / 2 - self._least_m, 0), (top - bottom) / 2, (right - left) / 4)
        if self._lane is None:
            self._up, self._along = 1 if y - bottom <= top - y else -1, 1 if x - left <= right - x else -1
            self._lane = bottom + inset if self._up > 0 else top - inset
        while True:
            band = points[np.abs(points[:, 1] - self._lane) <= spacing / 2]
            band = band[(band[:, 0] >= left + inset) & (band[:, 0] <= right - inset)]
            band = band[band[:, 0] * self._along > self._reached + _COLUMN_M]
            if len(band):
                break
            last = top - inset if self._up > 0 else bottom + inset
            if (to_go := (last - self._lane) * self._up) < 0.5:
                return self.go_home("the sweep is complete")
            self._lane += self._up * min(spacing, to_go)
            self._along, self._reached = -self._along, -math.inf
        column = np.floor(band[:, 0] * self._along / _COLUMN_M)
        order = np.lexsort((np.abs(band[:, 1] - self._lane), column))
        stops = band[order[np.unique(column[order], return_index=True)[1]]]
        # Where something stands in the lane, the shortest way round it serves.
        in_lane = np.abs(stops[:, 1] - self._lane) < 0.4
        self._stops = stops[in_lane] if in_lane.any() else stops
        self._roadmap, self._nodes = roadmap, self._way_from_robot(roadmap, through=self._stops)
        self._note_progress()
        yield

    def _passed(self) -> None:
        self._nodes = self._nodes[1:]
        self._note_progress()
        if self._work is None and not self.spatial.given and self._metres - self._planned_metres > _SURVEY_EVERY_M:
            self._replan()

    def _note_progress(self) -> None:
        assert self._roadmap is not None
        here = self._roadmap.points[self._nodes[0]]
        if (self._stops == here).all(axis=1).any():
            self._reached = max(self._reached, here[0] * self._along)


class RandomWalk:
    """Holds random speeds for a second or two at a time. It is never done."""

    done = False

    def __init__(self, robot: Robot, seed: int = 0) -> None:
        self._robot, self._rng = robot, np.random.default_rng(seed)
        self._command, self._until = Command(), -math.inf

    def decide(self, frame: Frame, estimate: Estimate) -> Command:
        if frame.time >= self._until:
            linear, angular, seconds = self._rng.uniform([0, -1, 1], [1, 1, 2]).tolist()
            self._command = Command(linear * self._robot.speed_max, angular * self._robot.turn_rate_max)
            self._until = frame.time + seconds
        return self._command
