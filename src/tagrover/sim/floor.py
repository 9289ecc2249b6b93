"""Where a robot can go on a store's floor."""

from functools import cached_property

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra

from tagrover.errors import InputError
from tagrover.geometry import Floats, Mask
from tagrover.sim._shapes import stamp_clearance

SPACING = 0.1
_CLEARANCE_MAX = 1.2


class Floor:
    """A lattice over solid shapes. `reachable[row, column]` is where a disc can get to from `start`."""

    def __init__(self, solids: Floats, start: Floats, radius: float) -> None:
        corners = np.vstack([solids[:, :2], solids[:, 2:4], start[:2]])
        margin = solids[:, 4].max(initial=0) + 0.5
        self.corner = corners.min(axis=0) - margin
        columns, rows = np.ceil((corners.max(axis=0) + margin - self.corner) / SPACING).astype(int)
        self.radius, self.start = radius, start[:2]
        reach = _CLEARANCE_MAX + radius
        self.clearance = np.full((rows, columns), reach)
        stamp_clearance(solids, self.corner[0], self.corner[1], SPACING, reach, self.clearance)
        self.reachable = self.connected(self.clearance > radius)

    def connected(self, passable: Mask) -> Mask:
        """The part of `passable` that holds the start."""
        labels = ndimage.label(passable)[0]
        return passable & (labels == labels[self.index(self.start)])

    def index(self, points: Floats) -> tuple[np.ndarray, np.ndarray]:
        """The rows and columns under points, held to the lattice."""
        column, row = np.clip((points - self.corner) // SPACING, 0, np.array(self.clearance.shape[::-1]) - 1).T
        return row.astype(int), column.astype(int)

    def points(self, where: Mask) -> Floats:
        """The middles of the marked cells, row by row."""
        return self.corner + (np.argwhere(where)[:, ::-1] + 0.5) * SPACING

    @cached_property
    def places(self) -> Floats:
        """(n, 2) reachable points with some room to spare."""
        roomy = self.reachable & (self.clearance > self.radius + 0.15)
        return self.points(roomy if roomy.any() else self.reachable)

    def path(self, start: Floats, goal: Floats) -> Floats:
        """A short way between the reachable points nearest to two, which keeps off the fixtures where it can."""
        points, graph = self._graph
        first, node = (int(np.square(points - end[:2]).sum(axis=1).argmin()) for end in (start, goal))
        for limit in 3 * np.hypot(*(points[first] - points[node])) + 5, np.inf:
            costs, before = dijkstra(graph, indices=[first], limit=limit, return_predecessors=True)
            if np.isfinite(costs[0, node]):
                nodes = [node]
                while nodes[-1] != first:
                    nodes.append(before[0, nodes[-1]])
                return points[nodes[::-1]]
        raise InputError("no way leads between the two places")

    @cached_property
    def _graph(self) -> tuple[Floats, sparse.csr_array]:
        row, column = np.nonzero(self.reachable)
        number = np.full(np.add(self.reachable.shape, 1), -1)  # the spare row and column catch steps off the lattice
        number[row, column] = np.arange(len(row))
        toll = 1 + 30 * np.maximum(self.radius + 0.45 - self.clearance[row, column], 0)
        steps = np.array([(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right])
        neighbour = number[row[:, None] + steps[:, 0], column[:, None] + steps[:, 1]]
        node, step = np.nonzero(neighbour >= 0)
        costs = SPACING * np.hypot(*steps.T)[step] * toll[node]
        return self.points(self.reachable), sparse.csr_array((costs, (node, neighbour[node, step])), (len(row),) * 2)
