"""Kernels that price a path and find where a detour fits into it."""

import numpy as np

from tagrover.jit import kernel
from tagrover.navigation._radio import BEARINGS, LOOK_M, LOOK_RAD

PINNED = 1e4  # the dose that a pin promises its target
FACING = 0.6  # a heading faces a target if it gives this share of the best heading's hazard
_STEP = BEARINGS // 16
_GENTLE = BEARINGS // 8  # a turn of up to 45° is made without slowing
_METRES_A_STEP = 0.6 * 2 * np.pi / BEARINGS


@kernel
def distance(points: np.ndarray, start: int, end: int) -> float:
    return np.sqrt((points[end, 0] - points[start, 0]) ** 2 + (points[end, 1] - points[start, 1]) ** 2)


@kernel
def direction(points: np.ndarray, start: int, end: int) -> int:
    angle = np.arctan2(points[end, 1] - points[start, 1], points[end, 0] - points[start, 0])
    return int(angle / (2 * np.pi) * BEARINGS + BEARINGS + 0.5) % BEARINGS


@kernel
def turn_to_face(hazard: np.ndarray, bearing: int, step: int, heading: int) -> int:
    """The least turn, in bearings, after which the antennas face a target."""
    best = 0.0
    for each in range(0, BEARINGS, _STEP // 2):
        best = max(best, hazard[each, step])
    for size in range(0, BEARINGS // 2 + 1, _STEP // 2):
        for turn in (size, -size):
            if hazard[(bearing - heading - turn) % BEARINGS, step] >= FACING * best:
                return turn
    return 0


@kernel
def walk(
    nodes: np.ndarray,
    pins: np.ndarray,
    first: int,
    last: int,
    sign: float,
    dose: np.ndarray,
    points: np.ndarray,
    toll: np.ndarray,
    starts: np.ndarray,
    sights: np.ndarray,
    hazard: np.ndarray,
) -> float:
    """Add `sign` times the dose of arriving at and turning on `nodes[first : last + 1]`, and return what that costs."""
    cost = 0.0
    for k in range(max(first, 1), min(last + 1, len(nodes))):
        before, node = nodes[k - 1], nodes[k]
        metres = distance(points, node, before)
        heading = direction(points, before, node)
        leaving = direction(points, node, nodes[k + 1]) if k + 1 < len(nodes) else heading
        turn = (leaving - heading + BEARINGS // 2) % BEARINGS - BEARINGS // 2
        cost += metres * (toll[before] + toll[node]) / 2 + _METRES_A_STEP * max(abs(turn) - _GENTLE, abs(turn) / 8)
        # A sharp turn sweeps the antennas round, which is worth as much as two looks along the way.
        swept = abs(turn) * np.pi / BEARINGS / LOOK_RAD / 2 * 0.6 if abs(turn) > _GENTLE else 0.0
        # The robot turns back short of a node, so neither the way there nor back is driven in full.
        looks = max(metres - (0.6 if abs(turn) > 2.5 * _GENTLE else 0.0), 0.0) / LOOK_M
        for sight in range(starts[node], starts[node + 1]):
            target, bearing, step = sights[sight, 0], sights[sight, 2] - heading, sights[sight, 3]
            gain = looks * hazard[bearing % BEARINGS, step]
            if swept:
                gain += swept * hazard[(bearing - turn // 3) % BEARINGS, step]
                gain += swept * hazard[(bearing - 2 * turn // 3) % BEARINGS, step]
            dose[target] += sign * gain * sights[sight, 4] / 255
            if target == pins[k]:
                dose[target] += sign * PINNED
                face = turn_to_face(hazard, sights[sight, 2], step, heading)
                if face:
                    back = abs((turn - face + BEARINGS // 2) % BEARINGS - BEARINGS // 2)
                    cost += 0.3 + _METRES_A_STEP * (abs(face) + back - abs(turn))
    return cost


@kernel
def cheapest_detour(
    nodes: np.ndarray,
    pins: np.ndarray,
    is_open: bool,
    cost: np.ndarray,
    parent: np.ndarray,
    points: np.ndarray,
    toll: np.ndarray,
    sights: np.ndarray,
    hazard: np.ndarray,
) -> tuple[int, int]:
    """Where to leave a path and rejoin it, skipping no pin, in order to pass the sources of a search.

    `sights` are the sources' sights of the target. Rejoining at `len(nodes)` means ending there.
    """
    size = len(nodes)
    along, root = np.zeros(size), np.full(size, -1, np.int32)
    for k in range(size):
        node = nodes[k]
        if k:
            metres = distance(points, node, nodes[k - 1])
            along[k] = along[k - 1] + metres * (toll[node] + toll[nodes[k - 1]]) / 2
        if cost[node] < np.inf:
            while parent[node] != node:
                node = parent[node]
            root[k] = node
    best, leave, rejoin = np.inf, -1, -1
    for i in range(min(1, size - 1), size):
        if root[i] < 0:
            continue
        sight = 0
        while sights[sight, 1] != root[i]:
            sight += 1
        for j in range(i, size + 1 if is_open else size):
            if j > i + 1 and pins[j - 1] >= 0:
                break
            if j == size:
                extra = cost[nodes[i]] - 0.9 * (along[-1] - along[i])
            elif root[j] < 0:
                continue
            else:
                between = distance(points, root[i], root[j])
                extra = cost[nodes[i]] + between + cost[nodes[j]] - 0.97 * (along[j] - along[i])
            if extra < best:
                if j < size and nodes[i] != nodes[j]:
                    heading = direction(points, nodes[i], nodes[j])
                    extra += 3 * _METRES_A_STEP * abs(turn_to_face(hazard, sights[sight, 2], sights[sight, 3], heading))
                elif j < size:
                    extra += _METRES_A_STEP * BEARINGS
                if extra < best:
                    best, leave, rejoin = extra, i, j
    return leave, rejoin
