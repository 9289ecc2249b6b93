import signal

import numpy as np
import pytest
from formats.bags import START, Bag
from hypothesis import given
from hypothesis import strategies as st

import tagrover
from tagrover.errors import InputError
from tagrover.formats.commands import read_commands
from tagrover.formats.robot import write_robot
from tagrover.jobs.config import Config
from tagrover.learning.actions import carry_out, teacher_actions
from tagrover.learning.demonstration import Demonstration, DemonstrationLog
from tagrover.learning.paper.observer import Observer
from tagrover.learning.senses import Senses
from tagrover.learning.settings import ModelSettings
from tagrover.sim import side_reading_robot
from tagrover.world import Command, Estimate, Frame, Scan

ROBOT = side_reading_robot()


def send_twist(bag, at, linear, angular=0.0, topic="/cmd_vel", stamped=False):
    vectors = (bag._new("geometry_msgs/Vector3", *each) for each in ((linear, 0.0, 0.0), (0.0, 0.0, angular)))
    twist = bag._new("geometry_msgs/Twist", *vectors)
    bag.send(topic, at, bag._new("geometry_msgs/TwistStamped", bag._header("", 0), twist) if stamped else twist)


def first_episode(run):
    return Demonstration.read(run.folder / "episodes" / "000000.npz")


def test_a_recorded_bag_gives_the_episode_that_was_driven(cli, tmp_path):
    drive = tagrover.simulate(out=tmp_path / "drive", seed=3, step_limit=200)
    direct = first_episode(tagrover.demonstrate(out=tmp_path / "direct", seed=3, episodes=1, step_limit=200))
    assert "1 episode(s), of 201 steps" in cli("demonstrate", drive.folder, "--out", tmp_path / "imported").stdout
    imported = Demonstration.read(tmp_path / "imported" / "episodes" / "000000.npz")
    np.testing.assert_array_equal(imported.command, direct.command)
    np.testing.assert_array_equal(imported.read_tag, direct.read_tag)
    ours, theirs = (teacher_actions(each, np.arange(100), ModelSettings()) for each in (imported, direct))
    assert np.abs(theirs).max() > 0.5
    np.testing.assert_allclose(ours, theirs, atol=0.05)


def test_a_bag_may_be_named_by_its_metadata(tmp_path):
    drive = tagrover.simulate(out=tmp_path / "drive", store="lab", step_limit=30)
    assert tagrover.demonstrate(drive.folder / "metadata.yaml", out=tmp_path / "demos").summary["steps"] == 31


@pytest.mark.parametrize(("kind", "stamped"), [("ros1", False), ("sqlite3", True), ("mcap", False)])
def test_commands_are_put_on_the_scans_clock_and_expire(kind, stamped, tmp_path):
    with Bag(tmp_path, kind) as bag:
        for step in range(30):
            bag.scan(START + step / 10, stamp=500 + step / 10)
            send_twist(bag, START + step / 10, 9.0, topic="/measured_speed")
            if step < 10:
                send_twist(bag, START + step / 10 + 0.01, step / 10, -0.5, "/robot/cmd_vel", stamped)
    commands = read_commands(bag.path, "/scan")
    assert [commands.at(time) for time in (500.0, 500.35, 501.2, 502.0)] == [
        None,
        Command(0.3, -0.5),
        Command(0.9, -0.5),
        None,
    ]
    assert read_commands(bag.path, "/scan", "measured_speed").at(502.0) == Command(9.0, 0.0)


@pytest.mark.parametrize(
    ("topics", "speed", "with_robot", "cause"),
    [
        ((), 1.0, True, "no velocity commands"),
        (("/a/cmd_vel", "/b/cmd_vel"), 1.0, True, "--command-topic: /a/cmd_vel, /b/cmd_vel"),
        (("/cmd_vel",), 1.0, False, "antennas"),
        (("/cmd_vel",), 0.0, True, "no command to move"),
    ],
)
def test_a_bag_that_cannot_teach_is_refused(topics, speed, with_robot, cause, tmp_path):
    with Bag(tmp_path) as bag:
        bag.drive()
        for topic in topics:
            send_twist(bag, START + 0.5, speed, topic=topic)
    write_robot(tmp_path / "body.toml", ROBOT)
    with pytest.raises(InputError, match=cause):
        tagrover.demonstrate(bag.path, out=tmp_path / "demos", robot=tmp_path / "body.toml" if with_robot else None)


def test_an_interrupted_collection_keeps_its_episodes(tmp_path):
    def interrupt(task, share):
        if share > 0.5:
            raise KeyboardInterrupt

    options = {"out": tmp_path / "demos", "episodes": 3, "step_limit": 10, "workers": 1, "config": Config()}
    with pytest.raises(KeyboardInterrupt):
        tagrover.demonstrate(progress=interrupt, **options)
    written = next(tmp_path.glob(".*/000000.npz")).stat().st_mtime_ns
    assert tagrover.demonstrate(**options).summary["steps"] == 33
    assert (tmp_path / "demos" / "episodes" / "000000.npz").stat().st_mtime_ns == written
    assert [each.name for each in tmp_path.iterdir()] == ["demos"]


def test_a_failure_after_the_last_episode_loses_none_and_a_damaged_one_is_driven_again(tmp_path, monkeypatch):
    (out := tmp_path / "demos").mkdir()
    options = {"out": out, "episodes": 2, "step_limit": 10, "workers": 1}
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr("tagrover.jobs.demonstrate.write_summary", lambda *_: out.read_text())
        tagrover.demonstrate(**options)
    first, second = sorted(out.glob(".*/*.npz"))
    written = first.stat().st_mtime_ns
    second.write_bytes(b"")
    assert tagrover.demonstrate(**options).summary["steps"] == 22
    assert (out / "episodes" / first.name).stat().st_mtime_ns == written
    assert {each.name for each in out.iterdir()} == {"episodes", "report.html", "summary.json"}


def test_ctrl_c_among_bags_keeps_those_that_are_imported(tmp_path, monkeypatch):
    bags = [tagrover.simulate(out=tmp_path / name, store="lab", step_limit=30).folder for name in "ab"]
    monkeypatch.setattr(
        "tagrover.jobs.demonstrate.read_commands",
        lambda bag, *rest: signal.raise_signal(signal.SIGINT) if bag.name == "b" else read_commands(bag, *rest),
    )
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(tagrover.Interrupted) as caught:
        tagrover.demonstrate(bags, out=tmp_path / "demos", workers=1)
    signal.signal(signal.SIGINT, before)
    assert caught.value.run.partial and len(first_episode(caught.value.run)) == 31


def test_by_default_it_drives_other_stores_than_evaluate(tmp_path):
    run = tagrover.demonstrate(out=tmp_path / "demos", episodes=1, step_limit=1)
    assert run.summary["settings"]["seed"] >= 1000


def test_a_damaged_or_newer_episode_is_named(tmp_path):
    np.savez(tmp_path / "newer.npz", version=99)
    (tmp_path / "cut.npz").write_bytes((tmp_path / "newer.npz").read_bytes()[:60])
    for name, cause in ("newer.npz", "newer tagrover"), ("cut.npz", "damaged"):
        with pytest.raises(InputError, match=cause):
            Demonstration.read(tmp_path / name)


@given(st.floats(0.1, 0.5), st.floats(-0.6, 0.6).filter(lambda turn: abs(turn) > 0.01))
def test_carrying_out_a_teachers_action_turns_as_the_teacher_did(speed, turn):
    log, radius = DemonstrationLog(ROBOT), speed / turn
    for step in range(100):
        time, yaw = step / 10, turn * step / 10
        pose = np.array([radius * np.sin(yaw), radius * (1 - np.cos(yaw)), yaw])
        log.add(Frame(time), Estimate(time, pose, np.eye(3)), None if step == 62 else Command(speed, turn))
    for kind in "velocity", "waypoint":
        settings = ModelSettings(action=kind)
        sound, interrupted, last = teacher_actions(log.demonstration(), np.array([5, 60, 98]), settings)
        assert np.isnan([interrupted, last]).all()
        command = carry_out(sound, np.zeros(3), np.zeros(3), ROBOT, settings)
        assert command.angular * turn > 0
        assert command.linear > 0
        if kind == "velocity":
            assert (command.linear, command.angular) == pytest.approx((speed, turn))


def test_the_pictures_are_centred_on_the_robot_and_turn_with_it():
    ranges = np.full(360, 11.0, np.float32)
    ranges[85:96] = 2.0  # something 2 m to the left
    frame = Frame(0.0, scans=(Scan(ranges, 0.0, np.pi / 180, 12.0),))
    for pose in [0.0, 0.0, 0.0], [7.0, -3.0, 2.0]:
        observer = Observer(Senses(ROBOT), ModelSettings(views_m=(6.4,)))
        observation = observer.observe(frame, Estimate(0.0, np.array(pose), np.eye(3)))
        left, ahead = np.argwhere(observation.pictures[0, 0] == 0).mean(axis=0)
        assert (left, ahead) == pytest.approx((31.5 + 20, 31.5), abs=1.5)
        assert abs(observation.raw.argmax() - 16) <= 1
        assert observer.observe(Frame(0.1), Estimate(0.1, np.array(pose), np.eye(3))) is None


def test_a_run_may_have_the_name_of_its_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runs = [tagrover.demonstrate(out="lab", store="lab", episodes=1, step_limit=5) for _ in range(2)]
    assert runs[1].summary["earlier_run"].endswith("lab.1")
