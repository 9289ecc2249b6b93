"""One sweep of a planar lidar."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from tagrover.geometry import Floats, Pose, transform_points


@dataclass(frozen=True, slots=True, eq=False)
class Scan:
    """Beam i points `angle_min + i * angle_step` from the lidar's x axis, anticlockwise as seen from above.

    An upside-down lidar has a negative step. A range is a distance, `inf` for no return, or NaN for no information.
    """

    ranges: NDArray[np.float32]
    angle_min: float
    angle_step: float
    range_max: float
    base_from_lidar: Pose = field(default_factory=lambda: np.zeros(3))
    lidar: str = "lidar"

    @property
    def angles(self) -> Floats:
        return self.angle_min + self.angle_step * np.arange(len(self.ranges))

    def points(self) -> Floats:
        """The returns in the base frame, of shape (n, 2)."""
        hit = np.isfinite(self.ranges)
        ranges, angles = self.ranges[hit], self.angles[hit]
        return transform_points(self.base_from_lidar, np.array([ranges * np.cos(angles), ranges * np.sin(angles)]).T)
