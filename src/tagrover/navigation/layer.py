"""An array over the floor that grows as the robot drives."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tagrover.geometry import Floats, Ints
from tagrover.localization.canvas import Canvas

CELL_M = 0.1


def cells_of(points: Floats) -> Ints:
    """The (column, row) under each map point, counted from the map's origin."""
    return np.floor(points / CELL_M).astype(np.int64)


def middles_of(cells: Ints) -> Floats:
    return (cells + 0.5) * CELL_M


class Layer:
    """`values[row, column]` along the map's axes. All layers share one lattice, so their cells line up."""

    def __init__(self, dtype: DTypeLike, fill: float = 0) -> None:
        self.values = np.zeros((0, 0), dtype)
        self.origin = np.zeros(2, np.int64)  # the cell that `values[0, 0]` stands for
        self._fill = fill
        self._canvas = Canvas(CELL_M)

    def box(self, column: int, row: int, width: int, height: int) -> np.ndarray:
        """A writable view, valid until the layer next grows."""
        left, bottom = column - int(self.origin[0]), row - int(self.origin[1])
        rows, columns = self.values.shape
        if left >= 0 and bottom >= 0 and left + width <= columns and bottom + height <= rows:
            return self.values[bottom : bottom + height, left : left + width]
        low = np.array([column, row])
        if padding := self._canvas.cover(middles_of(low), middles_of(low + np.array([width, height]))):
            self.values = np.pad(self.values, padding, constant_values=self._fill)
        self.origin = np.rint(self._canvas.corner / CELL_M).astype(np.int64)
        return self.box(column, row, width, height)

    def around(self, x: float, y: float, half: int) -> np.ndarray:
        """A writable square with the cell under a map point in its middle."""
        return self.box(int(np.floor(x / CELL_M)) - half, int(np.floor(y / CELL_M)) - half, 2 * half + 1, 2 * half + 1)

    def add(self, cells: Ints, values: ArrayLike) -> None:
        """Add to each of (n, 2) distinct cells."""
        if len(cells):
            low = cells.min(axis=0)
            column, row = (cells - low).T
            self.box(*low, *(cells.max(axis=0) - low + 1))[row, column] += values

    def at(self, cells: Ints) -> np.ndarray:
        """The values of (n, 2) cells."""
        if not self.values.size:
            return np.full(len(cells), self._fill, self.values.dtype)
        column, row = (cells - self.origin).T
        inside = (column >= 0) & (column < self.values.shape[1]) & (row >= 0) & (row < self.values.shape[0])
        return np.where(inside, self.values[row * inside, column * inside], self.values.dtype.type(self._fill))
