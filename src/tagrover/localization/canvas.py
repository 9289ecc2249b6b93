"""The extent of a map that grows as the robot drives."""

import numpy as np

from tagrover.errors import InputError
from tagrover.geometry import Floats

SIDE_MAX_CELLS = 12_000
_SPARE_CELLS = 128


class Canvas:
    """An axis-aligned block of cells. Its owner keeps arrays of its shape, and pads them when it grows."""

    def __init__(self, resolution: float) -> None:
        self.resolution = resolution
        self._low = self._high = np.zeros(2, int)  # columns and rows, counted from the map's origin

    @property
    def corner(self) -> Floats:
        return self._low * self.resolution

    def cover(self, low: Floats, high: Floats) -> list[tuple[int, int]] | None:
        """Grow to hold a box of map points. Returns the widths for `np.pad`, or None if it holds them already."""
        low, high = low // self.resolution - 1, high // self.resolution + 2
        if (low >= self._low).all() and (high <= self._high).all():
            return None
        if (self._low == self._high).all():
            self._low = self._high = low.astype(int)
        spare = _SPARE_CELLS + (self._high - self._low) // 8
        before = np.where(low < self._low, self._low - low + spare, 0)
        after = np.where(high > self._high, high - self._high + spare, 0)
        if not (self._high - self._low + before + after <= SIDE_MAX_CELLS).all():
            raise InputError(f"the map would be over {SIDE_MAX_CELLS:,} cells wide at {self.resolution:g} m a cell")
        before, after = before.astype(int), after.astype(int)
        self._low, self._high = self._low - before, self._high + after
        return [(before[1], after[1]), (before[0], after[0])]
