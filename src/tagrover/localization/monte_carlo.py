"""Localizing on a map: a particle filter that tracks, a detector that doubts it, and a search that recovers."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Self

import numpy as np

from tagrover.geometry import Pose, between
from tagrover.localization.detectors import make_detector
from tagrover.localization.filter import ParticleFilter
from tagrover.localization.kidnapping import Detector, Evidence
from tagrover.localization.particles import Particles
from tagrover.localization.recovery import Recovery
from tagrover.localization.scan_map import Places, ScanMap
from tagrover.localization.settings import LocalizationSettings
from tagrover.localization.tag_witness import TagWitness
from tagrover.localization.tracking import Fix, Tracker
from tagrover.localization.trust import Trust
from tagrover.sensors.beams import Beams
from tagrover.sensors.lidar import BeamModel, LikelihoodField
from tagrover.sensors.motion import OdometryModel, travel
from tagrover.sensors.tags import TagSensor
from tagrover.world import Estimate, Event, Frame, OccupancyGrid, Robot, Scan, State

_START_SIGMAS = np.array([0.25, 0.25, 0.15])
_RIVALLED = 0.1


class MonteCarloLocalizer:
    """Gives an estimate at every scan. With `tags`, reads count too. With no `start`, it searches the whole map."""

    def __init__(
        self,
        grid: OccupancyGrid | ScanMap,
        robot: Robot,
        start: Pose | None = None,
        settings: LocalizationSettings | None = None,
        seed: int = 0,
        detector: Detector | None = None,
        tags: TagSensor | None = None,
    ) -> None:
        settings = settings or LocalizationSettings()
        self._map = grid if isinstance(grid, ScanMap) else ScanMap(grid)
        rng = np.random.default_rng(seed)
        self._tags = None if tags is None else TagWitness(tags, rng)
        self._lidar = (
            LikelihoodField(self._map.surfaces, settings.beams)
            if settings.lidar_model == "field"
            else BeamModel(self._map.caster, settings.beams)
        )
        particles, motion = Particles(rng, settings.particles), OdometryModel(robot, rng)
        self._filter = ParticleFilter(particles, motion, [self._lidar] if tags is None else [self._lidar, tags])
        self._tracker = Tracker(self._map, self._filter, self._lidar)
        self._detector = detector or make_detector(settings.detector, settings.threshold)
        self._trust = Trust()
        self._recovery: Recovery | None = None  # while there is no track
        self._previous: tuple[Scan, ...] = ()  # the latest scans that told anything
        self._lost = False  # an alarm stands
        self.restart(start)

    def __copy__(self) -> Self:
        """An independent filter that shares the map's tables."""
        return copy.deepcopy(self, {id(part): part for part in (self._map, self._map.surfaces, self._map.caster)})

    def restart(self, pose: Pose | None) -> None:
        """Begin again near a pose, which the scans must confirm, or with a search of the whole map."""
        self._previous, self._recovery = (), None
        self._trust.doubt()
        if pose is None:
            self._recovery = Recovery(self._map, self._tags)
        else:
            self._tracker.start_near(np.asarray(pose, float), _START_SIGMAS)

    def particles(self) -> Pose:
        """The poses still in the running."""
        return self._recovery.contenders if self._recovery else self._filter.particles.poses

    def update(self, frame: Frame) -> Estimate | None:
        self._filter.observe(frame)
        if self._tags:
            self._tags.observe(frame, self._filter.sensors[-1] in self._filter.measured)
        if not frame.scans:
            return None
        self._filter.propagate()
        estimate = self._recover(frame, self._recovery) if self._recovery else self._track(frame)
        self._remember(frame.scans)
        return estimate

    def _remember(self, scans: tuple[Scan, ...]) -> None:
        """Through a blackout the last view is carried along, so that a kidnapping during it still shows."""
        hits, misses = Beams.of(scans)
        if hits.size or misses.size or not self._previous:
            self._previous = scans
        else:
            step = self._filter.step
            self._previous = tuple(
                replace(scan, base_from_lidar=between(step, scan.base_from_lidar)) for scan in self._previous
            )

    def _track(self, frame: Frame) -> Estimate:
        fix = self._tracker.update(frame.scans, self._previous)
        search: Recovery | None = None  # made only if the detector or the trust asks

        def rival_lead() -> float:
            nonlocal search
            search = search or self._search(frame, fix.place)
            return search.lead_over(fix.place)

        if self._previous:
            score = self._detector.score(self._evidence(frame, fix, rival_lead))
            if score > self._detector.threshold:
                recovery = search or self._search(frame, fix.place)
                return self._give_up(frame, recovery, self._detector.reason, kidnapped=self._trust.confirmed)
        if not Beams.of(frame.scans).hits.size:
            state, reason = self._trust.judge_blind(fix.place)
        else:
            state, reason = self._trust.judge_track(fix.place, fix.sag, travel(fix.step), frame.time, rival_lead)
        if state == State.TRACKING and search and min(fix.sag, search.lead_over(fix.place)) > _RIVALLED:
            state, reason = State.UNCERTAIN, "another place fits this scan better"
        if state == State.LOST:
            return self._give_up(frame, search or self._search(frame, fix.place), reason, kidnapped=False)
        return self._estimate(frame, fix.place, state, reason)

    def _recover(self, frame: Frame, recovery: Recovery) -> Estimate:
        recovery.update(Beams.of(frame.scans), self._lidar.noise.sigma, self._filter.step, still=self._filter.still)
        state, reason = self._trust.judge_search(recovery)
        if state == State.TRACKING:
            self._tracker.start_at(recovery.best)
            self._recovery = None
        return self._estimate(frame, recovery.best, state, reason)

    def _search(self, frame: Frame, last_known: Places) -> Recovery:
        recovery = Recovery(self._map, self._tags)
        recovery.update(Beams.of(frame.scans), self._lidar.noise.sigma, hint=last_known.poses[0])
        return recovery

    def _give_up(self, frame: Frame, recovery: Recovery, reason: str, kidnapped: bool) -> Estimate:
        """The state is `lost` for this step at least, however clear the way back, so that a robot stops first."""
        self._recovery = recovery
        self._trust.doubt()
        events = [Event(frame.time, "kidnapped", reason)] if kidnapped else []
        events += [] if self._lost else [Event(frame.time, "lost", reason)]
        self._lost = True
        return self._estimate(frame, recovery.best, State.LOST, reason, tuple(events))

    def _estimate(
        self, frame: Frame, place: Places, state: State, reason: str, events: tuple[Event, ...] = ()
    ) -> Estimate:
        if self._lost and state == State.TRACKING:
            self._lost, events = False, (Event(frame.time, "recovered", reason),)
        return place.estimate(frame.time, state, reason, events)

    def _evidence(self, frame: Frame, fix: Fix, rival_lead: Callable[[], float]) -> Evidence:
        read_change, strays = self._tags.testify(fix.place.poses[0]) if self._tags else (None, None)
        return Evidence(
            self._previous,
            frame.scans,
            fix.step,
            fix.log_likelihood,
            fix.place.agreement[0],
            self._lidar.noise.sigma,
            rival_lead,
            Beams.of(frame.scans).hits.shape[1],
            fix.sag,
            fix.place.unmapped[0],
            fix.slip,
            fix.carried_m,
            read_change,
            strays,
        )
