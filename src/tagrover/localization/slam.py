"""Localizing with no map, by matching each scan to the map that the earlier ones made."""

import math

import numpy as np
from scipy import ndimage

from tagrover.geometry import Floats, Pose, between, compose
from tagrover.localization.change import LEAP, refutes_leap, scan_change
from tagrover.localization.filter import Odometer
from tagrover.localization.mapping import GridBuilder
from tagrover.localization.matching import SLIPS, match_scan, scan_fit
from tagrover.localization.recovery import Recovery
from tagrover.localization.scan_map import ScanMap
from tagrover.localization.sketch import Sketch
from tagrover.localization.trust import Trust
from tagrover.sensors.beams import Beams, Rays, thin
from tagrover.sensors.lidar import RangeNoise
from tagrover.sensors.motion import OdometryModel, travel
from tagrover.world import UNKNOWN, Estimate, Event, Frame, OccupancyGrid, Robot, State

_BEAMS = 240
_SIGMA_M = 0.04
_FLOOR = np.array([0.02, 0.02, 0.01]) ** 2
_KEY_TRAVEL = 0.25  # metres or radians between the scans that are added to the map
_FIRST_SCANS = 5  # are all added, to average out the noise of what the rest is anchored to
_SAG = 0.1
_BROKEN_CHANGE, _BROKEN_FIT = 0.25, 0.45  # together a kidnapping; the fit is a share of the usual
_OPEN_SHARE = 0.2  # of a map's rim, beyond which there may be floor that it does not show
_NEARBY = 1.0  # metres or radians from where the odometry puts the robot
_PROOF_M = 15.0  # further than a lost robot creeps


class ScanMatchingLocalizer:
    """The first pose is `start`. A loop closes if the drift around it is under about 0.3 m: there is no pose graph.

    After a kidnapping it maps nothing until it has found itself again on what it had mapped. While that is open
    on some side, the robot may be at a twin of the place that fits, so a distant one has to keep fitting for a while.
    """

    def __init__(self, start: Pose | None = None, robot: Robot | None = None, resolution: float = 0.05) -> None:
        self._pose = np.zeros(3) if start is None else np.asarray(start, float)
        self._motion = OdometryModel(robot or Robot(), np.random.default_rng(0))
        self._odometer, self._noise = Odometer(self._motion), RangeNoise()
        self._sketch, self._builder = Sketch(), GridBuilder(resolution)
        self._added, self._unmapped_travel, self._usual_fit = 0, 0.0, 0.0
        self._torn = False
        self._previous: Frame | None = None
        self._recovery: Recovery | None = None
        self._trust = Trust(map_proven=True)
        self._reckoned, self._map_is_open, self._proof_m = self._pose, False, 0.0  # while it recovers

    def grid(self) -> OccupancyGrid:
        return self._builder.grid()

    def update(self, frame: Frame) -> Estimate | None:
        self._odometer.add(frame)
        if not frame.scans:
            return None
        self._noise.observe(frame.scans[0])
        step, variance = self._odometer.read()
        beams = Beams.of(frame.scans)
        if self._recovery:
            estimate = self._recover(frame, beams, step, self._recovery)
        else:
            estimate = self._track(frame, beams, step, variance)
        self._pose, self._previous = estimate.map_from_base, frame
        return estimate

    def _track(self, frame: Frame, beams: Beams, step: Pose, variance: Floats) -> Estimate:
        guess = self._pose if self._previous is None else compose(self._pose, step)
        prior = np.diag(_FLOOR + np.array([variance[:2].max(), variance[:2].max(), variance[2]]))
        pose, covariance, fit = self._match(thin(beams.hits, _BEAMS), guess, prior)
        if (
            self._previous
            and travel(between(guess, pose)) > LEAP + 2 * math.sqrt(variance.sum())
            and refutes_leap(self._previous.scans, frame.scans, self._pose, pose, guess, self._noise.sigma)
        ):
            pose, covariance = guess, prior
        measured = between(self._pose, pose)
        if self._previous and beams.hits.size and fit < _BROKEN_FIT * self._usual_fit:
            if self._torn:
                return self._give_up(frame, beams, guess)
            if scan_change(self._previous.scans, frame.scans, measured, self._noise.sigma) > _BROKEN_CHANGE:
                self._torn = True  # one bad scan is no kidnapping
                return Estimate(frame.time, guess, prior, State.UNCERTAIN, "this scan does not fit the map", fit)
        self._torn = False
        if beams.hits.size:
            self._usual_fit += 0.25 * (fit - self._usual_fit)
            self._motion.learn(step, measured)
        self._unmapped_travel += travel(measured) if self._odometer.blind else travel(step)
        if self._added < _FIRST_SCANS or self._unmapped_travel > _KEY_TRAVEL:
            self._sketch.add(pose, beams.hits)
            self._builder.add(pose, frame.scans)
            self._added, self._unmapped_travel = self._added + 1, 0.0
        fit = fit if self._previous and beams.hits.size else math.nan
        return Estimate(frame.time, pose, covariance, State.TRACKING, "matched to the map so far", fit)

    def _match(self, hits: Rays, guess: Pose, prior: Floats) -> tuple[Pose, Floats, float]:
        surfaces, sigma = self._sketch.surfaces, math.hypot(_SIGMA_M, self._noise.sigma)
        turn_sigma = math.sqrt(prior[2, 2])
        poses, covariances = match_scan(surfaces, hits, guess[None], prior, sigma, reach=min(3 * turn_sigma, 0.3))
        fit = scan_fit(surfaces, hits, poses, sigma)[0]
        if fit < self._usual_fit - _SAG or turn_sigma > 0.05:
            others, spreads = match_scan(surfaces, hits, compose(guess, SLIPS), 4 * prior, sigma, reach=0.3)
            fits = scan_fit(surfaces, hits, others, sigma)
            if fits[best := fits.argmax()] > fit + _SAG / 2:
                return others[best], spreads[best], fits[best]
        return poses[0], covariances[0], fit

    def _give_up(self, frame: Frame, beams: Beams, last_known: Pose) -> Estimate:
        self._recovery = Recovery(ScanMap(grid := self.grid()))
        self._reckoned, self._map_is_open, self._proof_m = last_known, _open_share(grid) > _OPEN_SHARE, 0.0
        self._recovery.update(beams, self._noise.sigma, hint=last_known)
        self._torn = False
        self._trust.doubt()
        reason = "the scan jumped and no longer fits the map"
        events = Event(frame.time, "kidnapped", reason), Event(frame.time, "lost", reason)
        return self._recovery.best.estimate(frame.time, State.LOST, reason, events)

    def _recover(self, frame: Frame, beams: Beams, step: Pose, recovery: Recovery) -> Estimate:
        recovery.update(beams, self._noise.sigma, step)
        state, reason = self._trust.judge_search(recovery)
        self._reckoned = compose(self._reckoned, step)
        self._proof_m = self._proof_m + math.hypot(*step[:2]) if state == State.TRACKING else 0.0
        distant = travel(between(self._reckoned, recovery.best.poses[0])) > _NEARBY
        if state == State.TRACKING and distant and self._map_is_open and self._proof_m < _PROOF_M:
            state, reason = State.UNCERTAIN, "one place fits, but the robot may be beyond the map so far"
        if state != State.TRACKING:
            return recovery.best.estimate(frame.time, state, reason)
        self._recovery = None
        return recovery.best.estimate(frame.time, state, reason, (Event(frame.time, "recovered", reason),))


def _open_share(grid: OccupancyGrid) -> float:
    """The share of the free floor's rim that no surface closes."""
    near = np.ones((7, 7), bool)  # wider than the slivers between beams
    unexplored = ndimage.binary_opening(grid.cells == UNKNOWN, near, border_value=1)
    rim = grid.free & ndimage.binary_dilation(unexplored) & ~ndimage.binary_dilation(grid.occupied, near)
    closed = grid.free & ndimage.binary_dilation(grid.occupied)
    return int(rim.sum()) / max(int(rim.sum() + closed.sum()), 1)
