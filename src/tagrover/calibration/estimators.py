"""The paper's estimates of q(x, y), the chance of detecting a tag (Vorst and Zell, sections 3.1 and 3.3)."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from tagrover.geometry import Floats, Mask
from tagrover.sensors.reader import REACH_M, ReaderModel, table_points

GRID_CELLS_M = 0.1, 0.15, 0.2, 0.4, 0.6, 0.8
NEIGHBOURS = 25, 50, 100, 250, 500, 1000, 1500
_QUERIES_AT_ONCE = 1024


def grid_models(points: Floats, detected: Mask, cells_m: Sequence[float] = GRID_CELLS_M) -> list[ReaderModel]:
    """For each λ, the share of positive samples in square bins that wide. An empty bin has 0."""
    models = []
    for cell_m in cells_m:
        half = int(REACH_M / cell_m) + 2
        size = 2 * half + 1
        bins, wanted = (
            np.rint(each[:, :2] / cell_m).clip(-half, half).astype(int) + half for each in (points, _plane())
        )
        flat = bins[:, 1] * size + bins[:, 0]
        chance = np.bincount(flat, detected, size**2) / np.maximum(np.bincount(flat, minlength=size**2), 1)
        models.append(ReaderModel.flat(_as_table(chance[wanted[:, 1] * size + wanted[:, 0]]), "grid"))
    return models


def knn_models(points: Floats, detected: Mask, neighbours: Sequence[int] = NEIGHBOURS) -> list[ReaderModel]:
    """For each k, the share of positive samples among the k nearest. One search serves all k."""
    counts = np.minimum(neighbours, len(points))
    tree, cells = KDTree(points[:, :2]), _plane()[:, :2]
    chance = np.empty((len(cells), len(counts)))
    for first in range(0, len(cells), _QUERIES_AT_ONCE):
        _, nearest = tree.query(cells[first : first + _QUERIES_AT_ONCE], k=np.arange(counts.max()) + 1)
        chance[first : first + _QUERIES_AT_ONCE] = np.cumsum(detected[nearest], axis=1)[:, counts - 1] / counts
    return [ReaderModel.flat(_as_table(each), "knn") for each in chance.T]


def fixed_setup_model(points: Floats, chance: Floats) -> ReaderModel:
    """Rates that were measured at (n, 2) points, interpolated linearly. Outside the measured area it is 0."""
    from scipy.interpolate import LinearNDInterpolator

    return ReaderModel.flat(_as_table(LinearNDInterpolator(points, chance, 0.0)(_plane()[:, :2]).clip(0, 1)), "fixed")


def _plane() -> Floats:
    return table_points(layers=1).reshape(-1, 3)


def _as_table(chance: Floats) -> Floats:
    return chance.reshape(table_points(layers=1).shape[1:3])
