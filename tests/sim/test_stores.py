import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tagrover.errors import InputError
from tagrover.geometry import transform_points
from tagrover.sim import (
    STORE_NAMES,
    Simulator,
    SimulatorSettings,
    drive_route,
    make_store,
    restock,
    stock_floor_plan,
    survey_route,
)
from tagrover.stock.epc import decode_sgtin
from tagrover.world import FREE, OCCUPIED, UNKNOWN, OccupancyGrid, Robot


def plan(resolution=0.05, origin=(3.0, -2.0, 0.7)):
    """A shop of 8 × 6 m with one shelf, in a larger car park."""
    cells = np.full((20, 24), FREE, np.int8)
    cells[3:11, 3:13] = OCCUPIED
    cells[4:10, 4:12] = FREE
    cells[6, 6:10] = UNKNOWN
    return OccupancyGrid(np.kron(cells, np.ones((round(1 / resolution),) * 2, np.int8)), resolution, np.array(origin))


@pytest.mark.parametrize("name", STORE_NAMES)
@settings(max_examples=4)
@given(seed=st.integers(0, 10**6))
def test_a_seed_gives_one_sound_store(name, seed):
    store = make_store(name, seed)
    np.testing.assert_array_equal(store.goods.position, make_store(name, seed).goods.position)
    assert len(set(store.goods.epc)) == len(store.goods)
    assert not set(store.goods.epc) & set(make_store(name, seed + 1).goods.epc)
    assert store.grid.at(store.start[:2]) == FREE
    assert not store.floor.reachable[store.floor.index(store.goods.position[:, :2])].any()
    assert Simulator(store).readable().mean() > 0.995


@given(st.integers(0, 10**6))
def test_concept_is_as_in_the_paper(seed):
    store = make_store("concept", seed)
    racks = store.seen[store.seen[:, 4] > 0]
    counts = np.bincount(store.goods.fixture)[1:]
    assert 4 <= len(racks) <= 8
    assert 30 <= counts.min() <= counts.max() <= 150
    assert ((racks[:, :2] + racks[:, 4:]).max(0) - (racks[:, :2] - racks[:, 4:]).min(0) <= 10).all()
    assert store.step_limit == 5000


def test_the_lab_has_51_tags_of_several_products():
    gtins = [decode_sgtin(epc).gtin for epc in make_store("lab").goods.epc]
    assert len(gtins) == 51
    assert 1 < len(set(gtins)) < 15
    assert all(gtin.startswith("00614141") for gtin in gtins)


@pytest.mark.parametrize("store", [make_store("corners"), stock_floor_plan(plan(), np.random.default_rng(0))])
def test_scans_lie_on_the_true_map(store):
    exact = SimulatorSettings(noise={"range_m": 0, "range_share": 0})
    points = transform_points(store.start, Simulator(store, settings=exact).frame.scans[0].points())
    around = 0.05 * np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1)])
    cells = np.array([store.grid.at(points + offset) for offset in around])
    assert ((cells != FREE).any(axis=0) & (cells == FREE).any(axis=0)).mean() > 0.98


@pytest.mark.parametrize("resolution", [0.025, 0.05, 0.2])
def test_a_floor_plan_is_stocked_along_its_fixtures_indoors(resolution):
    grid = plan(resolution)
    store = stock_floor_plan(grid, np.random.default_rng(0))
    metres = grid.to_cells(np.vstack([store.start[:2], store.goods.position[:, :2]])) * resolution
    assert (abs(metres - [8, 7]) < [4.5, 3.5]).all()
    assert (grid.at(store.goods.position[:, :2]) != FREE).all()
    assert len(store.goods) == pytest.approx(20 * (28 + 10), rel=0.1)
    assert len(stock_floor_plan(grid, np.random.default_rng(0), tags=77).goods) == 77


def test_a_keep_out_mask_holds_the_start_and_what_is_readable():
    grid = plan()
    cells = np.zeros_like(grid.cells)
    cells[:, 110:] = OCCUPIED
    mask = OccupancyGrid(cells, grid.resolution, grid.map_from_grid)
    simulator = Simulator(stock_floor_plan(grid, np.random.default_rng(0), keep_out=mask))
    assert mask.at(simulator.store.start[:2]) == FREE
    assert simulator.readable(mask).sum() < simulator.readable().sum()


def test_the_supermarket_is_its_inside(data):
    store = make_store(data / "maps/supermarket/supermarket.yaml")
    assert 1000 < store.floor.reachable.sum() / 100 < 2000
    assert store.step_limit > 50_000


def test_a_bare_floor_is_a_shop_and_a_mask_that_covers_it_is_blamed():
    bare, everywhere = (OccupancyGrid(np.full((80, 80), each, np.int8), 0.05, np.zeros(3)) for each in (FREE, OCCUPIED))
    assert bare.holds(stock_floor_plan(bare, np.random.default_rng(0)).start[:2])
    with pytest.raises(InputError, match="keep-out mask"):
        stock_floor_plan(bare, np.random.default_rng(0), keep_out=everywhere)


def test_what_cannot_be_built_is_refused():
    with pytest.raises(InputError, match="concept-wide"):
        make_store("consept")
    with pytest.raises(InputError, match="does not fit"):
        make_store("lab", robot=Robot(radius=3))
    with pytest.raises(InputError, match="no free space"):
        stock_floor_plan(OccupancyGrid(np.full((9, 9), UNKNOWN, np.int8), 0.05, np.zeros(3)), np.random.default_rng(0))


def test_restocking_changes_just_what_it_says():
    store = make_store("aisles")
    change = restock(store, sold=0.1, moved=0.05)
    after = change.store.goods
    shift = np.hypot(*(after.position - store.goods.position[store.tags.epcs.find(after.epc)])[:, :2].T)
    assert set(store.goods.epc) - set(after.epc) == set(change.sold)
    assert set(after.epc[shift > 0]) == set(change.moved)
    assert (len(change.sold), len(change.moved)) == (300, 150)
    assert shift[shift > 0].min() >= 2


@pytest.mark.parametrize("name", ["concept", "lab"])
def test_the_survey_route_reads_the_store_and_returns(name):
    store = make_store(name, 1)
    *_, (_, truth) = drive_route(Simulator(store), survey_route(store))
    assert truth.tags_read >= 0.98 * len(store.goods)
    assert truth.collisions == 0
    assert np.hypot(*(truth.map_from_base - store.start)[:2]) < 0.3
