"""`train`: a policy from demonstrations."""

import csv
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tagrover.errors import InputError
from tagrover.formats.run import Run, new_run, open_run, write_summary
from tagrover.jobs.config import AnyPath, Config, load_config
from tagrover.jobs.policies import require_learn_extra
from tagrover.learning.demonstration import EPISODES
from tagrover.progress import Progress, silent
from tagrover.report.page import Plot, Section, write_page

if TYPE_CHECKING:
    from tagrover.learning.training import Point


def train(
    demos: Sequence[AnyPath] | AnyPath,
    *,
    out: AnyPath,
    preset: str = "compact",
    minutes: float | None = None,
    episodes: int | None = None,
    seed: int = 0,
    cache: AnyPath | None = None,
    config: AnyPath | Config | None = None,
    progress: Progress = silent,
) -> Run:
    """Clone the teacher of some runs of `demonstrate`, or of their first `episodes`. `out` is what `policy=` takes.

    Pictures, features and checkpoints go to `cache`, by default a folder in the first of `demos`. The same call goes on
    from there after an interruption.
    """
    settings = load_config(config).learning.with_preset(preset)
    if minutes is not None:
        settings = settings.overridden(
            training=settings.training.parse(dict(settings.training) | {"minutes": minutes, "updates": None})
        )
    folders = [Path(demos)] if isinstance(demos, str | PathLike) else [Path(each) for each in demos]
    files = _episode_files(folders, episodes)
    require_learn_extra("training")
    from tagrover.learning.samples import Samples
    from tagrover.learning.training import Trainer
    from tagrover.learning.weights import Trained

    kept = folders[0] / "cache" if cache is None else Path(cache)
    if any(Path(out).resolve() == each.resolve() for each in folders):
        raise InputError("holds the demonstrations; choose another folder for the policy", out)
    with new_run(out) as folder:
        samples = Samples.of(files, settings, kept, progress)
        trainer = Trainer(samples, settings.model, settings.training, seed)
        network = trainer.run(kept, progress)
        Trained(settings.model, network).write(folder)
        best = min(trainer.curve, key=lambda point: point.validation)
        summary = {
            "episodes": len(files),
            "validation_episodes": trainer.validation_episodes.tolist(),
            "steps": samples.steps,
            "samples": len(trainer.training_rows),
            "parameters": sum(each.numel() for each in network.parameters()),
            "updates": trainer.curve[-1].updates,
            "seconds": trainer.curve[-1].seconds,
            "best_update": best.updates,
            "validation_loss": best.validation,
            "constant_loss": trainer.constant_loss,
        }
        _write_curves(folder, trainer.curve, summary)
        used = {"preset": preset, "seed": seed} | settings.model_dump(include={"model", "training"})
        write_summary(folder, "train", summary | {"inputs": {"demos": folders}, "settings": used})
    trainer.checkpoint(kept).unlink()
    return open_run(out)


def _episode_files(folders: list[Path], count: int | None) -> list[Path]:
    for folder in folders:
        if open_run(folder).summary.get("verb") != "demonstrate":
            raise InputError("is not a run folder of `demonstrate`", folder)
    files = [
        file
        for folder in dict.fromkeys(map(Path.resolve, folders))
        for file in sorted((folder / EPISODES).glob("[0-9]*.npz"))
    ]
    if count is not None and not 2 <= count <= len(files):
        raise InputError(
            f"needs at least 2 and at most the {len(files)} that there are, not {count}", place="--episodes"
        )
    if len(files) < 2:
        raise InputError(f"training needs two episodes, as one is kept to validate on, and found {len(files)}")
    return files[:count]


def _write_curves(folder: Path, curve: "list[Point]", summary: dict[str, Any]) -> None:
    with (folder / "curves.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([curve[0]._fields, *curve])
    updates, _, training, validation = zip(*curve, strict=True)
    lines = {
        "Training": training,
        "Validation": validation,
        "Always the mean action": [summary["constant_loss"]] * len(curve),
    }
    plot = Plot(
        [{"type": "scatter", "name": name, "x": updates, "y": losses} for name, losses in lines.items()],
        {
            "xaxis": {"title": {"text": "Updates"}},
            "yaxis": {"title": {"text": "Mean squared error"}, "rangemode": "tozero"},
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
