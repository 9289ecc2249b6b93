"""Ctrl-C, as a real signal at a chosen step."""

import csv
import signal
import subprocess
import sys
import time
from itertools import count

import numpy as np
import pytest
from floorplans import circle, office
from floorplans import drive as scanned
from stock.aisle import drive, save, shelf

import tagrover
from tagrover.formats.drive import open_drive
from tagrover.formats.map_server import read_map, write_map
from tagrover.formats.recording import BagRecorder
from tagrover.formats.run import new_run, write_summary
from tagrover.formats.tum import read_tum
from tagrover.geometry import between
from tagrover.interruption import PARTIAL_NOTE, until_interrupted
from tagrover.rover import Rover
from tagrover.world import Robot

EPCS, POSITION = shelf(80, 12.0)
COMMAND_PRESSED_AT_STEP_50 = """
import itertools, os, signal
from tagrover.cli.app import main
from tagrover.rover import Rover
signal.signal(signal.SIGINT, signal.default_int_handler)
step, steps = Rover.step, itertools.count(1)
Rover.step = lambda *given: (next(steps) == 50 and os.kill(os.getpid(), signal.SIGINT), step(*given))[1]
main()
"""


def press():
    signal.raise_signal(signal.SIGINT)


@pytest.fixture(autouse=True)
def as_in_a_terminal():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


@pytest.fixture
def interrupted(monkeypatch):
    """The run that a job leaves when Ctrl-C comes at the start of a step."""

    def run(at, job, *arguments, **options):
        step, steps = Rover.step, count(1)
        with monkeypatch.context() as patch, pytest.raises(tagrover.Interrupted) as caught:
            patch.setattr(Rover, "step", lambda *given: (next(steps) == at and press(), step(*given))[1])
            job(*arguments, **options)
        assert caught.value.run.partial and PARTIAL_NOTE in caught.value.run.report.read_text()
        return caught.value.run

    return run


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    write_map(folder / "map.yaml", office())
    with BagRecorder(folder / "bag", Robot()) as recorder:
        for frame in scanned(office(), circle(80), [between(*circle(2))] * 79):
            recorder.write(frame)
    return folder


def statuses(run):
    return {row["epc"]: row["status"] for row in csv.DictReader((run.folder / "stock.csv").read_text().splitlines())}


def test_the_command_leaves_the_start_of_the_whole_result(site, tmp_path):
    arguments = ["localize", site / "bag", "--map", site / "map.yaml", "--out", tmp_path / "part"]
    done = subprocess.run(
        [sys.executable, "-c", COMMAND_PRESSED_AT_STEP_50, *arguments], capture_output=True, text=True
    )
    assert done.returncode == 130 and "Traceback" not in done.stderr
    assert done.stdout.splitlines()[-1] == f"Partial report: {tmp_path / 'part/report.html'}"
    whole = tagrover.localize(site / "bag", map=site / "map.yaml", out=tmp_path / "whole")
    part, rows = ((tmp_path / name / "estimates.csv").read_text().splitlines() for name in ("part", "whole"))
    assert part == rows[:51] and tagrover.open_run(tmp_path / "part").partial
    assert not whole.partial and PARTIAL_NOTE not in whole.report.read_text()


def test_a_partial_map_opens(site, tmp_path, interrupted):
    run = interrupted(30, tagrover.build_map, site / "bag", out=tmp_path / "map")
    assert run.summary["estimates"] == 30 and read_map(run.folder).occupied.any()


def test_a_partial_simulation_is_a_drive(tmp_path, interrupted):
    run = interrupted(20, tagrover.simulate, policy="random", store="lab", out=tmp_path / "sim")
    assert (run.summary["outcome"], run.summary["steps_total"]) == ("interrupted", 19)
    assert len(list(open_drive(run.folder).frames())) == len(read_tum(run.folder / "truth.tum")[0]) == 20


def test_a_partial_count_misses_nothing_and_misleads_no_later_one(tmp_path, interrupted):
    monday = save(tmp_path / "monday", drive(EPCS, POSITION, until_x=14))
    gone = np.where(np.arange(80)[:, None] == 10, 1000, POSITION)
    tuesday = save(tmp_path / "tuesday", drive(EPCS, gone, until_x=14, seed=1))
    first = tagrover.count(monday, out=tmp_path / "first")
    part = statuses(interrupted(300, tagrover.count, tuesday, previous=first.folder, out=tmp_path / "part"))
    assert (part[EPCS[0]], part[EPCS[10]], part[EPCS[-1]]) == ("found", "unchecked", "unchecked")
    assert set(part.values()) == {"found", "unchecked"}

    half = interrupted(300, tagrover.count, monday, out=tmp_path / "half")
    after = tagrover.count(monday, previous=half.folder, out=tmp_path / "after")
    assert len(statuses(half)) < 60 and statuses(after) == dict.fromkeys(EPCS, "found")
    assert "previous count is partial" in " ".join(after.summary["problems"])


def test_a_drive_that_was_broken_off_misses_nothing(tmp_path):
    first = tagrover.count(save(tmp_path / "monday", drive(EPCS, POSITION, until_x=14)), out=tmp_path / "first")
    gone = np.where(np.arange(80)[:, None] == 10, 1000, POSITION)
    tuesday = save(tmp_path / "tuesday", drive(EPCS, gone, until_x=14, seed=1))
    for partial, status in (False, "missing"), (True, "unchecked"):
        run = tagrover.count(tuesday, previous=first.folder, partial=partial, out=tmp_path / status)
        assert (run.partial, statuses(run)[EPCS[10]]) == (partial, status)
        assert (PARTIAL_NOTE in run.report.read_text()) == partial


def test_a_partial_count_calls_no_antenna_dead(tmp_path, interrupted):
    monday = save(tmp_path / "monday", drive(EPCS, POSITION, until_x=14))
    with (monday / "robot.toml").open("a") as robot:
        robot.write("\n[[antenna]]\nport = 3\nz = 1.0\n")
    runs = tagrover.count(monday, out=tmp_path / "all"), interrupted(300, tagrover.count, monday, out=tmp_path / "part")
    assert ["port 3 read nothing" in " ".join(run.summary["problems"]) for run in runs] == [True, False]


def job(out, items, handle=lambda item: None, then=lambda: None):
    with new_run(out) as folder:
        done = [(handle(item), item)[1] for item in until_interrupted(items)]
        then()
        write_summary(folder, "test", {"done": done})


def left_by(*arguments, **options):
    with pytest.raises(KeyboardInterrupt) as caught:
        job(*arguments, **options)
    run = getattr(caught.value, "run", None)
    return run and (run.summary["done"], run.partial)


def pressed_before(last):
    yield from range(last)
    press()
    yield last


def test_the_item_at_hand_is_finished_and_the_making_of_one_is_not(tmp_path):
    assert left_by(tmp_path / "a", range(9), lambda item: item == 2 and press()) == ([0, 1, 2], True)
    assert left_by(tmp_path / "b", pressed_before(2)) == ([0, 1], True)


def test_a_press_after_the_last_item_leaves_a_whole_run_and_still_stops_the_caller(tmp_path):
    assert left_by(tmp_path / "run", range(2), then=press) == ([0, 1], False)


def test_a_signal_that_a_launcher_repeats_is_one_press(tmp_path):
    assert left_by(tmp_path / "run", range(9), lambda _: (press(), press())) == ([0], True)


def refuse():
    raise tagrover.InputError("too short")


@pytest.mark.parametrize(
    "options",
    [
        {"items": pressed_before(0)},
        {"items": pressed_before(2), "then": lambda: (time.sleep(0.3), press())},
        {"items": pressed_before(2), "then": refuse},
    ],
    ids=["nothing done", "pressed twice", "too little done"],
)
def test_an_earlier_run_stays_in_place_where_nothing_is_kept(tmp_path, options):
    job(tmp_path / "run", [7])
    assert left_by(tmp_path / "run", **options) is None
    assert [path.name for path in tmp_path.rglob("*")] == ["run", "summary.json"]
    assert tagrover.open_run(tmp_path / "run").summary["done"] == [7]


def test_a_job_inside_another_hands_it_no_part(tmp_path):
    with pytest.raises(KeyboardInterrupt) as caught, new_run(tmp_path / "outer") as folder:
        job(folder / "inner", range(9), lambda _: press())
    assert caught.type is KeyboardInterrupt and not any(tmp_path.iterdir())
