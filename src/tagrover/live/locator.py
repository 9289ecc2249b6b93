"""The localizer of a live robot, whose map and pose can be given at any time."""

from collections import deque
from collections.abc import Callable, Iterable
from time import perf_counter

import numpy as np

from tagrover.errors import InputError
from tagrover.geometry import Pose, between, compose
from tagrover.live.outfit import Outfit
from tagrover.localization.localizer import Localizer
from tagrover.localization.monte_carlo import MonteCarloLocalizer
from tagrover.localization.slam import ScanMatchingLocalizer
from tagrover.world import Estimate, Frame, OccupancyGrid, State

_STEPS_TIMED = 4000


class Locator:
    """`announce` hears of each estimate at once, so that the pose does not wait for the policy."""

    def __init__(self, outfit: Outfit) -> None:
        self.grid: OccupancyGrid | None = None
        self.estimate: Estimate | None = None
        self.placed = False  # the estimate is one to publish: given, or confirmed and not lost since
        self.announce: Callable[[Frame, Estimate], None] = lambda frame, estimate: None
        self._outfit = outfit
        self._steps_s: deque[float] = deque(maxlen=_STEPS_TIMED)
        self._localizer: Localizer | None = None
        self._odometry: Pose | None = None  # at the latest estimate
        self._suggestion: tuple[Pose | None, Pose | None] | None = None
        self._is_guess = False
        if outfit.maps_itself:
            self._localizer = ScanMatchingLocalizer(outfit.start, outfit.robot)

    @property
    def ready(self) -> bool:
        return self._localizer is not None

    def known_map(self) -> OccupancyGrid | None:
        return self._localizer.grid() if isinstance(self._localizer, ScanMatchingLocalizer) else self.grid

    def particles(self) -> Pose:
        return self._localizer.particles() if isinstance(self._localizer, MonteCarloLocalizer) else np.empty((0, 3))

    def timings(self) -> dict[str, float]:
        """The entries of summary.json, over the latest steps."""
        if not len(ms := 1000 * np.array(self._steps_s)):
            return {}
        return {"step_ms_median": np.median(ms), "step_ms_mean": ms.mean(), "step_ms_p99": np.percentile(ms, 99)}

    def set_map(self, grid: OccupancyGrid, start: Pose | None, is_guess: bool = False) -> None:
        """A pose that was suggested in the meantime goes before `start`. A guess is not published unconfirmed."""
        self._localizer, self.grid = self._outfit.make_localizer(self._outfit.robot, grid, None), grid
        self._odometry = None
        if self._suggestion is None:
            self._suggestion, self._is_guess = (start, None), is_guess

    def remap(self, recorded: Iterable[Frame]) -> None:
        """Without a map: build again the one that a recorded drive had built."""
        localizer = None
        for frame in recorded:
            if localizer is None and frame.map_from_base is not None:
                self._localizer = localizer = ScanMatchingLocalizer(frame.map_from_base, self._outfit.robot)
            if localizer is not None:
                localizer.update(frame)

    def suggest(self, pose: Pose | None, odom_from_base: Pose | None = None) -> None:
        """Begin again with the next scan: near the pose that the robot had at that odometry, or with a search."""
        if self._outfit.maps_itself:
            raise InputError("a robot that makes its own map takes no pose")
        if pose is not None and self.grid is not None and not self.grid.holds(pose[:2]):
            raise InputError(f"({pose[0]:g}, {pose[1]:g}) is off the map")
        self._suggestion, self._is_guess = (pose, odom_from_base), False

    def update(self, frame: Frame) -> Estimate | None:
        if self._localizer is None:
            return None
        if frame.scans and self._suggestion and isinstance(self._localizer, MonteCarloLocalizer):
            self._localizer.restart(pose := self._suggested(*self._suggestion, frame))
            self._suggestion, self.placed = None, pose is not None and not self._is_guess
        began = perf_counter()
        if (estimate := self._localizer.update(frame)) is not None:
            self._steps_s.append(perf_counter() - began)
            self.estimate, self._odometry = estimate, frame.odom_from_base
            self.placed = estimate.state == State.TRACKING or (self.placed and estimate.state != State.LOST)
            self.announce(frame, estimate)
        return estimate

    def _suggested(self, pose: Pose | None, then: Pose | None, frame: Frame) -> Pose | None:
        """As of the filter's latest frame, since it will add the odometry from there on."""
        if pose is None or self.grid is None or not self.grid.holds(pose[:2]):
            return None
        then = frame.odom_from_base if then is None else then
        latest = frame.odom_from_base if self._odometry is None else self._odometry
        return pose if then is None or latest is None else compose(pose, between(then, latest))
