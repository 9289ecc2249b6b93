"""The default policy: a short tour that reads every face of every fixture."""

import math

import numpy as np

from tagrover.geometry import Floats, Ints, Mask, wrap_angle
from tagrover.navigation import _tour, ordering
from tagrover.navigation._floor import SEEN, SOLID
from tagrover.navigation._radio import BEARINGS
from tagrover.navigation.driver import Driver, Work
from tagrover.navigation.follower import turn_by
from tagrover.navigation.gaps import GAP_SHARE
from tagrover.navigation.layer import Layer, middles_of
from tagrover.navigation.masks import Masks
from tagrover.navigation.roadmap import Roadmap
from tagrover.navigation.settings import NavigationSettings
from tagrover.navigation.survey import ENOUGH, FIXTURE, FRONTIER, PATCH, WALL, Survey, faces, kinds_of, one_a_patch
from tagrover.navigation.tour import TRIALS_A_STEP, Tour
from tagrover.sensors.reader import ReaderModel
from tagrover.world import Command, OccupancyGrid, Robot

_TARGETS_TO_STOP_FOR, _SHARE_TO_STOP_FOR = 150, 0.02  # building a tour anew takes minutes on a very large floor
_TRIALS_A_NODE, _TRIALS_A_DETOUR = 1, 3
_SURVEY_EVERY_M = {FIXTURE: 3.0, FRONTIER: 3.0, WALL: 8.0}


class Planner(Driver):
    """With a map, one tour. With none: the fixtures in sight, then what is unexplored, then the outer walls."""

    def __init__(
        self,
        robot: Robot,
        grid: OccupancyGrid | None = None,
        masks: Masks | None = None,
        model: ReaderModel | None = None,
        settings: NavigationSettings | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(robot, grid, masks, model, settings)
        self._rng = np.random.default_rng(seed)
        self._tour: Tour | None = None
        self._goal: Floats = np.empty(0)  # the dose for each of the tour's targets
        # By patch. A target is given up once a pin, or three times its dose in passing, should have read it.
        self._tried, self._retried = Layer(np.float32), Layer(bool)
        self._kind, self._trials, self._gaps_before = WALL, 0, math.inf
        self._facing: float | None = None
        self._sees_all_round = sum(lidar.field_deg for lidar in robot.lidars) >= 330
        ordering.compile_kernel()
        _tour.turn_to_face(self.rf.hazard, 0, 0, 0)  # for the same reason

    def _plan(self, roadmap: Roadmap) -> Work:
        cells = faces(roadmap.flags, roadmap.cells)
        yield
        dose = self._dose(cells + roadmap.origin)
        kinds = np.full(len(cells), WALL) if self.spatial.given else kinds_of(cells, roadmap.flags)
        short = (dose < ENOUGH * self._required) & ~self._is_tried(cells + roadmap.origin)
        for kind in np.unique(kinds[short]).tolist():
            chosen = np.flatnonzero(short & (kinds <= kind))
            chosen = chosen[one_a_patch(cells[chosen] + roadmap.origin, dose[chosen])]
            survey = yield from Survey.take(roadmap, self.rf.hazard, cells[chosen])
            goal = survey.goals(self._required)
            if self._is_wanting(survey.cells, goal, self._dose(survey.cells)).any():
                return (yield from self._start_tour(survey, goal, kind))
        gaps = cells[dose < GAP_SHARE * self._required] + roadmap.origin
        if 0 < len(gaps) < 0.9 * self._gaps_before and self.spatial.forget_passing_obstacles():
            self._gaps_before = len(gaps)
            patches = np.unique(gaps // PATCH, axis=0)
            self._tried.add(patches, -self._tried.at(patches))
            return self._replan()
        return self.go_home("the count is complete")

    def _start_tour(self, survey: Survey, goal: Floats, kind: int) -> Work:
        roadmap, is_last = survey.roadmap, kind == WALL
        through = self.path if len(self._nodes) > 1 else self._before
        if self._kind == WALL and not is_last:
            through = through[:0]
        nodes = self._way_from_robot(roadmap, self.home if is_last else None, through=through)
        if len(nodes) < 2:
            nodes = np.append(nodes, roadmap.neighbours[nodes[0], np.argmax(roadmap.costs[nodes[0]])])
            nodes = roadmap.route_through(np.append(nodes, nodes[:1])) if is_last else nodes
        tour, self._goal, self._kind = Tour(survey, nodes, not is_last, self._rng), goal, kind
        self._refresh(tour, 0.0)
        if len(tour.due()) > max(_TARGETS_TO_STOP_FOR, _SHARE_TO_STOP_FOR * len(goal)):
            self._nodes = self._nodes[:0]
            tour = yield from tour.built()
        self._tour, self._roadmap, self._nodes, self._facing = tour, roadmap, tour.nodes, None
        if self._gaps_before < math.inf:
            self._retried.add(survey.cells[goal >= self._required / 2] // PATCH, True)
        self._trials = max(self._trials, 20)

    def _act(self) -> Command | None:
        if self._homing or self._tour is None or not len(self._nodes):
            return None
        tour = self._tour
        if detours := tour.repair():
            self._trials += _TRIALS_A_DETOUR * detours
            self._tried.add(tour.survey.cells[tour.given_up] // PATCH, 1)
            tour.given_up.clear()
        elif self._trials:
            trials = min(self._trials, TRIALS_A_STEP)
            self._trials -= trials
            for _ in range(trials):
                tour.improve()
        self._nodes = tour.nodes
        if self._facing is not None:
            if abs(error := wrap_angle(self._facing - self._pose[2])) > 0.15:
                return Command(0.0, turn_by(error, self.robot))
            self._facing = None
        return None

    def _passed(self) -> None:
        tour = self._tour
        assert tour is not None
        target, point = int(tour.pins[1]), tour.points[1]
        on_its_way = tour.advance()
        self._nodes, self._trials = tour.nodes, self._trials + _TRIALS_A_NODE
        given = np.flatnonzero(on_its_way * tour.need > 0)
        self._tried.add(tour.survey.cells[given] // PATCH, on_its_way[given] / self._goal[given] / 3)
        if target >= 0:
            on_its_way[target] = 0
            if tour.need[target] > 0 and math.dist(point, self._pose[:2]) < 0.6:
                self._face(tour.survey.cells[target])
        self._refresh(tour, on_its_way)
        since = self._metres - self._planned_metres
        blocked = since > 3 and not self._follower.fits(point.tolist())
        explored = not self.spatial.given and since > _SURVEY_EVERY_M[self._kind]
        if self._work is None and (explored or blocked or not tour.need.any()):
            self._replan()

    def _refresh(self, tour: Tour, on_its_way: Floats | float) -> None:
        """Set what each target still needs. A node counts as passed a little early, so some dose is yet to come."""
        dose = self._dose(tour.survey.cells) + on_its_way
        tour.aim_for(self._goal, dose)
        tour.need *= self._is_wanting(tour.survey.cells, self._goal, dose)

    def _is_wanting(self, cells: Ints, goal: Floats, dose: Floats) -> Mask:
        still_there = self.spatial.flags.at(cells) & (SEEN | SOLID) != SEEN
        return (dose < ENOUGH * goal) & still_there & ~self._is_tried(cells)

    def _dose(self, cells: Ints) -> Floats:
        """A lidar with a blind side may have missed what the antennas swept, so that has to be visited."""
        dose = self.rf.dose.at(cells)
        return dose if self._sees_all_round else dose * (self.spatial.flags.at(cells) & SEEN)

    def _face(self, cell: Ints) -> None:
        """Turn the antennas to a target, unless they face it already."""
        (dx, dy), yaw = middles_of(cell) - self._pose[:2], self._pose[2]
        bearing, heading = (round(angle / math.tau * BEARINGS) for angle in (math.atan2(dy, dx), yaw))
        step = min(round(math.hypot(dx, dy) * 10), self.rf.half - 1)
        if not self._sees_all_round and not self.spatial.flags.at(cell[None])[0] & SEEN:
            self._facing = math.atan2(dy, dx)
        elif turn := _tour.turn_to_face(self.rf.hazard, bearing, step, heading):
            self._facing = yaw + turn * math.tau / BEARINGS + math.copysign(0.15, turn)

    def _is_tried(self, cells: Ints) -> Mask:
        return self._tried.at(cells // PATCH) >= 1

    def _gap_reasons(self, cells: Ints) -> np.ndarray:
        if not self.outcome.startswith("the count is complete"):
            return np.full(len(cells), "not yet visited", object)
        return np.where(self._retried.at(cells // PATCH), "blocked", "out of reach").astype(object)
