"""Keep-out and speed masks, with the meaning that nav2's costmap filters give them."""

import math

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from tagrover.geometry import Floats, Pose, invert, transform_points
from tagrover.navigation.layer import CELL_M
from tagrover.navigation.settings import NavigationSettings
from tagrover.world import OccupancyGrid, Robot

_AVOIDANCE = 5.0  # a keep-out value just short of occupied makes a metre cost this much more
_REACTION_S = 0.3
_BEHIND_M = 0.12  # how far beyond a zone its limit still holds
_PROBE_M = 0.2  # between the points at which the way ahead is checked for a speed limit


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
        self.lowest_limit = robot.speed_max if speed is None else float(self._limits[np.unique(speed.cells)].min())
        braking_m = robot.speed_max * (_REACTION_S + robot.speed_max / robot.acceleration_max)
        self._probes_m = np.append(-_BEHIND_M, np.linspace(0, braking_m, math.ceil(braking_m / _PROBE_M) + 1))
        self._fence = KDTree(_rim(keep_out)) if keep_out is not None and keep_out.occupied.any() else None
        self._fence_m = robot.radius + settings.margin_m + braking_m + 1.0  # with room to steer in

    def speed_limit(self, map_from_base: Pose, backwards: bool = False) -> float:
        """Here and over the distance that braking takes, so that the robot enters a zone at the zone's speed."""
        if self._speed is None:
            return self._robot.speed_max
        x, y, yaw = map_from_base.tolist()
        along = -self._probes_m if backwards else self._probes_m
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
        if self._fence is None or not (near := self._fence.query_ball_point(map_from_base[:2], self._fence_m)):
            return None
        return transform_points(invert(map_from_base), self._fence.data[np.array(near, int)])


def _rim(mask: OccupancyGrid) -> Floats:
    """Map points in the outer cells of the occupied zones, too close together for a robot to pass between."""
    cells = np.argwhere(mask.occupied & ~ndimage.binary_erosion(mask.occupied))[:, ::-1]
    parts = math.ceil(mask.resolution / CELL_M)
    within = (np.argwhere(np.ones((parts, parts))) + 0.5) / parts
    return mask.to_map(np.add(cells[:, None], within, dtype=float).reshape(-1, 2))
