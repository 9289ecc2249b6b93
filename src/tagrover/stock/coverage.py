"""Where a drive would have read a tag, had there been one."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from tagrover.geometry import Floats, Mask, compose
from tagrover.sensors.raycast import RayCaster
from tagrover.sensors.reader import ReaderModel
from tagrover.stock.ledger import Journal
from tagrover.stock.viewpoints import line_of_sight
from tagrover.world import FREE, UNKNOWN, Antenna, OccupancyGrid, Robot

LIKELY = 0.9  # the chance of a read from which a place counts as covered
_REACH_M = 4.0  # the model may promise more, but only in free space
_SAME_PLACE = np.array([0.5, 0.5, np.radians(30)])
_INQUIRIES_PER_PLACE = 2.0  # more of them only repeat each other
_HEARING_S = 3.0
_TAG_HEIGHT_M = 1.0
_DEPTH_M = 0.6  # how far into a fixture a tag is taken to be readable
_RAYS = 72
_CRACK_M = 0.4
_SAME_SIDE_DEG, _FURTHER_M, _ABREAST_M = 60.0, 1.5, 0.6
_CELL_M, _CELLS_MAX = 0.25, 100_000
_PAIRS_PER_BATCH = 500_000


class Attention(IntEnum):
    """What an antenna was doing as it passed."""

    LISTENING = 0
    READER_DOWN = 1
    ROBOT_LOST = 2
    HEARING = 3  # the part of LISTENING in which it read other tags, and so surely worked


@dataclass(frozen=True, eq=False)
class Coverage:
    """A grid along the map's axes, indexed [row, column]; rows go up the y axis."""

    chance: NDArray[np.float32]  # that a tag in the cell was read at least once
    gaps: Mask  # the cells that may hold goods and were not covered
    resolution: float
    corner: Floats  # (2,), the outer corner of cell (0, 0) on the map
    share: float = np.nan  # of the map's fixtures and walls that face the floor, the part that is covered


def read_chance(inquiries: Floats) -> Floats:
    """Of any read, where an ordinary tag would answer this many inquiries. Tags differ, so it rises only slowly."""
    return 1 - (1 + inquiries / 2) ** -2


class Exposure:
    """The places that the antennas passed, and how often a tag at any point would have answered them."""

    def __init__(self, drives: Sequence[tuple[Journal, Robot]], model: ReaderModel, grid: OccupancyGrid | None) -> None:
        self._model, self._grid = model, grid
        self._caster = RayCaster(grid) if grid is not None else None
        self._passes = [
            (antenna, _places(journal, antenna, len(robot.antennas) == 1, model.inquiry_s))
            for journal, robot in drives
            for antenna in robot.antennas
            if len(journal.time)
        ]

    def at(self, points: Floats, seen_from: Floats | None = None, abreast: bool = False) -> Floats:
        """The inquiries that would have detected each of (n, 3) points, by Attention: (4, n).

        The map's fixtures hide a point. With `seen_from`, (n, 2), so does anything that is not on the map: a pass then
        counts only on the side from which the tag was once read, and not much further away; if `abreast`, only where
        it crosses that line of sight with the antenna's front to the point.
        """
        total = np.zeros((len(Attention), len(points)))
        if not len(points):
            return total
        tree, heights = KDTree(points[:, :2]), np.nan_to_num(points[:, 2], nan=_TAG_HEIGHT_M)
        crowd = tree.query_ball_point(points[:: len(points) // 64 + 1, :2], _REACH_M, return_length=True).max()
        size = max(_PAIRS_PER_BATCH // (crowd + _RAYS), 1)
        for antenna, places in self._passes:
            for batch in np.split(places, range(size, len(places), size)):
                pairs = KDTree(batch[:, :2]).sparse_distance_matrix(tree, _REACH_M, output_type="ndarray")
                place, point, distance = pairs["i"], pairs["j"], pairs["v"]
                offset = (points[:, :2] @ [1, 1j])[point] - (batch[:, :2] @ [1, 1j])[place]
                local = offset * np.exp(-1j * batch[:, 2])[place]
                chance = self._model.chance_at(antenna, np.c_[local.real, local.imag, heights[point] - antenna.z])
                visible = np.ones(len(pairs), bool)
                if self._caster is not None:
                    fan = np.arange(_RAYS) * 2 * np.pi / _RAYS
                    ranges = self._caster.cast(batch[:, :3], fan, _REACH_M)
                    ray = np.rint(np.angle(local) * _RAYS / (2 * np.pi)).astype(int) % _RAYS
                    visible = distance < ranges[place, ray] + _DEPTH_M
                if seen_from is not None:
                    once = np.hypot(*(points[:, :2] - seen_from).T)[point]
                    sight = offset * (line_of_sight(seen_from, points) @ [1, -1j])[point]
                    aside = _ABREAST_M if abreast else sight.real * np.tan(np.radians(_SAME_SIDE_DEG))
                    same_side = (sight.real > 0) & (sight.real < once + _FURTHER_M) & (np.abs(sight.imag) < aside)
                    visible = np.where(np.isnan(once), visible, same_side & ((local.real > 0) | (not abreast)))
                slot = batch[:, 3].astype(int)[place] * len(points) + point
                total += np.bincount(slot, chance * visible * batch[place, 4], total.size).reshape(total.shape)
        total[Attention.LISTENING] += total[Attention.HEARING]
        return total

    def coverage(self) -> Coverage:
        """Over the map and the path. Without a map, the gaps are where the reader was down or the robot lost."""
        path = np.concatenate([places[:, :2] for _, places in self._passes])
        faces = np.empty((0, 2)) if self._grid is None else _faces(self._grid, path)
        extent = np.concatenate([faces, path - _REACH_M, path + _REACH_M])
        corner, size = extent.min(axis=0), np.ptp(extent, axis=0)
        resolution = max(_CELL_M, float(np.sqrt(size.prod() / _CELLS_MAX)), float(size.max() / _CELLS_MAX))
        rows, columns = np.indices((size[::-1] // resolution).astype(int) + 1)
        cells = corner + resolution * (np.column_stack([columns.ravel(), rows.ravel()]) + 0.5)
        exposure = self.at(np.column_stack([cells, np.full(len(cells), np.nan)])).reshape(-1, *rows.shape)
        chance = read_chance(exposure[Attention.LISTENING]).astype(np.float32)
        if not len(faces):
            passed = read_chance(exposure[: Attention.HEARING].sum(axis=0)) >= LIKELY
            return Coverage(chance, passed & (chance < LIKELY), resolution, corner)
        stocked = np.zeros(rows.shape, bool)
        stocked[*((faces - corner) // resolution).astype(int).T[::-1]] = True
        gaps = stocked & (chance < LIKELY)
        return Coverage(chance, gaps, resolution, corner, float(1 - gaps.sum() / stocked.sum()))


def outside_shop(grid: OccupancyGrid, position: Floats, sigma_m: Floats) -> Mask:
    """Whether each point is beyond the map's outermost known cells by more than its error explains."""
    shop = ndimage.binary_fill_holes(grid.cells != UNKNOWN)
    placed = np.flatnonzero(np.isfinite(position[:, 0]))
    beyond = placed[
        OccupancyGrid(shop.astype(np.int8), grid.resolution, grid.map_from_grid).at(position[placed, :2]) < 1
    ]
    outside = np.zeros(len(position), bool)
    if len(beyond) and shop.any():
        rim = grid.to_map(np.argwhere(shop & ~ndimage.binary_erosion(shop))[:, ::-1] + 0.5)
        outside[beyond] = KDTree(rim).query(position[beyond, :2])[0] > _DEPTH_M + np.nan_to_num(sigma_m[beyond])
    return outside


def _faces(grid: OccupancyGrid, path: Floats) -> Floats:
    """The occupied cells that border on the floor: the free space that is joined to the path by more than a crack."""
    width = int(_CRACK_M / grid.resolution) | 1
    regions = ndimage.label(ndimage.minimum_filter(grid.free, width))[0]
    column, row = grid.to_cells(path[grid.at(path) == FREE]).astype(int).T
    floor = np.isin(regions, np.setdiff1d(regions[row, column], 0))
    return grid.to_map(np.argwhere(grid.occupied & ndimage.maximum_filter(floor, width + 2))[:, ::-1] + 0.5)


def _places(journal: Journal, antenna: Antenna, alone: bool, inquiry_s: float) -> NDArray[np.float64]:
    """Rows of the antenna's x, y and yaw, its Attention, and the inquiries that it had time for there."""
    port = 0 if alone and antenna.port not in journal.listening else antenna.port
    listening = journal.listening.get(port, np.zeros(len(journal.time), bool))
    attention = np.select(
        [~journal.trusted, ~listening, journal.hearing(port, _HEARING_S)],
        [Attention.ROBOT_LOST, Attention.READER_DOWN, Attention.HEARING],
        Attention.LISTENING,
    )
    poses = compose(journal.map_from_base, antenna.base_from_sensor)
    keys = np.column_stack([np.floor(poses / _SAME_PLACE), attention])
    _, first, place = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    inquiries = np.bincount(place, np.diff(journal.time, prepend=journal.time[0])) / inquiry_s
    return np.column_stack([poses[first], attention[first], np.minimum(inquiries, _INQUIRIES_PER_PLACE)])
