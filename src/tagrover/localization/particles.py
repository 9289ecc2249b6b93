"""A weighted set of poses, and the steps of a particle filter on it."""

import math
from typing import NamedTuple

import numpy as np

from tagrover.geometry import Floats, Pose
from tagrover.localization import _particles
from tagrover.sensors.motion import CALIBRATION_SIGMAS

_COUNT_MIN, _COUNT_MAX = 300, 5000
_KLD_BIN_M, _KLD_BIN_RAD = 0.1, 0.05
_KLD_ERROR, _KLD_QUANTILE = 0.05, 2.326  # the normal's 99%


class Cluster(NamedTuple):
    mean: Pose
    covariance: Floats
    share: float  # of all the weight


class Particles:
    """`count` fixes their number; without it KLD sampling chooses. `calibrating` ones carry the odometry's errors."""

    weights: Floats
    _log_weights: Floats

    def __init__(self, rng: np.random.Generator, count: int | None = None, calibrating: bool = False) -> None:
        self._rng, self._fixed_count = rng, count
        self._replace(np.zeros((6 if calibrating else 3, 0)))

    def __len__(self) -> int:
        return self.state.shape[1]

    @property
    def poses(self) -> Pose:
        """A view of shape (n, 3). Headings are not wrapped."""
        return self.state[:3].T

    def scatter(self, centres: Pose, sigmas: Floats, count: int | None = None) -> None:
        """Start afresh, shared evenly among (k, 3) centres."""
        count = self._fixed_count or count or _COUNT_MAX
        spread = np.concatenate([sigmas, CALIBRATION_SIGMAS])[: len(self.state), None]
        state = spread * self._rng.standard_normal((len(self.state), count))
        state[:3] += centres[np.arange(count) * len(centres) // count].T
        self._replace(state)

    def reweight(self, log_likelihood: Floats) -> None:
        self._log_weights += log_likelihood
        self._log_weights -= self._log_weights.max()
        self.weights = np.exp(np.maximum(self._log_weights, -30))  # subnormal numbers are slow

    def resample(self) -> None:
        """Systematic resampling, once under half of the particles count, or twice as many are needed."""
        needed = self._fixed_count or self._kld_count()
        effective = self.weights.sum() ** 2 / self.weights.dot(self.weights)
        if 2 * effective < len(self) or not needed / 2 < len(self) < needed * 2:
            self._replace(_particles.resample(self.state, self.weights, needed, self._rng.random()))

    def best_cluster(self, reach_m: float = 1.0, reach_rad: float = 0.6) -> Cluster:
        """The heaviest group of particles, which is a place where the robot may be, unlike the mean of them all."""
        return Cluster(
            *_particles.best_cluster(self.state, self.weights, int(self.weights.argmax()), reach_m, reach_rad)
        )

    def _kld_count(self) -> int:
        """The bound of Fox's KLD sampling, on the bins that the cloud covers before it is thinned."""
        freedom = max(_particles.occupied_bins(self.state, _KLD_BIN_M, _KLD_BIN_RAD) - 1, 1)
        spread = 2 / (9 * freedom)
        needed = freedom / (2 * _KLD_ERROR) * (1 - spread + math.sqrt(spread) * _KLD_QUANTILE) ** 3
        return min(max(round(needed), _COUNT_MIN), _COUNT_MAX)

    def _replace(self, state: Pose) -> None:
        self.state = state  # a row for each of x, y, yaw and any calibration
        self.weights = np.ones(state.shape[1], np.float32)  # the heaviest has 1
        self._log_weights = np.zeros(state.shape[1], np.float32)
