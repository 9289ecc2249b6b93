import json

import numpy as np
import pytest
from report.browser import chromium, open_page  # noqa: F401

import tagrover
from tagrover.formats.model import read_model
from tagrover.formats.tum import read_tum
from tagrover.geometry import interpolate_poses
from tagrover.world import Antenna


def mean_error(run, reference):
    (times, poses), (known_times, known) = read_tum(run.folder / "trajectory.tum"), read_tum(reference)
    during = (times > known_times[0] + 15) & (times < known_times[-1])
    return np.hypot(*(poses - interpolate_poses(times, known_times, known))[during, :2].T).mean()


def test_the_planner_makes_the_drive_and_the_report_shows_the_result(tmp_path, cli, open_page):  # noqa: F811
    drive = tagrover.simulate(out=tmp_path / "drive", store="lab", policy="calibration", known_map=True)
    flags = "--map", drive.folder / "map.yaml", "--tags", drive.folder / "truth-tags.csv"
    done = cli("calibrate", drive.folder, *flags, "--out", tmp_path / "model")
    assert "samples of 51 tags" in done.stdout
    start = drive.summary["start"]
    run = tagrover.localize(drive.folder, model=tmp_path / "model", start=start, out=tmp_path / "run")
    assert mean_error(run, drive.folder / "truth.tum") < 0.15
    page = open_page(tmp_path / "model" / "report.html")
    assert page.locator(".plot .main-svg").count() >= 6
    assert "Reliability" in page.inner_text("body")


def test_a_fixed_setup_table_becomes_a_model(tmp_path):
    (tmp_path / "rates.csv").write_text("x,y,rate\n0,-1,1\n0,1,1\n4,-1,0\n4,1,0\n")
    model = read_model(tagrover.calibrate(fixed_setup=tmp_path / "rates.csv", out=tmp_path / "model").folder)
    assert model.chance_at(Antenna(port=1), np.array([[1, 0.5, 0], [1, 2, 0]])) == pytest.approx([0.75, 0], abs=1e-3)


def test_what_is_missing_is_named_and_nothing_is_written(tmp_path):
    drive, robot = tmp_path / "drive", tmp_path / "robot.toml"
    drive.mkdir()
    robot.write_text("[[antenna]]\nport = 1\n")
    (drive / "odometry.tum").write_text("1 0 0 0 0 0 0 1\n2 1 0 0 0 0 0 1\n")

    def refuses(cause, *drives, **options):
        with pytest.raises(tagrover.InputError, match=cause):
            tagrover.calibrate(drives, out=tmp_path / "model", **options)
        assert not (tmp_path / "model").exists()

    refuses("needs a drive")
    refuses("method", drive, method="best")
    refuses("neither trusted poses nor lidar", drive, robot=robot)
    (drive / "odometry.tum").rename(drive / "poses.tum")
    refuses("--robot", drive)
    refuses("no tag reads", drive, robot=robot)
    (drive / "reads.csv").write_text("time,epc,antenna\n1.5,E200001A041102531040E41E,1\n")
    refuses("too poor", drive, robot=robot)


def test_real_drives(data, tmp_path):
    shelves = data / "rfid" / "shelves"
    files = {"robot": shelves / "robot.toml", "tags": shelves / "tags.csv"}
    model = tagrover.calibrate([shelves / "drive12", shelves / "drive13"], out=tmp_path / "model", **files)
    assert {finding["kind"] for finding in model.summary["findings"]} == {"survey"}
    start = json.loads((shelves / "drive15" / "case.json").read_text())["start"]
    run = tagrover.localize(shelves / "drive15", model=model.folder, start=start, out=tmp_path / "run", **files)
    assert mean_error(run, shelves / "drive15" / "poses.tum") < 0.16
