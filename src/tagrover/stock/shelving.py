"""Goods stand on fixtures and in rows. That says something about a tag's distance, which a drive measures worst."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from tagrover.geometry import Floats
from tagrover.stock.placement import Placement, moments
from tagrover.stock.viewpoints import line_of_sight
from tagrover.world import OccupancyGrid

_OVERHANG_M, _SHELF_DEPTH_M = 0.07, 0.25  # how far goods lie before and behind what a lidar sees of a fixture
_ELSEWHERE = 0.01  # the odds of any other place, such as a rail that the lidar passes under
_NEIGHBOURS, _NEIGHBOURS_MIN = 24, 4
_REACH_M = 2.5
_OTHER_SIDE_M = 2.0  # a right angle between two lines of sight counts as √2 times this distance
_SLOPE_SIGMA = 0.3  # of the row against the line of sight's normal
_DEPTH_MIN_M = 0.04  # the least scatter that goods in a row are taken to have
_BATCH = 20_000


def pull_to_fixtures(placement: Placement, grid: OccupancyGrid) -> Placement:
    """Weigh each tag's Gaussian by where the map has room for goods. One that is far from any fixture stays put."""
    position, covariance = placement.position.copy(), placement.covariance.copy()
    placed = np.flatnonzero(np.isfinite(position[:, 0]))
    if not grid.free.any() or not grid.occupied.any():
        return placement
    behind = ndimage.distance_transform_cdt(~grid.free) * np.float32(grid.resolution)
    before = ndimage.distance_transform_cdt(~grid.occupied) * np.float32(grid.resolution)
    room = np.exp(np.where(grid.free, -0.5 * (before / _OVERHANG_M) ** 2, -behind / _SHELF_DEPTH_M))
    room = np.pad(room, 1) + _ELSEWHERE
    lattice = np.mgrid[-3:3.1:0.375, -3:3.1:0.375].reshape(2, -1)
    density = np.exp(-0.5 * (lattice**2).sum(axis=0))
    for rows in np.array_split(placed, len(placed) // 2048 + 1):
        steps = np.linalg.cholesky(covariance[rows, :2, :2]) @ lattice
        points = (position[rows, :2, None] + steps).transpose(0, 2, 1).reshape(-1, 2)
        column, row = np.clip(grid.to_cells(points) + 1, 0, np.array(room.shape[::-1]) - 1).astype(int).T
        weight = room[row, column].reshape(len(rows), len(density)) * density
        shift, spread = moments(steps, weight / weight.sum(axis=1, keepdims=True))
        position[rows, :2] += shift[:, :, 0]
        covariance[rows, :2, :2] = spread + np.eye(2) * 1e-3
        covariance[rows, 2, :2] = covariance[rows, :2, 2] = 0
    return Placement(position, covariance)


def pull_to_rows(placement: Placement, seen_from: Floats) -> Placement:
    """Shrink each tag's depth towards a line through the tags that were read from the same place and side.

    This is empirical Bayes: the row's own depth is the neighbours' scatter less what their errors explain. So a flat
    shelf pulls hard, a deep rack hardly at all, and a tag that is plainly not in the row stays where it is.
    """
    position, covariance = placement.position.copy(), placement.covariance.copy()
    placed = np.flatnonzero(np.isfinite(position[:, 0] + seen_from[:, 0]))
    if len(placed) <= _NEIGHBOURS_MIN:
        return placement
    points, sight = position[placed, :2], line_of_sight(seen_from[placed], position[placed])
    towards = (covariance[placed, :, :2] @ sight[:, :, None])[:, :, 0]
    variance = (towards[:, :2] * sight).sum(axis=1)
    sided = ((points - seen_from[placed]) ** 2).sum(axis=1) > variance  # else it may be across the aisle
    keys = np.column_stack([seen_from[placed], _OTHER_SIDE_M * sight])
    tree = KDTree(keys)
    for rows in np.array_split(np.arange(len(placed)), len(placed) // _BATCH + 1):
        _, near = tree.query(keys[rows], _NEIGHBOURS + 1, distance_upper_bound=_REACH_M)
        real = (near < len(placed)) & (near != rows[:, None])
        enough = (real.sum(axis=1) >= _NEIGHBOURS_MIN) & sided[rows]
        rows, near, real = rows[enough], np.where(real, near, 0)[enough], real[enough]
        offsets = points[near] - points[rows, None]
        depth = (offsets * sight[rows, None]).sum(axis=2)
        along = (offsets * sight[rows, None, ::-1] * [-1, 1]).sum(axis=2)
        gap, row_variance, scatter = _fit_rows(along, depth, variance[near], real)
        total = row_variance + variance[rows]
        belongs = 1 / (1 + 0.01 * np.exp(np.minimum(gap**2 / (2 * total), 50)))
        gain = towards[rows] * (belongs / total)[:, None]
        position[placed[rows]] += gain * gap[:, None]
        # What the neighbours' scatter does not show of their errors is common to the row, and stays.
        own = np.minimum(scatter / variance[rows], 1)[:, None, None]
        covariance[placed[rows]] -= own * gain[:, :, None] * towards[rows, None]
    position[:, 2] = np.maximum(position[:, 2], 0)
    return Placement(position, covariance)


def _fit_rows(along: Floats, depth: Floats, variance: Floats, real: Floats) -> tuple[Floats, Floats, Floats]:
    """Robust lines: the depth at `along` = 0, and the variance about it of a true depth and of the estimates."""

    def mean(values: Floats) -> Floats:
        return (weight * values).sum(axis=1, keepdims=True) / weight.sum(axis=1, keepdims=True)

    weight, scatter = real / (variance + _DEPTH_MIN_M**2), variance
    for _ in range(4):
        centred, precision = along - mean(along), weight.sum(axis=1, keepdims=True)
        leverage = precision * mean(centred**2) + _SLOPE_SIGMA**-2
        slope = precision * mean(centred * depth) / leverage
        residual = depth - mean(depth) - slope * centred
        gap, doubt = mean(depth) - slope * mean(along), 1 / precision + mean(along) ** 2 / leverage
        scatter = np.maximum(mean(residual**2) - mean(variance), 0) + _DEPTH_MIN_M**2
        weight = real / (scatter + variance + residual**2 / 4)
    return gap[:, 0], (scatter + doubt)[:, 0], mean(residual**2)[:, 0]
