"""`tagrover train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from tagrover.cli import flags
from tagrover.cli.console import conclude, show_progress


def train(
    out: flags.Out,
    demos: Annotated[list[Path] | None, Argument(help="Run folders of `demonstrate`.")] = None,
    preset: Annotated[
        str, Option(metavar="NAME", help="polar, which drives best; compact; or paper, which wants a GPU.")
    ] = "compact",
    minutes: Annotated[
        float | None, Option(metavar="N", help="How long to train, once the maps are encoded. Default: the preset's.")
    ] = None,
    episodes: Annotated[int | None, Option(metavar="N", help="Use only the first so many.")] = None,
    dagger: Annotated[
        int | None,
        Option(metavar="STEPS", help="Let a polar policy drive so many simulator steps, as the planner advises."),
    ] = None,
    store: Annotated[str | None, Option(metavar="NAME|MAP.yaml", help="For --dagger. Default: concept.")] = None,
    robot: flags.Robot = None,
    seed: flags.Seed = 0,
    cache: Annotated[
        Path | None, Option(metavar="DIR", help="For features and checkpoints. Default: `cache` in the first DEMOS.")
    ] = None,
    workers: flags.Workers = None,
    cluster: flags.Cluster = None,
    config: flags.Config = None,
) -> None:
    """Train a policy on demonstrations, or by DAgger. After an interruption, the same command goes on."""
    given = dict(locals())
    from tagrover.jobs.policies import NAMES
    from tagrover.jobs.train import train

    with show_progress(resumable=True) as progress:
        run = train(**given, progress=progress)
    summary = run.summary
    echo(f"Trained {summary['parameters']:,} parameters with {summary['updates']:,} updates.")
    echo(f"Validation loss: {summary['validation_loss']:.4f} (ignoring the maps: {summary['constant_loss']:.4f})")
    echo(f"Drive it with --policy {'./' if str(out) in NAMES else ''}{out}")
    conclude(run)
