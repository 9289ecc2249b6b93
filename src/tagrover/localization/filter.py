"""The particle filter's loop, for any set of sensors."""

import math
from collections.abc import Sequence

import numpy as np

from tagrover.geometry import Floats, Pose, between
from tagrover.localization.particles import Particles
from tagrover.sensors.model import SensorModel
from tagrover.sensors.motion import OdometryModel, travel
from tagrover.world import Frame

_STILL = 0.002  # metres or radians
_BLIND_SPEEDS = np.array([0.5, 0.3, 0.6])  # forward, left and round: how a robot with no odometry may have moved
_LEAP_M, _SPEED_MAX = 5.0, 3.0  # odometry that jumps so much further than a robot can drive was reset


class Odometer:
    """The motion since it was last read."""

    def __init__(self, motion: OdometryModel) -> None:
        self.blind = False  # the odometry missed some of the motion that was last read
        self._motion = motion
        self._then: Pose | None = None
        self._now: Pose | None = None
        self._time: float | None = None
        self._blind_s = 0.0

    def add(self, frame: Frame) -> None:
        before, now = self._now, frame.odom_from_base
        elapsed = 0.0 if self._time is None else frame.time - self._time
        if before is not None and now is not None and _was_reset(before, now, elapsed):
            self._then = None
        if now is None or self._then is None:
            self._blind_s += elapsed
        self._now, self._time = now, frame.time
        if self._then is None:
            self._then = self._now

    def read(self) -> tuple[Pose, Floats]:
        """The step, and its variance forward, left and round."""
        step = np.zeros(3) if self._then is None or self._now is None else between(self._then, self._now)
        variance = self._motion.variance(step)
        self.blind = self._blind_s > 0 or self._now is None
        if self._blind_s:
            variance += (_BLIND_SPEEDS * min(self._blind_s, 1.0)) ** 2
        self._then, self._blind_s = self._now, 0.0
        return step, variance


def _was_reset(before: Pose, now: Pose, elapsed: float) -> bool:
    return math.hypot(now.item(0) - before.item(0), now.item(1) - before.item(1)) > _LEAP_M + _SPEED_MAX * elapsed


class ParticleFilter:
    """Monte Carlo localization (Thrun, Burgard and Fox, Probabilistic Robotics, section 8.3)."""

    def __init__(self, particles: Particles, motion: OdometryModel, sensors: Sequence[SensorModel]) -> None:
        self.particles, self.motion, self.sensors = particles, motion, sensors
        self.step: Pose = np.zeros(3)  # of the latest propagation
        self.variance: Floats = np.zeros(3)
        self.measured: list[SensorModel] = []  # the sensors that the latest frame completed a measurement of
        self._odometer = Odometer(motion)

    @property
    def blind(self) -> bool:
        return self._odometer.blind

    @property
    def still(self) -> bool:
        """Whether the wheels stood still during the latest propagation."""
        return not self.blind and travel(self.step) < _STILL

    def observe(self, frame: Frame) -> None:
        self._odometer.add(frame)
        self.measured = [sensor for sensor in self.sensors if sensor.observe(frame)]

    def propagate(self) -> None:
        """Bring the particles up to the latest frame, resampling them first if they need it."""
        self.step, self.variance = self._odometer.read()
        if len(self.particles) and self.variance[0]:
            self.particles.resample()
            self.motion.propagate(self.particles.state, self.step, self.variance)

    def correct(self, weight: float = 1.0) -> Floats | None:
        """Reweight by the latest frame's measurements, if it had any, and return their log-likelihood."""
        total = None
        for sensor in self.measured:
            log_likelihood = sensor.log_likelihood(self.particles.poses)
            total = log_likelihood if total is None else total + log_likelihood
        if total is not None:
            self.particles.reweight(total if weight == 1 else weight * total)
        return total
