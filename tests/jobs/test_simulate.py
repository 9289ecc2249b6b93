import csv
import json

import numpy as np
import pytest

import tagrover
from tagrover.formats.drive import open_drive
from tagrover.formats.tags import read_tags
from tagrover.formats.tum import read_tum
from tagrover.jobs.replay import replay
from tagrover.localization.slam import ScanMatchingLocalizer
from tagrover.sim import Faults, Kidnapping, Outage
from tagrover.world import Command


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    faults = Faults(kidnappings=[Kidnapping(step=200, distance_m=(2, 3))], outages=[Outage(step=50, steps=20)])
    out = tmp_path_factory.mktemp("simulated") / "drive"
    return tagrover.simulate(out=out, store="lab", seed=4, known_map=True, faults=faults, step_limit=400)


def test_a_replay_with_the_same_seed_gives_identical_estimates(recorded, tmp_path):
    drive = recorded.folder
    again = tagrover.localize(drive, out=tmp_path, map=drive / "map.yaml", start=recorded.summary["start"], seed=4)
    assert (again.folder / "estimates.csv").read_bytes() == (drive / "estimates.csv").read_bytes()


def test_so_does_a_replay_with_no_map(tmp_path):
    run = tagrover.simulate(out=tmp_path / "drive", store="lab", step_limit=150)
    drive = open_drive(run.folder, robot=None)
    replay(drive, ScanMatchingLocalizer(np.array(run.summary["start"]), drive.robot)).write(tmp_path)
    assert (tmp_path / "estimates.csv").read_bytes() == (run.folder / "estimates.csv").read_bytes()


def test_the_truth_lies_beside_the_drive_and_not_in_it(recorded):
    drive = open_drive(recorded.folder, robot=None)
    frames = list(drive.frames())
    times, poses = read_tum(recorded.folder / "truth.tum")
    read = {frame.reads.epcs.names[tag] for frame in frames for tag in frame.reads.tag}
    assert not drive.has_poses
    assert len(frames) == len(times) == recorded.summary["steps_total"] + 1
    assert sum(frame.polled == () for frame in frames) == 20
    assert recorded.summary["kidnapped_at"] == [frames[200].time]
    assert np.hypot(*(poses[200] - poses[199])[:2]) > 1.9
    assert read <= set(read_tags(recorded.folder / "truth-tags.csv").epcs.names)
    assert len(read) == round(51 * recorded.summary["scanned"])


def test_evaluate_gives_the_same_episodes_on_any_number_of_workers(cli, recorded, tmp_path):
    flags = "--store", recorded.folder / "map.yaml", "--goods", 60, "--fault", "people", "--fault", "wheel-slip"
    tables = []
    for workers in 1, 2:
        out = tmp_path / str(workers)
        done = cli("evaluate", *flags, "--episodes", 2, "--step-limit", 60, "--workers", workers, "--out", out)
        with (out / "episodes.csv").open() as file:
            tables.append([row | {"decision_ms_p99": ""} for row in csv.DictReader(file)])
    summary = json.loads((out / "summary.json").read_text())
    assert tables[0] == tables[1]
    assert summary["scanned"] == pytest.approx(np.mean([float(row["scanned"]) for row in tables[0]]), abs=1e-6)
    assert summary["scanned_ci95"][0] <= summary["scanned"] <= summary["scanned_ci95"][1]
    assert summary["steps_total"] == 60
    assert summary["settings"]["known_map"]
    assert summary["settings"]["simulator"]["faults"]["people"] == 10
    assert "Collisions" in done.stdout


def test_it_says_what_it_left(cli, tmp_path):
    done = cli("simulate", "--store", "lab", "--step-limit", 5, "--out", tmp_path)
    longest = json.loads((tmp_path / "summary.json").read_text())["unreached"][0]
    line = f"Gap: {longest['length_m']:g} m around {longest['x']:.1f},{longest['y']:.1f} (not yet visited)"
    assert line in done.stdout
    assert line in (tmp_path / "report.html").read_text()


def test_two_lidars_need_two_names(tmp_path):
    lidars = "[[lidar]]\nfield_deg = 200\n[[lidar]]\nfield_deg = 200\nyaw_deg = 180\n"
    (robot := tmp_path / "robot.toml").write_text(f"{lidars}[[antenna]]\nport = 1\n")
    with pytest.raises(tagrover.InputError, match="same `name`"):
        tagrover.simulate(out=tmp_path / "run", store="lab", robot=robot)
    robot.write_text(f'{lidars}name = "rear"\n[[antenna]]\nport = 1\n')
    assert tagrover.simulate(out=tmp_path / "run", store="lab", robot=robot, step_limit=100).summary["metres"] > 0.5


class Charging:
    done = False

    def __init__(self, robot, grid, seed):
        pass

    def decide(self, frame, estimate):
        return Command(0.5, 0)


@pytest.mark.parametrize("safety", [True, False])
def test_ones_own_policy_runs_under_the_safety_layer(safety, tmp_path):
    run = tagrover.evaluate(out=tmp_path, policy=Charging, store="lab", episodes=1, step_limit=300, safety=safety)
    assert (run.summary["collisions"] == 0) == safety
    assert run.summary["collisions_ci95"] is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"store": "mall"}, "one of the stores"),
        ({"policy": "smart"}, "lawnmower"),
        ({"faults": ["fire"]}, "reader-outage"),
        ({"faults": "fire"}, "'fire'"),
        ({"episodes": 0}, "--episodes"),
        ({"workers": 0}, "workers"),
        ({"step_limit": -1}, "--step-limit"),
        ({"step_limit": 0, "policy": "random"}, "never done"),
        ({"goods": 5}, "floor plan"),
        ({"goods": 10**11}, "limit"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(options, message, tmp_path):
    with pytest.raises(tagrover.InputError, match=message):
        tagrover.evaluate(out=tmp_path / "run", **options)
    assert not list(tmp_path.iterdir())
