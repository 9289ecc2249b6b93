from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from navigation.floors import drive, estimate_at, generic_model, mask, pilot_for, shop

from tagrover.geometry import transform_points
from tagrover.navigation.layer import Layer
from tagrover.navigation.masks import Masks
from tagrover.navigation.rf_map import RfMap
from tagrover.navigation.settings import NavigationSettings
from tagrover.navigation.spatial_map import SpatialMap, view_points
from tagrover.sim import Simulator
from tagrover.world import Frame, OccupancyGrid, Robot, State

BESIDE, FAR_SIDE, RIGHT = [5, 3.05], [5, 3.95], [5, 0.5]


def chance_after_a_pass(xs=None, state=State.TRACKING, polled=(1, 2)):
    """Along the gondola's near face, with port 1 towards it."""
    store = shop()
    rf = RfMap(store.robot, SpatialMap(store.grid), generic_model(store.robot.antennas))
    for step, x in enumerate(np.arange(2, 8, 0.05) if xs is None else xs):
        rf.update(Frame(0.1 * step, polled=polled), estimate_at(0.1 * step, [x, 2, 0], state))
    return rf.chance_at(np.array([BESIDE, FAR_SIDE, RIGHT, [500, 500]]))


def test_the_rf_map_shows_what_was_passed_and_fixtures_shade_it():
    beside, far_side, right, far_away = chance_after_a_pass()
    assert min(beside, right) > 0.99 and far_side < 0.8 and far_away == 0


@pytest.mark.parametrize(
    "how", [{"polled": ()}, {"state": State.LOST}, {"state": State.UNCERTAIN}, {"xs": np.full(500, 5.0)}]
)
def test_the_rf_map_stands_still(how):
    assert not chance_after_a_pass(**how).any()


def test_only_the_ports_that_listen_count():
    beside, _, right, _ = chance_after_a_pass(polled=(1,))
    assert beside > 0.99 and right < 0.2
    assert chance_after_a_pass(polled=None).tolist() == chance_after_a_pass().tolist()


def test_the_spatial_map_is_the_papers_picture():
    pilot = pilot_for(shop())
    poses = drive(Simulator(shop()), pilot)
    grey_at = pilot.policy.spatial.grey_at
    assert (grey_at(poses[:, :2]) == 0.75).all()
    assert grey_at(np.array([[5, 3.5], [20, 3], [9.75, 6.75]])).tolist() == [0.5, 0.5, 1]
    assert grey_at(np.array([[5, 2.95], [5, 3.05]])).min() == 0


def test_a_lost_robot_maps_nothing():
    spatial, frame = SpatialMap(), Simulator(shop()).frame
    spatial.update(frame, estimate_at(frame.time, [1, 1, 0], State.LOST))
    assert (spatial.grey_at(view_points(np.ones(3), 20, 0.2)) == 0.5).all()


@given(st.sampled_from([0.03, 0.05, 0.1, 0.25]), st.floats(-3.2, 3.2))
def test_a_given_map_of_any_resolution_and_yaw(resolution, yaw):
    cells = np.zeros((round(4 / resolution),) * 2, np.int8)
    cells[round(2 / resolution)], cells[: round(0.5 / resolution)] = 100, -1
    grid = OccupancyGrid(cells, resolution, np.array([-3.0, 7.0, yaw]))
    spatial, along = SpatialMap(grid), np.linspace(0.3, 3.7, 50)

    def across(y):
        return transform_points(grid.map_from_grid, np.c_[along, np.full(50, y)])

    assert [set(spatial.grey_at(across(y))) for y in (0.2, 1.2, 3.0, 5.0)] == [{0.5}, {1}, {1}, {0.5}]
    assert max(spatial.room_along(a, b, 1) for a, b in zip(across(1), across(3), strict=True)) < 0.1


@given(st.lists(st.tuples(st.integers(-900, 900), st.integers(-900, 900)), min_size=1, max_size=6, unique=True))
def test_a_layer_keeps_its_values_as_it_grows(cells):
    layer, cells = Layer(np.int16, fill=1), np.array(cells)
    for number, cell in enumerate(cells):
        layer.add(cell[None], number)
    assert layer.at(np.vstack([cells, [5000, 0]])).tolist() == [*range(1, len(cells) + 1), 1]


@pytest.mark.parametrize(
    ("value", "settings", "limit"),
    [
        (0, {}, 0.5),
        (-1, {}, 0.5),
        (25, {}, 0.375),
        (100, {}, 0.5),  # 0%, which nav2 takes for no limit
        (30, {"speed_mask_base": 0, "speed_mask_multiplier": 0.01, "speed_mask_percent": False}, 0.3),
    ],
)
def test_speed_masks_mean_what_they_do_in_nav2(value, settings, limit):
    masks = Masks(Robot(), NavigationSettings(**settings), speed=mask(0, 0, 10, 7, value))
    assert masks.speed_limit(np.array([5.0, 3, 0])) == pytest.approx(limit)


def test_a_grey_keep_out_zone_is_avoided_but_not_forbidden():
    masks = Masks(Robot(), NavigationSettings(), keep_out=mask(4, 0, 6, 2, 50))
    inside, outside = masks.toll(np.array([[5.0, 1], [1, 1]]))
    assert inside > 2 and outside == 1 and masks.fence(np.array([5.0, 1, 0])) is None
    assert Masks(Robot(), NavigationSettings(), keep_out=replace(masks.keep_out, cells=2 * masks.keep_out.cells)).fence(
        np.array([3.5, 1, 0])
    )[:, 0].min() == pytest.approx(0.55)  # the middle of the zone's first 0.1 m
