"""`train`: a policy from demonstrations, from the planner's advice in simulation, or from both."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tagrover.errors import InputError
from tagrover.formats.run import Run, new_run, open_run, write_summary
from tagrover.formats.table import write_table
from tagrover.jobs.batch import distinct
from tagrover.jobs.config import AnyPath, Config, load_config
from tagrover.jobs.dagger import Dagger
from tagrover.jobs.policies import require_torch
from tagrover.learning.cache import digest, work_folder
from tagrover.learning.demonstration import EPISODES
from tagrover.learning.polar.lessons import demonstrated_lessons
from tagrover.progress import Progress, silent
from tagrover.report.page import Plot, Section, write_page

if TYPE_CHECKING:
    from tagrover.learning.training import Samples, Trainer


def train(
    demos: Sequence[AnyPath] | AnyPath | None = None,
    *,
    out: AnyPath,
    preset: str = "compact",
    minutes: float | None = None,
    episodes: int | None = None,
    dagger: int | None = None,
    store: AnyPath | None = None,
    robot: AnyPath | None = None,
    seed: int = 0,
    cache: AnyPath | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    config: AnyPath | Config | None = None,
    progress: Progress = silent,
) -> Run:
    """Clone the teacher of some runs of `demonstrate`, or of their first `episodes`. `out` is what `policy=` takes.

    The preset `polar` can also learn from `dagger` simulator steps in `store` (`concept`), where it drives and the
    planner advises. Work in progress goes to `cache`, by default a folder in the first of `demos`, or else a hidden one
    at `out`. The same call goes on from there after an interruption.
    """
    settings = _settings(load_config(config), preset, minutes)
    learning = settings.learning
    folders = [Path(each) for each in distinct(demos)]
    if any(Path(out).resolve() == each.resolve() for each in folders):
        raise InputError("holds the demonstrations; choose another folder for the policy", out)
    if cache is not None and Path(cache).resolve().is_relative_to(Path(out).resolve()):
        raise InputError("must lie outside --out", place="--cache")
    if seed < 0:
        raise InputError(f"cannot be {seed}", place="--seed")
    if dagger is None and (store, robot, workers, cluster) != (None,) * 4:
        raise InputError("--store, --robot, --workers and --cluster are for the simulated steps of --dagger")
    rounds = None if dagger is None else Dagger.of(dagger, store or "concept", robot, seed, workers, cluster, settings)
    files = _episode_files(folders, episodes, rounds is None)
    require_torch("training")
    from tagrover.learning.paper.samples import PaperSamples
    from tagrover.learning.polar.samples import PolarSamples
    from tagrover.learning.training import Trainer

    own_cache = work_folder(Path(out), "cache")
    kept = Path(cache) if cache is not None else folders[0] / "cache" if folders else own_cache
    with new_run(out, *folders, config, *(rounds.scenario.files if rounds else ())) as folder:
        if learning.model.network == "polar":
            lessons = demonstrated_lessons(files, learning.model, settings.navigation, kept, progress)
            samples: Samples = PolarSamples(rounds.run(lessons, kept, progress) if rounds else lessons, learning.model)
        else:
            samples = PaperSamples(files, learning, kept, progress)
        trainer = Trainer(samples, learning.training, seed)
        trainer.run(kept, progress).write(folder)
        summary = _summarize(trainer)
        _write_curves(folder, trainer, summary)
        used = {"preset": preset, "seed": seed, "dagger": dagger, "model": learning.model.in_use()}
        inputs = {"demos": folders} | (rounds.scenario.inputs if rounds else {})
        about = {"inputs": inputs, "settings": used | learning.model_dump(include={"training"})}
        write_summary(folder, "train", summary | about)
    trainer.checkpoint(kept).unlink(missing_ok=True)
    if kept == own_cache:
        shutil.rmtree(kept)
    return open_run(out)


def _settings(config: Config, preset: str, minutes: float | None) -> Config:
    learning = config.learning.with_preset(preset)
    if minutes is not None:
        budget = dict(learning.training) | {"minutes": minutes, "passes": None, "updates": None}
        learning = learning.overridden(training=learning.training.parse(budget))
    return config.overridden(learning=learning)


def _episode_files(folders: list[Path], count: int | None, needed: bool) -> list[Path]:
    if needed and not folders:
        raise InputError("training needs run folders of `demonstrate`, or --preset polar with --dagger STEPS")
    for folder in folders:
        if open_run(folder).summary.get("verb") != "demonstrate":
            raise InputError("is not a run folder of `demonstrate`", folder)
    # An episode that two folders share would be both trained and validated on.
    found = (file for folder in folders for file in sorted((folder / EPISODES).glob("[0-9]*.npz")))
    files = list({digest(file): file for file in found}.values())
    if count is not None and not 2 <= count <= len(files):
        raise InputError(
            f"needs at least 2 and at most the {len(files)} that there are, not {count}", place="--episodes"
        )
    if needed and len(files) < 2:
        raise InputError(f"training needs two episodes, as one is kept to validate on, and found {len(files)}")
    return files[:count]


def _summarize(trainer: "Trainer") -> dict[str, Any]:
    best = min(trainer.curve, key=lambda point: point.validation)
    return {
        "episodes": int(trainer.samples.episode[-1]) + 1,
        "validation_episodes": trainer.validation_episodes.tolist(),
        "steps": trainer.samples.steps,
        "samples": len(trainer.training_rows),
        "parameters": sum(each.numel() for each in trainer.best.parameters()),
        "updates": trainer.curve[-1].updates,
        "seconds": trainer.curve[-1].seconds,
        "best_update": best.updates,
        "validation_loss": best.validation,
        "constant_loss": trainer.constant_loss,
    }


def _write_curves(folder: Path, trainer: "Trainer", summary: dict[str, Any]) -> None:
    curve = trainer.curve
    write_table(folder / "curves.csv", curve[0]._fields, curve)
    updates, _, training, validation = zip(*curve, strict=True)
    lines = {
        "Training": training,
        "Validation": validation,
        "Ignoring the maps": [summary["constant_loss"]] * len(curve),
    }
    plot = Plot(
        [{"type": "scatter", "name": name, "x": updates, "y": losses} for name, losses in lines.items()],
        {
            "xaxis": {"title": {"text": "Updates"}},
            "yaxis": {"title": {"text": trainer.samples.loss_name}, "rangemode": "tozero"},
        },
    )
    text = (
        f"The policy is the state after {summary['best_update']:,} updates, which did best on the "
        f"{len(summary['validation_episodes'])} episode(s) kept out of training. `evaluate` shows how it drives."
    )
    write_page(
        folder / "report.html",
        title="Training",
        figures={
            "Episodes": summary["episodes"],
            "Steps": summary["steps"],
            "Trained parameters": summary["parameters"],
            "Training time": f"{summary['seconds'] / 60:.1f} min",
            "Validation loss": f"{summary['validation_loss']:.4f}",
        },
        sections=[Section("Learning curves", text, plots=[plot])],
    )
