"""What every policy must do."""

from dataclasses import replace

import numpy as np
import pytest
from navigation.floors import drive, estimate_at, mask, pilot_for, shop

from tagrover.errors import InputError
from tagrover.jobs.policies import NAMES
from tagrover.navigation.pilot import Pilot, make_policy
from tagrover.navigation.settings import NavigationSettings
from tagrover.sim import Faults, Simulator, rectangle, walls
from tagrover.world import STOP, Command, Lidar, OccupancyGrid, Robot, State

every_policy = pytest.mark.parametrize("name", NAMES)


@every_policy
@pytest.mark.parametrize("known_map", [False, True])
def test_it_drives_within_the_limits_and_a_seed_repeats_it(name, known_map):
    store = shop()
    simulators = [Simulator(store, 3, Faults(people=3)) for _ in range(2)]
    grid = store.grid if known_map else None
    first, second = (drive(each, pilot_for(store, name, grid=grid, seed=7), 500) for each in simulators)
    assert first.tobytes() == second.tobytes()
    assert (np.abs(first[:, 3:]) <= [store.robot.speed_max, store.robot.turn_rate_max]).all()
    assert simulators[0].truth.metres > 2
    assert simulators[0].truth.collisions == 0


@every_policy
def test_it_honours_the_masks(name):
    store = shop(start=(3.2, 1, 0))
    pilot = pilot_for(store, name, keep_out=mask(4, 0, 6, 1.6, 100), speed_mask=mask(0, 2, 10, 7, 60))
    x, y, _, speed, _ = drive(Simulator(store), pilot, 1500).T
    from_zone = np.hypot(np.maximum(np.abs(x - 5) - 1, 0), np.maximum(y - 1.6, 0))
    assert store.robot.radius < from_zone.min() < 1.5
    assert speed[y > 2].max() == pytest.approx(0.4 * store.robot.speed_max)
    assert speed[y < 2].max() > 0.6 * store.robot.speed_max


@every_policy
def test_it_stops_when_scans_or_odometry_do(name):
    for missing in {"scans": ()}, {"odom_from_base": None}:
        simulator, pilot = Simulator(shop()), pilot_for(shop(), name)
        drive(simulator, pilot, 40)
        commands = []
        for _ in range(12):
            frame, truth = simulator.step(STOP)
            commands.append(pilot.decide(replace(frame, **missing), estimate_at(frame.time, truth.map_from_base)))
        assert commands[0] != STOP
        assert set(commands[6:]) == {STOP}


@every_policy
@pytest.mark.parametrize("state", [State.LOST, State.UNCERTAIN])
def test_lost_it_stands_then_creeps_a_limited_way(name, state):
    simulator, pilot = Simulator(shop()), pilot_for(shop(), name, settings=NavigationSettings(creep_m=4))
    drive(simulator, pilot, 40)
    before = simulator.truth.metres
    speeds = drive(simulator, pilot, 2000, state)[:, 3:]
    assert not speeds[:19].any()
    assert speeds[:, 0].max() == pytest.approx(0.2)
    assert simulator.truth.metres - before == pytest.approx(4, abs=0.35)
    assert (pilot.done, pilot.outcome, simulator.truth.collisions) == (True, "the robot could not find itself", 0)
    assert pilot.decide(simulator.frame, estimate_at(simulator.frame.time, [0, 0, 0], state)) == STOP


def test_lost_among_keep_out_zones_it_only_turns():
    simulator, pilot = Simulator(shop()), Pilot(Fixed(STOP), shop().robot, keep_out=mask(4, 0, 6, 2, 100))
    speeds = drive(simulator, pilot, 2000, State.LOST)[:, 3:]
    assert (pilot.done, speeds[:, 0].any(), speeds[:, 1].any()) == (True, False, True)


def test_moments_of_tracking_do_not_renew_the_distance_to_creep():
    simulator = Simulator(shop())
    pilot = Pilot(Fixed(STOP), shop().robot, settings=NavigationSettings(creep_m=2))
    for _ in range(8):
        drive(simulator, pilot, 60, State.LOST)
        pilot.decide(simulator.step(STOP)[0], estimate_at(simulator.frame.time, [1, 1, 0]))
    assert 1.8 < simulator.truth.metres < 2.3


class Fixed:
    done = False

    def __init__(self, command):
        self.command = command

    def decide(self, frame, estimate):
        return self.command


def test_a_policy_of_ones_own_is_held_to_the_limits():
    simulator = Simulator(shop())
    assert drive(simulator, Pilot(Fixed(Command(9, -9)), shop().robot), 1)[0, 3:].tolist() == [0.5, -1.2]
    assert not drive(simulator, Pilot(Fixed(Command(np.nan, 1)), shop().robot), 3)[:, 3:].any()


def hall(speed_max, yaw=0.0):
    """30 m long, to be driven along its middle."""
    robot = Robot(lidars=(Lidar(),), speed_max=speed_max, acceleration_max=0.6)
    return Simulator(replace(shop(robot=robot, start=(1, 4, yaw)), fixtures=[walls(rectangle(0, 0, 30, 8))]))


def band(left, right, value, resolution):
    """A mask across the hall."""
    cells = np.zeros((round(8 / resolution), round(30 / resolution)), np.int8)
    cells[:, round(left / resolution) : round(right / resolution)] = value
    return OccupancyGrid(cells, resolution, np.zeros(3))


@pytest.mark.parametrize(("speed", "resolution"), [(2.0, 0.05), (0.5, 1.0)])
def test_a_fast_robot_or_a_coarse_mask_keeps_out_too(speed, resolution):
    simulator = hall(speed)
    pilot = Pilot(Fixed(Command(speed, 0)), simulator.store.robot, keep_out=band(10, 12, 100, resolution))
    assert 9.3 < drive(simulator, pilot, 250)[:, 0].max() < 10 - simulator.store.robot.radius


@pytest.mark.parametrize(("speed", "yaw"), [(2.0, 0.0), (-1.0, np.pi)])
def test_a_fast_or_reversing_robot_crosses_a_narrow_zone_at_its_speed(speed, yaw):
    simulator = hall(abs(speed), yaw)
    pilot = Pilot(Fixed(Command(speed, 0)), simulator.store.robot, speed_mask=band(10, 10.5, 90, 0.05))
    x = drive(simulator, pilot, 500)[:, 0]
    assert x.max() > 11
    assert np.diff(x)[np.abs(x[:-1] - 10.25) < 0.25].max() / 0.1 == pytest.approx(0.1 * abs(speed), rel=0.02)


def test_lost_it_creeps_no_faster_than_the_slowest_zone_allows():
    pilot = Pilot(Fixed(STOP), shop().robot, speed_mask=mask(6, 0, 8, 2, 80))
    assert drive(Simulator(shop()), pilot, 60, State.LOST)[:, 3].max() == pytest.approx(0.1)


def test_without_the_safety_layer_it_collides():
    simulator = Simulator(shop())
    drive(simulator, Pilot(Fixed(Command(0.5, 0)), shop().robot, settings=NavigationSettings(safety=False)), 250)
    assert simulator.truth.collisions == 1


def test_refusals():
    with pytest.raises(InputError, match="choose from planner, lawnmower"):
        make_policy("roomba", shop().robot)
    with pytest.raises(InputError, match="no antenna"):
        make_policy("planner", Robot())
