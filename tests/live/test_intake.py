import math
from types import SimpleNamespace as Message

import numpy as np
import pytest

from tagrover.errors import InputError
from tagrover.live.intake import Intake, grid_of
from tagrover.live.settings import NodeParameters
from tagrover.world import Robot


def header(time, frame):
    return Message(stamp=Message(sec=int(time), nanosec=round(time % 1 * 1e9)), frame_id=frame)


def turned(yaw):
    return Message(x=0.0, y=0.0, z=math.sin(yaw / 2), w=math.cos(yaw / 2))


def tf(parent, child, time=0.0, x=0.0, rotation=None):
    transform = Message(translation=Message(x=x, y=0.0, z=0.0), rotation=rotation or turned(0))
    return Message(transforms=[Message(header=header(time, parent), child_frame_id=child, transform=transform)])


def scan(time, frame="laser", **changes):
    fields = {"angle_min": -1.0, "angle_increment": 0.5, "range_min": 0.1, "range_max": 10.0}
    return Message(header=header(time, frame), **fields | {"ranges": [0.0, 0.3, 2.0, 7.0, 10.0]} | changes)


def intake(**parameters):
    made = Intake(Robot(), NodeParameters.pick(parameters)[0])
    made.add_transforms(tf("base_footprint", "base_link"), static=True)
    made.add_transforms(tf("base_link", "laser", x=0.2), static=True)
    return made


def frames(made):
    return [frame for frame, _ in made.frames()]


def test_a_scan_waits_for_odometry_at_its_stamp():
    made = intake(laser_min_range=0.5, laser_max_range=5.0)
    made.add_transforms(tf("odom", "base_link", 1.0, 1.0, turned(3.0)))
    made.add_scan("scan", scan(1.25))
    assert not frames(made)
    made.add_transforms(tf("/odom", "/base_link", 1.5, 2.0, turned(-3.0)))
    (frame,) = frames(made)
    assert frame.time == 1.25 and np.allclose(np.abs(frame.odom_from_base), [1.5, 0, np.pi])
    assert np.allclose(frame.scans[0].base_from_lidar, [0.2, 0, 0])
    assert np.array_equal(frame.scans[0].ranges, [np.nan, np.nan, 2, np.inf, np.inf], equal_nan=True)


def test_two_lidars_share_a_frame_and_one_may_be_upside_down():
    made = intake(more_scan_topics=["rear"])
    made.add_transforms(tf("base_link", "back", rotation=Message(x=0.0, y=1.0, z=0.0, w=0.0)), static=True)
    for time in 0.0, 9.0:
        made.add_transforms(tf("odom", "base_footprint", time, time))
    for time in 1.0, 2.0, 3.0:
        made.add_scan("scan", scan(time))
        made.add_scan("rear", scan(time + 0.5, "back"))
    back, front = frames(made)[-1].scans
    assert (back.angle_step, front.angle_step) == (-0.5, 0.5) and np.allclose(
        np.abs(back.base_from_lidar), [0.5, 0, np.pi]
    )


def test_what_is_malformed_is_skipped_and_what_is_lacking_is_named():
    made = intake()
    for time in 1.0, 2.0:
        made.add_scan("scan", scan(time))
    assert not frames(made) and made.problem == "tf has no odom → base_footprint for the latest scans"
    for time, x in (0.0, 0.0), (2.5, 1e256), (2.6, math.nan), (3.0, 3.0):
        made.add_transforms(tf("odom", "base_footprint", time, x))
    made.add_scan("scan", scan(2.2, range_max=0.0))
    made.add_scan("scan", scan(2.5, "elsewhere"))
    assert [frame.odom_from_base[0] for frame in frames(made)] == [1, 2]
    assert made.malformed == 3 and "base_footprint → elsewhere" in made.problem


def test_a_stray_stamp_or_a_clock_that_starts_again_holds_nothing_up():
    made = intake()
    made.add_scan("scan", scan(1e9))
    for time in 100.0, 101.0, 1.0, 2.0:
        made.add_transforms(tf("odom", "base_footprint", time))
        made.add_scan("scan", scan(time))
        assert [frame.time for frame in frames(made)] == [time]


def test_a_map_message():
    origin = Message(position=Message(x=1.0, y=2.0, z=0.0), orientation=Message(x=0.0, y=0.0, z=0.0, w=0.0))
    info = Message(width=3, height=2, resolution=float(np.float32(0.05)), origin=origin)
    grid = grid_of(Message(info=info, data=[0, 100, -1, 50, -7, 120]))
    assert grid.cells.tolist() == [[0, 100, -1], [50, -1, -1]] and grid.resolution == 0.05
    with pytest.raises(InputError, match="malformed"):
        grid_of(Message(info=info, data=[0]))


def test_amcl_parameters():
    given = {"alpha1": 0.2, "initial_pose.x": 2, "robot_model_type": "nav2_amcl::OmniMotionModel", "max_beams": 60}
    parameters, unneeded = NodeParameters.pick(given)
    assert parameters.omnidirectional and parameters.initial_x == 2 and unneeded == ["alpha1", "max_beams"]
    with pytest.raises(InputError, match="transform_tolerance"):
        NodeParameters.pick({"transform_tolerance": "long"})
