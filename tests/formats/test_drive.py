import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from tagrover.errors import InputError
from tagrover.formats.drive import open_drive
from tagrover.formats.robot import read_robot, write_robot
from tagrover.formats.timeline import steady_times
from tagrover.formats.tum import read_tum, write_tum
from tagrover.world import Antenna, Lidar, Reads, Robot

START = 1_700_000_000.0
ROBOT = Robot(radius=0.3, lidars=[Lidar(name='a "b"', x=0.1)], antennas=[Antenna(port=1), Antenna(port=2, z=1e-7)])


def along_x(path, seconds, y=0.0):
    write_tum(path, START + np.array(seconds), np.array([[second, y, 0] for second in seconds]))


def write_reads(folder, seconds):
    text = "time,epc,antenna,rssi\n" + "".join(f"{START + second},AB12,1,-60\n" for second in seconds)
    (folder / "reads.csv.gz").write_bytes(gzip.compress(text.encode()))


def placed_reads(drive):
    return sum(len(frame.reads) for frame in drive.frames() if frame.map_from_base is not None)


def test_a_plain_folder_loses_no_read_and_ignores_the_truth(tmp_path):
    along_x(tmp_path / "odometry.tum", [0, 1, 2])
    along_x(tmp_path / "poses.tum", [0, 2], y=5)
    write_reads(tmp_path, [-3, -0.5, 0, 0.5, 1, 2.5])
    write_robot(tmp_path / "robot.toml", ROBOT)
    (tmp_path / "truth.tum").write_bytes(b"\xff")
    drive = open_drive(tmp_path)
    frames = list(drive.frames())
    assert (drive.robot, drive.problems, open_drive(tmp_path, robot=Robot()).robot) == (ROBOT, [], Robot())
    assert [(frame.time - START, len(frame.reads)) for frame in frames] == [
        (-3, 1),
        (-0.5, 1),
        (0, 1),
        (1, 2),
        (2, 0),
        (2.5, 1),
    ]
    assert [frame.map_from_base is not None for frame in frames] == [False, False, True, True, True, False]
    assert frames[3].map_from_base == approx([1, 5, 0])


@pytest.mark.parametrize(
    ("shift", "doubt"), [(-753_000_000, "share no time"), (120, "clocks may differ"), (-120, "earlier")]
)
def test_a_wrong_reader_clock_gives_no_position_until_its_offset_is_given(tmp_path, shift, doubt):
    along_x(tmp_path / "poses.tum", range(400))
    write_reads(tmp_path, np.arange(399) + 0.5 + shift)
    drive = open_drive(tmp_path)
    reads = Reads.join([frame.reads for frame in drive.frames()])
    assert (placed_reads(drive), len(reads), np.isnan(reads.time).all()) == (0, 399, True)
    assert doubt in drive.problems[0]
    assert placed_reads(open_drive(tmp_path, clock_offset=-shift)) == 399


def test_times_that_a_spreadsheet_rounded_to_minutes_give_no_position(tmp_path):
    along_x(tmp_path / "poses.tum", range(200))
    write_reads(tmp_path, [40, 100, 160] * 4)
    drive = open_drive(tmp_path)
    assert (placed_reads(drive), "whole minutes" in drive.problems[0]) == (0, True)


def test_reads_alone_come_in_frames_without_poses(tmp_path):
    (tmp_path / "list.csv").write_text("epc,time\nAB12,5\nAB13,\nAB14,3\n")
    drive = open_drive(None, reads=tmp_path / "list.csv")
    frames = list(drive.frames())
    assert (drive.has_reads, drive.has_odometry, [frame.reads.tag.tolist() for frame in frames]) == (
        True,
        False,
        [[2], [0], [1]],
    )
    assert len({f"{frame.time:.6f}" for frame in frames}) == 3


def test_poses_are_not_invented_across_a_dropout(tmp_path):
    along_x(tmp_path / "odometry.tum", range(60))
    along_x(tmp_path / "poses.tum", [*range(10), *range(50, 60)])
    missing = [frame.time - START for frame in open_drive(tmp_path).frames() if frame.map_from_base is None]
    assert missing == list(range(11, 49))


def test_folders_that_are_no_drive(tmp_path):
    with pytest.raises(InputError, match="holds no ROS bag"):
        open_drive(tmp_path)
    along_x(tmp_path / "odometry.tum", [0, 1])
    along_x(tmp_path / "poses.tum", [50, 51])
    with pytest.raises(InputError, match="no time in common"):
        open_drive(tmp_path)


def test_tum_lines_are_sorted_and_bad_ones_counted_or_refused(tmp_path):
    (path := tmp_path / "a.tum").write_text("# t x y\n2 1 2 0 0 0 1 0\n\n1,0,0,0,0,0,0,1\n3 1e256 0 0 0 0 0 1\n4 1 2")
    times, poses = read_tum(path, problems := [])
    assert (times.tolist(), poses[1], problems) == (
        [1, 2],
        approx([1, 2, np.pi]),
        ["Skipped 2 malformed line(s) of a.tum."],
    )
    with pytest.raises(InputError, match="line 5: needs eight numbers"):
        read_tum(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "is empty"), ("radius = ", "not valid TOML"), ("[[antenna]]\nport = 1\nyaw = 3", "antenna.1.yaw: unknown")],
)
def test_robot_file_refusals(tmp_path, text, message):
    (tmp_path / "robot.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_robot(tmp_path / "robot.toml")


def test_a_robot_file_as_typed_or_pasted(tmp_path):
    (tmp_path / "robot.toml").write_bytes('drive =\xa0"Omnidirectional"\rradius = 0.3\r'.encode())
    assert read_robot(tmp_path / "robot.toml") == Robot(drive="omnidirectional", radius=0.3)


@given(st.lists(st.floats() | st.floats(0, 20), min_size=1, max_size=30))
def test_mended_times_increase(stamps):
    times = steady_times(np.array(stamps))
    assert len(times) == len(stamps)
    assert np.isfinite(times).all()
    assert (np.diff(times) > 0).all()


@given(st.lists(st.floats(1e-3, 1e7), min_size=1, max_size=30))
def test_sane_stamps_are_kept(steps):
    stamps = START + np.cumsum(np.minimum(steps, 1e5))
    assert (steady_times(stamps) == stamps).all()
