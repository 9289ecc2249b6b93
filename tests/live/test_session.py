"""A live count without ROS: the simulator's frames go straight into a Session."""

import json
import math
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from rosbags.rosbag2 import Reader

import tagrover
from tagrover.errors import InputError
from tagrover.formats.drive import open_drive
from tagrover.formats.recording import LiveRecorder
from tagrover.formats.robot import write_robot
from tagrover.jobs.config import Config
from tagrover.jobs.policies import make_pilot
from tagrover.jobs.rehearse import rehearse
from tagrover.jobs.run import run
from tagrover.live.health import Level, check_count, check_localization
from tagrover.live.logbook import Logbook
from tagrover.live.loops import stopping_on_signals
from tagrover.live.outfit import Outfit
from tagrover.live.session import Mode, Session
from tagrover.live.small_shop import small_shop
from tagrover.localization.monte_carlo import MonteCarloLocalizer
from tagrover.navigation.settings import NavigationSettings
from tagrover.sim import Kidnapping, Simulator
from tagrover.world import NO_READS, STOP, Command, Frame, State

STORE = small_shop()
LATE_KERNELS = """
import gc
from numba.core.registry import CPUDispatcher
from tagrover.jobs.localizers import make_localizer
from tagrover.live.warm_up import warm_up
from tagrover.navigation.pilot import make_policy
from tagrover.rover import Rover
from tagrover.sim import Faults, Kidnapping, Simulator, make_store

def loaded():
    kernels = [each for each in gc.get_objects() if type(each) is CPUDispatcher and ".sim." not in each.__module__]
    return {(each.__name__, signature) for each in kernels for signature in each.signatures}

def localizer(robot, grid, start, tags):
    return make_localizer(robot, grid, tags, None, start, None, 0)

def pilot(robot, grid):
    return make_policy("planner", robot, grid=grid)

store = make_store("aisles", 0)
warm_up(store.robot, localizer, [pilot], True, False)
before = loaded()
simulator = Simulator(store, 0, Faults(people=5, kidnappings=(Kidnapping(step=500),)))
rover = Rover(localizer(store.robot, store.grid, None, store.tags), policy=pilot(store.robot, store.grid))
for _ in range(1000):
    simulator.step(rover.step(simulator.frame).command)
print(*(name for name, _ in loaded() - before))
"""


class Bench:
    """The robot, its clock and its reader. The wall clock plays no part, as scans may be 1,000 s old."""

    fault, total = "", 0

    def __init__(self, out, policy="planner", previous=None, **changes):
        self.simulator, self.deaf, self.clock_error, self.stamp_error = Simulator(STORE), False, 0.0, 0.0
        self._reads = NO_READS

        def make_list(drive, folder, _partial):  # as if whole, so that the guards against faults are what is tested
            grid = drive / "map.yaml" if (drive / "map.yaml").exists() else None
            return tagrover.count(drive, out=folder, map=grid, previous=previous, phase=False)

        def pilot(name):
            return name and (lambda robot, grid: make_pilot(name, robot, Config(), grid=grid))

        def localizer(robot, grid, pose):
            return MonteCarloLocalizer(grid, robot, pose)

        outfit = Outfit(STORE.robot, out, localizer, make_list, pilot(policy), pilot("planner"), grid=STORE.grid)
        self.outfit = replace(
            outfit, **{"start": STORE.start, "navigation": NavigationSettings(stale_s=1000)} | changes
        )
        self.boot()

    def boot(self):
        self.session = Session(self.outfit, self, lambda: self.simulator.frame.time + self.clock_error)

    @property
    def polled(self):
        return () if self.deaf else (1, 2, 3, 4)

    def take(self):
        reads, self._reads = self._reads, NO_READS
        return NO_READS if self.deaf else replace(reads, time=reads.time + self.clock_error)

    def drive(self, steps, command=None):
        for _ in range(steps):
            frame, _ = self.simulator.step(command or self.session.command or STOP)
            self._reads = frame.reads
            self.session.step(Frame(frame.time + self.stamp_error, frame.odom_from_base, scans=frame.scans))
            if self.session.mode == Mode.LISTING:
                break
        return self.simulator.truth.metres

    def result(self):
        self.session.close()
        assert self.session.failure is None
        return self.session.run.summary

    @property
    def from_home(self):
        return math.dist(self.simulator.truth.map_from_base[:2], STORE.start[:2])


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("whole"))
    bench.session.start()
    metres = bench.drive(5000)
    assert bench.result()["found"] >= 0.99 * len(STORE.goods) and not bench.result()["partial"]
    return bench.session.run.folder, metres


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_it_moves_only_while_it_is_asked_to(tmp_path, monkeypatch):
    monkeypatch.setattr("tagrover.live.session._BRAKING_S", 1000)
    bench = Bench(tmp_path / "run")
    assert bench.drive(30) == 0 and bench.session.command is None and not (tmp_path / "run").exists()
    bench.session.start()
    assert bench.drive(60) > 0.5
    for hold, release in [
        (bench.session.pause, bench.session.start),
        (lambda: bench.session.set_bumper(True), lambda: bench.session.set_bumper(False)),
        (lambda: setattr(bench, "clock_error", 2000.0), lambda: setattr(bench, "clock_error", 0.0)),
        (lambda: bench.session.set_emergency_stop(True), lambda: bench.session.set_emergency_stop(False)),
    ]:
        bench.session.start()
        hold()
        assert bench.session.command == STOP and check_count(bench.session).level == Level.WARN
        assert bench.drive(10) == bench.drive(40)
        release()
    assert bench.drive(1) == bench.drive(20)  # releasing the emergency stop starts nothing
    assert bench.result()["partial"]


def test_a_step_that_fails_leaves_a_zero(tmp_path, monkeypatch):
    bench = Bench(tmp_path / "run")
    bench.session.start()
    bench.drive(60)
    assert bench.session.command != STOP
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(bench.session.helm, "decide", lambda *_: (tmp_path / "nothing").read_text())
        bench.drive(1)
    assert bench.session.command == STOP and bench.result()


def test_it_does_not_drive_without_the_safety_layer(tmp_path):
    write_robot(robot := tmp_path / "robot.toml", STORE.robot)
    config = Config(navigation=NavigationSettings(safety=False))
    with pytest.raises(InputError, match="safety layer"):
        run(out=tmp_path / "run", reader="127.0.0.1", robot=robot, policy="planner", config=config)


def test_a_ctrl_c_that_comes_twice_does_not_cut_the_stopping_short(monkeypatch):
    monkeypatch.setattr("tagrover.live.loops._ECHO_S", 1000)
    with stopping_on_signals(stop := threading.Event()):
        handle = signal.getsignal(signal.SIGINT)
        handle(signal.SIGINT, None)
        handle(signal.SIGINT, None)
        assert stop.is_set()
        monkeypatch.setattr("tagrover.live.loops._ECHO_S", -1)
        with pytest.raises(KeyboardInterrupt):
            handle(signal.SIGINT, None)


def test_nohup_is_respected():
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with stopping_on_signals(threading.Event()):
            assert signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    finally:
        signal.signal(signal.SIGHUP, before)


def test_no_file_of_a_recording_is_written_over(tmp_path):
    (kept := tmp_path / "drive_1.mcap").write_text("the first file was deleted")
    with LiveRecorder(tmp_path, STORE.robot) as recorder:
        recorder.write(Frame(1.0))
    assert kept.read_text() == "the first file was deleted" and recorder.path.name == "drive_2.mcap"


def test_a_frame_is_in_the_file_within_a_second(tmp_path, monkeypatch):
    """By a clock that only this test moves."""
    now = [0.0]
    monkeypatch.setattr("tagrover.live.logbook.time", SimpleNamespace(monotonic=lambda: now[0]))
    simulator = Simulator(small_shop())
    logbook = Logbook(tmp_path, simulator.store.robot, None)

    def recorded():
        with suppress(InputError):
            return len(list(open_drive(tmp_path).frames()))

    try:
        logbook.add(simulator.frame, None)
        wait_for(lambda: logbook._unflushed)
        now[0] = 1.0
        wait_for(recorded)
    finally:
        logbook.close()


def test_a_restart_resumes_and_does_not_drive_it_all_again(tmp_path, whole):
    bench = Bench(tmp_path / "run", previous=whole[0])
    bench.session.start()
    first = bench.drive(400)
    found = bench.result()["found"]
    bench.drive(50, STOP)
    bench.boot()
    assert bench.drive(3) == bench.drive(5) and bench.session.locator.estimate.state == State.TRACKING
    bench.session.start()
    total = bench.drive(5000)
    assert bench.result()["found"] >= max(found, 0.99 * len(STORE.goods)) and not bench.result()["partial"]
    assert total - first < 0.85 * whole[1] and bench.from_home < 0.5
    bench.session.start()  # a new count, which keeps the finished one
    bench.drive(50)
    assert bench.result()["partial"] and not json.loads((tmp_path / "run.1/summary.json").read_text())["partial"]


def test_a_saved_pose_is_checked_before_it_is_trusted(tmp_path):
    bench = Bench(tmp_path / "run")
    bench.session.start()
    bench.drive(60)
    bench.result()
    bench.simulator.kidnap(Kidnapping(pose=(7.5, 4.5, 2.5)))
    bench.boot()
    tracked = 0
    for _ in range(120):
        bench.drive(1, STOP)
        if (estimate := bench.session.locator.estimate).state == State.TRACKING:
            tracked += 1
            assert math.dist(estimate.map_from_base[:2], bench.simulator.truth.map_from_base[:2]) < 0.2
    assert tracked


@pytest.mark.parametrize("change", ["old", "from the future", "another map"])
def test_a_count_that_cannot_be_resumed_is_kept_aside(tmp_path, change):
    bench = Bench(tmp_path / "run")
    bench.session.start()
    bench.drive(40)
    bench.result()
    if change != "another map":
        os.utime(tmp_path / "run/drive/drive_0.mcap", (0, 0 if change == "old" else time.time() + 1e6))
    else:
        bench.outfit = replace(bench.outfit, grid=replace(STORE.grid, cells=np.pad(STORE.grid.cells, (0, 1), "edge")))
    bench.boot()
    bench.session.start()
    assert bench.session.note == "started" and (tmp_path / "run.1/drive/drive_0.mcap").exists()
    bench.session.close()


@pytest.mark.parametrize("fault", ["reader", "disk"])
def test_goods_passed_during_a_fault_are_not_missing(tmp_path, whole, fault, monkeypatch):
    """Someone else drives, so the robot goes on along the gondola."""
    bench = Bench(tmp_path / "run", policy=None, previous=whole[0])
    bench.session.start()
    bench.drive(15, Command(0.1, 0))
    with monkeypatch.context() as patch:
        if fault == "disk":
            patch.setattr(LiveRecorder, "flush", lambda _: open("/dev/full", "wb", 0).write(b"x"))  # noqa: PTH123, SIM115
            wait_for(lambda: bench.session.logbook.fault)
        bench.deaf = fault == "reader"
        assert bench.drive(120, Command(0.5, 0)) > 5
        assert fault == "reader" or bench.session.note == "cannot record: No space left on device"
    wait_for(lambda: not bench.session.logbook.fault)
    bench.deaf = False
    bench.drive(5, STOP)
    summary, frames = bench.result(), list(open_drive(tmp_path / "run/drive").frames())
    assert summary["missing"] == 0 and summary["unchecked"] > 30
    assert "reader_down" in (tmp_path / "run/events.csv").read_text()
    assert sum(bool(frame.scans) for frame in frames) == (20 if fault == "disk" else 140)


def test_goods_passed_before_a_dead_link_is_noticed_are_not_missing(tmp_path, whole):
    bench = Bench(tmp_path / "run", previous=whole[0])
    bench.session.start()
    bench.drive(250)
    bench.take = lambda: NO_READS
    bench.drive(15)  # 1.5 keep-alive periods, in which it still counts as listening
    bench.deaf = True
    bench.drive(20)
    assert bench.result()["missing"] == 0 and bench.result()["unchecked"] > 0


def test_goods_that_are_gone_are_missing(tmp_path, whole):
    bench = Bench(tmp_path / "run", previous=whole[0])
    bench.simulator = Simulator(replace(STORE, goods=STORE.goods[np.arange(len(STORE.goods)) % 10 > 0]))
    bench.session.start()
    bench.drive(5000)
    assert 6 <= bench.result()["missing"] <= 12


def test_a_learned_policy_that_runs_out_of_patience_leaves_a_partial_count(tmp_path):
    config = Config.parse({"learning": {"patience_s": 0.5}})
    bench = Bench(tmp_path / "run", make_pilot=lambda robot, grid: make_pilot("cmrm", robot, config, grid=grid))
    bench.session.start()
    bench.drive(200, STOP)
    assert "not all swept" in bench.result()["outcome"] and bench.result()["partial"]


@pytest.mark.parametrize("policy", ["planner", "random"])
def test_a_low_battery_sends_it_home(tmp_path, policy):
    bench = Bench(tmp_path / "run", policy)
    bench.session.start()
    for charge in math.nan, 55.0, 0.9:
        bench.session.set_battery(charge)
        bench.drive(40)
    assert bench.from_home > 1
    bench.session.set_battery(0.15)
    bench.drive(2000)
    assert bench.from_home < 0.5 and (bench.result()["outcome"], bench.result()["partial"]) == (
        "the battery is low",
        True,
    )
    with pytest.raises(InputError, match="battery"):
        bench.session.start()


def test_reads_keep_their_place_when_clocks_jump_or_differ(tmp_path):
    bench = Bench(tmp_path / "run", policy=None)
    bench.session.start()
    for bench.stamp_error, bench.clock_error in (0, 0), (-1000, -1000), (-1000, 5e7), (-1000.35, 5e7 - 0.35):
        bench.drive(30, Command(0.4, 0))
    bench.result()
    frames = [frame for frame in open_drive(tmp_path / "run/drive").frames() if frame.scans]
    assert len(frames) == 117 and (np.diff([frame.time for frame in frames]) > 0.01).all()
    assert all(abs(frame.reads.time - frame.time).max(initial=0) < 0.5 for frame in frames)


def test_without_a_map_it_makes_one_and_can_resume(tmp_path):
    bench = Bench(tmp_path / "run", grid=None, maps_itself=True)
    bench.session.start()
    bench.drive(150)
    bench.result()
    bench.drive(10, STOP)
    bench.boot()
    bench.session.start()
    bench.drive(50)
    estimate = bench.session.locator.estimate
    assert bench.session.note == "resumed" and bench.result()["placed"] > 30
    assert math.dist(estimate.map_from_base[:2], bench.simulator.truth.map_from_base[:2]) < 0.2


def test_a_map_may_come_late_but_not_change_a_count(tmp_path):
    bench = Bench(tmp_path / "run", grid=None)
    bench.drive(3)
    assert check_localization(bench.session).message == "waiting for the map"
    with pytest.raises(InputError, match="no map"):
        bench.session.start()
    bench.session.set_map(STORE.grid)
    with pytest.raises(InputError, match="off the map"):
        bench.session.locator.suggest(np.array([50.0, 0, 0]))
    bench.session.start()
    bench.session.set_map(other := replace(STORE.grid, cells=np.pad(STORE.grid.cells, (0, 1), "edge")))
    bench.drive(40)
    assert bench.session.locator.grid is STORE.grid and bench.result()
    bench.session.tick()
    assert bench.session.locator.grid is other


def test_other_tools_open_the_recording(whole):
    with Reader(whole[0] / "drive") as bag:
        counts = Counter(connection.topic for connection, _, _ in bag.messages())
    assert counts["/map"] == 1 and counts["/amcl_pose"] == counts["/scan"] == counts["/odom"] <= counts["/cmd_vel"]


def test_no_kernel_is_left_to_compile_while_the_robot_drives():
    """In a new process, which has loaded none."""
    done = subprocess.run([sys.executable, "-c", LATE_KERNELS], capture_output=True, text=True, check=True)
    assert done.stdout.split() == []


def test_a_recording_cut_anywhere_gives_its_start(tmp_path, whole):
    drive = shutil.copytree(whole[0] / "drive", tmp_path / "drive")
    all_of_it = [frame.estimate for frame in open_drive(drive).frames()]
    os.truncate(drive / "drive_0.mcap", (drive / "drive_0.mcap").stat().st_size * 3 // 4)
    start = [frame.estimate for frame in open_drive(drive).frames()]
    assert 0 < len(start) < len(all_of_it)
    assert all(
        (ours.map_from_base == theirs.map_from_base).all() for ours, theirs in zip(start, all_of_it, strict=False)
    )


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"policy": "planner"}, "--policy: needs --reader"),
        ({"reader": "127.0.0.1"}, "--reader: needs --out"),
        ({"reader": "127.0.0.1", "out": "run", "policy": "planner"}, "give a robot file"),
        ({"reader": "127.0.0.1", "out": "run", "previous": "run"}, "--previous: lies in --out"),
        ({"reader": "127.0.0.1", "out": "run", "keep_out": "run/mask.yaml"}, "--keep-out: lies in --out"),
        ({"reader": "127.0.0.1", "out": "run", "config": "run/live.toml"}, "--config: lies in --out"),
        ({"reader": "127.0.0.1", "out": "run", "policy": "run"}, "--policy: lies in --out"),
        ({"reader": "127.0.0.1", "out": "."}, "holds files that are not a run"),
        ({"reader": "127.0.0.1", "out": "run", "ros": False, "tour": True}, "does not go with --tour"),
        ({"ros_args": ["--mpa", "map.yaml"]}, "no such option: --mpa"),
        ({}, "needs ROS 2"),
    ],
)
def test_wrong_flags_are_refused_before_anything_starts(flags, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "rclpy", None)
    (tmp_path / "notes.txt").touch()
    with pytest.raises(InputError, match=cause):
        run(**flags)


def test_a_rehearsal_does_not_set_its_own_input_aside(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "rclpy", None)
    (config := tmp_path / "live.toml").write_text("[live]\nbattery_low = 0.3\n")
    with pytest.raises(InputError, match="--config: lies in --out"):
        rehearse(out=tmp_path, config=config)
