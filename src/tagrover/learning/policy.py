"""A trained network at the wheel."""

from typing import Protocol

from tagrover.learning.ending import Ending
from tagrover.navigation.gaps import Gap
from tagrover.world import STOP, Command, Estimate, Frame


class Steering(Protocol):
    def steer(self, frame: Frame, estimate: Estimate) -> Command:
        """For every frame."""


class LearnedPolicy:
    """It plans nothing, and so it ends its count where it stands. An `endless` one is stopped by its caller."""

    def __init__(self, steering: Steering, ending: Ending, endless: bool = False) -> None:
        self.done, self.outcome = False, "still counting"
        self.spatial, self.rf = ending.senses.spatial, ending.senses.rf
        self._steering, self._ending, self._endless = steering, ending, endless
        self._begun = False

    @property
    def unreached(self) -> list[Gap]:
        return self._ending.gaps() if self._begun else []

    def go_home(self, why: str) -> None:
        """End the count now."""
        if not self.done:
            self.done, self.outcome = True, why

    def decide(self, frame: Frame, estimate: Estimate) -> Command:
        self._begun, command = True, self._steering.steer(frame, estimate)
        if not self._endless and (why := self._ending.reason(frame)):
            self.go_home(why)
        return STOP if self.done or frame.polled == () else command
