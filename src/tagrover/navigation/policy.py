"""What the streaming core asks of whatever drives the robot."""

from typing import Protocol

from tagrover.world import Command, Estimate, Frame


class Policy(Protocol):
    @property
    def done(self) -> bool:
        """Whether it has finished the count and wants to drive no further."""

    def decide(self, frame: Frame, estimate: Estimate) -> Command:
        """The speeds to hold until the next frame."""
