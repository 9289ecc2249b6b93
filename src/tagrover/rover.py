"""The streaming core that serves replay, simulation and the live robot alike."""

from dataclasses import dataclass, field
from typing import Protocol

from tagrover.localization.localizer import Localizer
from tagrover.navigation.policy import Policy
from tagrover.sensors.frozen import FrozenScans
from tagrover.world import STOP, Command, Estimate, Event, Frame


class Bookkeeper(Protocol):
    def record(self, frame: Frame, estimate: Estimate | None) -> tuple[Event, ...]:
        """Enter a frame's reads, and return what happened to the reader."""


@dataclass(frozen=True, slots=True)
class Step:
    estimate: Estimate | None
    events: tuple[Event, ...]
    command: Command


@dataclass
class Rover:
    """Touches no clock, file, socket or thread: the same frames and seeds give the same steps."""

    localizer: Localizer
    ledger: Bookkeeper | None = None
    policy: Policy | None = None
    _frozen: FrozenScans = field(default_factory=FrozenScans, init=False)

    def step(self, frame: Frame) -> Step:
        frame = self._frozen.blanked(frame)
        estimate = self.localizer.update(frame)
        events = estimate.events if estimate else ()
        if self.ledger is not None:
            events += self.ledger.record(frame, estimate)
        command = self.policy.decide(frame, estimate) if self.policy and estimate else STOP
        return Step(estimate, events, command)
