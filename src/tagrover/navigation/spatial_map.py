"""The spatial map builder of Wu et al., section III-A: an occupancy grid with the robot's trail."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tagrover.geometry import Floats, Ints, Mask, Pose, transform_points
from tagrover.localization.mapping import GridBuilder
from tagrover.navigation import _floor
from tagrover.navigation._floor import BUMPED, FORBIDDEN, HIT, KEEP_OUT, MAPPED, OFF_MAP, SEEN, TRAIL, WAS_FREE
from tagrover.navigation.layer import CELL_M, Layer, cells_of, middles_of
from tagrover.world import Estimate, Frame, OccupancyGrid, State

_SCAN_EVERY_S = 0.29
_SCAN_HALF = 200  # cells; what a lidar sees further off is entered once the robot is nearer
_GREY_FREE, _GREY_TRAIL, _GREY_UNKNOWN, _GREY_OCCUPIED = 1.0, 0.75, 0.5, 0.0


class SpatialMap:
    """What the scans have shown, over the given map if there is one. Scans never free what that map forbids."""

    def __init__(self, grid: OccupancyGrid | None = None, keep_out: OccupancyGrid | None = None) -> None:
        self.given = grid is not None
        self.flags = Layer(np.uint8, OFF_MAP if self.given else 0)
        self._builder = GridBuilder(CELL_M)
        self._scan_time = -math.inf
        self._cell: tuple[int, int] | None = None
        if grid is not None:
            known = grid.free | grid.occupied  # a scaled map's in-between values are no safer than unknown
            self._paint(grid, known, SEEN | WAS_FREE, replace=True)
            self._paint(grid, ~known, OFF_MAP)
            self._paint(grid, grid.occupied, MAPPED)
        if keep_out is not None:
            self._paint(keep_out, keep_out.occupied, KEEP_OUT)

    def update(self, frame: Frame, estimate: Estimate) -> None:
        if estimate.state != State.TRACKING:
            return
        x, y, _ = estimate.map_from_base.tolist()
        if (cell := (math.floor(x / CELL_M), math.floor(y / CELL_M))) != self._cell:
            if self._cell and abs(cell[1] - self._cell[1]) == 1:  # so that the trail has no diagonal gaps
                self.flags.box(cell[0], self._cell[1], 1, 1)[...] |= TRAIL | SEEN
            self.flags.box(*cell, 1, 1)[...] |= TRAIL | SEEN
            self._cell = cell
        if frame.scans and frame.time - self._scan_time >= _SCAN_EVERY_S:
            self._scan_time = frame.time
            self._builder.add(estimate.map_from_base, frame.scans)
            self._merge(x, y, min(_SCAN_HALF, int(max(scan.range_max for scan in frame.scans) / CELL_M) + 5))

    def mark_bump(self, x: float, y: float) -> None:
        """Keep away from a place where the robot met something that the lidar does not show."""
        self.flags.around(x, y, 0)[...] |= BUMPED

    def mark_bump_ahead(self, map_from_base: Pose, radius: float) -> None:
        x, y, yaw = map_from_base.tolist()
        self.mark_bump(x + (radius + 0.05) * math.cos(yaw), y + (radius + 0.05) * math.sin(yaw))

    def forbidden_near(self, point: Floats, reach_m: float) -> Floats:
        """The middles of the cells that the robot must keep from, in a square around a map point."""
        half = math.ceil(reach_m / CELL_M)
        cells = np.argwhere(self.flags.around(point[0], point[1], half) & FORBIDDEN)[:, ::-1]
        return middles_of(cells + cells_of(point) - half)

    def forget_passing_obstacles(self) -> bool:
        """Take it that whatever stands on floor that was once free has gone. Says whether there was any."""
        flags = self.flags.values
        passing = passing_obstacles(flags) | (flags & BUMPED > 0)
        flags[passing] &= ~np.uint8(HIT | BUMPED)
        self._builder = GridBuilder(CELL_M)
        return bool(passing.any())

    def snapshot(self, block: int = 1) -> tuple[Ints, NDArray[np.uint8]]:
        """The first cell and the flags of all that was seen, in whole blocks of cells and with a block around it."""
        seen = self.flags.values & SEEN > 0
        spans = np.array([np.flatnonzero(seen.any(axis=axis))[[0, -1]] for axis in (0, 1)]) + self.flags.origin[:, None]
        origin, end = (spans[:, 0] // block - 1) * block, (spans[:, 1] // block + 2) * block
        return origin, _floor.fill_specks(self.flags.box(*origin, *(end - origin)).copy())

    def room_along(self, start: Sequence[float], end: Sequence[float], cap: float) -> float:
        """The least distance from a segment to anything forbidden, up to `cap`."""
        (left, bottom), (x0, y0), (x1, y1) = self.flags.origin.tolist(), start, end
        ends = x0 / CELL_M - left, y0 / CELL_M - bottom, x1 / CELL_M - left, y1 / CELL_M - bottom
        return _floor.room_along(self.flags.values, *ends, cap / CELL_M) * CELL_M

    def grey_at(self, points: Floats) -> NDArray[np.float32]:
        """The paper's picture at (n, 2) map points: occupied 0, unknown 0.5, trail 0.75, free 1."""
        flags = self.flags.at(cells_of(points))
        kinds = flags & (HIT | MAPPED | KEEP_OUT | BUMPED) > 0, flags & TRAIL > 0, flags & (SEEN | OFF_MAP) == SEEN
        return np.select(kinds, (_GREY_OCCUPIED, _GREY_TRAIL, _GREY_FREE), _GREY_UNKNOWN).astype(np.float32)

    def _merge(self, x: float, y: float, half: int) -> None:
        odds, origin = self._builder.odds, np.rint(self._builder.map_from_grid[:2] / CELL_M).astype(int).tolist()
        column, row = int(x / CELL_M) - origin[0], int(y / CELL_M) - origin[1]
        left, bottom = max(column - half, 0), max(row - half, 0)
        odds = odds[bottom : row + half, left : column + half]
        _floor.merge_odds(self.flags.box(origin[0] + left, origin[1] + bottom, *odds.shape[::-1]), odds)

    def _paint(self, grid: OccupancyGrid, where: Mask, flag: int, replace: bool = False) -> None:
        """Flag every cell that a chosen cell of another grid, of any resolution and yaw, falls in."""
        rows, columns = np.nonzero(where)
        if not len(rows):
            return
        parts = math.ceil(grid.resolution / CELL_M * 1.5)  # so that a turned grid leaves no holes
        for part in np.ndindex(parts, parts):
            cells = cells_of(grid.to_map(np.column_stack([columns, rows]) + (np.array(part) + 0.5) / parts))
            low = cells.min(axis=0)
            box, (column, row) = self.flags.box(*low, *(cells.max(axis=0) - low + 1)), (cells - low).T
            box[row, column] = flag if replace else box[row, column] | flag


def passing_obstacles(flags: NDArray[np.uint8]) -> Mask:
    """What stands on floor that was once free, and is not just a fixture's face blurred by errors in the pose."""
    row, column = np.divmod(
        np.flatnonzero(flags & (HIT | WAS_FREE | MAPPED | OFF_MAP) == HIT | WAS_FREE), flags.shape[1]
    )
    up, across = np.mgrid[-2:3, -2:3].reshape(2, -1, 1)
    near = flags[(row + up).clip(0, flags.shape[0] - 1), (column + across).clip(0, flags.shape[1] - 1)]
    alone = ~((near & (MAPPED | OFF_MAP) > 0) | (near & (HIT | WAS_FREE) == HIT)).any(axis=0)
    passing = np.zeros(flags.shape, bool)
    passing[row[alone], column[alone]] = True
    return passing


def view_points(map_from_view: Pose, size: int, cell_m: float) -> Floats:
    """The (size², 2) map points of a square picture centred on a pose, row by row, with its columns along the pose."""
    across = (np.arange(size) - (size - 1) / 2) * cell_m
    return transform_points(map_from_view, np.stack(np.meshgrid(across, across), axis=-1).reshape(-1, 2))
