import gzip
import math

import numpy as np
import pytest
from pytest import approx

from tagrover.errors import InputError
from tagrover.formats.drive import open_drive
from tagrover.world import Lidar, Robot


def flaser(ranges=(1, 2, 3), odometry="0 0 0", laser=None, stamp=1, logged=None, kind="FLASER"):
    tail = f"{laser or odometry} {odometry} {stamp} host {stamp if logged is None else logged}"
    return f"{kind} {len(ranges)} {' '.join(map(str, ranges))} {tail}"


@pytest.fixture
def log(tmp_path):
    def opened(*lines, **options):
        (tmp_path / "a.log").write_text("\r\n".join(lines))
        drive = open_drive(tmp_path / "a.log", **options)
        return drive, list(drive.frames())

    return opened


@pytest.mark.parametrize(("beams", "last_deg"), [(180, 89), (181, 90), (360, 89.5)])
def test_flaser_angles(log, beams, last_deg):
    _, (frame,) = log("# a comment", flaser([1] * beams, "1 2 4"))
    assert np.degrees(frame.scans[0].angles[[0, -1]]) == approx([-90, last_deg])
    assert frame.odom_from_base == approx([1, 2, 4 - 2 * math.pi])


def test_robotlaser_states_its_step_and_mount_and_replaces_its_flaser_twin(log):
    line = "ROBOTLASER1 0 -1 3.15 0.25 50 0.1 0 3 1 81.9 0 2 7 7 1.2 0 0 1 0 0 0 0 0 0 0 5.5 host 0.1"
    _, (frame,) = log(flaser(), line)
    (scan,) = frame.scans
    assert (frame.time, scan.angles, scan.base_from_lidar) == (5.5, approx([-1, -0.75, -0.5]), approx([0.2, 0, 0]))
    np.testing.assert_array_equal(scan.ranges, [1, np.inf, np.nan])


@pytest.mark.parametrize("code", [32.76, 51.05, 81.83])
def test_no_return_codes(log, code):
    _, (frame,) = log(flaser([code, 30, code]))
    assert frame.scans[0].ranges.tolist() == [np.inf, 30, np.inf]


def test_a_true_range_that_equals_another_modes_code_stays(log):
    _, (frame,) = log(flaser([32.76, 81.9, 81.9]))
    assert frame.scans[0].ranges[0] == approx(32.76)


@pytest.mark.parametrize(
    "stamps", [[0] * 5, [1.13486e9] * 5, [1, 2, 1.5, 3, 4], [1, 2, 1e256, 4, 5], [9e8, 9e8 + 1, 0, 1, 2]]
)
def test_file_order_rules(log, stamps):
    drive, frames = log(*(flaser(odometry=f"{x} 0 0", stamp=stamp) for x, stamp in enumerate(stamps)))
    assert [frame.odom_from_base[0] for frame in frames] == approx(range(5))
    assert 1e-5 < np.diff([frame.time for frame in frames]).min() <= frames[-1].time - frames[0].time < 10
    assert "Mended" in drive.problems[0]


def test_the_loggers_stamps_stand_in_for_rounded_ones(log):
    _, frames = log(*(flaser(stamp="1.13486e+09", logged=logged) for logged in (1, 1.5, 4)))
    assert [frame.time - 1.13486e9 for frame in frames] == approx([0, 0.5, 3])


def test_only_corrected_poses_are_trusted(log):
    raw = [flaser(odometry=f"{x} 0 0", laser=f"{x + 0.1} 0 0", stamp=x) for x in range(5)]
    drive, frames = log(*raw)
    assert (drive.has_poses, frames[0].scans[0].base_from_lidar) == (False, approx([0.1, 0, 0]))
    assert log(*raw, "NEFF 15")[1][2].map_from_base == approx([2, 0, 0])
    corrected = [flaser(odometry=f"{x} 0 0", laser=f"{x + 0.1} {x / 10} 0", stamp=x) for x in range(5)]
    frame = log("PARAM robot_frontlaser_offset 0.1 host 0", *corrected)[1][2]
    assert (frame.odom_from_base, frame.map_from_base) == (approx([2, 0, 0]), approx([2, 0.2, 0]))


def test_a_rear_laser_shares_the_frame(log):
    _, (frame,) = log(flaser(), flaser(kind="RLASER", stamp=1.01), robot=Robot(lidars=[Lidar(name="front", x=0.3)]))
    assert np.array([scan.base_from_lidar for scan in frame.scans]) % math.tau == approx(
        np.array([[0.3, 0, 0], [0, 0, math.pi]])
    )


def test_malformed_lines_are_skipped_and_counted(log):
    drive, frames = log(flaser(), flaser(odometry="1e256 0 0"), flaser(["x", 2]), flaser(stamp=2), flaser()[:20])
    assert ([frame.time for frame in frames], drive.problems) == ([1, 2], ["Skipped 3 malformed FLASER line(s)."])
    with pytest.raises(InputError, match="no FLASER"):
        log("hello")


def test_a_cut_off_archive_gives_its_start_and_a_bomb_is_refused(tmp_path):
    packed = gzip.compress("\n".join(flaser(stamp=stamp) for stamp in range(3000)).encode())
    (path := tmp_path / "a.log.gz").write_bytes(packed[: len(packed) // 2])
    drive = open_drive(path)
    assert 1000 < len(list(drive.frames())) < 2000
    assert "cut off" in drive.problems[0]
    path.write_bytes(gzip.compress((b"x" * 9999 + b"\n") * 1000) * 100)
    with pytest.raises(InputError, match="limit of 200 times"):
        open_drive(path)
