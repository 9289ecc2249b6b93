"""Kernels that thin the floor to a graph and search it."""

import numpy as np

from tagrover.jit import kernel

# Half of the 16 moves between blocks; the other half are their reverses. The first two are the straight ones.
_ACROSS = 1, 0, 1, -1, 2, 1, -1, -2
_UP = 0, 1, 1, 1, 1, 2, 2, 1


@kernel
def place_nodes(clearance: np.ndarray, block: int, least: float, ample: float) -> tuple[np.ndarray, np.ndarray]:
    """In each block, the cell nearest its middle among the roomiest. Returns each block's node or −1, and the cells."""
    node_of_block = np.full((clearance.shape[0] // block, clearance.shape[1] // block), -1, np.int32)
    cells, count = np.empty((node_of_block.size, 2), np.int64), 0
    for row in range(node_of_block.shape[0]):
        for column in range(node_of_block.shape[1]):
            best = -np.inf
            for up in range(block):
                for across in range(block):
                    room = clearance[row * block + up, column * block + across]
                    merit = min(room, ample) - 0.01 * ((up - block // 2) ** 2 + (across - block // 2) ** 2)
                    if room >= least and merit > best:
                        best = merit
                        cells[count, 0], cells[count, 1] = column * block + across, row * block + up
            if best > -np.inf:
                node_of_block[row, column] = count
                count += 1
    return node_of_block, cells[:count]


@kernel
def link_nodes(
    clearance: np.ndarray, node_of_block: np.ndarray, cells: np.ndarray, block: int, least: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each node's 16 neighbours (itself where there is none) and the distances to them.

    Blocks that share a side are linked if the robot can cross that side anywhere, so no narrow door is lost. Other
    links need a straight line.
    """
    neighbours, lengths = np.empty((len(cells), 16), np.int32), np.zeros((len(cells), 16), np.float32)
    for node in range(len(cells)):
        neighbours[node, :] = node
    for node in range(len(cells)):
        x, y = cells[node, 0], cells[node, 1]
        for move in range(8):
            column, row = x // block + _ACROSS[move], y // block + _UP[move]
            if not (0 <= column < node_of_block.shape[1] and row < node_of_block.shape[0]):
                continue
            other = node_of_block[row, column]
            if other < 0:
                continue
            dx, dy = cells[other, 0] - x, cells[other, 1] - y
            if move < 2:
                linked = False
                for along in range(block):
                    across, up = column * block + along * _UP[move], row * block + along * _ACROSS[move]
                    linked |= min(clearance[up, across], clearance[up - _UP[move], across - _ACROSS[move]]) >= least
            else:
                linked, steps = True, max(abs(dx), abs(dy))
                for step in range(1, steps):
                    linked &= clearance[int(y + 0.5 + dy * step / steps), int(x + 0.5 + dx * step / steps)] >= least
            if linked:
                neighbours[node, move], neighbours[other, move + 8] = other, node
                lengths[node, move] = lengths[other, move + 8] = np.sqrt(dx * dx + dy * dy)
    return neighbours, lengths


@kernel
def spread(
    neighbours: np.ndarray, costs: np.ndarray, sources: np.ndarray, goals: np.ndarray, margin: float, stride: float
) -> tuple[np.ndarray, np.ndarray]:
    """The least cost from any source to each node, and the node before it on the way (itself at a source).

    It stops `margin` beyond the nearest goal, and leaves the cost infinite there. Delta-stepping: each round expands
    the open nodes within `stride` of the cheapest, which needs no heap.
    """
    size = len(neighbours)
    cost, parent = np.full(size, np.inf, np.float32), np.empty(size, np.int32)
    is_open, is_goal = np.zeros(size, np.bool_), np.zeros(size, np.bool_)
    queue, later, count = np.empty(size, np.int32), np.empty(size, np.int32), 0
    for node in goals:
        is_goal[node] = True
    for node in sources:
        if not is_open[node]:
            cost[node], parent[node], is_open[node], queue[count] = 0, node, True, node
            count += 1
    cheapest, limit = 0.0, np.inf
    while count and cheapest <= limit:
        horizon, cheapest, kept = cheapest + stride, np.inf, 0
        for k in range(count):
            node = queue[k]
            here = float(cost[node])
            if here > horizon:
                later[kept], cheapest, kept = node, min(cheapest, here), kept + 1
                continue
            is_open[node] = False
            if is_goal[node]:
                limit = min(limit, here + margin)
            for move in range(neighbours.shape[1]):
                other, there = np.uint32(neighbours[node, move]), np.float32(here) + costs[node, move]
                if there < cost[other]:
                    cost[other], parent[other], cheapest = there, node, min(cheapest, there)
                    if not is_open[other]:
                        is_open[other], later[kept], kept = True, other, kept + 1
        queue, later, count = later, queue, kept
    for k in range(count):
        cost[queue[k]] = np.inf
    return cost, parent


@kernel
def descend(parent: np.ndarray, node: int) -> np.ndarray:
    """The nodes from one that `spread` reached back to its source, both included."""
    count, last = 1, node
    while parent[last] != last:
        count, last = count + 1, parent[last]
    path = np.empty(count, np.int32)
    for k in range(count):
        path[k], node = node, parent[node]
    return path
