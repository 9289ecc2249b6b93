"""What the streaming core asks of a source of poses, and the simplest one."""

from typing import Protocol

import numpy as np

from tagrover.world import Estimate, Frame


class Localizer(Protocol):
    def update(self, frame: Frame) -> Estimate | None:
        """Take in the next frame. None where it brings nothing to estimate from."""


class TrustedPoses:
    """Passes on the poses that came with the drive, with their states if it has any."""

    _COVARIANCE = np.diag([0.03, 0.03, 0.01]) ** 2

    def update(self, frame: Frame) -> Estimate | None:
        if frame.estimate is not None or frame.map_from_base is None:
            return frame.estimate
        return Estimate(frame.time, frame.map_from_base, self._COVARIANCE, reason="pose from the drive")
