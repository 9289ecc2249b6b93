from dataclasses import replace

import numpy as np
import pytest
from navigation.floors import drive, generic_model, mask, pilot_for, scanned, shop

from tagrover.evaluation.episode import run_episode
from tagrover.navigation.pilot import make_policy
from tagrover.navigation.settings import NavigationSettings
from tagrover.sim import Faults, Goods, Kidnapping, Outage, Simulator, make_store, rack, rectangle, walls
from tagrover.world import STOP, UNKNOWN, Antenna, Lidar, Robot

ROBOTS = {
    "two-sided": None,
    "one-sided": Robot(lidars=(Lidar(),), antennas=(Antenna(port=1, y=-0.15, yaw_deg=-90),)),
    "isotropic": Robot(lidars=(Lidar(),), antennas=(Antenna(port=1, beam_deg=360),)),
    "all in front": Robot(lidars=(Lidar(x=0.15, field_deg=180, upside_down=True),), antennas=(Antenna(port=1),)),
}
GATES = rack(rectangle(2.5, 4, 2.9, 7)), rack(rectangle(7.1, 4, 7.5, 7))  # close the aisle behind the gondola


@pytest.mark.parametrize("known_map", [False, True])
@pytest.mark.parametrize("robot", ROBOTS)
def test_it_reads_the_shop_and_comes_home(robot, known_map):
    store = shop(robot=ROBOTS[robot])
    simulator, pilot = Simulator(store), pilot_for(store, grid=store.grid if known_map else None)
    poses = drive(simulator, pilot)
    assert (pilot.done, pilot.outcome, simulator.truth.collisions) == (True, "the count is complete", 0)
    assert scanned(simulator) > 0.99
    assert sum(gap.length_m for gap in pilot.unreached) < 1
    assert np.hypot(*(poses[-1, :2] - store.start[:2])) < 0.2
    assert simulator.truth.metres < (50 if robot == "two-sided" else 95)


def test_on_its_own_pose_it_is_shorter_than_the_lawnmower():
    def episode(name):
        store = make_store("concept", 1)
        return run_episode(Simulator(store, 1), lambda *_, **__: pilot_for(store, name), stop_at=0.99)

    planner, lawnmower = episode("planner"), episode("lawnmower")
    assert planner.metres_to_99 < lawnmower.metres_to_99 / 2
    assert planner.pose_error_max_m < 0.15


def test_the_tour_is_a_path_before_it_is_driven():
    store = shop()
    simulator, pilot = Simulator(store), pilot_for(store, grid=store.grid)
    drive(simulator, pilot, 60)
    path = pilot.path
    assert np.hypot(*np.diff(path, axis=0).T).max() < 1.8
    assert np.hypot(*(path[-1] - store.start[:2])) < 0.5
    assert (store.grid.at(path) == 0).all()
    assert (path.min(axis=0) < [2.5, 3]).all() and (path.max(axis=0) > [7.5, 4]).all()


def test_a_large_floor_is_planned_over_many_steps():
    store = make_store("aisles")
    simulator, pilot = Simulator(store), pilot_for(store, grid=store.grid)
    speeds = drive(simulator, pilot, 200)[:, 3:]
    x, y = pilot.path.T
    assert not speeds[:20].any() and speeds.any()
    assert set(np.rint((x[(y > 6) & (y < 11)] - 1.9) / 2.8)) == set(range(10))
    assert np.hypot(np.diff(x), np.diff(y)).sum() < 280
    assert pilot.policy._nodes.dtype == np.int32  # another type would compile the kernels again in mid-drive


def test_it_keeps_out_of_what_the_map_does_not_know():
    store = shop()
    cells = store.grid.cells.copy()
    (left, bottom), (right, top) = store.grid.to_cells(np.array([[3, 4.1], [7, 7]])).astype(int)
    cells[bottom:top, left:right] = UNKNOWN
    pilot = pilot_for(store, grid=replace(store.grid, cells=cells))
    x, y = drive(Simulator(store), pilot)[:, :2].T
    assert pilot.done and y.max() > 5
    assert not ((np.abs(x - 5) < 2.2) & (y > 4)).any()


def test_it_lists_an_aisle_that_stays_blocked():
    store = replace(shop(*GATES), plan=shop().grid)
    simulator, pilot = Simulator(store), pilot_for(store, grid=store.grid)
    drive(simulator, pilot, 6000)
    longest = pilot.unreached[0]
    assert (pilot.done, simulator.truth.collisions, longest.reason) == (True, 0, "blocked")
    assert 2.9 < longest.x < 7.1 and longest.y > 3.9


def test_it_comes_back_to_an_aisle_that_was_blocked():
    blocked = Simulator(replace(shop(*GATES), plan=shop().grid))
    pilot = pilot_for(blocked.store, grid=shop().grid)
    while pilot.policy._gaps_before == np.inf:  # until it has done all the rest
        assert len(drive(blocked, pilot, 1))
    cleared = Simulator(shop(start=blocked.truth.map_from_base))
    while cleared.frame.time < blocked.frame.time + 1:
        cleared.step(STOP)
    x, y = drive(cleared, pilot)[:, :2].T
    assert ((np.abs(x - 5) < 1) & (y > 4)).any()
    assert (pilot.done, pilot.unreached) == (True, [])


def test_it_finds_the_room_behind_a_narrow_door():
    store = shop(walls([(0, 5), (1.03, 5)], closed=False), walls([(1.93, 5), (10, 5)], closed=False))
    simulator, pilot = Simulator(store), pilot_for(store)
    x, y = drive(simulator, pilot)[:, :2].T
    assert x[y > 5].max() > 7
    assert (pilot.outcome, pilot.done, simulator.truth.collisions) == ("the count is complete", True, 0)


def test_it_waits_for_the_reader_and_goes_home_if_it_stays_down():
    simulator, pilot = Simulator(shop(), 0, Faults(outages=[Outage(step=100, steps=200)])), pilot_for(shop())
    assert not drive(simulator, pilot)[100:300, 3:].any()
    assert scanned(simulator) > 0.99
    simulator = Simulator(shop(), 0, Faults(outages=[Outage(step=100, steps=9999)]))
    pilot = pilot_for(shop(), settings=NavigationSettings(reader_wait_s=10))
    assert drive(simulator, pilot)[-1, :2] == pytest.approx([1, 1], abs=0.2)
    assert (pilot.outcome, pilot.unreached[0].reason) == ("the reader stayed down", "not yet visited")


def test_it_finishes_after_a_kidnapping():
    store = shop(rack(rectangle(8.5, 0, 10, 1.5)))
    simulator = Simulator(store, 0, Faults(kidnappings=[Kidnapping(step=150, pose=(8.5, 5.5, 2.0))]))
    episode = run_episode(simulator, lambda _, **known: pilot_for(store, **known), known_map=True)
    assert (episode.done, episode.collisions) == (True, 0)
    assert episode.scanned > 0.99 and episode.from_start_m < 0.3


def test_put_down_in_a_keep_out_zone_it_stays_there_and_lists_what_is_left():
    store = shop()
    simulator = Simulator(store, 0, Faults(kidnappings=[Kidnapping(step=60, pose=(9, 6, 0))]))
    pilot = pilot_for(store, grid=store.grid, keep_out=mask(6, 4, 10, 7, 100))
    assert not drive(simulator, pilot)[60:, 3].any()
    assert pilot.outcome == "there is no room to move"
    assert {gap.reason for gap in pilot.unreached} == {"not yet visited"}


def test_it_slows_where_tags_are_dense():
    def seconds(copies):
        position = np.repeat(shop().goods.position, copies, axis=0)
        store = replace(shop(), goods=Goods.at(position, np.random.default_rng(0)))
        simulator = Simulator(store)
        return len(drive(simulator, pilot_for(store, grid=store.grid))) / 10, scanned(simulator)

    (sparse, _), (dense, share) = seconds(1), seconds(30)
    assert dense > 1.4 * sparse and share > 0.99


def test_it_plans_by_the_model_that_it_is_given():
    def metres(model):
        simulator, pilot = Simulator(shop()), pilot_for(shop(), grid=shop().grid, model=model)
        drive(simulator, pilot)
        assert pilot.done and scanned(simulator) > 0.99
        assert sum(gap.length_m for gap in pilot.unreached) < 4  # at most the room's corners
        return simulator.truth.metres

    model = generic_model(shop().robot.antennas)
    up, across = np.mgrid[-80:81, -80:81]
    assert metres(replace(model, chance=model.chance * (np.hypot(up, across) < 11))) > 1.1 * metres(model)
    metres(replace(model, chance=0.55 * model.chance))  # as low as one learned among crowded shelves


def test_the_calibration_drive_turns_both_ways_among_the_tags():
    simulator, pilot = Simulator(shop()), pilot_for(shop(), "calibration")
    _, _, _, linear, angular = drive(simulator, pilot).T
    on_the_spot = 0.1 * angular[linear == 0] / (2 * np.pi)
    assert on_the_spot.clip(min=0).sum() > 3 and on_the_spot.clip(max=0).sum() < -3
    assert pilot.done and scanned(simulator) > 0.99


def test_the_lawnmower_sweeps_at_its_spacing():
    store = replace(shop(), fixtures=[walls(rectangle(0, 0, 10, 8))])
    pilot = pilot_for(store, "lawnmower", settings=NavigationSettings(lane_spacing_m=2))
    x, y, yaw = drive(Simulator(store), pilot)[:, :3].T
    crossings = np.flatnonzero(np.diff(x > 5))[:4]
    assert np.diff(y[crossings]) == pytest.approx([2, 2, 2], abs=0.55)
    assert np.cos(yaw[crossings]).round().tolist() == [1, -1, 1, -1]
    assert pilot.outcome == "the sweep is complete"


def test_a_stray_roadmap_node_does_not_hide_the_shop():
    """With this seed the first node once lies in a speck of floor of its own."""
    store = make_store("concept", 5032)
    episode = run_episode(
        Simulator(store, 5032), lambda *_, **__: make_policy("planner", store.robot, seed=5032), stop_at=0.5
    )
    assert episode.scanned >= 0.5
