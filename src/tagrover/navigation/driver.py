"""What the planner and the lawnmower have in common: the maps, driving along roadmap nodes, and the way home."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from tagrover.geometry import Floats, Pose
from tagrover.navigation.follower import AHEAD, Follower
from tagrover.navigation.gaps import Gap, find_gaps, not_covered
from tagrover.navigation.masks import Masks
from tagrover.navigation.pace import Pace
from tagrover.navigation.rf_map import RfMap
from tagrover.navigation.roadmap import Nodes, Roadmap
from tagrover.navigation.settings import NavigationSettings
from tagrover.navigation.spatial_map import SpatialMap
from tagrover.navigation.survey import faces
from tagrover.sensors.reader import ReaderModel
from tagrover.world import STOP, Command, Estimate, Frame, OccupancyGrid, Robot

_JUMP_M = 0.6
_HOME_M = 0.15
_HEMMED_IN_S, _LOOK_AGAIN_S = 60.0, 2.0
_HOMEWARD_TRIES = 3

Work = Iterator[None]
"""Planning, as a generator that yields whenever it has done enough for one step."""


class Driver(ABC):
    """A policy that plans on a roadmap. A subclass says which nodes to drive along, and when the count is over."""

    def __init__(
        self,
        robot: Robot,
        grid: OccupancyGrid | None = None,
        masks: Masks | None = None,
        model: ReaderModel | None = None,
        settings: NavigationSettings | None = None,
    ) -> None:
        self.robot, self.settings = robot, settings or NavigationSettings()
        self.masks = masks or Masks(robot, self.settings)
        self.spatial = SpatialMap(grid, self.masks.keep_out)
        self.rf = RfMap(robot, self.spatial, model)
        self.pace = Pace()
        self.outcome = "still counting"
        self.home: Floats | None = None  # the start, unless it is set before the first step
        self._required = self.settings.required_dose
        self._least_m = self.settings.least_room(robot.radius)
        self._follower = Follower(robot, self.spatial, self._least_m)
        self._roadmap: Roadmap | None = None
        self._nodes: Nodes = np.empty(0, np.int32)  # the first is behind the robot
        self._work: Work | None = None
        self._pose: Pose = np.full(3, np.inf)
        self._time = self._reader_time = -math.inf
        self._metres = self._planned_metres = 0.0
        self._stalled_at = [math.inf, math.inf]
        self._room = self._homeward_tries = 0
        self._before: Floats = np.empty((0, 2))  # the path as it was when planning began
        self._homing = self._done = False

    @property
    def done(self) -> bool:
        return self._done

    @property
    def path(self) -> Floats:
        """The (n, 2) map points still to drive, as now planned."""
        return np.empty((0, 2)) if self._roadmap is None else self._roadmap.points[self._nodes[1:]]

    @property
    def unreached(self) -> list[Gap]:
        """The stretches of fixture that have had too little of the reader's attention."""
        if self.home is None:
            return []
        # A robot that is shut in, or was put down in a keep-out zone, still knows the floor that it drove on.
        roadmap = Roadmap.of(self.spatial, self.masks, self._least_m, self._pose[:2]) or self._roadmap
        if roadmap is None:
            return []
        cells = faces(roadmap.flags, roadmap.cells) + roadmap.origin
        return find_gaps(cells, self.rf, self._required, self._gap_reasons)

    def go_home(self, why: str) -> None:
        """End the count now, as a low battery would."""
        if not self._homing:
            self.outcome, self._homing = why, True
            self._replan(keep_driving=False)

    def decide(self, frame: Frame, estimate: Estimate) -> Command:
        if self._done:
            return STOP
        self._observe(frame, estimate)
        if frame.polled == () and not self._homing:
            if frame.time - self._reader_time <= self.settings.reader_wait_s:
                return STOP
            self.go_home("the reader stayed down")
        if self._work is not None and next(work := self._work, True) and self._work is work:
            self._work = None
        command = self._act()
        if command is None:
            command = self._drive()
        share = 1.0 if self._homing else self.pace.share
        return Command(min(command.linear, share * self.robot.speed_max), command.angular)

    @abstractmethod
    def _plan(self, roadmap: Roadmap) -> Work:
        """Set `_roadmap` and `_nodes` together, or call `go_home`."""

    @abstractmethod
    def _passed(self) -> None:
        """The robot has passed a node while counting; drop the first."""

    def _act(self) -> Command | None:
        """A chance to think at each step, and to do something other than drive on."""
        return None

    def _gap_reasons(self, cells: np.ndarray) -> np.ndarray:
        return not_covered(cells)

    def _observe(self, frame: Frame, estimate: Estimate) -> None:
        pose = estimate.map_from_base
        step = math.hypot(pose[0] - self._pose[0], pose[1] - self._pose[1])
        if frame.polled != () or self._time == -math.inf:
            self._reader_time = frame.time
        self._pose, self._time = pose, frame.time
        if self.home is None:
            self.home = pose[:2].copy()
        if frame.bumped:
            self.spatial.mark_bump_ahead(pose, self.robot.radius)
        self.spatial.update(frame, estimate)
        self.rf.update(frame, estimate)
        self.pace.update(frame)
        if step > _JUMP_M:
            self._replan(keep_driving=False)
        else:
            self._metres += step

    def _drive(self) -> Command:
        if self._roadmap is None or len(self._nodes) < 2:
            if self._work is None:
                if self._homing:
                    return self._park()
                self._replan()
            return STOP
        points = self._roadmap.points[self._nodes[: AHEAD + 1]].tolist()
        if self._follower.has_passed(self._pose, points[0], points[1]):
            self._follower.restart()
            if self._homing:
                self._nodes = self._nodes[1:]
            else:
                self._passed()
            if len(points := self._roadmap.points[self._nodes[: AHEAD + 1]].tolist()) < 2:
                return STOP
        if self._follower.stalled:
            if math.dist(self._stalled_at, points[1]) < 0.8:  # again: the map shows a way that the robot cannot take
                self.spatial.mark_bump(*points[1])
            self._stalled_at = points[1]
            self._replan(keep_driving=False)
            return STOP
        return self._follower.steer(self._time, self._pose, points[1:])

    def _park(self) -> Command:
        """From the last node to the very place where the robot started."""
        assert self.home is not None
        distance = math.dist(self.home, self._pose[:2])
        if distance > _HOME_M and distance < 1.0 and not self._follower.stalled:
            command = self._follower.steer(self._time, self._pose, [self.home.tolist()])
            return Command(min(command.linear, distance), command.angular)
        if distance >= 1.0:
            self.outcome += ", and found no way home"
        self._done = True
        return STOP

    def _replan(self, keep_driving: bool = True) -> None:
        """Plan on the map as it is now, starting with the next step."""
        self._before = self.path
        self._work, self._planned_metres = self._replanning(), self._metres
        self._follower.restart()
        if not keep_driving:
            self._nodes = self._nodes[:0]

    def _replanning(self) -> Work:
        began, room, self._room = self._time, self._room, 0
        while True:
            roadmap = Roadmap.of(self.spatial, self.masks, self._least_m, self._pose[:2])
            if (roadmap is not None and not self._is_cut_off(roadmap, room)) or self._time - began > _HEMMED_IN_S:
                break
            # People who stand in the way mostly move on.
            self._nodes, looked = self._nodes[:0], self._time
            while self._time - looked < _LOOK_AGAIN_S:
                yield
            if self._homing and looked - began > _HEMMED_IN_S / 3 and self._homeward_tries < _HOMEWARD_TRIES:
                self.spatial.forget_passing_obstacles()
                self._homeward_tries += 1
        if roadmap is None:
            self.outcome, self._done = "there is no room to move", True
            return
        self._room = len(roadmap.cells)
        yield
        if not self._homing:
            yield from self._plan(roadmap)
        else:
            self._roadmap, self._nodes = roadmap, self._way_from_robot(roadmap, self.home)

    def _is_cut_off(self, roadmap: Roadmap, room_before: int) -> bool:
        """Whether most of the floor that the robot could reach before, or its home when it is going there, is gone."""
        if self._homing and self.home is not None:
            return math.dist(roadmap.points[roadmap.nearest(self.home)], self.home) >= 0.7
        return len(roadmap.cells) < room_before / 2

    def _way_from_robot(self, roadmap: Roadmap, *places: Floats | None, through: Floats | None = None) -> Nodes:
        """From the robot, through those points that are still reachable, to the nodes nearest to some places."""
        middle = roadmap.nodes_at(np.empty((0, 2)) if through is None else through)
        ends = [roadmap.nearest(place) for place in places if place is not None]
        return roadmap.route_through(np.array([roadmap.nearest(self._pose[:2]), *middle[middle >= 0], *ends], np.int32))
