import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from stock.aisle import ROBOT, drive, gtin, shelf

from tagrover.sensors.reader import ReaderModel
from tagrover.stock.absence import doubt_of_unplaced
from tagrover.stock.coverage import LIKELY, Coverage, Exposure, outside_shop
from tagrover.stock.labels import Zone, assign_zones, totals
from tagrover.stock.listing import Reason, StockList
from tagrover.stock.reconcile import Effort, Expected, reconcile
from tagrover.world import OCCUPIED, UNKNOWN, OccupancyGrid

EPCS, POSITION = shelf()
MODEL = ReaderModel.generic(ROBOT.antennas)
subsets = st.sets(st.integers(0, 59)).map(sorted)


def counted(rows, side=1):
    stock = StockList.of_epcs([EPCS[row] for row in rows])
    stock.position[:], stock.seen_from[:] = POSITION[list(rows)], POSITION[list(rows), :2] - [0, side]
    stock.status[:], stock.sigma_m[:], stock.views[:], stock.reads[:] = "found", 0.1, 12, 50
    return stock


def effort(journal=None, grid=None):
    exposure = Exposure([(journal or drive(EPCS, POSITION), ROBOT)], MODEL, grid)
    return Effort(exposure, exposure.coverage())


def verdicts(stock):
    return {
        epc or gtin: (status, reason)
        for epc, gtin, status, reason in zip(stock.epc, stock.gtin, stock.status, stock.reason, strict=True)
    }


def without(*rows):
    return [row for row in range(60) if row not in rows]


@given(subsets, subsets, subsets)
def test_without_poses_each_item_is_listed_once_and_none_is_missing(read, listed, before):
    now = StockList.of_epcs([EPCS[row] for row in read])
    stock = reconcile(now, Expected([EPCS[row] for row in listed]), counted(before), Effort())
    assert sorted(stock.epc) == sorted(EPCS[row] for row in {*read, *listed})
    both = len({*read} & {*listed})
    assert list(stock.counts().values()) == [both, 0, len(read) - both, 0, len(listed) - both]
    assert set(stock.reason[stock.status == "unchecked"]) <= {"no poses"}


def test_a_cleared_stretch_of_shelf_is_missing():
    stock = reconcile(counted(without(*range(20, 35))), None, counted(range(60)), effort())
    assert set(stock.epc[stock.status == "missing"]) == set(EPCS[20:35])


def test_silence_is_unchecked_with_its_reason():
    journal = drive(EPCS, POSITION, speed=0.2, until_x=30)
    x = journal.map_from_base[:, 0]
    journal.trusted[(x > 8) & (x < 16)] = False
    for port in (1, 2):
        journal.listening[port][(x > 18) & (x < 26)] = False
    before = counted(range(60))
    before.position[:4, 0] = before.seen_from[:4, 0] = 4, 12, 22, 40
    found = verdicts(reconcile(counted(range(4, 60)), None, before, effort(journal)))
    reasons = "robot lost", "reader down", "not covered"
    assert [found[epc] for epc in EPCS[:4]] == [("missing", ""), *(("unchecked", reason) for reason in reasons)]


def test_passing_behind_an_item_or_an_item_that_was_hard_to_read_proves_nothing():
    before = counted(range(60))
    before.seen_from[10, 1], before.views[20] = 2.2, 2
    found = verdicts(reconcile(counted(without(10, 20)), None, before, effort()))
    assert found[EPCS[10]] == found[EPCS[20]] == ("unchecked", "not covered")


def test_a_hurried_drive_proves_nothing():
    now = counted(without(30))
    now.views[:] = 2
    assert verdicts(reconcile(now, None, counted(range(60)), effort()))[EPCS[30]][0] == "unchecked"


def test_moved_needs_more_than_the_errors_explain():
    now = counted(range(60))
    now.position[:3, 0] += 0.6, 2.0, 2.0
    now.sigma_m[2] = 1.0
    assert reconcile(now, None, counted(range(60)), effort()).status[:3].tolist() == ["found", "moved", "found"]


def test_an_unchecked_item_keeps_its_place_for_the_count_after():
    second = reconcile(counted(without(7)), None, counted(range(60)), Effort())
    third = reconcile(counted(without(7)), None, second, effort())
    fourth = reconcile(counted(without(7)), None, third, effort())
    assert [verdicts(each).get(EPCS[7], [None])[0] for each in (second, third, fourth)] == [
        "unchecked",
        "missing",
        None,
    ]


def test_what_the_expected_list_drops_was_sold_and_reference_tags_are_not_unexpected():
    stock = reconcile(counted(without(7)), Expected(EPCS[8:]), counted(range(60)), effort(), references=EPCS[:6])
    assert stock.counts() == {"found": 58, "moved": 0, "unexpected": 1, "missing": 0, "unchecked": 0}


def test_quantities():
    expected = Expected(quantities={gtin(0): 3, gtin(1): 4, gtin(2): 5, gtin(77): 2})
    stock = reconcile(counted([0, 1, 2, 3, 4, 5, 6, 10, 11, 12, 13, 14]), expected, counted(range(15)), effort())
    # Columns: read, found, moved, unexpected, missing, unchecked. One of the three unread of product 1 was sold.
    assert totals(stock, stock.gtin) == [
        [gtin(0), 5, 3, 0, 2, 0, 0],
        [gtin(1), 2, 2, 0, 0, 2, 0],
        [gtin(2), 5, 5, 0, 0, 0, 0],
        [gtin(77), 0, 0, 0, 0, 0, 2],
    ]


def test_an_item_without_a_place_is_missing_only_if_the_whole_shop_was_read_well():
    def doubt(share, views):
        return doubt_of_unplaced(20, np.resize(views, 1000), Coverage(None, None, 1, None, share), None)

    assert doubt(1.0, [9, 14]) == ""
    assert doubt(0.9, [9, 14]) == doubt(np.nan, [9, 14]) == doubt(1.0, [1, 2, 9]) == Reason.NOT_COVERED


def test_the_map_hides_what_lies_behind_a_fixture_and_shows_the_gap():
    cells = np.zeros((60, 120), np.int8)
    cells[21:31, 20:100] = OCCUPIED  # x from 1 to 9, y from 1.1 to 2.1
    coverage = effort(grid=OccupancyGrid(cells, 0.1, np.array([-1.0, -1, 0]))).coverage
    column, (front, back) = (
        int((5 - coverage.corner[0]) // 0.25),
        ((np.array([1.15, 2.05]) - coverage.corner[1]) // 0.25).astype(int),
    )
    assert coverage.chance[front, column] > LIKELY > coverage.chance[back, column]
    assert coverage.gaps[[front, back], column].tolist() == [False, True]
    assert 0.4 < coverage.share < 0.7


def test_outside_is_beyond_the_walls_and_not_inside_a_fixture():
    cells = np.pad(np.zeros((100, 100), np.int8), 30, constant_values=UNKNOWN)
    cells[60:100, 60:100] = UNKNOWN
    points = np.array([[8, 8, 1], [13.3, 8, 1], [15, 8, 1], [40, 8, 1], [np.nan] * 3])
    outside = outside_shop(OccupancyGrid(cells, 0.1, np.zeros(3)), points, np.full(5, 0.2))
    assert outside.tolist() == [False, False, True, True, False]


def test_the_smallest_zone_wins_and_takes_its_department_from_a_larger_one():
    stock = counted(range(5))
    stock.position[:] = [[1, 1, 1], [5, 5, 1], [10.3, 5, 1], [20, 5, 1], [np.nan] * 3]
    low = np.array([0, 0, -np.inf])
    assign_zones(
        stock, [Zone("A1", "", low, np.array([2, 2, np.inf])), Zone("Floor", "Toys", low, np.array([10, 10, np.inf]))]
    )
    assert stock.zone.tolist() == ["A1", "Floor", "Floor", "", ""]
    assert stock.department.tolist() == ["Toys", "Toys", "Toys", "", ""]


def test_an_antenna_that_is_polled_but_hears_nothing_proves_no_stretch_empty():
    journal = drive(EPCS, POSITION, silent=(4, 99))
    stock = reconcile(counted(range(20)), None, counted(range(60)), effort(journal))
    assert set(stock.status[30:]) == {"unchecked"}


def test_an_item_overheard_from_afar_has_not_moved_and_keeps_its_place():
    now = counted([0, 1, 35, 59])
    now.position[2:, 0] = now.seen_from[2:, 0] = 2.0  # one is 3.7 m from its place, and one 7 m
    stock = reconcile(now, None, counted(range(60)), effort(drive(EPCS, POSITION, until_x=3)))
    assert stock.status[:4].tolist() == ["found", "found", "found", "moved"]
    assert stock.place[2].tolist() == POSITION[35].tolist()


def test_the_back_of_an_antenna_is_no_pass_in_front():
    exposure, behind = effort().exposure, np.array([[5.0, -0.2, 1.0]])
    assert exposure.at(behind, np.array([[5.0, 0.8]]))[0] > 0
    assert not exposure.at(behind, np.array([[5.0, 0.8]]), abreast=True).any()
