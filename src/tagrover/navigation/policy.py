"""What the streaming core asks of whatever drives the robot."""

from typing import Protocol, runtime_checkable

from tagrover.navigation.gaps import Gap
from tagrover.world import Command, Estimate, Frame


class Policy(Protocol):
    @property
    def done(self) -> bool:
        """Whether it has finished the count and wants to drive no further."""

    def decide(self, frame: Frame, estimate: Estimate) -> Command:
        """The speeds to hold until the next frame."""


@runtime_checkable
class Accountable(Protocol):
    """A policy that can say why it stopped, and what it left."""

    outcome: str

    def go_home(self, why: str) -> None:
        """End the count now."""

    @property
    def unreached(self) -> list[Gap]: ...
