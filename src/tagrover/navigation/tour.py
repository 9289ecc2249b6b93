"""A short path that gives every target its dose, by ruin and recreate."""

import math
from collections.abc import Generator
from itertools import filterfalse

import numpy as np
from scipy.spatial import KDTree

from tagrover.geometry import Floats, Ints
from tagrover.navigation import _roadmap, _tour
from tagrover.navigation.ordering import shortest_order
from tagrover.navigation.roadmap import Nodes
from tagrover.navigation.survey import ENOUGH, Survey

_DETOURS_A_STEP, TRIALS_A_STEP = 10, 8
_STOPS_M = 1.2
_MARGINS_M = 3.0, 3.0, 8.0, 25.0  # how far beyond the path's nearest node to look for a detour's ends


class Tour:
    """A path over the roadmap. The robot has passed its first node and is heading for its second; those two stay.

    A target counts as read by all that the antennas see on the way. Where that is too little, a detour goes to a node
    with a good sight of it, and a pin holds the path there until a shortcut proves that it is not needed.
    """

    def __init__(self, survey: Survey, nodes: Nodes, is_open: bool, rng: np.random.Generator) -> None:
        self.survey, self._is_open, self._rng = survey, is_open, rng
        self.nodes, self.pins = nodes, np.full(len(nodes), -1, np.int32)
        self.planned = np.zeros(len(survey.cells))  # the dose that the path gives each target
        self.need = np.zeros(len(survey.cells))  # the dose that it has to
        self.given_up: list[int] = []
        self.cost = self._walk(0, len(nodes), +1)

    def advance(self) -> Floats:
        """The robot has passed the second node. Returns the dose that the way there was to give."""
        before = self.planned.copy()
        self.cost -= self._walk(1, 1, -1)
        self.nodes, self.pins = self.nodes[1:], self.pins[1:]
        return before - self.planned

    def aim_for(self, goal: Floats, dose: Floats) -> None:
        """Set what each target needs. No detour is made for one that the path will give enough."""
        short, nearly = goal - dose, dose + self.planned >= ENOUGH * goal
        self.need = np.where(nearly, np.minimum(short, self.planned), short) * (dose < ENOUGH * goal)

    def due(self) -> Ints:
        return np.flatnonzero(self.planned < self.need - 1e-6)

    def repair(self) -> int:
        """Add detours until all targets are served or a step's share of the work is done, and say how many."""
        for made in range(_DETOURS_A_STEP):
            if not len(due := self.due()):
                return made
            target = int(due[self._rng.integers(len(due))])
            if not self._visit(target, _MARGINS_M[-1]):
                self.need[target] = 0
                self.given_up.append(target)
        return _DETOURS_A_STEP

    def improve(self, anywhere: bool = False) -> None:
        """Try one change, and keep it if the repaired path is cheaper."""
        if len(self.nodes) < 3:
            return
        before = self.nodes, self.pins, self.planned.copy(), self.cost
        kind, place, size, margin = self._rng.random(4).tolist()
        first = 1 + int(place ** (1 if anywhere else 2) * (len(self.nodes) - 2))  # what lies just ahead matters first
        if kind < 0.75:
            self._cut(first, first + int(2 * math.exp(3.2 * size)))
        else:
            self._reverse(first, 1 + int(8 * size))
        while self.cost < before[-1] - 0.01:
            if not len(due := self.due()):
                return
            if not self._visit(int(due[self._rng.integers(len(due))]), _MARGINS_M[int(margin * len(_MARGINS_M))]):
                break
        self.nodes, self.pins, self.planned, self.cost = before

    def built(self) -> Generator[None, None, "Tour"]:
        """The better of this tour and its rearrangement, both repaired and polished. For when much is due."""
        yield from self._finish()
        other = yield from self._rearranged()
        yield from other._finish()
        return min(self, other, key=lambda tour: tour.cost)

    def _finish(self) -> Generator[None, None, None]:
        while self.repair():
            yield
        for _ in range(len(self.nodes) // (2 * TRIALS_A_STEP)):
            for _ in range(TRIALS_A_STEP):
                self.improve(anywhere=True)
            yield

    def _rearranged(self) -> Generator[None, None, "Tour"]:
        """A tour, still to be repaired, through the same places in the order that makes it shortest."""
        survey, roadmap, stops = self.survey, self.survey.roadmap, self._stops()
        yield
        order = yield from shortest_order(
            roadmap, np.array([*stops, self.nodes[-1]], np.int32), self._is_open, self._rng
        )
        tour = Tour(survey, roadmap.route_through(np.append(self.nodes[0], order)), self._is_open, self._rng)
        tour.need = self.need.copy()
        return tour

    def _stops(self) -> list[int]:
        """Nodes of the path, well apart, each with a close sight of a target that no earlier one has."""
        survey, points = self.survey, self.survey.roadmap.points
        claimed, crowded, tree, stops = self.need <= 0, np.zeros(len(points), bool), KDTree(points), list[int]()

        def stop_at(node: int) -> None:
            near = np.array(tree.query_ball_point(points[node], 2 * _STOPS_M), int)
            crowded[near] |= np.hypot(*(points[near] - points[node]).T) <= _STOPS_M
            stops.append(node)

        stop_at(self.nodes[1])
        for node in filterfalse(crowded.item, self.nodes[2:-1].tolist()):
            sights = survey.by_node[survey.node_starts[node] : survey.node_starts[node + 1]]
            close = sights[(sights[:, 3] <= survey.hazard.shape[1] // 2) & (sights[:, 4] > 127), 0]
            if not claimed[close].all():
                claimed[close] = True
                stop_at(node)
        return stops

    def _cut(self, first: int, last: int) -> None:
        """Go straight from one place on the path to a later one."""
        if last >= len(self.nodes) and self._is_open:
            self._splice(first, len(self.nodes), self.nodes[first : first + 1])
        else:
            last = min(last, len(self.nodes) - 1)
            self._splice(first, last, self.survey.roadmap.route(self.nodes[first], self.nodes[last]))

    def _reverse(self, first: int, gap: int) -> None:
        """2-opt: drive the stretch between two places that lie close together the other way round."""
        nodes, roadmap, inner = self.nodes, self.survey.roadmap, first + gap
        ends = np.arange(inner + 2, len(nodes) - (not self._is_open))
        if not len(ends):
            return
        outer = np.minimum(ends + gap, len(nodes) - 1)
        at = roadmap.points[nodes].view(complex).ravel()
        change = abs(at[ends] - at[first]) + (abs(at[outer] - at[inner]) - abs(at[outer] - at[ends])) * (outer > ends)
        best = int(np.argmin(change + self._rng.random(len(ends)) * 4 + 4 * (ends < inner + 10)))
        end, last = int(ends[best]), int(outer[best])
        there = roadmap.route(nodes[first], nodes[end])
        back = roadmap.route(nodes[inner], nodes[last]) if last > end else nodes[inner : inner + 1]
        way = np.concatenate([there[:-1], nodes[end:inner:-1], back])
        pins = np.full(len(way), -1, np.int32)
        pins[len(there) - 1 : len(there) + end - inner] = self.pins[end : inner - 1 : -1]
        self._splice(first, last if last > end else len(nodes), way, pins)

    def _visit(self, target: int, margin: float) -> bool:
        """Pin a target by the cheapest detour. Fails if all the nodes that would serve it hold pins already."""
        survey, roadmap = self.survey, self.survey.roadmap
        usable = np.ones(len(roadmap.cells), bool)
        usable[self.nodes.compress(self.pins >= 0)] = usable[self.nodes[0]] = False
        sights = survey.sights_of(target, self.need[target], usable)
        if not len(sights):
            return False
        sources = sights[:, 1].copy()
        cost, parent = roadmap.spread(sources, self.nodes[min(1, len(self.nodes) - 1) :], margin)
        first, last = _tour.cheapest_detour(
            self.nodes, self.pins, self._is_open, cost, parent, roadmap.points, roadmap.toll, sights, survey.hazard
        )
        way = _roadmap.descend(parent, int(self.nodes[first]))
        pin = len(way) - 1
        if last < len(self.nodes):
            back = _roadmap.descend(parent, int(self.nodes[last]))[::-1]
            across = roadmap.route(way[-1], back[0]) if way[-1] != back[0] else back[:1]
            if across[len(across) // 2] in sources:
                pin += len(across) // 2
            way = np.concatenate([way, across[1:], back[1:]])
        pins = np.full(len(way), -1, np.int32)
        pins[pin] = target
        self._splice(first, last, way, pins)
        return True

    def _splice(self, first: int, last: int, way: Nodes, pins: Nodes | None = None) -> None:
        """Put a way in place of `nodes[first : last + 1]`. The pins on its two ends stay."""
        pins = np.full(len(way), -1, np.int32) if pins is None else pins
        if last < len(self.nodes) and pins[-1] < 0:
            pins[-1] = self.pins[last]
        if self.pins[first] >= 0:
            pins[0] = self.pins[first]
        self.cost -= self._walk(first, last, -1)
        self.nodes = np.concatenate([self.nodes[:first], way, self.nodes[last + 1 :]])
        self.pins = np.concatenate([self.pins[:first], pins, self.pins[last + 1 :]])
        self.cost += self._walk(first, first + len(way) - 1, +1)

    def _walk(self, first: int, last: int, sign: float) -> float:
        survey, roadmap = self.survey, self.survey.roadmap
        tables = roadmap.points, roadmap.toll, survey.node_starts, survey.by_node, survey.hazard
        return _tour.walk(self.nodes, self.pins, first, last, float(sign), self.planned, *tables)

    @property
    def points(self) -> Floats:
        return self.survey.roadmap.points[self.nodes]
