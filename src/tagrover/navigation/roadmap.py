"""The floor as a graph with a node every half metre."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tagrover.geometry import Floats, Ints
from tagrover.navigation import _floor, _roadmap
from tagrover.navigation.layer import CELL_M, cells_of, middles_of
from tagrover.navigation.masks import Masks
from tagrover.navigation.spatial_map import SpatialMap

BLOCK = 5  # cells. Less than a robot is wide, so that no obstacle with its clearance can part a block's floor.
AMPLE_M = 0.25  # room beyond the least that makes a place comfortable
Nodes = NDArray[np.int32]
NO_NODES: Nodes = np.empty(0, np.int32)


def tightness_toll(clearance_m: Floats, least_m: float) -> Floats:
    """What a metre costs with this much room, in comfortable metres."""
    return 1 + 2 * np.clip(1 - (clearance_m - least_m) / AMPLE_M, 0, 1) ** 2


@dataclass(frozen=True, eq=False)
class Roadmap:
    """A snapshot of the spatial map, and the graph of where the robot can get to on it."""

    origin: Ints  # the cell that `flags[0, 0]` stands for
    flags: NDArray[np.uint8]
    node_of_block: Nodes  # −1 where the robot fits nowhere in a block, or cannot get there
    cells: Ints  # (n, 2) of the nodes, in `flags`
    points: Floats  # (n, 2) on the map
    toll: Floats
    neighbours: Nodes
    costs: NDArray[np.float32]

    @classmethod
    def of(cls, spatial: SpatialMap, masks: Masks, least_m: float, position: Floats) -> Self | None:
        """For a robot whose middle must stay `least_m` from everything. None if there is no room near it."""
        origin, flags = spatial.snapshot(BLOCK)
        least, ample = least_m / CELL_M, (least_m + AMPLE_M) / CELL_M
        clearance = _floor.clearance(flags, int(ample) + 1)
        node_of_block, cells = _roadmap.place_nodes(clearance, BLOCK, least, ample)
        neighbours, lengths = _roadmap.link_nodes(clearance, node_of_block, cells, BLOCK, least)
        away = np.hypot(*(middles_of(cells + origin) - position).T)
        if not len(cells) or away.min() > least_m + 1:
            return None
        start = np.argmin(away, keepdims=True).astype(np.int32)
        kept = np.isfinite(_roadmap.spread(neighbours, lengths, start, NO_NODES, 0.0, float(BLOCK))[0])
        number = np.append(np.where(kept, kept.cumsum() - 1, -1), -1).astype(np.int32)
        cells, neighbours = cells[kept], number[neighbours[kept]]
        points = middles_of(cells + origin)
        toll = tightness_toll(clearance[cells[:, 1], cells[:, 0]] * CELL_M, least_m) * masks.toll(points)
        half_toll = (toll * CELL_M / 2).astype(np.float32)
        costs = lengths[kept] * (half_toll[:, None] + half_toll[neighbours])
        return cls(origin, flags, number[node_of_block], cells, points, toll, neighbours, costs)

    def nearest(self, point: Floats) -> int:
        """The node nearest to a map point."""
        return int(np.argmin(np.hypot(*(self.points - point).T)))

    def nodes_at(self, points: Floats) -> Nodes:
        """The node of the block under each map point, or −1."""
        column, row = np.clip(
            (cells_of(points) - self.origin) // BLOCK, 0, np.array(self.node_of_block.shape[::-1]) - 1
        ).T
        return self.node_of_block[row, column]

    def spread(self, sources: Nodes, goals: Nodes = NO_NODES, margin: float = 0.0) -> tuple[NDArray[np.float32], Nodes]:
        """Costs from the sources and parents towards them, out to `margin` beyond the nearest goal."""
        return _roadmap.spread(self.neighbours, self.costs, sources, goals, margin, BLOCK * CELL_M)

    def route(self, start: int, end: int) -> Nodes:
        """The cheapest way between two nodes, both included."""
        ends = np.array([start, end], np.int32)
        return _roadmap.descend(self.spread(ends[1:], ends[:1])[1], int(start))

    def route_through(self, nodes: Nodes) -> Nodes:
        """Nodes in order, with repeats dropped and the gaps between them bridged."""
        nodes = nodes[np.append(True, nodes[1:] != nodes[:-1])]
        breaks = np.flatnonzero((self.neighbours[nodes[:-1]] != nodes[1:, None]).all(axis=1))
        parts = np.split(nodes, breaks + 1)
        bridges = [self.route(nodes[k], nodes[k + 1])[1:-1] for k in breaks]
        return np.concatenate([piece for pair in zip(parts, [*bridges, NO_NODES], strict=True) for piece in pair])
