"""Searching the whole map for the places that a scan could have been taken from."""

import numpy as np
from scipy import ndimage

from tagrover.geometry import Floats, Ints, Pose, compose
from tagrover.localization import _search
from tagrover.sensors.beams import Rays
from tagrover.world import OccupancyGrid

_CELL_M = 0.2
_HEADINGS = np.arange(144) * (2 * np.pi / 144)
_POINTS, _SCORE_MAX = 56, 4  # their product fits in a byte
_RANGE_MAX_M = 15.0  # further out, the step between headings misses the wall
_SHORTLIST = 4000


class MapSearch:
    """Scores every free cell at every heading on a coarse copy of the map, so that clutter cannot hide a place."""

    def __init__(self, grid: OccupancyGrid) -> None:
        factor = max(round(_CELL_M / grid.resolution), 1)
        self._cell_m, self._map_from_grid = factor * grid.resolution, grid.map_from_grid
        occupied, free = (_pooled(mask, factor) for mask in (grid.occupied, grid.free))
        distance = ndimage.distance_transform_edt(~occupied) * self._cell_m
        scores = np.rint(_SCORE_MAX * np.exp(-0.5 * (distance / 0.17) ** 2)).astype(np.uint8)
        # Rows need no padding: a beam that wraps into the next can only flatter a place, and every place is checked.
        self._width = free.shape[1]
        self._margin = (int(_RANGE_MAX_M / self._cell_m) + 2) * (self._width + 1) + _search.RUN
        self._table, self._free = (np.pad(array.ravel(), self._margin) for array in (scores, free.astype(np.uint8)))
        self._starts = self._margin + _search.RUN * np.unique(np.flatnonzero(free) // _search.RUN)

    def candidates(self, hits: Rays, count: int) -> Pose:
        """Up to `count` distinct poses, best first, each within a cell or two of a good fit."""
        points = _spread_points(hits)
        if not len(points) or not len(self._starts):
            return np.empty((0, 3))
        ends = np.exp(1j * _HEADINGS)[:, None] * points / self._cell_m
        offsets = (np.rint(ends.imag) * self._width + np.rint(ends.real)).astype(np.int64)
        scores, headings = _search.correlate(self._table, self._free, self._starts, offsets)
        best = _highest(scores, _SHORTLIST)
        run, _, cell = np.unravel_index(best, scores.shape)
        row, column = np.divmod(self._starts[run] + cell - self._margin, self._width)
        poses = np.array([(column + 0.5) * self._cell_m, (row + 0.5) * self._cell_m, _HEADINGS[headings.flat[best]]]).T
        return compose(self._map_from_grid, poses[distinct(poses, count)])


def distinct(poses: Pose, limit: int) -> Ints:
    """The indices of the first `limit` poses that are not the same place as an earlier one."""
    return _search.distinct(np.ascontiguousarray(poses), 0.45, 0.3, limit)


def _pooled(mask: np.ndarray, factor: int) -> np.ndarray:
    for axis in (0, 1):
        mask = np.logical_or.reduceat(mask, np.arange(0, mask.shape[axis], factor), axis)
    return mask


def _spread_points(hits: Rays) -> Floats:
    """Beam ends as complex numbers, evenly spread along what was seen rather than by angle."""
    points = hits[0] + hits[4] * hits[2] + 1j * (hits[1] + hits[4] * hits[3])
    points = points[abs(points) < _RANGE_MAX_M]
    if not len(points):
        return points
    along = np.cumsum(np.minimum(abs(np.diff(points, prepend=0)), 0.2) + 1e-3)
    return points[np.searchsorted(along, (np.arange(_POINTS) + 0.5) / _POINTS * along[-1])]


def _highest(scores: np.ndarray, count: int) -> Ints:
    """The flat indices of the `count` highest scores, best first, without sorting them all."""
    tops = np.sort(scores.reshape(-1, 64).max(axis=1), kind="stable")
    high = np.flatnonzero(scores >= max(tops[-min(count // 4, len(tops))], 1))
    return high[np.argsort(255 - scores.flat[high], kind="stable")[:count]]
