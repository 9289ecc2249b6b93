"""What is left to read, and from where."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import ConvexHull, KDTree

from tagrover.geometry import Floats, Ints, Mask
from tagrover.navigation import _radio
from tagrover.navigation._floor import HIT, MAPPED, OFF_MAP, SEEN, SOLID, WAS_FREE
from tagrover.navigation.layer import CELL_M
from tagrover.navigation.rf_map import HAZARD_MIN
from tagrover.navigation.roadmap import BLOCK, Roadmap
from tagrover.navigation.spatial_map import passing_obstacles

PATCH = 4  # cells; one target stands for the faces in a square of this side
FIXTURE, FRONTIER, WALL = range(3)
PASS_LOOKS = 6.0  # what driving past a place is worth, in looks from it
ENOUGH = 0.45  # the share of its goal at which a target is not worth going back for
_OUT_OF_REACH = 0.15  # the share of a full dose below which a target is not worth going to
_WALL_M, _BESIDE_M, _PERSON_M = 0.5, 1.2, 0.7
_TARGETS_A_STEP = 600


def faces(flags: NDArray[np.uint8], on_floor: Ints) -> Ints:
    """The cells that may hold goods: whatever is not free and borders the floor, however narrow the way there.

    `on_floor` holds cells that the robot can get to.
    """
    free = flags & (SEEN | SOLID) == SEEN
    parts, _ = ndimage.label(free | (flags & (WAS_FREE | MAPPED | OFF_MAP) == WAS_FREE))
    column, row = on_floor.T
    floor = free & (parts == np.bincount(parts[row, column]).argmax())  # a stray node may sit in a speck of its own
    beside = np.zeros_like(floor)
    beside[1:-1, 1:-1] = floor[:-2, 1:-1] | floor[2:, 1:-1] | floor[1:-1, :-2] | floor[1:-1, 2:]
    cells = np.column_stack(np.divmod(np.flatnonzero(beside & ~free), flags.shape[1])[::-1])
    # Of the things that have come to stand on the floor, those the size of a person hold no goods.
    new = np.flatnonzero(passing_obstacles(flags)[cells[:, 1], cells[:, 0]])
    size = KDTree(cells[new]).query_ball_point(cells[new], _PERSON_M / CELL_M, return_length=True)
    return np.delete(cells, new[size < 2.3 * _PERSON_M / CELL_M], axis=0)


def kinds_of(cells: Ints, flags: NDArray[np.uint8]) -> Ints:
    """WALL on the hull of all that was seen, else FIXTURE. An unseen cell is what it lies beside, or FRONTIER."""
    solid = flags[cells[:, 1], cells[:, 0]] & (HIT | MAPPED) > 0
    kinds = np.full(len(cells), FRONTIER)
    if len(cells) < 4 or not solid.any():
        return kinds
    sides = ConvexHull(cells, qhull_options="QJ").equations
    inside_m = -(cells[solid] @ sides[:, :2].T + sides[:, 2]).max(axis=1) * CELL_M
    solids = np.append(np.where(inside_m < _WALL_M, WALL, FIXTURE), FRONTIER)
    kinds[solid] = solids[:-1]
    kinds[~solid] = solids[KDTree(cells[solid]).query(cells[~solid], distance_upper_bound=_BESIDE_M / CELL_M)[1]]
    return kinds


def one_a_patch(cells: Ints, priority: Floats) -> Ints:
    """The index of the cell with the least `priority` in each patch."""
    order = np.argsort(priority, kind="stable")
    return order[np.unique((cells[order] // PATCH) @ np.array([1, 1 << 24]), return_index=True)[1]]


@dataclass(frozen=True, eq=False)
class Survey:
    """Targets, and their sights from the roadmap's nodes: rows of (target, node, bearing, range, transmission)."""

    roadmap: Roadmap
    hazard: NDArray[np.float32]
    cells: Ints  # (n, 2) of the targets, counted from the map's origin
    by_target: NDArray[np.int32]
    target_starts: Ints
    by_node: NDArray[np.int32]
    node_starts: Ints
    strength: Floats  # for each row of `by_target`, the dose of driving past with the best heading
    best: Floats  # the greatest strength of each target; 0 if it is out of reach

    @classmethod
    def take(cls, roadmap: Roadmap, hazard: NDArray[np.float32], targets: Ints) -> Generator[None, None, Self]:
        """For target cells in `roadmap.flags`. It yields between slices of the work."""
        peak, parts = hazard.max(axis=0), [np.empty((0, 5), np.int32)]
        shade = _radio.shade_of(roadmap.flags)
        least = min(2 * HAZARD_MIN, float(peak.max()) / 10)
        for first in range(0, len(targets), _TARGETS_A_STEP):
            if first:
                yield
            some = np.ascontiguousarray(targets[first : first + _TARGETS_A_STEP])
            parts.append(_radio.sights(shade, roadmap.node_of_block, BLOCK, roadmap.cells, some, peak, least).copy())
            parts[-1][:, 0] += first
        if len(parts) > 2:
            yield
        by_target = np.concatenate(parts)
        target, node, _, step, share = by_target.T
        strength, best = PASS_LOOKS / 255 * peak[step] * share, np.zeros(len(targets))
        np.maximum.at(best, target, strength)
        nodes = len(roadmap.cells)
        by_node = by_target.take(np.argsort(node.astype(np.min_scalar_type(nodes)), kind="stable"), axis=0)
        starts = [
            np.append(0, np.bincount(of, minlength=n).cumsum()) for of, n in ((target, len(targets)), (node, nodes))
        ]
        return cls(roadmap, hazard, targets + roadmap.origin, by_target, starts[0], by_node, starts[1], strength, best)

    def goals(self, required: float) -> Floats:
        """The dose to aim for at each target: less if it is hard to see, and none if it is out of reach."""
        full_dose = min(required, PASS_LOOKS * float(self.hazard.max()))  # less for a feeble reader
        return np.minimum(required, 0.8 * self.best) * (self.best >= _OUT_OF_REACH * full_dose)

    def sights_of(self, target: int, dose: float, usable: Mask) -> NDArray[np.int32]:
        """From the usable nodes that would give a target this dose, or nearly the best that it can get."""
        rows = slice(self.target_starts[target], self.target_starts[target + 1])
        sights = self.by_target[rows]
        return sights[(self.strength[rows] >= min(dose, 0.85 * self.best[target])) & usable[sights[:, 1]]]
