"""Several drives or episodes at once, and Ctrl-C among them."""

import os
import signal
import subprocess
import sys
from contextlib import chdir

import pytest

import tagrover
from tagrover.evaluation.parallel import parallel_map
from tagrover.live.small_shop import small_shop

PRESSED_IN_THE_THIRD_EPISODE = """
import os, signal, sys, time, tagrover
from tagrover.navigation.pilot import make_policy

def policy(robot, grid, seed):
    while seed >= 2:
        time.sleep(0.1)
    return make_policy("random", robot, seed=seed)

def progress(task, share):
    if share == 0.5:
        os.killpg(0, signal.SIGINT)  # as a terminal does

signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    tagrover.evaluate(out=sys.argv[1], policy=policy, episodes=4, step_limit=9, workers=2, progress=progress)
except tagrover.Interrupted as interrupted:
    print(interrupted.run.partial, interrupted.run.summary["episodes"])
"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    for seed, name in enumerate(["a/drive", "b/drive"]):
        tagrover.simulate(out=folder / name, store=small_shop(), known_map=True, step_limit=400, seed=seed)
    (folder / "empty").mkdir()
    return folder


@pytest.fixture
def pressed_in_the_second_drive():
    """A `progress` that presses Ctrl-C."""
    finished = []

    def progress(task, share):
        if task == "Replaying the drive" and share == 1:
            finished.append(task)
        elif task == "Replaying the drive" and share > 0.3 and len(finished) == 1:
            finished.append(task)
            signal.raise_signal(signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield progress
    signal.signal(signal.SIGINT, before)


def test_each_drive_is_localized_as_it_would_be_alone_and_a_bad_one_is_named(shop, tmp_path, cli):
    with chdir(shop):
        flags = "--map", "a/drive/map.yaml", "--workers", 1, "--out", tmp_path / "all"
        done = cli("localize", "a/drive", "empty", "b/drive", *flags)
        alone = tagrover.localize("b/drive", map="a/drive/map.yaml", out=tmp_path / "one")
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["Drive", "1-drive", "3-drive", "Report:"]
    assert "2-empty is left out" in done.stderr
    assert (tmp_path / "all/3-drive/estimates.csv").read_bytes() == (alone.folder / "estimates.csv").read_bytes()
    assert tagrover.open_run(tmp_path / "all").summary["drives"]["3-drive"]["tracking"] == alone.summary["tracking"]


@pytest.mark.parametrize(
    ("options", "cause"), [({"start": (1, 1, 0)}, "--start: goes with one drive"), ({}, "nothing to localize on")]
)
def test_what_is_wrong_for_all_drives_is_an_error(options, cause, shop, tmp_path):
    with pytest.raises(tagrover.InputError, match=cause):
        tagrover.localize([shop / "a/drive", shop / "b/drive"], out=tmp_path / "run", workers=1, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("verb", "kept"), [("localize", "1-drive/estimates.csv"), ("count", "drive-2"), ("calibrate", "model.json")]
)
def test_ctrl_c_keeps_the_drives_so_far(verb, kept, shop, tmp_path, pressed_in_the_second_drive):
    drives, options = [shop / "a/drive", shop / "b/drive"], {"map": shop / "a/drive/map.yaml", "workers": 1}
    with pytest.raises(tagrover.Interrupted) as caught:
        getattr(tagrover, verb)(drives, out=tmp_path / "run", progress=pressed_in_the_second_drive, **options)
    assert caught.value.run.partial and (tmp_path / "run" / kept).exists()


def test_ctrl_c_keeps_the_finished_episodes_and_ends_the_workers(tmp_path):
    command = [sys.executable, "-c", PRESSED_IN_THE_THIRD_EPISODE, tmp_path / "run"]
    done = subprocess.run(command, capture_output=True, text=True, start_new_session=True, timeout=600, check=False)
    assert (done.stdout, done.stderr) == ("True 2\n", "")


def test_workers_follow_the_working_directory(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        with chdir(tmp_path / name):
            assert set(parallel_map(lambda _: os.path.realpath("."), range(2), 2)) == {str((tmp_path / name).resolve())}
