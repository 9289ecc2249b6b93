"""The policy of one live count: taking up an earlier drive, planning a tour for others, and turning home."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from tagrover.geometry import Floats
from tagrover.live.locator import Locator
from tagrover.live.outfit import Outfit
from tagrover.navigation.driver import Driver
from tagrover.world import NO_READS, STOP, Command, Estimate, Frame, State

_THOUGHTS_A_FRAME, _SETTLED_AFTER, _THOUGHTS_MAX = 10, 20, 20_000
_SETBACKS = "the robot could not find itself", "the reader stayed down", "there is no room to move", "no new tag for"


class Helm:
    def __init__(self, outfit: Outfit, locator: Locator, recorded: Iterable[Frame] = ()) -> None:
        assert outfit.make_pilot is not None
        self._outfit, self._locator = outfit, locator
        self.pilot = outfit.make_pilot(outfit.robot, locator.grid)
        self.tour: Floats | None = None  # the (n, 2) points for others to drive, once they are settled
        self._home: Floats | None = None
        self._cut_short = False
        self._standpoint: tuple[Frame, Estimate] | None = None
        self._thoughts = self._unchanged = 0
        for frame in recorded:
            if frame.estimate is not None and frame.estimate.state == State.TRACKING:
                self._recall(frame, frame.estimate)

    @property
    def done(self) -> bool:
        return self.pilot.done and not self._outfit.tour_only

    @property
    def path(self) -> Floats | None:
        return self.tour if self._outfit.tour_only else self.pilot.path

    def account(self) -> dict[str, Any]:
        """The entries of summary.json, once it is done."""
        outcome = self.pilot.outcome
        partial = self._cut_short or outcome.startswith(_SETBACKS)
        return {"partial": partial, "outcome": outcome, "unreached": list(map(asdict, self.pilot.unreached))}

    def decide(self, frame: Frame, estimate: Estimate) -> Command:
        if self._home is None and estimate.state == State.TRACKING:
            self._home = estimate.map_from_base[:2].copy()
        if not self._outfit.tour_only:
            return self.pilot.decide(frame, estimate)
        if self._standpoint is None and estimate.state == State.TRACKING:
            self._standpoint = replace(frame, reads=NO_READS, polled=None), estimate
        if self._standpoint and self.tour is None:
            self._plan_tour(*self._standpoint)
        return STOP

    def go_home(self, why: str) -> None:
        if self._cut_short or self._outfit.tour_only:
            return
        self._cut_short = True
        if not isinstance(self.pilot.policy, Driver) and self._outfit.make_planner:
            self.pilot = self._outfit.make_planner(self._outfit.robot, self._locator.known_map())
        if isinstance(driver := self.pilot.policy, Driver):
            driver.home = self._home
            driver.go_home(why)

    def _recall(self, frame: Frame, estimate: Estimate) -> None:
        """Refill the policy's maps of what it has seen and read."""
        if self._home is None:
            self._home = estimate.map_from_base[:2].copy()
            if isinstance(self.pilot.policy, Driver):
                self.pilot.policy.home = self._home
        for name in "spatial", "rf":
            if (memory := getattr(self.pilot.policy, name, None)) is not None:
                memory.update(frame, estimate)

    def _plan_tour(self, frame: Frame, estimate: Estimate) -> None:
        """The planner thinks a little at each step, so it is shown the same moment until its tour stops changing."""
        for _ in range(_THOUGHTS_A_FRAME):
            before = self.pilot.path
            self.pilot.decide(frame, estimate)
            path, self._thoughts = self.pilot.path, self._thoughts + 1
            self._unchanged = self._unchanged + 1 if len(path) and np.array_equal(path, before) else 0
            if self._unchanged >= _SETTLED_AFTER or self._thoughts >= _THOUGHTS_MAX or self.pilot.done:
                self.tour = path
                return
