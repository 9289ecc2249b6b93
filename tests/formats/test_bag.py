import math
import shutil
import sqlite3

import numpy as np
import pytest
from formats.bags import KINDS, START, Bag
from pytest import approx

from tagrover.errors import InputError
from tagrover.formats import bag_files
from tagrover.formats.drive import open_drive
from tagrover.formats.tum import write_tum
from tagrover.world import Lidar, Robot


def frames(bag, **options):
    return list(open_drive(bag.path, **options).frames())


def xs(frames):
    return [frame.odom_from_base[0] for frame in frames]


@pytest.mark.parametrize("kind", KINDS)
def test_each_storage_gives_a_frame_per_scan_with_odometry_at_its_stamp(tmp_path, kind):
    with Bag(tmp_path, kind) as bag:
        bag.drive()
    (bag.path / "metadata.yaml" if not bag.ros1 else tmp_path / "none").unlink(missing_ok=True)
    drive = open_drive(bag.path)
    found = list(drive.frames())
    assert (drive.has_scans, drive.has_odometry, drive.has_poses, drive.has_reads) == (True, True, False, False)
    assert drive.problems == []
    assert [frame.time - START for frame in found] == approx(0.05 + 0.1 * np.arange(10), abs=1e-6)
    assert xs(found) == approx(0.05 + 0.1 * np.arange(10), abs=1e-5)
    assert found[0].scans[0].base_from_lidar == approx([0.2, 0, 0])


def test_invalid_ranges_are_no_return_or_no_information(tmp_path):
    with Bag(tmp_path) as bag:
        bag.scan(START, [np.nan, -np.inf, 0, 0.05, 2, 10, 11, np.inf], frame="base_link", step=0.1)
        bag.scan(START + 1, [0, 0], frame="base_link", step=0.25)
    first, second = (frame.scans[0] for frame in frames(bag))
    np.testing.assert_array_equal(first.ranges, [np.nan] * 4 + [2] + [np.inf] * 3)
    assert second.angles == approx([-0.5, -0.25])
    assert len(second.points()) == 0


@pytest.mark.parametrize(
    ("mount", "step", "point"),
    [
        ({"x": 0.1, "yaw": math.pi / 2}, 0.5, (0.1 + math.sin(0.5), math.cos(0.5))),
        ({"roll": math.pi}, 0.5, (math.cos(0.5), math.sin(0.5))),
        ({"pitch": math.pi}, 0.5, (-math.cos(0.5), -math.sin(0.5))),
    ],
)
def test_the_first_beam_lands_where_the_mount_puts_it(tmp_path, mount, step, point):
    with Bag(tmp_path) as bag:
        bag.mount(**mount)
        bag.scan(START, step=step)
    assert frames(bag)[0].scans[0].points()[0] == approx(point, abs=1e-6)


def test_a_negative_increment_sweeps_clockwise(tmp_path):
    with Bag(tmp_path) as bag:
        bag.scan(START, frame="base_link", step=-0.5)
    assert frames(bag)[0].scans[0].angles == approx([-0.5, -1, -1.5])


def test_namespaced_odometry_in_tf_and_a_mount_through_several_links(tmp_path):
    with Bag(tmp_path, "ros1") as bag:
        bag.mount("r1/base_footprint", "r1/deck", x=0.1, yaw=math.pi / 2)
        for second in range(3):
            bag.tf(START + second, "/r1/deck", "/r1/laser", x=0.2, topic="/r1/tf")
            bag.tf(START + second, "/r1/odom", "/r1/base_footprint", x=float(second), topic="/r1/tf")
            bag.tf(START + second, "r2/odom", "r2/base_footprint", x=7.0, topic="/r1/tf")
        bag.scan(START + 1.5, topic="/r1/scan", frame="/r1/laser")
    (frame,) = frames(bag)
    assert frame.odom_from_base == approx([1.5, 0, 0])
    assert frame.scans[0].base_from_lidar == approx([0.1, 0.2, math.pi / 2])


@pytest.mark.parametrize(("child", "x"), [("", 1.0), ("camera", 0.7)])
def test_odometry_of_no_frame_or_of_a_sensor_is_the_bases(tmp_path, child, x):
    with Bag(tmp_path) as bag:
        bag.mount(x=0.2)
        bag.mount(child="camera", x=0.3)
        bag.odometry(START, 1.0, topic="/wheels", child=child)
        bag.scan(START)
    (frame,) = frames(bag)
    assert (frame.odom_from_base[0], frame.scans[0].base_from_lidar[0]) == approx((x, 0.2))


def test_a_missing_or_tilted_mount_is_refused_until_the_robot_file_gives_it(tmp_path):
    with Bag(tmp_path) as bag:
        bag.mount(child="tilted", pitch=0.6)
        bag.odometry(START, 0.0)
        bag.scan(START)
        bag.scan(START, topic="/down", frame="tilted")
    with pytest.raises(InputError, match=r"no fixed mount .*base_link → laser"):
        frames(bag, scan_topics=["scan"])
    with pytest.raises(InputError, match="by 34°"):
        frames(bag, scan_topics=["down"])
    (frame,) = frames(bag, robot=Robot(lidars=[Lidar(name="laser", x=0.3, upside_down=True)]))
    assert (frame.scans[0].base_from_lidar[0], frame.scans[0].angle_step) == (0.3, -0.5)


def test_the_robot_file_overrides_tf_only_where_it_states_a_mount(tmp_path):
    with Bag(tmp_path) as bag:
        bag.drive()
    for lidar, x in (Lidar(x=0.5), 0.5), (Lidar(beams=90), 0.2):
        assert frames(bag, robot=Robot(lidars=[lidar]))[0].scans[0].base_from_lidar[0] == x


def test_several_lidars_share_a_frame_even_after_one_dies(tmp_path):
    with Bag(tmp_path) as bag:
        for second in range(4):
            bag.odometry(START + second, float(second))
            bag.odometry(START + second, 0.0, topic="/odom/filtered")
        for second in range(3):
            bag.scan(START + second + 0.25, topic="/rear", frame="base_link")
        bag.scan(START, topic="/front", frame="base_link")
    with pytest.raises(InputError, match=r"--scan-topic.*/front, /rear"):
        frames(bag)
    with pytest.raises(InputError, match=r"--odom-topic: /odom, /odom/filtered"):
        frames(bag, scan_topics=["/front"])
    with pytest.raises(InputError, match=r"no sound scans on /side.*/front, /rear"):
        frames(bag, scan_topics=["/side"])
    found = frames(bag, scan_topics=["/front", "rear"], odom_topic="odom")
    assert [[scan.lidar for scan in frame.scans] for frame in found] == [["/front", "/rear"], ["/rear"], ["/rear"]]
    assert [scan.base_from_lidar[0] for scan in found[0].scans] == approx([-0.25, 0])


def test_malformed_messages_are_skipped_and_counted(tmp_path):
    with Bag(tmp_path) as bag:
        bag.drive()
        bag.odometry(START + 0.52, 1e256)
        bag.scan(START + 2, range_max=0.0)
        bag.send("/scan", START + 3, bag.last, cut=30)
    drive = open_drive(bag.path)
    assert xs(drive.frames()) == approx(0.05 + 0.1 * np.arange(10), abs=1e-5)
    assert drive.problems == ["Skipped 2 malformed message(s) on /scan.", "Skipped 1 malformed pose(s) on /odom."]


@pytest.mark.parametrize(
    ("scan_stamp", "odometry_stamp"),
    [
        (lambda at: at + 0.8, None),
        (lambda at: at - START + 5, None),
        (lambda at: at - 0.8 * (at > START + 2), None),
        (lambda at: at - 1000 * (at > START + 2), None),
        (lambda at: 0.0 if START + 2 < at < START + 2.1 else at, None),
        (lambda at: 0.0, None),
        (lambda at: at, lambda at: at - START),
    ],
    ids=["ahead", "decades", "steps back", "reset", "one zero", "unset", "two clocks"],
)
def test_scans_meet_their_odometry_whatever_the_stamps(tmp_path, scan_stamp, odometry_stamp):
    with Bag(tmp_path) as bag:
        for step in range(200):
            at = START + 0.025 * step
            bag.odometry(at, at - START, stamp=(odometry_stamp or scan_stamp)(at))
            if step % 4 == 2:
                bag.scan(at, frame="base_link", stamp=scan_stamp(at))
    found = frames(bag)
    assert xs(found) == approx(0.05 + 0.1 * np.arange(50), abs=0.01)
    assert np.diff([frame.time for frame in found]).min() > 1e-6
    assert found[0].time == approx(scan_stamp(START + 0.05) or START + 0.05, abs=1e-6)


@pytest.mark.parametrize("shift", [0.0, 0.1])
def test_map_to_odom_gives_poses_unless_it_is_a_placeholder(tmp_path, shift):
    with Bag(tmp_path) as bag:
        bag.drive()
        bag.tf(START, "map", "odom", y=5.0, yaw=math.pi / 2)
        bag.tf(START + 1, "map", "odom", y=5.0 + shift, yaw=math.pi / 2)
    pose = frames(bag)[0].map_from_base
    assert pose == approx([0, 5.055, math.pi / 2], abs=1e-5) if shift else pose is None


def test_plain_files_beside_a_bag_add_to_it(tmp_path):
    with Bag(tmp_path) as bag:
        bag.drive()
    write_tum(tmp_path / "poses.tum", [START, START + 1], np.array([[0, 3, 0], [1, 3, 0]]))
    (tmp_path / "reads.csv").write_text(f"time,epc\n{START + 0.1},AB12\n")
    frame = list(open_drive(tmp_path).frames())[1]
    assert (frame.map_from_base, len(frame.reads)) == (approx([0.15, 3, 0], abs=1e-5), 1)


def test_without_scans_each_odometry_sample_is_a_frame(tmp_path):
    with Bag(tmp_path) as bag:
        for second in range(3):
            bag.odometry(START + second, -float(second))
    assert xs(frames(bag)) == [0, -1, -2]


@pytest.mark.parametrize("kind", ["ros1", "ros1-lz4", "sqlite3", "sqlite3-file", "mcap", "mcap-storage"])
def test_a_cut_off_bag_gives_what_it_holds(tmp_path, kind):
    with Bag(tmp_path, kind) as bag:
        bag.drive(scans=200, beams=720)
    whole = frames(bag)
    file = bag.path if bag.ros1 else next(bag.path.glob("drive.*"))
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    drive = open_drive(bag.path)
    found = list(drive.frames())
    assert 80 < len(found) < 150
    assert all((a.scans[0].ranges == b.scans[0].ranges).all() for a, b in zip(found[:-1], whole, strict=False))
    assert "cut off" in drive.problems[-1]


@pytest.mark.parametrize("kind", ["ros1", "ros1-bz2"])
def test_a_ros1_chunk_that_was_still_open_is_read(tmp_path, kind):
    with Bag(tmp_path, kind) as bag:
        bag.writer.chunk_threshold = 1 << 20
        bag.drive()
    content = bytearray(bag.path.read_bytes())
    index = content.index(b"index_pos=") + len(b"index_pos=")
    chunk = content.index(b"op=\x05") - 8
    length = chunk + 4 + int.from_bytes(content[chunk : chunk + 4], "little")
    del content[length + 4 + int.from_bytes(content[length : length + 4], "little") :]
    content[index : index + 8], content[length : length + 4] = bytes(8), bytes(4)
    bag.path.write_bytes(content)
    drive = open_drive(bag.path)
    assert (len(list(drive.frames())), "cut off" in drive.problems[0]) == (10, True)


def test_messages_left_in_a_write_ahead_log_are_read_and_the_files_left_alone(tmp_path):
    with Bag(tmp_path, "sqlite3") as bag:
        bag.drive()
    database = sqlite3.connect(bag.path / "drive.db3", isolation_level=None)
    rows = database.execute("SELECT * FROM messages WHERE id > 10").fetchall()
    database.executescript("DELETE FROM messages WHERE id > 10; PRAGMA journal_mode = WAL")
    database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows)
    crashed = shutil.copytree(bag.path, tmp_path / "what? #1")
    database.close()
    before = {file: file.read_bytes() for file in crashed.iterdir()}
    assert len(list(open_drive(crashed).frames())) == 10
    assert {file: file.read_bytes() for file in crashed.iterdir()} == before


def test_a_split_bag_is_joined_in_order_and_separate_bags_are_not(tmp_path):
    (folder := tmp_path / "split").mkdir()
    for part in range(11):
        with Bag(tmp_path / str(part)) as bag:
            bag.odometry(START + part, float(part))
        (bag.path / "drive.mcap").rename(folder / f"run_{part}.mcap")
    assert xs(open_drive(folder).frames()) == list(range(11))
    (folder / "run_3.mcap").rename(folder / "other.mcap")
    with pytest.raises(InputError, match="several bags"):
        open_drive(folder)


def test_limit_on_beams(tmp_path):
    with Bag(tmp_path, "mcap-storage") as bag:
        bag.scan(START, np.ones(20_001), step=1e-4)
    with pytest.raises(InputError, match="limit is 20,000"):
        frames(bag)


@pytest.mark.parametrize("kind", ["ros1-bz2", "ros1-lz4", "sqlite3-message", "mcap-storage"])
def test_a_large_chunk_is_read_whole_or_refused(tmp_path, monkeypatch, kind):
    with Bag(tmp_path, kind) as bag:
        bag.scan(START, np.ones(20_000), step=1e-4)
    monkeypatch.setattr(bag_files, "_PIECE", 1000)
    assert frames(bag)[0].scans[0].ranges.sum() == 20_000
    monkeypatch.setattr(bag_files, "MAX_CHUNK", 50_000)
    with pytest.raises(InputError, match="expands past the limit"):
        frames(bag)
