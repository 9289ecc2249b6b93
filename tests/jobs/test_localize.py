"""`localize` and `map`, through the command line and the API."""

import csv
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from floorplans import circle, drive, office

import tagrover
from tagrover.formats.map_server import write_map
from tagrover.formats.recording import BagRecorder
from tagrover.formats.tum import read_tum
from tagrover.geometry import align, between, compose
from tagrover.world import Robot

POSES = np.vstack([circle(230), circle(20, start=0.5)])
START = ",".join(map(str, POSES[0]))
MRPT_MEAN_ERROR = {"intel": 0.057, "csail": 0.041, "fhw": 0.050, "freiburg-079": 0.50}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A map, a clean bag, and one with a kidnapping at its 230th scan."""
    folder = tmp_path_factory.mktemp("site")
    write_map(folder / "map.yaml", office())
    for name, count in ("clean", 230), ("kidnapped", 250):
        with BagRecorder(folder / name, Robot()) as recorder:
            for frame in drive(office(), POSES[:count], [between(*circle(2))] * (count - 1)):
                recorder.write(frame)
    return folder


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def score(data, case, run):
    command = sys.executable, data.parent / "tools/score.py", "lidar", case, run.folder
    return json.loads(subprocess.check_output(command))


def test_the_command_writes_a_whole_run_folder(cli, site, tmp_path):
    done = cli("localize", site / "kidnapped", "--map", site / "map.yaml", "--start", START, "--out", tmp_path / "run")
    assert done.stdout.rstrip().endswith("report.html")
    times, poses = read_tum(tmp_path / "run/trajectory.tum")
    assert abs(between(POSES, poses)).max() < 0.05
    assert [float(row["time"]) for row in rows(tmp_path / "run/estimates.csv")] == pytest.approx(times)
    events = [(row["kind"], float(row["time"])) for row in rows(tmp_path / "run/events.csv")]
    assert events == [("kidnapped", times[230]), ("lost", times[230]), ("recovered", times[231])]
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert summary["format_version"] == 1
    assert 0 < summary["step_ms_median"] <= summary["step_ms_p99"]


def test_flags_beat_the_settings_file(site, tmp_path):
    (tmp_path / "settings.toml").write_text("[localization]\nparticles = 50\nbeams = 30\n")
    run = tagrover.localize(
        site / "clean", map=site / "map.yaml", config=tmp_path / "settings.toml", particles=80, out=tmp_path / "run"
    )
    assert (run.summary["settings"]["particles"], run.summary["settings"]["beams"]) == (80, 30)


def test_a_threshold_fitted_on_a_clean_drive_finds_the_kidnapping(site, tmp_path):
    options = {"map": site / "map.yaml", "start": POSES[0], "detector": "dtw-2d"}
    fitted = tagrover.localize(site / "clean", false_alarm_rate=0.005, out=tmp_path / "fit", **options)
    threshold = fitted.summary["fitted_threshold"]
    run = tagrover.localize(site / "kidnapped", threshold=threshold, out=tmp_path / "run", **options)
    assert [row["time"] for row in rows(run.folder / "events.csv") if row["kind"] == "kidnapped"] == ["123.000000"]


def test_a_built_map_localizes_a_drive(cli, site, tmp_path):
    cli("map", site / "clean", "--start", START, "--out", tmp_path / "map")
    assert not json.loads((tmp_path / "map/summary.json").read_text())["problems"]
    run = tagrover.localize(site / "kidnapped", map=tmp_path / "map", out=tmp_path / "run")
    assert abs(between(POSES, read_tum(run.folder / "trajectory.tum")[1])).max() < 0.08


def test_a_map_that_its_own_scans_do_not_fit_says_so(tmp_path):
    with BagRecorder(tmp_path / "drive", Robot()) as recorder:
        for frame, pose in zip(drive(office(), POSES[:150], mounts=[(0.0, 0.0, 0.8)]), POSES, strict=False):
            unturned = replace(frame.scans[0], base_from_lidar=np.zeros(3))
            recorder.write(replace(frame, scans=(unturned,), map_from_base=pose))
    summary = tagrover.build_map(tmp_path / "drive", out=tmp_path / "map").summary
    assert summary["misfit_scans"] > 0.5
    assert "do not fit the finished map" in summary["problems"][0]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--start", "1,2"], "three numbers"),
        (["--start", "1,2,nan"], "finite"),
        (["--start", "1,2,90"], "radians"),
        (["--start", "-50,2,0"], "off the map"),
        (["--particles", "0"], "particles"),
        (["--detector", "magic"], "dtw-2d"),
        (["--false-alarm-rate", "5"], "between 0 and 1"),
        (["--config", "absent.toml"], "absent.toml"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(cli, site, tmp_path, flags, cause):
    done = cli("localize", site / "clean", "--map", site / "map.yaml", "--out", tmp_path / "run", *flags, status=2)
    assert cause in done.stderr
    assert done.stderr.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_help_imports_nothing_heavy():
    program = "import sys, tagrover.cli.app; print(*{'numpy', 'numba', 'pydantic', 'torch'} & set(sys.modules))"
    assert not subprocess.check_output([sys.executable, "-c", program]).strip()


@pytest.mark.parametrize("site_name", MRPT_MEAN_ERROR)
@pytest.mark.parametrize("case_name", ["track", "kidnap-far", "kidnap-near"])
def test_real_logs(data, tmp_path, site_name, case_name):
    case = data / "lidar" / site_name / case_name
    start = json.loads((case / "case.json").read_text())["start"]
    run = tagrover.localize(case / "drive.log.gz", map=case.parent / "map.yaml", start=start, out=tmp_path)
    figures = score(data, case, run)
    assert figures["false_alarms"] <= 1
    assert figures["tracking_but_wrong"] < 0.005
    if case_name == "track":
        assert min(figures["localized"], figures["says_tracking"]) >= 0.995
        assert figures["mean"] <= MRPT_MEAN_ERROR[site_name]
    else:
        assert min(figures["detected"], figures["recovered"]) >= 29


@pytest.mark.parametrize(("bag", "pose"), [("point1", (3.96, -2.30, 0.80)), ("point2", (3.15, -2.99, 1.45))])
def test_a_standing_robot_finds_itself_on_its_own_map_only(data, tmp_path, bag, pose):
    folder = data / "bags/waterloo"
    right = tagrover.localize(folder / bag, map=folder / "map_maze_2.yaml", out=tmp_path / "right").summary
    assert right["last_state"] == "tracking"
    assert right["last_pose"] == pytest.approx(pose, abs=0.05)
    assert (
        tagrover.localize(folder / bag, map=folder / "map_maze_1.yaml", out=tmp_path / "wrong").summary["tracking"] == 0
    )


def test_a_real_bag_localizes_on_its_map(data, tmp_path):
    folder = data / "bags/olin"
    bag, grid = folder / "macfirst_floor_take_2", folder / "mac_1st_floor_9_23.yaml"
    summary = tagrover.localize(bag, map=grid, start=(6.43, -8.90, 1.71), out=tmp_path).summary
    assert summary["tracking"] > 0.98
    assert summary["fit_median"] > 0.85


def test_a_map_from_one_real_drive_localizes_the_other(data, tmp_path):
    first, second = data / "bags/birmingham/trace0.bag", data / "bags/birmingham/trace1"
    built = tagrover.build_map(first, out=tmp_path / "first")
    run = tagrover.localize(second, map=built.folder / "map.yaml", out=tmp_path / "run")
    assert run.summary["tracking"] > 0.7  # it starts in a corridor that fits twice, and later leaves the map
    assert run.summary["kidnappings"] == 0
    # Matching the second drive's scans to each other gives its path independently of the first drive.
    own = read_tum(tagrover.build_map(second, out=tmp_path / "second").folder / "trajectory.tum")[1]
    tracking = [row["state"] == "tracking" for row in rows(run.folder / "estimates.csv")]
    found, own = read_tum(run.folder / "trajectory.tum")[1][tracking], own[tracking]
    assert np.hypot(*between(found, compose(align(found, own), own))[:, :2].T).mean() < 0.2
