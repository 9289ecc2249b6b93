"""A differential-drive base with its odometry, and its lidars."""

import math

import numpy as np
from pydantic import Field

from tagrover.geometry import Floats, Pose, wrap_angle
from tagrover.settings import Settings
from tagrover.sim._shapes import slide, sweep
from tagrover.world import Command, Lidar, Robot, Scan

_SPIN_WHEN_BLOCKED = 0.3  # the share of the blocked way that the wheels still count


class NoiseSettings(Settings):
    """Standard deviations. Scales and the veer are drawn once for a drive."""

    distance_scale: float = Field(default=0.015, ge=0)
    turn_scale: float = Field(default=0.02, ge=0)
    veer_per_m: float = Field(default=0.01, ge=0)
    distance_per_root_m: float = Field(default=0.01, ge=0)
    heading_per_root_m: float = Field(default=0.01, ge=0)
    heading_per_root_rad: float = Field(default=0.015, ge=0)
    range_m: float = Field(default=0.01, ge=0)
    range_share: float = Field(default=0.002, ge=0)
    dropout_share: float = Field(default=0.005, ge=0, le=1)  # of beams that report no return


class Base:
    def __init__(self, robot: Robot, start: Pose, noise: NoiseSettings, rng: np.random.Generator) -> None:
        self.pose: Pose = np.array(start, float)
        self.odometry: Pose = np.zeros(3)
        self.linear = self.angular = 0.0  # of the wheels
        self._robot, self._noise, self._rng = robot, noise, rng
        drawn = rng.normal([1, 1, 0], [noise.distance_scale, noise.turn_scale, noise.veer_per_m])
        self._distance_scale, self._turn_scale, self._veer = drawn.tolist()

    def drive(self, command: Command, duration: float, solids: Floats, grip: tuple[float, float] = (1.0, 1.0)) -> int:
        """Follow a command within the limits, with the left and right wheels' grip. Returns the solid hit, or −1."""
        robot = self._robot
        linear = _approach(self.linear, command.linear, robot.speed_max, robot.acceleration_max * duration)
        angular = _approach(self.angular, command.angular, robot.turn_rate_max, robot.turn_acceleration_max * duration)
        rolled, spun = (self.linear + linear) / 2 * duration, (self.angular + angular) / 2 * duration
        self.linear, self.angular = linear, angular

        half_track = 0.8 * robot.radius
        left, right = grip[0] * (rolled - spun * half_track), grip[1] * (rolled + spun * half_track)
        way, turn = (left + right) / 2, (right - left) / (2 * half_track)
        x, y, yaw = self.pose.tolist()
        cos, sin = math.cos(yaw + turn / 2), math.sin(yaw + turn / 2)
        new_x, new_y, hit = slide(solids, x, y, way * cos, way * sin, robot.radius)
        if hit >= 0:
            rolled -= (1 - _SPIN_WHEN_BLOCKED) * (way - (new_x - x) * cos - (new_y - y) * sin)
        self.pose = np.array([new_x, new_y, wrap_angle(yaw + turn)])
        self._count(rolled, spun)
        return hit

    def _count(self, rolled: float, spun: float) -> None:
        noise, (first, second) = self._noise, self._rng.standard_normal(2).tolist()
        way = self._distance_scale * rolled + first * noise.distance_per_root_m * math.sqrt(abs(rolled))
        variance = noise.heading_per_root_m**2 * abs(rolled) + noise.heading_per_root_rad**2 * abs(spun)
        turn = self._turn_scale * spun + self._veer * rolled + second * math.sqrt(variance)
        if way or turn:
            x, y, yaw = self.odometry.tolist()
            heading = yaw + turn / 2
            self.odometry = np.array([x + way * math.cos(heading), y + way * math.sin(heading), wrap_angle(yaw + turn)])


def _approach(speed: float, wanted: float, limit: float, change: float) -> float:
    return min(max(wanted, -limit, speed - change), limit, speed + change)


class Scanner:
    """One lidar."""

    def __init__(self, lidar: Lidar, noise: NoiseSettings, rng: np.random.Generator) -> None:
        self._lidar, self._noise, self._rng = lidar, noise, rng
        self._mount = lidar.base_from_sensor
        field = math.radians(lidar.field_deg)
        gaps = lidar.beams if lidar.field_deg == 360 else max(lidar.beams - 1, 1)
        # Single precision, as a LaserScan message has.
        self._first, self._step, self._range_max = np.array([-field / 2, field / gaps, lidar.range_max], "f4").tolist()
        angles = self._step * np.arange(lidar.beams)
        self._beams = np.c_[np.cos(angles), np.sin(angles)]

    def scan(self, map_from_base: Pose, fixtures: Floats, people: Floats) -> tuple[Scan, int]:
        """The scan, and how many of its beams ended on a person."""
        lidar, noise = self._lidar, self._noise
        x, y, yaw = map_from_base.tolist()
        cos, sin = math.cos(yaw), math.sin(yaw)
        x, y = x + cos * lidar.x - sin * lidar.y, y + sin * lidar.x + cos * lidar.y
        yaw += math.radians(lidar.yaw_deg) + self._first
        ranges = np.full(lidar.beams, np.inf, np.float32)
        sweep(fixtures, x, y, yaw, self._step, self._beams, self._range_max, ranges)
        blocked = 0
        if len(people):
            clear = ranges.copy()
            sweep(people, x, y, yaw, self._step, self._beams, self._range_max, ranges)
            blocked = int(np.count_nonzero(ranges < clear))
        error = self._rng.standard_normal(lidar.beams, np.float32)
        ranges = np.maximum(ranges * (1 + noise.range_share * error) + noise.range_m * error, 0.02)
        ranges[(ranges >= self._range_max) | (self._rng.random(lidar.beams) < noise.dropout_share)] = np.inf
        if lidar.upside_down:
            last = self._first + self._step * (lidar.beams - 1)
            return Scan(ranges[::-1].copy(), last, -self._step, self._range_max, self._mount, lidar.name), blocked
        return Scan(ranges, self._first, self._step, self._range_max, self._mount, lidar.name), blocked
