"""Each kernel against a plain statement of what it computes."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from navigation.floors import generic_model, shop
from scipy import ndimage, sparse

from tagrover.navigation import _floor, _ordering, _radio, _roadmap, _tour, ordering
from tagrover.navigation._floor import HIT, SEEN, WAS_FREE
from tagrover.navigation._radio import BEARINGS
from tagrover.navigation.masks import Masks
from tagrover.navigation.rf_map import RfMap
from tagrover.navigation.roadmap import Roadmap
from tagrover.navigation.settings import NavigationSettings
from tagrover.navigation.spatial_map import SpatialMap
from tagrover.navigation.survey import Survey, faces, one_a_patch
from tagrover.navigation.tour import Tour

seeds = st.integers(0, 10**6).map(np.random.default_rng)


def cluttered(rng, share=0.01):
    return (SEEN | HIT * (rng.random((41, 41)) < share)).astype(np.uint8)


def finish(work):
    while True:
        try:
            next(work)
        except StopIteration as end:
            return end.value


@pytest.fixture(scope="module")
def survey():
    store = shop()
    spatial = SpatialMap(store.grid)
    roadmap = Roadmap.of(spatial, Masks(store.robot, NavigationSettings()), 0.39, store.start[:2])
    cells, hazard = (
        faces(roadmap.flags, roadmap.cells),
        RfMap(store.robot, spatial, generic_model(store.robot.antennas)).hazard,
    )
    return finish(Survey.take(roadmap, hazard, cells[one_a_patch(cells, np.zeros(len(cells)))]))


@given(seeds)
def test_clearance_and_shade_follow_the_distance_transform(rng):
    flags = cluttered(rng)
    flags[10:20, 10:14] |= HIT
    distance = ndimage.distance_transform_edt(flags & HIT == 0)
    assert _floor.clearance(flags, 6) == pytest.approx(np.minimum(distance, 6), abs=1e-5)
    assert (_radio.shade_of(flags) == (distance < 2.3)).all()


@given(seeds)
def test_room_along(rng):
    flags, ends = cluttered(rng), rng.uniform(-3, 44, (2, 2))
    offsets = np.linspace(*ends, 2000)[:, None] - (np.argwhere(flags & HIT)[:, ::-1] + 0.5)
    expected = np.linalg.norm(offsets, axis=2).min(initial=5)
    assert _floor.room_along(flags, *ends.ravel(), 5.0) == pytest.approx(expected, abs=0.02)


@given(seeds)
def test_merge_odds_and_fill_specks(rng):
    before = rng.choice(np.uint8([0, SEEN, SEEN | HIT]), (20, 20), p=[0.4, 0.55, 0.05])
    odds, flags = rng.integers(-20, 5, (20, 21), np.int8)[:, :20], before.copy()
    _floor.merge_odds(flags, odds)
    assert (
        flags == np.select([odds > 0, odds <= -16, odds < 0], [SEEN | HIT, SEEN | WAS_FREE, SEEN], before.astype(int))
    ).all()
    seen, solid = (ndimage.convolve(before & flag, np.ones((3, 3))) for flag in (SEEN, HIT))
    assert (_floor.fill_specks(before) == before | (seen >= 4) & (solid == 0))[1:-1, 1:-1].all()


def test_expose_turns_the_table_and_shades_it():
    rng, (up, across) = np.random.default_rng(0), np.mgrid[-20:21, -20:21]
    bearings = (np.rint(np.arctan2(up, across) / (2 * np.pi) * BEARINGS) % BEARINGS).astype(np.uint8)
    ranges = np.minimum(np.rint(np.hypot(up, across)), 20).astype(np.uint16)
    hazard, dose = rng.random((BEARINGS, 20), np.float32), np.zeros((41, 42), np.float32)[:, :41]
    _radio.expose(dose, across >= 6, bearings, ranges, hazard, 9, 2.0)
    expected = 2 * np.pad(hazard, ((0, 0), (0, 1)))[(bearings.astype(int) - 9) % BEARINGS, ranges]
    assert dose[:, :24] == pytest.approx(expected[:, :24])
    shading = np.exp(-np.maximum(np.arange(20) - 6 - _radio.SKIN, 0) / _radio.DEPTH)
    assert dose[20, 20:40] == pytest.approx(expected[20, 20:40] * shading, rel=1e-5)


def test_sights_give_each_targets_bearing_and_range(survey):
    target, node, bearing, step, share = survey.by_target.T
    dx, dy = (survey.cells[target] - survey.roadmap.origin - survey.roadmap.cells[node]).T
    assert np.abs(step - np.hypot(dx, dy)).max() <= 0.5
    assert np.abs(np.angle(np.exp(2j * np.pi * bearing / BEARINGS) / (dx + 1j * dy))).max() <= np.pi / BEARINGS + 1e-9
    (x, y), (_, node_y) = survey.cells[target].T / 10, survey.roadmap.points[node].T
    through = (np.abs(x - 5) < 1) & (np.abs(y - 3.5) < 0.7) & ((y > 3.5) != (node_y > 3.5))
    assert through.any() and share[through].max() < 50 and share.max() == 255


@given(seeds)
def test_nodes_are_linked_wherever_the_floor_is(rng):
    clearance = _floor.clearance(cluttered(rng, 0.006)[:40, :40].copy(), 7)
    node_of_block, cells = _roadmap.place_nodes(clearance, 5, 3.9, 6.4)
    neighbours, lengths = _roadmap.link_nodes(clearance, node_of_block, cells, 5, 3.9)
    assert ((node_of_block >= 0) == (clearance.reshape(8, 5, 8, 5).max(axis=(1, 3)) >= 3.9)).all()
    assert lengths == pytest.approx(np.linalg.norm(cells[:, None] - cells[neighbours], axis=2))
    part = ndimage.label(clearance >= 3.9)[0][cells[:, 1], cells[:, 0]]
    cost, _ = _roadmap.spread(neighbours, lengths, np.zeros(1, np.int32), np.zeros(0, np.int32), 0.0, 5.0)
    assert np.isfinite(cost[part == part[0]]).all()


@given(seeds)
def test_spread_is_dijkstra(survey, rng):
    roadmap, size = survey.roadmap, len(survey.roadmap.cells)
    graph = sparse.coo_array((roadmap.costs.ravel(), (np.arange(size).repeat(16), roadmap.neighbours.ravel()))).tocsr()
    sources, (goal,) = np.split(rng.integers(size, size=3, dtype=np.int32), [2])
    expected = sparse.csgraph.dijkstra(graph, indices=sources, min_only=True)
    assert roadmap.spread(sources)[0] == pytest.approx(expected, rel=1e-5)
    near = expected <= expected[goal] + 0.99
    cost, parent = roadmap.spread(sources, np.array([goal]), 1.0)
    assert cost[near] == pytest.approx(expected[near], rel=1e-5)
    path = _roadmap.descend(parent, int(goal))
    assert path[-1] in sources and graph.toarray()[path[:-1], path[1:]].sum() == pytest.approx(expected[goal], rel=1e-5)


def test_walk_sums_the_looks_along_a_straight_path(survey):
    nodes = survey.roadmap.nodes_at(np.c_[np.arange(2.25, 8, 0.5), np.full(12, 1.75)])
    tour, (target, node, bearing, step, share) = Tour(survey, nodes, False, None), survey.by_node.T
    gains = 0.5 / _radio.LOOK_M * survey.hazard[bearing, step] * share / 255 * np.isin(node, nodes[1:])
    assert tour.planned == pytest.approx(np.bincount(target, gains, len(survey.cells)), rel=1e-5)
    assert tour.cost == pytest.approx(5.5)


@given(st.integers(0, BEARINGS - 1), st.integers(-BEARINGS, BEARINGS))
def test_turn_to_face_is_the_least_that_does(survey, bearing, heading):
    turns, column = np.arange(-64, 65, 4), survey.hazard[:, 15]
    facing = turns[column[(bearing - heading - turns) % BEARINGS] >= _tour.FACING * column[::4].max()]
    turn = _tour.turn_to_face(survey.hazard, bearing, 15, heading)
    assert turn in facing and abs(turn) == np.abs(facing).min()


@given(seeds, st.booleans())
def test_a_tour_stays_a_path_that_serves_every_target_and_only_gets_cheaper(survey, rng, is_open):
    roadmap = survey.roadmap
    tour = Tour(survey, roadmap.route(0, 40), is_open, rng)
    tour.need, start = np.minimum(4, 0.8 * survey.best), tour.nodes[:2]
    while tour.repair():
        pass
    costs = [tour.cost]
    for _ in range(60):
        tour.improve()
        costs.append(tour.cost)
    assert (np.diff(costs) <= 0).all() and costs[-1] < costs[0]
    assert (roadmap.neighbours[tour.nodes[:-1]] == tour.nodes[1:, None]).any(axis=1).all()
    assert (tour.nodes[:2] == start).all() and (is_open or tour.nodes[-1] == 40)
    kept, tour.planned = tour.planned, np.zeros_like(tour.planned)
    assert tour._walk(0, len(tour.nodes), +1) == pytest.approx(tour.cost)
    assert tour.planned == pytest.approx(kept, abs=1e-6)
    assert not len(tour.due())


@given(seeds)
def test_annealing_finds_the_shortest_order(rng):
    points = rng.uniform(0, 10, (8, 2))
    distance, order = np.linalg.norm(points[:, None] - points, axis=2).astype(np.float32), np.arange(8)
    for temperature in np.geomspace(3, 0.02, 30):
        _ordering.anneal(order, distance, np.argsort(distance)[:, 1:].copy(), temperature, rng.random((3000, 3)))
    orders = np.array([(0, *middle, 7) for middle in permutations(range(1, 7))])
    assert order.tolist() in orders.tolist()
    assert distance[order[:-1], order[1:]].sum() < 1.02 * distance[orders[:, :-1], orders[:, 1:]].sum(axis=1).min()


def test_stops_beyond_the_reach_of_a_search_are_ordered_nearly_as_well(survey, monkeypatch):
    roadmap = survey.roadmap
    stops = np.random.default_rng(0).permutation(len(roadmap.cells))[:60].astype(np.int32)

    def length():
        order = finish(ordering.shortest_order(roadmap, stops, False, np.random.default_rng(0)))
        assert (order[0], order[-1], sorted(order)) == (stops[0], stops[-1], sorted(stops))
        return np.hypot(*np.diff(roadmap.points[roadmap.route_through(order)], axis=0).T).sum()

    searched = length()
    monkeypatch.setattr(ordering, "_NODES_TO_SEARCH_ALL", 0)
    monkeypatch.setattr(ordering, "_REACH_M", 2.5)
    assert length() < 1.1 * searched
