"""`tagrover demonstrate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from tagrover.cli import flags
from tagrover.cli.console import conclude, show_progress


def demonstrate(
    out: flags.Out,
    bags: Annotated[
        list[Path] | None, Argument(help="ROS bags of a person's driving. Without them, the planner drives.")
    ] = None,
    store: Annotated[str | None, Option(metavar="NAME|MAP.yaml", help="As for `simulate`. Default: concept.")] = None,
    episodes: Annotated[int | None, Option(metavar="N", help="Their seeds count up from --seed. Default: 100.")] = None,
    seed: Annotated[int, Option(metavar="N", min=0, help="The first store's; away from those of `evaluate`.")] = 1000,
    robot: flags.Robot = None,
    step_limit: flags.StepLimit = None,
    scan_topics: flags.ScanTopics = None,
    odom_topic: flags.OdomTopic = None,
    command_topic: Annotated[str | None, Option(metavar="TOPIC", help="A bag's velocity commands.")] = None,
    workers: flags.Workers = None,
    cluster: flags.Cluster = None,
    config: flags.Config = None,
) -> None:
    """Collect demonstrations for `train`."""
    given = dict(locals())
    from tagrover.jobs.demonstrate import demonstrate

    with show_progress(resumable=not bags) as progress:
        run = demonstrate(**given, progress=progress)
    echo(f"Kept {run.summary['episodes']:,} episode(s), of {run.summary['steps']:,} steps in all.")
    conclude(run)
