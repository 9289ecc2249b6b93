from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from tagrover.errors import InputError
from tagrover.formats import recording
from tagrover.formats.drive import open_drive
from tagrover.formats.recording import BagRecorder
from tagrover.world import Antenna, Command, EpcIndex, Estimate, Frame, Lidar, Reads, Robot, Scan, State

ROBOT = Robot(lidars=[Lidar(name="front"), Lidar(name="rear")], antennas=[Antenna(port=2)])


def random_frames(count):
    rng, epcs = np.random.default_rng(0), EpcIndex()
    for step in range(count):
        time, size = step / 3, step % 4
        ranges = np.float32([np.nan, np.inf, 0, 99, *rng.random(500)])
        scans = tuple(
            Scan(ranges, *rng.normal(size=2), 12.1, rng.normal(size=3), name) for name in ["front", "rear"][: step % 3]
        )
        tags = epcs.add(f"{tag:024X}" for tag in rng.integers(20, size=size))
        reads = Reads.of(epcs, tags, time - rng.random(size), 2, rng.normal(size=size), np.nan, 915.25, 3)
        poses = (rng.normal(size=3) * 5 if rng.random() < 0.8 else None for _ in range(2))
        yield Frame(time, *poses, scans, reads, [None, (), (1, 2)][step % 3], step % 5 == 0)


def bits(frame):
    reads = frame.reads
    arrays = [frame.odom_from_base, frame.map_from_base, reads.tag, reads.time, reads.port, reads.rssi_dbm]
    arrays += [reads.phase, reads.frequency_mhz, reads.count]
    arrays += [array for scan in frame.scans for array in (scan.ranges, scan.base_from_lidar)]
    scans = [(scan.angle_min, scan.angle_step, scan.range_max, scan.lidar) for scan in frame.scans]
    epcs = [reads.epcs.names[tag] for tag in reads.tag]
    return (
        frame.time,
        frame.polled,
        frame.bumped,
        scans,
        epcs,
        [None if each is None else each.tobytes() for each in arrays],
    )


def record(folder, frames):
    with BagRecorder(folder, ROBOT) as recorder:
        for frame in frames:
            recorder.write(frame, Command(0.5, -1.0))


def test_a_replay_has_the_very_same_frames(tmp_path):
    record(tmp_path, frames := list(random_frames(40)))
    drive = open_drive(tmp_path)
    assert list(map(bits, drive.frames())) == list(map(bits, frames))
    assert (drive.robot, drive.problems, drive.has_scans, drive.has_reads) == (ROBOT, [], True, True)
    assert {scan.lidar for frame in open_drive(tmp_path, scan_topics=["scan_2"]).frames() for scan in frame.scans} == {
        "rear"
    }


def test_other_tools_read_the_standard_messages(tmp_path):
    record(tmp_path, [replace(frame, odom_from_base=np.array([1.0, 2.0, 0.0])) for frame in random_frames(3)])
    with AnyReader([tmp_path]) as reader:
        messages = [(each.topic, reader.deserialize(data, each.msgtype)) for each, _, data in reader.messages()]
    expected = dict.fromkeys(["/odom", "/tf", "/cmd_vel", "/bumper", "/tagrover/frame"], 3)
    assert Counter(topic for topic, _ in messages) == expected | {"/scan": 2, "/scan_2": 1, "/tf_static": 2}
    assert (dict(messages)["/odom"].pose.pose.position.y, dict(messages)["/cmd_vel"].angular.z) == (2, -1)


def test_an_interrupted_recording_is_whole_and_is_not_overwritten(tmp_path):
    with pytest.raises(KeyboardInterrupt), BagRecorder(tmp_path, ROBOT) as recorder:
        recorder.write(Frame(1.0))
        raise KeyboardInterrupt
    with pytest.raises(InputError, match="already holds a recording"):
        record(tmp_path, [])
    assert [frame.time for frame in open_drive(tmp_path).frames()] == [1.0]


def test_a_recording_that_was_never_closed_gives_its_start(tmp_path):
    frames = list(random_frames(900))
    with BagRecorder(tmp_path, ROBOT) as recorder:
        for frame in frames:
            recorder.write(frame)
        drive = open_drive(tmp_path)
        found = list(map(bits, drive.frames()))
    assert len(found) > 300
    assert found == list(map(bits, frames[: len(found)]))
    assert "cut off" in drive.problems[0]


def test_an_export_beside_a_recording_leaves_it_its_estimates(tmp_path):
    lost = Estimate(1.0, np.zeros(3), np.eye(3), State.LOST, "carried off")
    record(tmp_path / "drive", [Frame(1.0, np.zeros(3), estimate=lost)])
    (tmp_path / "export.csv").write_text("epc,time\n3034257BF7194E4000001A85,1.0\n")
    (frame,) = open_drive(tmp_path / "drive", reads=tmp_path / "export.csv").frames()
    assert (len(frame.reads), frame.estimate.state) == (1, State.LOST)


def test_a_newer_recording_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(recording, "FRAME_VERSION", 2)
        record(tmp_path, [Frame(1.0)])
    with pytest.raises(InputError, match="version 2 needs a newer tagrover"):
        open_drive(tmp_path)
