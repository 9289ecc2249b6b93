"""Following a pose that is roughly known: the particle filter's best cluster, refined by scan matching."""

import math
from typing import NamedTuple

import numpy as np

from tagrover.geometry import Floats, Pose, between, compose, wrap_angle
from tagrover.localization.baseline import Baseline
from tagrover.localization.change import LEAP, refutes_leap
from tagrover.localization.filter import ParticleFilter
from tagrover.localization.matching import SLIPS
from tagrover.localization.scan_map import Places, ScanMap
from tagrover.sensors.beams import Beams
from tagrover.sensors.lidar import LidarModel
from tagrover.sensors.motion import travel
from tagrover.world import Scan

_CLOUD_FLOOR = np.diag([0.03, 0.03, 0.015]) ** 2  # a cloud that has collapsed is not that sure
_MATCHED_SIGMAS = np.array([0.04, 0.04, 0.015])
_RESEED_COUNT = 1000
_NEW_VIEW = 0.03  # metres or radians; a robot that stands still sees the same errors again and again
_SAG = 2.0  # deviations of agreement below the usual, from which the wheels may have slipped
_BETTER, _MISFIT = 0.05, 0.2
_AT_EDGE = 0.15  # the share of a scan that ends off the map
_NOISE_MAX = 0.1  # a noisier lidar measures a step worse than the wheels do
_BEAMS_MIN = 20  # fewer fit somewhere by chance
_WHEEL_ERROR = np.array([0.1, 0.1, 0.05])  # with four sigmas, the most that odometry ordinarily errs by
_SLIP_M, _SLIP_RAD = 0.5, 0.35  # more than that again is no slip


class Fix(NamedTuple):
    place: Places  # just one
    step: Pose  # from the previous fix, but no further from the odometry than is ordinary
    slip: float  # how far beyond that the fix is, where 1 is more than wheels can slip
    carried_m: float  # since the wheels last turned
    sag: float  # how much less than usual the scan agrees with the map
    log_likelihood: Floats


class Tracker:
    def __init__(self, scan_map: ScanMap, particle_filter: ParticleFilter, lidar: LidarModel) -> None:
        self._map, self._filter, self._lidar = scan_map, particle_filter, lidar
        self._last: Places | None = None
        self._usual = 0.0  # agreement
        self._parked = np.zeros(3)  # the pose when the wheels last turned
        self._sags = Baseline(0.02, 0.02, floor=0.02)

    def start_near(self, pose: Pose, sigmas: Floats) -> None:
        self._filter.particles.scatter(pose[None], sigmas)
        self._last = None

    def start_at(self, place: Places) -> None:
        """From a place that the latest scan was matched at."""
        sigmas = np.maximum(np.sqrt(place.covariances[0].diagonal()), _MATCHED_SIGMAS)
        self._filter.particles.scatter(place.poses[:1], sigmas, _RESEED_COUNT)
        self._hold(place)

    def _hold(self, place: Places) -> None:
        self._last, self._usual, self._parked = place, place.agreement[0], place.poses[0]

    def update(self, scans: tuple[Scan, ...], previous: tuple[Scan, ...]) -> Fix:
        """Weigh the particles, which have followed the odometry, and find the pose."""
        beams, noise, odometry, last = self._lidar.beams, self._lidar.noise.sigma, self._filter.step, self._last
        if last is not None and last.unmapped[0] > _AT_EDGE + noise:
            # Weighing these beams would hold the robot back, where more of its scan lies on the map.
            self._lidar.beams = self._map.without_unmapped(beams, compose(last.poses[0], odometry))
        novelty = 1.0 if last is None or self._filter.blind else min(travel(odometry) / _NEW_VIEW, 1.0)
        log_likelihood = self._filter.correct(novelty)
        if log_likelihood is None:
            log_likelihood = np.zeros(len(self._filter.particles))
        cloud = self._filter.particles.best_cluster()
        guess, covariance = cloud.mean[None], cloud.covariance + _CLOUD_FLOOR
        place = self._map.match(beams, noise, guess, covariance, reach=0.3 if last is None else 0.0)
        if last is None:
            self._hold(place)
            return Fix(place, odometry, 0.0, 0.0, 0.0, log_likelihood)
        sag = 0.0
        if beams.hits.size:
            if self._sags.surprise(max(self._usual - place.agreement[0], 0.0)) > _SAG:
                place = self._after_slip(beams, noise, compose(last.poses[0], odometry), place)
            sag = max(self._usual - (agreement := place.agreement[0]), 0.0)
            self._usual += 0.25 * (agreement - self._usual)
            leapt = travel(between(cloud.mean, place.poses[0])) > LEAP + noise
            refuted = leapt and refutes_leap(previous, scans, last.poses[0], place.poses[0], cloud.mean, noise)
            if agreement < _MISFIT or refuted:  # a match to the wrong walls is worse than none
                place = place._replace(poses=guess, covariances=covariance[None])
            elif leapt:
                self._filter.particles.scatter(place.poses, _MATCHED_SIGMAS, len(self._filter.particles))
        self._last = place
        if not self._filter.still:
            self._parked = place.poses[0]
        carried_m = math.dist(self._parked[:2], place.poses[0, :2])
        return Fix(place, *self._against_odometry(last, place, noise), carried_m, sag, log_likelihood)

    def _after_slip(self, beams: Beams, noise: float, predicted: Pose, place: Places) -> Places:
        """Look further around than the particles reach."""
        if beams.hits.shape[1] < _BEAMS_MIN:
            return place
        other = self._map.match_best(beams, noise, compose(predicted, SLIPS), 1)
        bar = place.agreement[0] + max(place.unmapped[0] - other.unmapped[0], 0.0) + _BETTER + noise
        return other if other.agreement[0] > max(bar, 1.5 * _MISFIT) else place

    def _against_odometry(self, last: Places, place: Places, noise: float) -> tuple[Pose, float]:
        odometry = self._filter.step
        error = between(last.poses[0], place.poses[0]) - odometry
        error[2] = wrap_angle(error[2])
        ordinary = _WHEEL_ERROR + 4 * np.sqrt(self._filter.variance)
        step = odometry + np.minimum(np.maximum(error, -ordinary), ordinary)
        forward, left, turn = (odometry + error - step).tolist()
        xx, yy, turns = last.covariances[0].diagonal().tolist()
        slip_m, slip_rad = _SLIP_M + 2 * math.sqrt(xx + yy), _SLIP_RAD + 2 * math.sqrt(turns)
        slip = max(math.hypot(forward, left) / slip_m, abs(turn) / slip_rad)
        if noise > _NOISE_MAX and not self._filter.blind:
            return odometry, slip
        self._filter.motion.learn(odometry, step)
        return step, slip
