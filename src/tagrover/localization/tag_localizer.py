"""Localizing from tags and odometry alone.

A second cloud of particles, the rival, is drawn from the latest reads whenever they hint at a better place. The two
clouds then compete on the reads that follow, which serves a start from nowhere and a kidnapping alike.
"""

import math

import numpy as np

from tagrover.geometry import Floats, Pose, wrap_angle
from tagrover.localization.filter import ParticleFilter
from tagrover.localization.particles import Cluster, Particles
from tagrover.sensors.motion import CALIBRATION_SIGMAS, OdometryModel
from tagrover.sensors.reader import ReaderModel
from tagrover.sensors.tags import TagSensor
from tagrover.world import Estimate, Event, Frame, Robot, State, TagMap

PARTICLES = 2000
START_SIGMAS = np.array([0.05, 0.05, 0.03])
ODOMETRY_GAIN = np.array([0.25, 0.08, 0.15])  # tags correct slowly, so the wheels must be believed more than with lidar
COVARIANCE_FLOOR = np.diag([0.04, 0.04, 0.02]) ** 2  # the model's own error

_SCOUTS, _PROPOSALS = 48, 4000
_SCOUT_EVERY, _SUDDEN = 3, 1.5  # rounds; at once if the tags change so many times more than in the round before
_SEED_SIGMAS = np.array([0.15, 0.15, 0.12])
_JITTER = np.array([0.05, 0.05, 0.04])
_REACH_M, _REACH_RAD = 1.5, 0.9
_TRACKING_SIGMA_M, _TRACKING_SIGMA_RAD, _LOST_SIGMA_M = 0.5, 0.25, 2.5
_CONFIRM_M = 1.5  # a place found by search is confirmed by driving this far with no better one in sight
_UNCONFIRMED = "found by search, and not yet confirmed by driving"
# Log-odds of the rival against the track.
_ODDS_AT_FIRST, _ODDS_TO_DROP, _ODDS_TO_DOUBT, _ODDS_TO_WIN, _ODDS_OF_STRAYS = -10.0, -16.0, 0.0, 6.0, 6.0
_STRAY_READS_MIN, _STRAY_SHARE = 3, 0.6


class TagLocalizer:
    """Gives an estimate at every inquiry. With no `start`, it finds itself. It never looks at a frame's own pose."""

    def __init__(
        self,
        model: ReaderModel,
        tags: TagMap,
        robot: Robot,
        start: Pose | None = None,
        particles: int | None = None,
        seed: int = 0,
    ) -> None:
        self._rng, self._count = np.random.default_rng(seed), particles or PARTICLES
        self._sensor = TagSensor(model, tags, robot, seed)
        motion = OdometryModel(robot, self._rng)
        motion.gain *= ODOMETRY_GAIN * self._sensor.model.trust.odometry
        self._filter = ParticleFilter(Particles(self._rng, self._count, calibrating=True), motion, [self._sensor])
        self._rival: Particles | None = None
        self._odds = self._change = 0.0
        self._unconfirmed_m = _CONFIRM_M if start is None else 0.0
        self._lost = False  # an alarm stands
        if start is not None:
            self._filter.particles.scatter(np.asarray(start, float)[None], START_SIGMAS)
        places = tags.position[np.isfinite(tags.position[:, :2]).all(axis=1), :2]
        places = places if len(places) else np.zeros((1, 2))
        self._anywhere = np.append(places.mean(axis=0), 0), np.diag(np.append(places.var(axis=0) + 25, np.pi**2 / 3))

    def particles(self) -> Pose:
        return self._filter.particles.poses

    def update(self, frame: Frame) -> Estimate | None:
        rounds = self._sensor.rounds
        self._filter.observe(frame)
        if self._sensor.rounds == rounds:
            return None
        self._filter.propagate()
        if self._rival is not None and self._filter.variance[0]:
            self._rival.resample()
            self._filter.motion.propagate(self._rival.state, self._filter.step, self._filter.variance)
        if self._filter.measured:
            self._roughen(self._rival)
            self._roughen(self._filter.particles if self._unconfirmed_m > 0 else None)
        events: tuple[Event, ...] = ()
        if not len(self._filter.particles):
            if not self._sensor.detections:
                return Estimate(frame.time, *self._anywhere, State.LOST, "no known tag has been read yet")
            self._filter.particles = self._search()
        elif self._filter.measured:
            events = self._correct(frame.time)
        return self._estimate(frame.time, events)

    def _correct(self, time: float) -> tuple[Event, ...]:
        sensor, track = self._sensor, self._filter.particles
        before, likeliest = track.weights, track.poses[track.weights.argmax()]
        log_likelihood = self._filter.correct()
        assert log_likelihood is not None
        sudden = (sensor.change or 0.0) > _SUDDEN * self._change
        self._change = sensor.change or 0.0
        due = sudden or self._unconfirmed_m > 0 or sensor.rounds % _SCOUT_EVERY == 0
        if self._rival is None and not (due and sensor.detections):
            return ()
        strays = sensor.detections >= _STRAY_READS_MIN and sensor.stray_share(likeliest) > _STRAY_SHARE
        if self._rival is None:
            scouts = sensor.log_likelihood(sensor.propose(_SCOUTS, self._rng))
            if strays or self._unconfirmed_m > 0 or scouts.max() > log_likelihood.max():
                self._rival, self._odds = self._search(), _ODDS_AT_FIRST * (self._unconfirmed_m <= 0)
                self._odds += strays * _ODDS_OF_STRAYS
            return ()

        rivals = sensor.log_likelihood(self._rival.poses)
        self._odds += _log_mean(rivals, self._rival.weights) - _log_mean(log_likelihood, before)
        self._odds += strays * _ODDS_OF_STRAYS
        self._rival.reweight(rivals)
        if self._odds < _ODDS_TO_DROP or _same_place(_best(self._rival), _best(track)):
            self._rival = None
        elif self._odds > _ODDS_TO_WIN:
            confirmed, reason = self._unconfirmed_m <= 0, "the tags being read belong to another place"
            self._filter.particles, self._rival, self._unconfirmed_m = self._rival, None, _CONFIRM_M
            if confirmed and not self._lost:
                self._lost = True
                return Event(time, "kidnapped", reason), Event(time, "lost", reason)
        return ()

    def _search(self) -> Particles:
        """A cloud that only the latest round has weighed."""
        proposals = self._sensor.propose(_PROPOSALS, self._rng)
        evidence = self._sensor.tempering * self._sensor.evidence(proposals)
        # Adding Gumbel noise and taking the top draws without replacement, which keeps the weaker places alive.
        drawn = np.argsort(-evidence - self._rng.gumbel(size=len(evidence)))[: max(self._count // 8, 1)]
        cloud = Particles(self._rng, self._count, calibrating=True)
        cloud.scatter(proposals[drawn], _SEED_SIGMAS)
        cloud.reweight(0.5 * self._sensor.tempering * self._sensor.evidence(cloud.poses))
        return cloud

    def _roughen(self, cloud: Particles | None) -> None:
        """A cloud that began as a search is too thin: left alone it would settle on one particle and its errors."""
        if cloud is not None and len(cloud):
            cloud.resample()
            noise = self._rng.standard_normal(cloud.state.shape)
            cloud.state[:3] += noise[:3] * (_JITTER * math.sqrt(self._sensor.freshness))[:, None]
            cloud.state[3:] = noise[3:] * CALIBRATION_SIGMAS[:, None]

    def _estimate(self, time: float, events: tuple[Event, ...]) -> Estimate:
        cloud = self._filter.particles
        best = _best(cloud)
        covariance = best.covariance + COVARIANCE_FLOOR
        if best.share < 0.999:
            offsets = cloud.poses - best.mean
            offsets[:, 2] = wrap_angle(offsets[:, 2])
            covariance = (offsets.T * cloud.weights) @ offsets / cloud.weights.sum() + COVARIANCE_FLOOR
        state, reason = (State.LOST, events[0].reason) if events else self._judge(covariance)
        if reason == _UNCONFIRMED and self._sensor.detections:
            self._unconfirmed_m -= math.hypot(*self._filter.step[:2])
        if state == State.LOST and not self._lost and self._unconfirmed_m <= 0:
            self._lost, events = True, (Event(time, "lost", reason),)
        elif state == State.TRACKING and self._lost:
            self._lost, events = False, (Event(time, "recovered", reason),)
        return Estimate(time, best.mean, covariance, state, reason, events=events)

    def _judge(self, covariance: Floats) -> tuple[State, str]:
        sigma_m = math.sqrt(covariance[0, 0] + covariance[1, 1])
        no_odometry = "the odometry has stopped, and reads alone leave the pose vague" if self._filter.blind else ""
        if sigma_m > _LOST_SIGMA_M:
            return State.LOST, no_odometry or "too few known tags have been read to tell the place"
        if self._rival is not None and self._odds > _ODDS_TO_DOUBT:
            return State.UNCERTAIN, "another place fits the reads as well"
        if sigma_m > _TRACKING_SIGMA_M or covariance[2, 2] > _TRACKING_SIGMA_RAD**2:
            return State.UNCERTAIN, no_odometry or "the reads leave the pose vague"
        if self._unconfirmed_m > 0:
            return State.UNCERTAIN, _UNCONFIRMED
        return (
            State.TRACKING,
            "the reads fit the tags" if self._sensor.detections else "by odometry since the last read",
        )


def _best(cloud: Particles) -> Cluster:
    return cloud.best_cluster(_REACH_M, _REACH_RAD)


def _log_mean(log_likelihood: Floats, weights: Floats) -> float:
    top = float(log_likelihood.max())
    return top + math.log(np.exp(log_likelihood - top) @ weights / weights.sum())


def _same_place(one: Cluster, other: Cluster) -> bool:
    x, y, turn = (one.mean - other.mean).tolist()
    return one.share > 0.8 and math.hypot(x, y) < 0.7 and abs(wrap_angle(turn)) < 0.4
