from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from navigation.floors import shop

from tagrover.navigation import _safety
from tagrover.navigation.safety import SafetyLayer
from tagrover.sim import Simulator, rack, rectangle
from tagrover.world import STOP, Command, Frame, Lidar, Robot, Scan

AHEAD = Command(0.5, 0.0)


def push(store, command, steps):
    """The simulator after holding one command under the safety layer, and what was let through."""
    simulator, layer, passed = Simulator(store), SafetyLayer(store.robot), []
    for _ in range(steps):
        passed.append(layer.filter(simulator.frame, command))
        simulator.step(passed[-1])
    return simulator, passed


def frame_with(time, ranges, **others):
    return Frame(time, np.zeros(3), scans=(Scan(np.float32(ranges), -np.pi, np.pi / 180, 12.0),), **others)


def something_ahead(distance):
    return np.where(np.abs(np.arange(360) - 180) < 10, distance, 8.0)


@given(st.floats(-np.pi, np.pi), st.floats(-1.5, 1.5), st.floats(-0.5, 0.5), st.booleans())
def test_no_command_leads_into_overhanging_goods(yaw, linear, angular, fast):
    robot = Robot(lidars=(Lidar(x=0.1, y=-0.05, yaw_deg=70, upside_down=True),), speed_max=1.5 if fast else 0.5)
    racks = rack(rectangle(3, 0.5, 4, 1.5), overhang=0.05), rack(rectangle(0.5, 3, 1.5, 4), leg_spacing=0.35)
    simulator, _ = push(shop(*racks, robot=robot, start=(1.8, 1.8, yaw)), Command(linear, angular), 150)
    assert simulator.truth.collisions == 0


def test_it_steers_round_what_is_in_the_way_and_leaves_a_clear_way_alone():
    simulator, passed = push(shop(rack(rectangle(3, 0.9, 3.4, 1.3))), AHEAD, 200)
    assert passed[:10] == [AHEAD] * 10
    assert simulator.truth.metres > 6


def test_it_drives_nowhere_that_no_lidar_watches():
    store = shop(robot=Robot(lidars=(Lidar(field_deg=180),)), start=(5, 1.5, 0))
    assert set(push(store, Command(-0.3, 0.2), 3)[1]) == {Command(0, 0.2)}
    assert SafetyLayer(Robot()).filter(frame_with(0, np.full(360, np.nan)), AHEAD) == STOP


def test_one_silent_lidar_of_two_stops_it():
    layer, frame = SafetyLayer(Robot()), frame_with(0, np.full(360, 8))
    assert layer.filter(replace(frame, scans=(*frame.scans, replace(frame.scans[0], lidar="rear"))), AHEAD) == AHEAD
    assert layer.filter(replace(frame, time=0.1), AHEAD) == AHEAD
    assert (layer.filter(replace(frame, time=0.6), AHEAD), layer.reason) == (STOP, "a scan is overdue")


def test_scans_that_say_nothing_count_as_overdue():
    layer, frame, turn = SafetyLayer(Robot()), frame_with(0, np.full(360, 8)), Command(0.5, 0.3)
    rear, blank = (replace(frame_with(0, np.full(360, each)).scans[0], lidar="rear") for each in (8, np.nan))
    assert layer.filter(replace(frame, scans=(*frame.scans, rear)), turn) == turn
    passed = [layer.filter(replace(frame, time=0.2 * k, scans=(*frame.scans, blank)), turn) for k in range(1, 5)]
    assert (passed, layer.reason) == ([turn, turn, STOP, STOP], "a scan is overdue")
    assert layer.filter(replace(frame, time=1.0, scans=(*frame.scans, rear)), turn) == turn
    assert SafetyLayer(Robot()).filter(replace(frame, scans=(blank,)), turn) == STOP


def test_the_robots_own_posts_are_no_obstacle():
    assert SafetyLayer(Robot()).filter(frame_with(0, something_ahead(0.15)), AHEAD) == AHEAD


def test_what_moves_gets_more_room_than_what_stands():
    def speed(distances):
        layer = SafetyLayer(Robot())
        return [layer.filter(frame_with(0.1 * k, something_ahead(each)), AHEAD) for k, each in enumerate(distances)][-1]

    assert speed([1.0] * 4) == AHEAD
    assert speed([1.3, 1.2, 1.1, 1.0]) == STOP


def test_a_bumper_stops_it_and_it_backs_off_only_when_asked_to_move():
    layer, clear = SafetyLayer(Robot()), np.full(360, 8)
    assert layer.filter(frame_with(0, clear), AHEAD) == AHEAD
    pressed = [layer.filter(frame_with(0.1 * k, clear, bumped=True), AHEAD if k != 15 else STOP) for k in range(1, 40)]
    assert set(pressed[:9]) == {pressed[14]} == set(pressed[32:]) == {STOP}
    assert pressed[12] == Command(-0.05, 0)
    assert layer.filter(frame_with(4, clear), AHEAD).linear == 0  # it remembers where it touched


def test_it_does_not_back_into_whoever_presses_the_bumper_of_a_standing_robot():
    layer, clear = SafetyLayer(Robot()), np.full(360, 8)
    for k in range(30):
        layer.filter(frame_with(0.1 * k, clear), AHEAD if k == 0 else STOP)
    assert {layer.filter(frame_with(0.1 * k, clear, bumped=True), AHEAD) for k in range(30, 60)} == {STOP}
    assert layer.filter(frame_with(6, clear), AHEAD) == AHEAD


def test_odometry_that_is_not_a_number_counts_as_none():
    layer, frame = SafetyLayer(Robot()), frame_with(0, something_ahead(0.3))
    layer.filter(frame, AHEAD)
    broken = [replace(frame, time=0.1 * k, odom_from_base=np.array([np.nan, 0, 0])) for k in range(1, 8)]
    assert [layer.filter(each, AHEAD).linear for each in broken] == [0] * 7
    assert layer.reason == "odometry is overdue"


def test_it_gets_past_what_the_lidar_cannot_see():
    unseen = replace(rack(rectangle(3, 0.8, 3.3, 1.2)), seen=np.empty((0, 5)))
    simulator, _ = push(shop(unseen), AHEAD, 300)
    assert 1 <= simulator.truth.collisions <= 3 and simulator.truth.metres > 6


@given(st.integers(0, 10**6), st.floats(-7, 7))
def test_free_way_is_the_distance_to_the_first_contact(seed, heading):
    rng = np.random.default_rng(seed)
    angles, ranges = rng.uniform(-np.pi, np.pi, 30), rng.uniform(0.81, 3, 30)
    points = np.c_[ranges * np.cos(angles), ranges * np.sin(angles), rng.random(30) < 0.3]
    ways = np.arange(0, 4, 0.002)
    places = ways[:, None, None] * [np.cos(heading), np.sin(heading)]
    touching = (np.linalg.norm(points[:, :2] - places, axis=2) < np.where(points[:, 2], 0.8, 0.4)).any(axis=1)
    expected = ways[touching.argmax()] if touching.any() else np.inf
    assert _safety.free_way(points, heading, 0.4, 0.8) == pytest.approx(expected, abs=0.003)


@pytest.mark.parametrize("step", [0.02, -0.02])
def test_near_points_are_the_scans_own(step):
    scan = Scan(np.random.default_rng(0).uniform(0, 3, 200).astype(np.float32), 0.3, step, 9, np.array([0.1, 0.2, 1]))
    scan.ranges[::7], scan.ranges[::11] = np.nan, np.inf
    sweep, expected = (0.1, 0.2, 1.3, step), scan.points()
    points = _safety.near_points(scan.ranges, sweep, scan.ranges, sweep, 0.3, 2.0, np.zeros(_safety.SECTORS, bool))
    assert points[:, :2] == pytest.approx(expected[np.abs(np.hypot(*expected.T) - 1.15) < 0.85], abs=1e-6)
    assert not points[:, 2].any()
