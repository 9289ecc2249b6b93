"""The places that a drive did not cover."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from tagrover.geometry import Ints
from tagrover.navigation.layer import CELL_M, middles_of
from tagrover.navigation.rf_map import RfMap

GAP_SHARE = 0.3  # a face with less than this share of the required dose is a gap
_JOIN_M = 0.8
_LENGTH_MIN_M = 0.3


@dataclass(frozen=True)
class Gap:
    """A stretch of fixture, or of the edge of what was explored, around a map point."""

    x: float
    y: float
    length_m: float
    reason: str


def not_covered(cells: Ints) -> np.ndarray:
    return np.full(len(cells), "not covered", object)


def find_gaps(
    faces: Ints, rf: RfMap, required: float, reasons_of: Callable[[Ints], np.ndarray] = not_covered
) -> list[Gap]:
    """The faces that are far short of the required dose, joined into stretches, longest first."""
    cells = faces[rf.dose.at(faces) < GAP_SHARE * required]
    if not len(cells):
        return []
    points, reasons = middles_of(cells), reasons_of(cells)
    tree = KDTree(points)
    _, stretch = connected_components(tree.sparse_distance_matrix(tree, _JOIN_M, output_type="coo_matrix"))
    gaps = []
    for members in np.split(np.argsort(stretch, kind="stable"), np.bincount(stretch).cumsum()[:-1]):
        own = points[members]
        x, y = own[np.argmin(np.square(own - own.mean(axis=0)).sum(axis=1))].round(2).tolist()
        gaps.append(Gap(x, y, round(len(own) * CELL_M, 1), Counter(reasons[members]).most_common(1)[0][0]))
    return sorted((gap for gap in gaps if gap.length_m >= _LENGTH_MIN_M), key=lambda gap: -gap.length_m)
