"""Driving along a path, round whatever has come to stand in it."""

import math
from functools import cache

import numpy as np

from tagrover.geometry import Floats, Pose, wrap_angle
from tagrover.navigation import _floor, _roadmap
from tagrover.navigation.layer import CELL_M, cells_of, middles_of
from tagrover.navigation.roadmap import AMPLE_M, Nodes, tightness_toll
from tagrover.navigation.spatial_map import SpatialMap
from tagrover.world import STOP, Command, Robot

AHEAD = 8  # how many points of its path the follower looks at
_PASS_M = 0.35
_LOOKAHEAD_M = 0.8
_DETOUR_HALF = 30  # cells
_DETOUR_EVERY_S = 0.3
_PATIENCE_S = 6.0

Point = list[float]


def turn_by(angle: float, robot: Robot) -> float:
    """The turn rate that closes an angle without overshooting it."""
    rate = min(robot.turn_rate_max, 2.5 * abs(angle), math.sqrt(robot.turn_acceleration_max * abs(angle)))
    return math.copysign(rate, angle)


def head_for(bearing: float, robot: Robot) -> Command:
    """Full speed within 0.3 rad of a bearing, and a turn on the spot beyond 1 rad."""
    share = min(max((1.0 - abs(bearing)) / 0.7, 0.0), 1.0)
    return Command(share * robot.speed_max, turn_by(bearing, robot))


class Follower:
    """Pure pursuit. Where the straight line is not clear, it searches the cells around the robot for a way."""

    def __init__(self, robot: Robot, spatial: SpatialMap, least_m: float) -> None:
        self._robot, self._spatial, self._least_m = robot, spatial, least_m
        self._detour: tuple[float, Point | None] = -math.inf, None
        self._best_m, self._time, self._stalled_s = math.inf, math.inf, 0.0

    @property
    def stalled(self) -> bool:
        """Whether the next point has come no nearer for a good while."""
        return self._stalled_s > _PATIENCE_S

    def restart(self) -> None:
        self._best_m, self._stalled_s = math.inf, 0.0

    def has_passed(self, pose: Pose, last: Point, point: Point) -> bool:
        """Whether the point after `last` is behind the robot, or as near as it can get."""
        x, y, _ = pose.tolist()
        distance = math.hypot(point[0] - x, point[1] - y)
        beyond = (x - point[0]) * (point[0] - last[0]) + (y - point[1]) * (point[1] - last[1]) > 0
        return distance < _PASS_M or (distance < 1.5 and (beyond or not self.fits(point)))

    def steer(self, time: float, pose: Pose, path: list[Point]) -> Command:
        """Towards the points that are still to pass."""
        x, y, yaw = pose.tolist()
        elapsed, self._time = min(max(time - self._time, 0), 0.5), time
        self._stalled_s += elapsed
        if (distance := math.dist(path[0], (x, y))) < self._best_m - 0.1:
            self._best_m, self._stalled_s = distance, 0.0
        if (aim := self.aim(time, x, y, path)) is None:
            self._stalled_s += 2 * elapsed  # with no way in sight there is less to wait for
            return STOP
        return head_for(wrap_angle(math.atan2(aim[1] - y, aim[0] - x) - yaw), self._robot)

    def aim(self, time: float, x: float, y: float, path: list[Point]) -> Point | None:
        """A point in plain sight that leads along the path."""
        distances, k = [math.hypot(px - x, py - y) for px, py in path], 0
        while k + 1 < len(path) and distances[k] < _LOOKAHEAD_M and distances[k + 1] > distances[k] + 0.15:
            k += 1
        wanted = min(self._least_m + 0.08, self._spatial.room_along((x, y), (x, y), 1.0 + self._least_m) - 0.01)
        clear = (point for point in path[k::-1] if self._spatial.room_along((x, y), point, wanted + 0.01) >= wanted)
        aim = next(clear, None)
        if aim is None:
            if time - self._detour[0] >= _DETOUR_EVERY_S:
                self._detour = time, self._way_round(x, y, next(filter(self.fits, path), path[0]), wanted)
            aim = self._detour[1]
        return aim

    def fits(self, point: Point) -> bool:
        return self._spatial.room_along(point, point, self._least_m) >= self._least_m - 0.005

    def _way_round(self, x: float, y: float, goal: Point, wanted: float) -> Point | None:
        """The furthest point in plain sight on the cheapest way to the goal, if there is one close by."""
        side = 2 * _DETOUR_HALF + 1
        flags = _floor.fill_specks(self._spatial.flags.around(x, y, _DETOUR_HALF).copy())
        room = _floor.clearance(flags, int((self._least_m + AMPLE_M) / CELL_M) + 1).ravel() * CELL_M
        toll = np.where(room >= self._least_m, tightness_toll(room, self._least_m), np.inf).astype(np.float32)
        cells, neighbours, lengths = _lattice(side)
        # A robot that is too close to something may still leave.
        near = np.abs(cells - _DETOUR_HALF).max(axis=1) <= 4
        toll[near & np.isinf(toll) & (room >= min(wanted, self._least_m) - 0.07) & (room > 0)] = 20
        origin = cells_of(np.array([x, y])) - _DETOUR_HALF
        column, row = np.clip(cells_of(np.array(goal)) - origin, 0, side - 1)
        ends = np.array([row * side + column, side * side // 2], np.int32)
        cost, parent = _roadmap.spread(neighbours, lengths * toll[:, None], ends[:1], ends[1:], 0.0, 1.5)
        if not np.isfinite(cost[ends[1]]):
            return None
        way = middles_of(cells[_roadmap.descend(parent, int(ends[1]))[:8]] + origin).tolist()
        wanted = min(wanted, min(self._spatial.room_along(point, point, wanted) for point in way) - 0.02)
        clear = (point for point in way[:2:-1] if self._spatial.room_along((x, y), point, wanted + 0.01) >= wanted)
        return next(clear, way[:3][-1])


@cache
def _lattice(side: int) -> tuple[np.ndarray, Nodes, Floats]:
    """The cells of a square, their eight neighbours, and the distances to those."""
    cells = np.argwhere(np.ones((side, side)))[:, ::-1]
    moves = np.array([(across, up) for across in (-1, 0, 1) for up in (-1, 0, 1) if across or up])
    column, row = np.clip(cells[:, None] + moves, 0, side - 1).transpose(2, 0, 1)
    return cells, np.ascontiguousarray(row * side + column, np.int32), np.hypot(*moves.T).astype(np.float32)
