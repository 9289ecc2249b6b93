"""Training the polar policy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tagrover
from tagrover.errors import InputError
from tagrover.jobs.config import Config
from tagrover.jobs.dagger import Dagger
from tagrover.learning.polar.lessons import lesson
from tagrover.learning.polar.maps import BEARINGS, CHANNELS
from tagrover.learning.polar.network import scores
from tagrover.learning.weights import SHIPPED, Trained
from tagrover.world import Robot

torch = pytest.importorskip("torch")


def budget(updates, rounds=2):
    training = {"updates": updates, "dagger_rounds": rounds, "batch": 64}
    return Config.parse({"learning": {"model": {"width": 24}, "training": training}})


def test_seconds_of_dagger_make_it_drive_better(tmp_path):
    options = {"preset": "polar", "workers": 1, "cache": tmp_path / "cache"}
    before = tagrover.train(out=tmp_path / "before", dagger=2000, config=budget(1, 1), **options)
    after = tagrover.train(out=tmp_path / "after", dagger=6000, config=budget(400), **options)
    untrained, trained = (
        tagrover.evaluate(policy=run.folder, out=tmp_path / "drives", episodes=3, step_limit=700, workers=1).summary
        for run in (before, after)
    )
    assert after.summary["steps"] == 6000
    assert trained["scanned"] > max(0.7, untrained["scanned"] + 0.2)


def test_interrupted_and_on_other_workers_it_ends_as_an_unbroken_one(tmp_path):
    def interrupt(task, share):
        if task == "Round 2 of 2: driving" and share > 0:
            raise KeyboardInterrupt

    tasks, options = [], {"preset": "polar", "dagger": 3100, "store": "lab", "config": budget(20)}
    whole = tagrover.train(out=tmp_path / "whole", workers=2, **options)
    with pytest.raises(KeyboardInterrupt):
        tagrover.train(out=tmp_path / "broken", workers=1, progress=interrupt, **options)
    resumed = tagrover.train(out=tmp_path / "broken", workers=1, progress=lambda task, _: tasks.append(task), **options)
    assert [tasks.count(f"Round {number} of 2: driving") for number in (1, 2)] == [1, 2]
    assert len({(run.folder / "policy.safetensors").read_bytes() for run in (whole, resumed)}) == 1
    assert {path.name for path in tmp_path.iterdir()} == {"whole", "broken"}


def test_it_learns_from_demonstrations_too(cli, demos, tmp_path):
    (config := tmp_path / "tiny.toml").write_text("[learning.training]\nupdates = 150\nbatch = 64\n")
    cli("train", demos.folder, "--preset", "polar", "--config", config, "--out", tmp_path / "policy")
    summary = tagrover.open_run(tmp_path / "policy").summary
    assert summary["validation_loss"] < 0.95 * summary["constant_loss"]
    assert tagrover.simulate(policy=tmp_path / "policy", out=tmp_path / "drive", step_limit=60).summary["metres"] > 0


@given(st.integers(2000, 500_000), st.integers(0, 100))
def test_the_episodes_spend_the_budget_in_stores_of_their_own(steps, seed):
    config = Config(learning=Config().learning.with_preset("polar"))
    seeds, lengths, _ = zip(*Dagger.of(steps, "lab", None, seed, 1, None, config).outings, strict=True)
    assert sum(lengths) == steps
    assert len(set(seeds)) == len(seeds)
    assert min(seeds) >= 1_000_000


def test_it_trains_the_network_that_it_drives_by():
    weights = Trained.read(SHIPPED).weights
    maps = np.random.default_rng(0).integers(256, size=(5, BEARINGS, CHANNELS)).astype(np.float32)
    trained = scores({name: torch.tensor(each) for name, each in weights.items()}, torch.tensor(maps), torch)
    np.testing.assert_allclose(scores(weights, maps), trained, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(("yaws", "mirrors"), [((90, -90), True), ((0, 180), True), ((90,), False), ((90, 0), False)])
def test_only_a_robot_that_reads_alike_on_both_sides_learns_in_the_mirror(yaws, mirrors):
    robot = Robot.parse({"antennas": [{"port": port, "yaw_deg": yaw} for port, yaw in enumerate(yaws, 1)]})
    assert lesson([np.zeros((BEARINGS, CHANNELS))], [0.0], robot, 1)["mirrors"].tolist() == [mirrors]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "needs run folders"),
        ({"dagger": 5000}, "only with --preset polar"),
        ({"preset": "polar", "dagger": 10}, "needs 2,000 to"),
        ({"preset": "polar", "dagger": 5000, "store": "mall"}, "mall"),
        ({"preset": "polar", "store": "lab"}, "simulated steps of --dagger"),
    ],
)
def test_bad_options_are_named(options, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        tagrover.train(out=tmp_path / "policy", **options)
