"""The odometry motion model, whose noise adapts to the drive."""

import math

import numpy as np

from tagrover.geometry import Floats, Pose
from tagrover.sensors import _motion
from tagrover.world import Robot

CALIBRATION_SIGMAS = np.array([0.03, 0.03, 0.02])
"""How far off odometry may be: the scale of distances, the scale of turns, and radians of drift a metre."""

# Variance of the step forward, left and round, per metre driven and per radian turned. As it grows in proportion to the
# motion, the model is the same at any scan rate.
_VARIANCE = {
    "differential": np.array([[4e-3, 3e-3], [1.5e-3, 3e-3], [6e-3, 8e-3]]),
    "omnidirectional": np.array([[4e-3, 3e-3], [4e-3, 3e-3], [6e-3, 8e-3]]),
}
_GAIN_MIN, _GAIN_MAX = 0.05, 5.0
_LESSON = 0.4  # metres or radians; over less, the estimates' own jitter would pass for the odometry's error
_LEARNING_RATE = 0.08
_POOL_SIZE = 1 << 16


class OdometryModel:
    """Noise is added in the robot's own frame, so reversing, creeping and moving sideways need no special case.

    It has heavy tails (Student's t), because wheels slip and odometry comes late.
    """

    def __init__(self, robot: Robot, rng: np.random.Generator) -> None:
        self.gain = np.ones(3)  # on the variance forward, left and round
        self._variance = _VARIANCE[robot.drive]
        # A differential drive goes where it points: an error in heading swings the step with it.
        self._swing = 0.5 if robot.drive == "differential" else 0.0
        self._rng = rng
        self._error, self._expected, self._travel = np.zeros(3), np.zeros(3), 0.0  # since the last lesson
        self._pool = np.empty(0, np.float32)  # drawing fresh noise would cost more than the rest of the step

    def variance(self, step: Pose) -> Floats:
        """Of a step's error forward, left and round."""
        forward, left, turn = step.tolist()
        return self.gain * self._variance.dot((math.hypot(forward, left), abs(turn)))

    def propagate(self, state: Floats, step: Pose, variance: Floats | None = None) -> None:
        """Move particles in place. The rows of `state` are x, y, yaw, and optionally the three calibration errors."""
        if len(self._pool) < _POOL_SIZE + state.shape[1]:
            self._pool = self._rng.standard_t(4, _POOL_SIZE + 2 * state.shape[1]).clip(-12, 12).astype(np.float32)
        sigmas = np.sqrt(self.variance(step) if variance is None else variance)
        if len(state) > 3:
            sigmas = np.concatenate([sigmas, 0.1 * CALIBRATION_SIGMAS * math.sqrt(travel(step))])
        _motion.advance(state, step, sigmas, self._swing, self._pool, self._rng.random(len(state)))

    def learn(self, step: Pose, measured: Pose) -> None:
        """Move the noise towards what a step's error turned out to be."""
        self._error += measured - step
        self._expected += self.variance(step)
        self._travel += travel(step)
        if self._travel < _LESSON:
            return
        surprise = np.minimum(self._error**2 / self._expected, 9.0)
        self.gain = np.clip(self.gain * (1 + _LEARNING_RATE * (surprise - 1)), _GAIN_MIN, _GAIN_MAX)
        self._error, self._expected, self._travel = np.zeros(3), np.zeros(3), 0.0


def travel(step: Pose) -> float:
    """A step's size, with a radian counting as a metre."""
    forward, left, turn = step.tolist()
    return math.hypot(forward, left) + abs(turn)
