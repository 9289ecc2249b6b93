"""What the particle filter asks of a sensor."""

from typing import Protocol

from tagrover.geometry import Floats, Pose
from tagrover.world import Frame


class SensorModel(Protocol):
    def observe(self, frame: Frame) -> bool:
        """Take in the next frame, and say whether it completes a measurement to weigh poses by."""

    def log_likelihood(self, map_from_base: Pose) -> Floats:
        """Of the latest measurement, up to a constant, for (n, 3) poses at its frame's time. Finite for any pose."""
