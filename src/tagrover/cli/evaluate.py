"""`tagrover evaluate`."""

from typing import Annotated

from typer import Option, echo

from tagrover.cli import flags
from tagrover.cli.console import conclude, show_progress


def evaluate(
    out: flags.Out,
    policy: flags.Policy = "planner",
    store: flags.Store = "concept",
    episodes: Annotated[int, Option(metavar="N", help="Their seeds count up from --seed.")] = 10,
    seed: flags.Seed = 0,
    robot: flags.Robot = None,
    model: flags.Model = None,
    known_map: flags.KnownMap = None,
    keep_out: flags.KeepOut = None,
    speed_mask: flags.SpeedMask = None,
    goods: flags.Goods = None,
    faults: flags.Faults = None,
    step_limit: flags.StepLimit = None,
    safety: flags.Safety = None,
    workers: flags.Workers = None,
    cluster: flags.Cluster = None,
    config: flags.Config = None,
) -> None:
    """Measure a policy over many simulated episodes."""
    given = dict(locals())
    from tagrover.jobs.evaluate import describe, evaluate

    with show_progress() as progress:
        run = evaluate(**given, progress=progress)
    echo(f"{'Simulated episodes':<22}{run.summary['episodes']:>9}   95% interval")
    for label, mean, interval in describe(run.summary):
        echo(f"{label:<22}{mean:>9}   {interval}".rstrip())
    conclude(run)
