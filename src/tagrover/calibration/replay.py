"""Judging a model by how well replayed drives localize with it (Vorst and Zell, section 4)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tagrover.calibration.recording import Log
from tagrover.geometry import Floats, Pose
from tagrover.localization import _particles
from tagrover.localization.filter import ParticleFilter
from tagrover.localization.particles import Particles
from tagrover.localization.tag_localizer import COVARIANCE_FLOOR, ODOMETRY_GAIN, START_SIGMAS
from tagrover.sensors.motion import OdometryModel
from tagrover.sensors.reader import ReaderModel
from tagrover.sensors.tags import TagSensor
from tagrover.world import Robot, TagMap


@dataclass(frozen=True, eq=False)
class Scores:
    """Means over the inquiries, for each run."""

    error_m: Floats
    surprise: Floats  # the negative log-density of the true position: low only if both close and honest


class Runs(Particles):
    """Independent filters side by side, so that each step of all of them is one call."""

    def __init__(self, rng: np.random.Generator, runs: int, count: int, calibrating: bool) -> None:
        self._shape = runs, count
        super().__init__(rng, runs * count, calibrating)

    def reweight(self, log_likelihood: Floats) -> None:
        log_weights = self._log_weights.reshape(self._shape)
        log_weights += log_likelihood.reshape(self._shape)
        log_weights -= log_weights.max(axis=1, keepdims=True)
        self.weights = np.exp(np.maximum(self._log_weights, -30))

    def resample(self) -> None:
        count, weights = self._shape[1], self.weights.reshape(self._shape)
        for run in np.flatnonzero(2 * weights.sum(axis=1) ** 2 < count * np.vecdot(weights, weights)).tolist():
            own = slice(run * count, (run + 1) * count)
            state = np.ascontiguousarray(self.state[:, own])
            self.state[:, own] = _particles.resample(state, weights[run], count, self._rng.random())
            self.weights[own], self._log_weights[own] = 1, 0

    def errors(self, truth: Pose) -> tuple[Floats, Floats]:
        """Each run's distance from the truth, and the variance along one axis that it claims."""
        weights = self.weights.reshape(self._shape)
        offsets = (self.state[:2] - truth[:2, None]).astype(np.float32).reshape(2, *self._shape)
        weighted, total = offsets * weights, weights.sum(axis=1)
        squared_error = ((weighted.sum(axis=2) / total) ** 2).sum(axis=0)
        return np.sqrt(squared_error), (np.vecdot(weighted, offsets).sum(axis=0) / total - squared_error) / 2


def replay_logs(
    logs: Sequence[Log],
    model: ReaderModel,
    tags: TagMap,
    robot: Robot,
    temperings: Sequence[float],
    particles: int,
    seed: int = 0,
) -> Scores:
    """One run of every log for each tempering, from the true first pose.

    The paper's models get the paper's filter, which does not estimate the odometry's errors.
    """
    rng, tempering = np.random.default_rng(seed), np.array(temperings)
    motion = OdometryModel(robot, rng)
    scored = []
    for log in logs:
        sensor, runs = TagSensor(model, tags, robot, seed), Runs(rng, len(tempering), particles, not model.plain)
        motion.gain = ODOMETRY_GAIN * sensor.model.trust.odometry
        runs.scatter(log.map_from_base[:1], START_SIGMAS)
        tracker = ParticleFilter(runs, motion, [])
        for frame, completed, truth in zip(log.frames, log.rounds(model, sensor.robot), log.map_from_base, strict=True):
            tracker.observe(frame)
            tracker.propagate()
            if completed and sensor.observe_round(completed):
                evidence = sensor.evidence(runs.poses).reshape(len(tempering), -1)
                runs.reweight(evidence * (sensor.freshness * sensor.levelled(tempering))[:, None])
            scored.append(runs.errors(truth))
    error, variance = np.transpose(scored, (1, 0, 2))
    variance = variance + COVARIANCE_FLOOR[0, 0]
    # Student's t with 8 degrees of freedom, so that one bad moment does not decide.
    return Scores(error.mean(axis=0), (np.log(variance) + 5 * np.log1p(error**2 / (6 * variance))).mean(axis=0))
