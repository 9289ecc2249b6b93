"""`tagrover train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from tagrover.cli import flags
from tagrover.cli.console import conclude, show_progress


def train(
    demos: Annotated[list[Path], Argument(help="Run folders of `demonstrate`.")],
    out: flags.Out,
    preset: Annotated[str, Option(metavar="NAME", help="compact, or paper, which wants a GPU.")] = "compact",
    minutes: Annotated[
        float | None, Option(metavar="N", help="How long to train, once the maps are encoded. Default: 5.")
    ] = None,
    episodes: Annotated[int | None, Option(metavar="N", help="Use only the first so many.")] = None,
    seed: flags.Seed = 0,
    cache: Annotated[
        Path | None, Option(metavar="DIR", help="For features and checkpoints. Default: `cache` in the first DEMOS.")
    ] = None,
    config: flags.Config = None,
) -> None:
    """Train a policy on demonstrations. After an interruption, the same command goes on."""
    given = dict(locals())
    from tagrover.jobs.train import train

    with show_progress() as progress:
        run = train(**given, progress=progress)
    summary = run.summary
    echo(f"Trained {summary['parameters']:,} parameters with {summary['updates']:,} updates.")
    echo(f"Validation loss: {summary['validation_loss']:.4f} (always the mean action: {summary['constant_loss']:.4f})")
    echo(f"Drive it with --policy {out}")
    conclude(run)
