"""Finding the points near a place without visiting the others, or making a list of them."""

import numpy as np

from tagrover.geometry import Floats, Ints

_STRIP_M = 1.0


class Strips:
    """Points sorted into strips across x, and by y in each, so that a square of them is a few spans of `order`."""

    def __init__(self, points: Floats) -> None:
        self._corner = points[:, :2].min(axis=0) if len(points) else np.zeros(2)
        x, y = (points[:, :2] - self._corner).T
        self._length = y.max(initial=0) + 1
        keys = x // _STRIP_M * self._length + y
        self.order = np.argsort(keys)
        self._keys = keys[self.order]

    def spans(self, centres: Floats, radius: float) -> Ints:
        """(n, strips, 2) starts and ends in `order`, which hold all points within `radius` of each of n centres."""
        x, y = (centres[:, :2] - self._corner).T
        reach = np.ceil(radius / _STRIP_M)
        strips = x[:, None] // _STRIP_M + np.arange(-reach, reach + 1)
        along = np.clip(y[:, None, None] + np.array([-radius, radius]), -0.25, self._length - 0.75)
        return np.searchsorted(self._keys, strips[:, :, None] * self._length + along)
