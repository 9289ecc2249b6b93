"""A map's walls as patches with normals, which place a surface more finely than its cells do."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tagrover.geometry import Floats, Mask, Pose
from tagrover.sensors import _surfaces
from tagrover.world import OccupancyGrid

_SPREAD_M = 0.07
_STEPS_PER_CELL = 4


class Surfaces(NamedTuple):
    nearest: NDArray[np.int32]  # for each cell, the nearest patch, or −1
    patches: NDArray[np.float32]  # rows of x and y in cells, the normal (zeros for a post), and a weight up to 1
    map_from_grid: Pose
    resolution: float

    @classmethod
    def of(cls, grid: OccupancyGrid) -> Self:
        # A lidar sees the face that borders on free space; a mapped wall is thicker behind, where no beam cleared it.
        occupied = grid.occupied
        wall = occupied & _beside(grid.free)
        wall |= occupied & _beside(~occupied) & ~ndimage.maximum_filter(wall, 9)  # walls with a grey fringe
        rows, columns = np.nonzero(wall)
        patches = _surfaces.fit_patches(wall, rows, columns, max(_SPREAD_M / grid.resolution, 1.0))
        nearest = np.full(wall.shape, -1, np.int32)
        if len(rows):
            nearest[wall] = np.arange(len(rows))
            nearest = nearest[*ndimage.distance_transform_edt(~wall, return_distances=False, return_indices=True)]
        return cls(nearest, patches, grid.map_from_grid, float(grid.resolution))

    def tabulate(self, function: Callable[[Floats], np.ndarray], reach_m: float) -> NDArray[np.uint8]:
        """`function` of each cell's distance from the surface, taken as constant from `reach_m` on and off the map.

        The table has a border of one cell.
        """
        values = np.rint(function(np.arange(0, reach_m, self.resolution / _STEPS_PER_CELL))).astype(np.uint8)
        return _surfaces.cost_table(self.nearest, self.patches, values, float(_STEPS_PER_CELL))


def _beside(mask: Mask) -> Mask:
    """The cells that share a side with one in `mask`."""
    padded = np.pad(mask, 1)
    return padded[:-2, 1:-1] | padded[2:, 1:-1] | padded[1:-1, :-2] | padded[1:-1, 2:]
