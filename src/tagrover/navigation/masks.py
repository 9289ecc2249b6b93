"""Keep-out and speed masks, with the meaning that nav2's costmap filters give them."""

import math

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from tagrover.geometry import Floats, Pose, invert, transform_points
from tagrover.navigation.settings import NavigationSettings
from tagrover.world import OccupancyGrid, Robot

_AVOIDANCE = 5.0  # a keep-out value just short of occupied makes a metre cost this much more
_FENCE_M = 2.0


class Masks:
    """In a keep-out mask, occupied is forbidden and lesser values are avoided. In both, 0 and unknown mean nothing."""

    def __init__(
        self,
        robot: Robot,
        settings: NavigationSettings,
        keep_out: OccupancyGrid | None = None,
        speed: OccupancyGrid | None = None,
    ) -> None:
        self.keep_out, self._speed, self._robot = keep_out, speed, robot
        limits = settings.speed_mask_base + settings.speed_mask_multiplier * np.arange(101.0)
        limits *= robot.speed_max / 100 if settings.speed_mask_percent else 1
        limits[0] = 0
        # As in nav2, a limit of zero is no limit. The last entry serves unknown, which is −1.
        self._limits = np.append(
            np.where(limits > 0, np.minimum(limits, robot.speed_max), robot.speed_max), robot.speed_max
        )
        self._fence = None
        if keep_out is not None and keep_out.occupied.any():
            rim = keep_out.occupied & ~ndimage.binary_erosion(keep_out.occupied)
            self._fence = KDTree(keep_out.to_map(np.argwhere(rim)[:, ::-1] + 0.5))

    def speed_limit(self, map_from_base: Pose) -> float:
        """Here and over the distance that braking takes, so that the robot enters a zone at the zone's speed."""
        if self._speed is None:
            return self._robot.speed_max
        x, y, yaw = map_from_base.tolist()
        braking = self._robot.speed_max * (0.3 + self._robot.speed_max / self._robot.acceleration_max)
        along = braking * np.array([-0.3, 0, 0.5, 1])
        points = np.array([x + along * math.cos(yaw), y + along * math.sin(yaw)]).T
        return float(self._limits[self._speed.at(points)].min())

    def toll(self, points: Floats) -> Floats:
        """What a metre at each map point costs, in unhindered metres."""
        toll = np.ones(len(points))
        if self._speed is not None:
            toll *= self._robot.speed_max / self._limits[self._speed.at(points)]
        if self.keep_out is not None:
            toll *= 1 + _AVOIDANCE / 100 * np.maximum(self.keep_out.at(points), 0)
        return toll

    def fence(self, map_from_base: Pose) -> Floats | None:
        """The nearby rims of keep-out zones, as points in the base frame."""
        if self._fence is None or not (near := self._fence.query_ball_point(map_from_base[:2], _FENCE_M)):
            return None
        return transform_points(invert(map_from_base), self._fence.data[near])
