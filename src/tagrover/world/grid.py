"""The occupancy grid."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tagrover.geometry import Floats, Mask, Pose, invert, transform_points

UNKNOWN, FREE, OCCUPIED = -1, 0, 100


@dataclass(frozen=True, eq=False)
class OccupancyGrid:
    """`cells[row, column]` is UNKNOWN, or from FREE to OCCUPIED as in ROS. Rows go up the grid frame's y axis."""

    cells: NDArray[np.int8]
    resolution: float
    map_from_grid: Pose  # the outer corner of cell (0, 0)

    @property
    def occupied(self) -> Mask:
        return self.cells == OCCUPIED

    @property
    def free(self) -> Mask:
        return self.cells == FREE

    def to_cells(self, points: Floats) -> Floats:
        """Map points as (column, row) with fractions: the middle of cell (0, 0) is at (0.5, 0.5)."""
        return transform_points(invert(self.map_from_grid), points) / self.resolution

    def to_map(self, cells: Floats) -> Floats:
        """The inverse of `to_cells`."""
        return transform_points(self.map_from_grid, cells * self.resolution)

    def holds(self, points: Floats) -> Mask:
        """Whether each map point is on the grid."""
        cells = self.to_cells(points)
        return np.asarray(((cells >= 0) & (cells < self.cells.shape[::-1])).all(axis=-1))

    def at(self, points: Floats) -> NDArray[np.int8]:
        """The cell under each map point; UNKNOWN off the grid."""
        (column, row), inside = self.to_cells(points).T, self.holds(points)
        cells = self.cells[np.where(inside, row, 0).astype(int), np.where(inside, column, 0).astype(int)]
        return np.where(inside, cells, np.int8(UNKNOWN))
