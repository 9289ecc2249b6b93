"""Following a pose that is roughly known: the particle filter's best cluster, refined by scan matching."""

from typing import NamedTuple

import numpy as np

from tagrover.geometry import Floats, Pose, between, compose
from tagrover.localization.filter import ParticleFilter
from tagrover.localization.scan_map import Places, ScanMap
from tagrover.sensors.beams import Beams
from tagrover.sensors.motion import travel

_CLOUD_FLOOR = np.diag([0.03, 0.03, 0.015]) ** 2  # a cloud that has collapsed is not that sure
_MATCHED_SIGMAS = np.array([0.04, 0.04, 0.015])
_RESEED_COUNT = 1000
_NEW_VIEW = 0.03  # metres or radians; a robot that stands still sees the same errors again and again
_SAG = 0.1  # of agreement, below the usual: the wheels may have slipped
_MISFIT = 0.3
_SLIPS = np.array([[0, 0, turn] for turn in (0, -0.45, -0.3, -0.15, 0.15, 0.3, 0.45)] + [[-0.3, 0, 0], [0.3, 0, 0]])


class Fix(NamedTuple):
    place: Places  # just one
    step: Pose  # from the previous fix
    log_likelihood: Floats
    sag: float  # how much less than usual the scan agrees with the map


class Tracker:
    def __init__(self, scan_map: ScanMap, particle_filter: ParticleFilter) -> None:
        self._map, self._filter = scan_map, particle_filter
        self._pose: Pose | None = None
        self._usual = 0.0

    def start_near(self, pose: Pose, sigmas: Floats) -> None:
        self._filter.particles.scatter(pose[None], sigmas)
        self._pose, self._usual = None, 0.0

    def start_at(self, place: Places) -> None:
        """From a place that the latest scan was matched at."""
        sigmas = np.maximum(np.sqrt(place.covariances[0].diagonal()), _MATCHED_SIGMAS)
        self._filter.particles.scatter(place.poses[:1], sigmas, _RESEED_COUNT)
        self._pose, self._usual = place.poses[0], place.agreement[0]

    def update(self, beams: Beams, noise: float) -> Fix:
        """Weigh the particles, which have followed the odometry, and find the pose."""
        step, particles, previous = self._filter.step, self._filter.particles, self._pose
        novelty = 1.0 if previous is None or self._filter.blind else min(travel(step) / _NEW_VIEW, 1.0)
        log_likelihood = self._filter.correct(novelty)
        cloud = particles.best_cluster()
        guess, covariance = cloud.mean[None], cloud.covariance + _CLOUD_FLOOR
        place = self._map.match(beams, noise, guess, covariance, reach=0.3 if previous is None else 0.0)
        agreement = place.agreement[0]
        if previous is not None and agreement < self._usual - _SAG - noise and beams.hits.size:
            slipped = self._map.match_best(beams, noise, compose(compose(previous, step), _SLIPS), 1)
            if slipped.agreement[0] > max(agreement + _SAG / 2 + noise, _MISFIT):
                place, agreement = slipped, slipped.agreement[0]
                particles.scatter(place.poses, _MATCHED_SIGMAS, len(particles))
        if agreement < _MISFIT * self._usual:  # a match to the wrong walls is worse than none
            place = place._replace(poses=guess, covariances=covariance[None])
        self._pose, sag = place.poses[0], max(self._usual - agreement, 0.0) * bool(beams.hits.size)
        if beams.hits.size:
            self._usual += (agreement - self._usual) * (1.0 if previous is None else 0.25)
        measured = step if previous is None else between(previous, self._pose)
        if sag < _SAG:
            self._filter.motion.learn(step, measured)
        return Fix(place, measured, np.zeros(len(particles)) if log_likelihood is None else log_likelihood, sag)
