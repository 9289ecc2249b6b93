"""The best order in which to visit places. Local changes to a path cannot find it among aisles."""

from collections.abc import Generator

import numpy as np

from tagrover.navigation import _ordering
from tagrover.navigation.roadmap import Nodes, Roadmap

_NODES_A_STEP = 80_000  # searched, over all the stops of one step
_MOVES_A_STOP, _MOVES_A_STEP = 6000, 60_000
_HOT_M, _COLD_M = 4.0, 0.15
_NEIGHBOURS = 60
_NODES_TO_SEARCH_ALL, _REACH_M = 20_000, 30.0  # on a larger floor, the way to a stop beyond that reach is guessed


def compile_kernel() -> None:
    """A long tour may first be needed in mid-drive, which is no time to wait for the compiler."""
    _ordering.anneal(np.arange(2), np.zeros((2, 2), np.float32), np.zeros((2, 1), np.int64), 1.0, np.zeros((0, 3)))


def shortest_order(
    roadmap: Roadmap, stops: Nodes, is_open: bool, rng: np.random.Generator
) -> Generator[None, None, Nodes]:
    """The stops rearranged. The first stays first and, unless the path is open, the last stays last."""
    size = len(stops) + is_open  # an open path ends at a stop that is no distance from any other
    distance, nearest = np.zeros((size, size), np.float32), np.empty((size, min(size, _NEIGHBOURS) - 1), np.int64)
    reach_m, searched = _REACH_M if len(roadmap.cells) > _NODES_TO_SEARCH_ALL else np.inf, 0
    places = roadmap.points[stops].view(complex).ravel()
    for k in range(size):
        if k < len(stops):
            cost = roadmap.spread(stops[k : k + 1], stops[k : k + 1], reach_m)[0]
            distance[k, : len(stops)] = np.where(cost[stops] < np.inf, cost[stops], reach_m + abs(places - places[k]))
            searched += int(np.count_nonzero(cost < np.inf))
        nearest[k] = np.argsort(distance[k], kind="stable")[1:_NEIGHBOURS]
        if searched > _NODES_A_STEP:
            searched = 0
            yield
    order = np.arange(size)
    yield
    rounds = max(20, _MOVES_A_STOP * size // _MOVES_A_STEP)
    for temperature in np.geomspace(_HOT_M, _COLD_M, rounds).tolist():
        _ordering.anneal(order, distance, nearest, temperature, rng.random((_MOVES_A_STOP * size // rounds, 3)))
        yield
    return stops[order[: len(stops)]]
