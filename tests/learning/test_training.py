import json
import shutil
import subprocess
import sys
from itertools import islice

import numpy as np
import pytest

import tagrover
from tagrover.cli.console import show_progress
from tagrover.errors import InputError
from tagrover.jobs.config import Config

torch = pytest.importorskip("torch")
from tagrover.learning.demonstration import Demonstration  # noqa: E402
from tagrover.learning.paper.network import make_network, restore  # noqa: E402
from tagrover.learning.paper.observer import Observer  # noqa: E402
from tagrover.learning.paper.samples import PaperSamples  # noqa: E402
from tagrover.learning.paper.steering import PaperSteering  # noqa: E402
from tagrover.learning.senses import Senses  # noqa: E402
from tagrover.learning.settings import LearningSettings  # noqa: E402
from tagrover.learning.training import Trainer  # noqa: E402
from tagrover.learning.weights import Trained  # noqa: E402


def test_seconds_of_training_make_it_drive_better(demos, policy, tiny, tmp_path):
    before = tagrover.train(demos.folder, out=tmp_path / "before", config=tiny(1, pixels=64))
    options = {"episodes": 4, "step_limit": 600, "safety": False, "workers": 1, "config": tiny(1)}
    untrained, trained = (
        tagrover.evaluate(policy=run.folder, out=tmp_path / "drives", **options).summary for run in (before, policy)
    )
    assert trained["scanned"] > untrained["scanned"] + 0.15
    assert policy.summary["validation_loss"] < 0.9 * policy.summary["constant_loss"]
    assert len((policy.folder / "curves.csv").read_text().splitlines()) > 10


def test_no_episode_is_both_trained_and_validated_on(demos, tiny):
    settings = tiny(1).learning
    samples = PaperSamples(sorted(demos.folder.glob("episodes/*")), settings, demos.folder / "cache")
    trainer = Trainer(samples, settings.training)
    assert len(trainer.validation_episodes) == 2
    assert set(samples.episode[trainer.training_rows]) == set(range(16)) - set(trainer.validation_episodes)


def test_an_interrupted_training_ends_as_an_unbroken_one(demos, tiny, tmp_path):
    shares = []

    def interrupt(task, share):
        if task == "Training" and share > 0.5:
            raise KeyboardInterrupt

    options = {"config": tiny(40), "episodes": 4}
    whole = tagrover.train(demos.folder, out=tmp_path / "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        tagrover.train(demos.folder, out=tmp_path / "broken", progress=interrupt, **options)
    resumed = tagrover.train(demos.folder, out=tmp_path / "broken", progress=lambda *now: shares.append(now), **options)
    assert min(share for task, share in shares if task == "Training") > 0.4
    assert len({(run.folder / "policy.safetensors").read_bytes() for run in (whole, resumed)}) == 1


def test_a_damaged_cache_and_checkpoint_are_made_again(demos, tiny, tmp_path, capsys):
    def interrupt(task, share):
        if task == "Training" and share > 0.5:
            raise KeyboardInterrupt

    options = {"config": tiny(4), "episodes": 2, "cache": tmp_path / "cache"}
    whole = tagrover.train(demos.folder, out=tmp_path / "whole", **options)
    with pytest.raises(KeyboardInterrupt), show_progress(resumable=True):
        tagrover.train(demos.folder, out=tmp_path / "again", progress=interrupt, **options)
    assert "the same command goes on" in capsys.readouterr().err
    for file, length in zip(options["cache"].iterdir(), (0, 50, -1), strict=True):
        file.write_bytes(file.read_bytes()[:length])
    again = tagrover.train(demos.folder, out=tmp_path / "again", **options)
    assert len({(run.folder / "policy.safetensors").read_bytes() for run in (whole, again)}) == 1


def test_an_episode_that_two_folders_share_counts_once(demos, tiny, tmp_path):
    copy = shutil.copytree(demos.folder, tmp_path / "copy", ignore=shutil.ignore_patterns("cache"))
    assert tagrover.train([demos.folder, copy], out=tmp_path / "policy", config=tiny(1)).summary["episodes"] == 16


@pytest.mark.parametrize(
    "model",
    [{"network": "cmrm"}, {"network": "attention", "encoder": "resnet18"}, {"network": "rirl", "action": "velocity"}],
    ids=lambda model: model["network"],
)
def test_a_policy_drives_on_the_inputs_that_it_was_trained_on(model, demos, tiny, tmp_path):
    config, file = tiny(10, steps=3, stride=2, decide_s=3.0, **model), demos.folder / "episodes" / "000000.npz"
    run = tagrover.train(demos.folder, out=tmp_path / "policy", episodes=2, config=config)
    trained, episode = Trained.read(run.folder), Demonstration.read(file)
    observer, driver = Observer(Senses(episode.robot), trained.settings), PaperSteering(trained, Senses(episode.robot))
    observations = filter(None, (observer.observe(*step) for step in episode.replay()))
    driven = np.array([driver.act(each) for each in islice(observations, 9)])

    samples, rows = PaperSamples([file], config.learning, demos.folder / "cache"), np.arange(9)
    pictures, history, _ = samples.batch(rows, rows % 2)
    network = restore(trained)
    with torch.no_grad():
        np.testing.assert_allclose(driven, network(pictures, network.recall(history)), atol=0.01)
        assert not torch.allclose(*(network(pictures, network.recall(each)) for each in (history, history.flip(1))))
    assert np.ptp(driven, axis=0).min() > 0


def test_the_paper_preset_has_the_papers_size_and_trains_and_drives(tmp_path):
    settings = LearningSettings().with_preset("paper").model
    assert (settings.steps, settings.pixels) == (64, 224)
    assert sum(each.numel() for each in make_network(settings).parameters()) == pytest.approx(18.9e6, rel=0.01)
    config = Config.parse({"simulator": {"step_s": 0.2}, "learning": {"training": {"updates": 1, "batch": 2}}})
    demos = tagrover.demonstrate(out=tmp_path / "demos", episodes=2, step_limit=9, workers=1, config=config)
    run = tagrover.train(demos.folder, out=tmp_path / "policy", preset="paper", config=config)
    assert (
        tagrover.simulate(policy=run.folder, out=tmp_path / "drive", step_limit=5, config=config).summary["metres"] > 0
    )


def test_given_keys_beat_the_preset():
    settings = LearningSettings.parse({"model": {"steps": 8}}).with_preset("paper")
    assert (settings.model.steps, settings.model.width) == (8, 512)


def test_the_command_line_trains_a_policy_that_simulate_takes(cli, demos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (config := tmp_path / "tiny.toml").write_text('[learning.model]\nnetwork = "fcn"\npixels = 32\n')
    done = cli("train", demos.folder, "--out", "cmrm", "--minutes", 0.003, "--config", config)
    assert "Validation loss" in done.stdout and "--policy ./cmrm" in done.stdout
    drive = tagrover.simulate(policy="./cmrm", out=tmp_path / "drive", step_limit=60)
    assert drive.summary["metres"] > 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"preset": "huge"}, "no preset"),
        ({"minutes": 0}, "minutes"),
        ({"episodes": 17}, "at most the 16"),
        ({"seed": -1}, "cannot be -1"),
        ({"cache": "policy/cache"}, "outside --out"),
    ],
)
def test_bad_options_are_named(options, cause, demos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=cause):
        tagrover.train(demos.folder, out=tmp_path / "policy", **options)


def test_the_demonstrations_are_not_replaced_by_the_policy(demos, policy):
    with pytest.raises(InputError, match="holds the demonstrations"):
        tagrover.train(demos.folder, out=demos.folder)
    with pytest.raises(InputError, match="not a run folder of `demonstrate`"):
        tagrover.train(policy.folder, out=demos.folder.with_name("other"))


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("policy.json", "{", "no readable policy.json"),
        ("policy.json", json.dumps({"format_version": 99}), "newer tagrover"),
        ("policy.json", json.dumps({"format_version": 1, "model": {"network": "rirl"}}), "does not fit"),
        ("policy.safetensors", "cut", "damaged"),
    ],
)
def test_a_bad_policy_folder_is_named(file, content, cause, policy, tmp_path):
    folder = shutil.copytree(policy.folder, tmp_path / "policy")
    (folder / file).write_text(content)
    with pytest.raises(InputError, match=cause):
        tagrover.evaluate(policy=folder, out=tmp_path / "drives")


def test_without_the_extra_the_rest_works_and_the_error_says_what_to_install(demos, policy, tmp_path):
    script = f"""
import sys
sys.modules.update(torch=None, huggingface_hub=None)
import tagrover
for name in tagrover.__all__:
    getattr(tagrover, name)
tagrover.demonstrate(out="demos", episodes=1, step_limit=5)
assert tagrover.simulate(policy="cmrm", out="shipped", step_limit=60).summary["metres"] > 0
for call in (
    lambda: tagrover.train({str(demos.folder)!r}, out="policy"),
    lambda: tagrover.simulate(policy={str(policy.folder)!r}, out="drive"),
):
    try:
        call()
    except tagrover.InputError as error:
        print(error)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.count("pip install '.[learn]'") == 2
