"""Files of many chunks give what the plain whole-array statement gives, in memory that does not grow."""

import tracemalloc
from datetime import UTC, datetime

import numpy as np
import pytest
from formats.bags import START, Bag
from hypothesis import given
from hypothesis import strategies as st

from tagrover.errors import InputError
from tagrover.formats import spool, table
from tagrover.formats.drive import open_drive
from tagrover.formats.poses import Trajectory
from tagrover.formats.reads import ReadFile
from tagrover.formats.spool import CHUNK, in_time_order
from tagrover.formats.tum import write_tum
from tagrover.geometry import between, interpolate_poses
from tagrover.world import Reads

EPC = "E28069950000501822244410"
# Made from a sound row, the separator, the header, a row with a line break, and one with gaps.
ODD_LINES = ["", "// {0}", "# {0}", "{0}{1}", "{1}{1}{1}", "{2}", "{3}", "{4}"]
WRONG_LINES = ["{0}", "{0}{1}9", '"open', "Total{1}3"]


@given(st.lists(st.lists(st.sampled_from([np.nan, 0, 1]) | st.floats(-9, 9), max_size=5), max_size=5), st.randoms())
def test_rows_come_in_time_order_and_ties_in_file_order(chunks, random):
    rng = np.random.default_rng(random.getrandbits(16))
    parts = [np.repeat(chunk, 4000) + rng.integers(random.choice([1, 500]), size=4000 * len(chunk)) for chunk in chunks]
    times = np.concatenate([[], *parts])
    rows = np.rec.fromarrays([times, np.arange(len(times))], names="time,row").view(np.ndarray)
    found = [each["row"] for each in in_time_order(np.split(rows, np.cumsum([len(part) for part in parts], dtype=int)))]
    assert np.array_equal(np.concatenate([[], *found]), np.argsort(times, kind="stable"))


@given(
    st.lists(st.lists(st.integers(0, 9), max_size=4), min_size=1).filter(any), st.lists(st.floats(-1, 10), min_size=1)
)
def test_poses_are_interpolated_across_chunks(chunks, asked):
    times = np.concatenate(chunks).astype(float)
    poses = np.random.default_rng(0).uniform(-3, 3, (len(times), 3)) * [0.01, 0.01, 1]
    ends = np.cumsum([len(chunk) for chunk in chunks])
    trajectory = Trajectory(zip(np.split(times, ends), np.split(poses, ends), strict=True))
    known, first = np.unique(times, return_index=True)
    for time, pose in zip(asked, trajectory.at(np.array(asked)), strict=True):
        assert (pose is not None) == (known[0] - time <= 1 and time - known[-1] <= 1)
        assert pose is None or abs(between(pose, interpolate_poses(time, known, poses[first]))).max() < 1e-9


def outcome(path):
    try:
        file = ReadFile(path)
    except InputError as error:
        return str(error)
    reads = Reads.join(list(file))
    return file.problems, file.epcs.names, reads.tag, reads.time, reads.port, reads.rssi_dbm


@given(
    order=st.permutations(range(4)),
    separator=st.sampled_from(",;\t"),
    quote=st.sampled_from(["", '"']),
    dated=st.booleans(),
    odd=st.dictionaries(st.integers(1, 900), st.sampled_from(ODD_LINES), max_size=3),
    wrong=st.sampled_from(WRONG_LINES),
)
def test_regular_rows_are_parsed_as_irregular_ones_are(tmp_path_factory, order, separator, quote, dated, odd, wrong):
    def line(*cells):
        return separator.join(f"{quote}{cells[at]}{quote}" for at in order)

    def row(n):
        time = datetime.fromtimestamp(START + n, UTC).isoformat() if dated else f"{START + n / 8}"
        return line(time, f"{n % 7:024X}", 1 + n % 3, f"{-40 - n % 9 / 2}".replace(".", ",."[separator == ","]))

    lines = [line("time", "epc", "antenna", "rssi"), *map(row, range(900))]
    for at, pattern in (odd | {350: wrong}).items():
        broken = line(START, "AB\nCD", 1, -50), line(START, EPC, "", "n/a")
        lines[at] = pattern.format(lines[at], separator, lines[0], *broken)
    (path := tmp_path_factory.mktemp("reads") / "reads.csv").write_text("\n".join(lines))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table, "CHUNK", 7)
        in_small_runs = outcome(path)
    np.testing.assert_equal(in_small_runs, outcome(path))


def test_a_fault_deep_in_a_file_is_named_by_its_row(tmp_path):
    lines = ["time,epc", *(f"{n},{EPC}" for n in range(3 * CHUNK))]
    lines[CHUNK + 999] = "5,oops"
    (tmp_path / "reads.csv").write_text("\n".join(lines))
    assert f"row {CHUNK + 1000}: epc: 'oops'" in outcome(tmp_path / "reads.csv")


@pytest.mark.parametrize("step_back", [0, 100])
def test_a_bags_frames_do_not_depend_on_the_size_of_chunks(tmp_path, monkeypatch, step_back):
    with Bag(tmp_path) as bag:
        bag.mount(x=0.2)
        for step in range(40):
            at, stamp = START + step / 10, START + step / 10 - step_back * (step >= 20)
            bag.odometry(at, step / 10, yaw=step / 3, stamp=stamp)
            bag.scan(at + 0.05, stamp=stamp + 0.05)
            bag.tf(at, "map", "odom", x=step // 7)
    whole = open_drive(bag.path)
    monkeypatch.setattr(spool, "CHUNK", 4 * 8)
    chunked = open_drive(bag.path)
    ours, theirs = ([[f.time, *f.odom_from_base, *f.map_from_base] for f in each.frames()] for each in (chunked, whole))
    assert chunked.problems == whole.problems and np.allclose(ours, theirs, rtol=0, atol=1e-9)


def test_a_longer_drive_takes_no_more_memory(tmp_path):
    def peak(samples):
        (folder := tmp_path / str(samples)).mkdir()
        times = START + np.arange(samples) / 50
        write_tum(folder / "odometry.tum", times, np.zeros((samples, 3)))
        (folder / "reads.csv").write_text("time,epc\n" + "".join(f"{time},{EPC}\n" for time in times))
        tracemalloc.start()
        try:
            next(open_drive(folder).frames())
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(12 * CHUNK) - peak(6 * CHUNK) < 2 * 6 * CHUNK
