"""The layer between every policy and the wheels."""

import math
from collections import deque

import numpy as np

from tagrover.geometry import Floats, Pose, invert, transform_points, wrap_angle
from tagrover.navigation import _safety
from tagrover.navigation._safety import SECTORS
from tagrover.navigation.follower import turn_by
from tagrover.navigation.settings import NavigationSettings
from tagrover.world import STOP, Command, Frame, Robot, Scan

_LATENCY_S = 0.1  # of the base, beyond the time between frames
_BRAKING = 0.8  # the share of the stated deceleration that is relied on
_BASELINE_S = 0.29  # between the two scans that show what moves
_FORESIGHT_S = 0.3
_STEER_WITHIN_M = 0.15
_STEER_STEP = math.radians(8)
_BUMP_STOP_S, _BUMP_MEMORY_S = 1.0, 30.0
_BACK_OFF_SPEED, _BACK_OFF_S = 0.05, 2.0

Sweep = tuple[float, float, float, float]


class SafetyLayer:
    """Lets a command through only if the robot could still stop short of all that it senses, and steers if it cannot.

    It uses odometry and never the map, so it also guards a lost robot. The footprint is round: turning on the spot is
    always safe. It never moves a robot that was asked to stand.
    """

    def __init__(self, robot: Robot, settings: NavigationSettings | None = None) -> None:
        self._robot, self._settings = robot, settings or NavigationSettings()
        self._radius = robot.radius + self._settings.margin_m
        self._mover_radius = self._radius + self._settings.people_margin_m
        self._scans: dict[str, deque[tuple[float, Pose, Scan]]] = {}  # of each lidar, with the time and the odometry
        self._sighted: dict[str, float] = {}  # when each last told anything: a blinded or hung one sends only NaN
        self._odometry: tuple[float, Pose] = -math.inf, np.zeros(3)
        self._time, self._step_s = math.nan, 0.1
        self._bump_time, self._bumped = -math.inf, False
        self._bumps: deque[tuple[float, Floats]] = deque()  # points in the odometry frame
        self._travel, self._travel_time = 0.0, -math.inf  # the sign of the latest motion, and when it was ordered
        self._side = 1  # to which it last steered
        self.reason = ""  # why the latest command was changed

    def filter(self, frame: Frame, command: Command, fence: Floats | None = None) -> Command:
        """Call it with every frame. `fence` holds further (n, 2) points in the base frame to keep away from."""
        self._observe(frame)
        self.reason = self._reason_to_stop()
        if self.reason or command == STOP:
            return STOP
        if self._bumped:
            self.reason = "the bumper is pressed"
            if not self._travel or frame.time - self._bump_time > _BUMP_STOP_S + _BACK_OFF_S:
                return STOP
            points, _ = self._surroundings(fence)
            back = self._way(points, math.pi * (self._travel > 0), self._robot.radius)
            return Command(-self._travel * min(_BACK_OFF_SPEED, self._speed_for(back)), 0.0)
        if not command.linear:
            return command
        safe = self._limit(command, *self._surroundings(fence))
        if safe.linear:
            self._travel, self._travel_time = math.copysign(1, safe.linear), frame.time
        return safe

    def _observe(self, frame: Frame) -> None:
        if frame.time > self._time:
            self._step_s = max(min(frame.time - self._time, self._settings.stale_s), 0.9 * self._step_s)
        self._time = frame.time
        odometry = frame.map_from_base if frame.odom_from_base is None else frame.odom_from_base
        if odometry is not None and math.isfinite(sum(odometry.tolist())):
            self._odometry = frame.time, odometry
        for scan in frame.scans:
            scans = self._scans.setdefault(scan.lidar, deque())
            scans.append((frame.time, self._odometry[1], scan))
            while len(scans) > 1 and frame.time - scans[1][0] >= _BASELINE_S:
                scans.popleft()
            blank = np.isnan(scan.ranges).all()
            self._sighted[scan.lidar] = self._sighted.get(scan.lidar, -math.inf) if blank else frame.time
        if frame.bumped and not self._bumped:
            self._note_bump()
        self._bumped = frame.bumped
        while self._bumps and frame.time - self._bumps[0][0] > _BUMP_MEMORY_S:
            self._bumps.popleft()

    def _note_bump(self) -> None:
        """The bumper does not say where: anywhere on the leading side, or on any side of a robot that stood still."""
        robot, self._bump_time = self._robot, self._time
        if self._time - self._travel_time > self._settings.stale_s + robot.speed_max / robot.acceleration_max:
            self._travel = 0.0
            return
        angles = np.array([-0.6, 0, 0.6])
        touched = self._travel * robot.radius * np.column_stack([np.cos(angles), np.sin(angles)])
        self._bumps.append((self._time, transform_points(self._odometry[1], touched)))

    def _reason_to_stop(self) -> str:
        oldest = self._time - self._settings.stale_s
        if min(self._sighted.values(), default=-math.inf) < oldest:
            return "a scan is overdue"
        if self._odometry[0] < oldest:
            return "odometry is overdue"
        return "the bumper was pressed" if self._time - self._bump_time < _BUMP_STOP_S else ""

    def _surroundings(self, fence: Floats | None) -> tuple[Floats, np.ndarray]:
        """The points nearby, and the sectors that the lidars watch."""
        robot, watched, parts = self._robot, np.zeros(SECTORS, bool), []
        reach = self._mover_radius + _STEER_WITHIN_M + robot.speed_max * (1 + robot.speed_max / robot.acceleration_max)
        for scans in self._scans.values():
            (_, then, earlier), (_, lately, scan) = scans[0], scans[-1]
            sweeps = scan.ranges, self._sweep(scan, lately), earlier.ranges, self._sweep(earlier, then)
            parts.append(_safety.near_points(*sweeps, 0.9 * robot.radius, reach, watched))
        unseen = [transform_points(invert(self._odometry[1]), points) for _, points in self._bumps]
        parts += [np.pad(points, ((0, 0), (0, 1))) for points in (*unseen, fence) if points is not None]
        return parts[0] if len(parts) == 1 else np.ascontiguousarray(np.vstack(parts)), watched

    def _sweep(self, scan: Scan, odom_from_then: Pose) -> Sweep:
        """A scan's origin and directions in the base frame of now. Scalar arithmetic, as this runs at every step."""
        (x, y, yaw), (x0, y0, yaw0) = self._odometry[1].tolist(), odom_from_then.tolist()
        ahead, left, turn = scan.base_from_lidar.tolist()
        place = (complex(x0 - x, y0 - y) + complex(ahead, left) * _unit(yaw0)) * _unit(-yaw)
        first = wrap_angle(yaw0 - yaw + turn + scan.angle_min)
        return place.real, place.imag, float(first), float(scan.angle_step)

    def _limit(self, command: Command, points: Floats, watched: np.ndarray) -> Command:
        ahead = 0.0 if command.linear > 0 else math.pi
        sector = SECTORS // 2 * (command.linear < 0)
        if not (watched[sector - 3] and watched[sector] and watched[sector + 3]):
            self.reason = "no lidar watches the way"
            return Command(0.0, command.angular)
        radius, angular, veer = self._radius, command.angular, command.angular * _FORESIGHT_S
        if _safety.free_way(points, ahead + veer, radius, radius) < _STEER_WITHIN_M:
            self.reason = "steering round an obstacle"
            if (opening := self._opening(points, ahead + veer, radius)) is None:  # hemmed in: squeeze out
                radius -= self._settings.margin_m / 2
                opening = self._opening(points, ahead + veer, radius)
            if opening is not None:
                angular = turn_by(2 * (opening - ahead), self._robot)
        way = min(self._way(points, ahead, radius), self._way(points, ahead + angular * _FORESIGHT_S / 2, radius))
        speed = min(abs(command.linear), self._speed_for(way))
        if speed < abs(command.linear):
            self.reason = self.reason or "braking for an obstacle"
        return Command(math.copysign(speed, command.linear), angular)

    def _opening(self, points: Floats, heading: float, radius: float) -> float | None:
        """The nearest heading with room to go on. It favours the side that it took last, so as not to dither."""
        turns = sorted(range(-22, 23), key=lambda turn: abs(turn) * (1 if turn * self._side > 0 else 2))
        for turn in turns:
            if _safety.free_way(points, heading + turn * _STEER_STEP, radius, radius) >= 2 * _STEER_WITHIN_M:
                self._side = turn // abs(turn) if turn else self._side
                return heading + turn * _STEER_STEP
        return None

    def _way(self, points: Floats, heading: float, radius: float) -> float:
        return _safety.free_way(points, heading, radius, self._mover_radius)

    def _speed_for(self, way: float) -> float:
        """The greatest speed that can be held until the next frame and still be braked away within this distance."""
        braking = _BRAKING * self._robot.acceleration_max
        lost = braking * (self._step_s + _LATENCY_S)
        return math.sqrt(lost * lost + 2 * braking * way) - lost if way > 0 else 0.0


def _unit(angle: float) -> complex:
    return complex(math.cos(angle), math.sin(angle))
