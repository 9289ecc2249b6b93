"""Exact ray casting on an occupancy grid."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_cdt

from tagrover.geometry import Floats, Pose
from tagrover.sensors import _raycast
from tagrover.world import OccupancyGrid


class RayCaster:
    """A range ends where the ray enters an occupied cell. It is `inf` if the ray meets none or starts off the grid."""

    def __init__(self, grid: OccupancyGrid) -> None:
        self._grid = grid
        # A cell at chessboard distance k from the nearest obstacle is the middle of an empty square 2k − 1 wide.
        self._clearance = np.minimum(distance_transform_cdt(np.pad(~grid.occupied, 1)), 255).astype(np.uint8)

    def cast(self, map_from_lidar: Pose, angles: Floats, range_max: float) -> NDArray[np.float32]:
        """A fan of rays from one pose or from (n, 3) poses; the ranges have shape (k,) or (n, k)."""
        rays = np.zeros((5, len(angles)), np.float32)
        rays[2], rays[3], rays[4] = np.cos(angles), np.sin(angles), range_max
        ranges = self.cast_rays(np.atleast_2d(map_from_lidar), rays)
        return ranges[0] if map_from_lidar.ndim == 1 else ranges

    def cast_rays(self, map_from_base: Pose, rays: NDArray[np.float32]) -> NDArray[np.float32]:
        """From (n, 3) poses. The rows of `rays` are origin x and y, direction x and y, and the greatest length."""
        grid, poses = self._grid, np.ascontiguousarray(map_from_base, float)
        return _raycast.cast(self._clearance, grid.map_from_grid, float(grid.resolution), poses, rays)
