"""A map's walls as patches with normals, which place a surface more finely than its cells do."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tagrover.geometry import Floats, Pose
from tagrover.sensors import _surfaces
from tagrover.world import OccupancyGrid

_SPREAD_M = 0.05
_WALL_MAX_M = 0.2
_STEPS_PER_CELL = 4


class Surfaces(NamedTuple):
    nearest: NDArray[np.int32]  # for each cell, the nearest patch, or −1
    patches: NDArray[np.float32]  # rows of x and y in cells, the normal (zeros for a post), and a weight up to 1
    map_from_grid: Pose
    resolution: float

    @classmethod
    def of(cls, grid: OccupancyGrid) -> Self:
        # A thin wall is a blurred surface, best taken whole. Of anything thicker, a lidar sees only the skin.
        depth = max(round(_WALL_MAX_M / 2 / grid.resolution), 2)
        core = ndimage.minimum_filter(grid.occupied, 2 * depth + 1)
        wall = grid.occupied & ~ndimage.maximum_filter(core, 2 * depth - 1)
        rows, columns = np.nonzero(wall)
        patches = _surfaces.fit_patches(wall, rows, columns, max(_SPREAD_M / grid.resolution, 1.0))
        nearest = np.full(wall.shape, -1, np.int32)
        if len(rows):
            nearest[wall] = np.arange(len(rows))
            nearest = nearest[*ndimage.distance_transform_edt(~wall, return_distances=False, return_indices=True)]
        return cls(nearest, patches, grid.map_from_grid, float(grid.resolution))

    def tabulate(self, function: Callable[[Floats], Floats], reach_m: float) -> NDArray[np.uint8]:
        """`function` of each cell's distance from the surface, taken as constant from `reach_m` on and off the map.

        The table has a border of one cell.
        """
        values = np.rint(function(np.arange(0, reach_m, self.resolution / _STEPS_PER_CELL))).astype(np.uint8)
        return _surfaces.cost_table(self.nearest, self.patches, values, float(_STEPS_PER_CELL))
