"""`tagrover rehearse`."""

from typing import Annotated

from typer import Option, echo

from tagrover.cli import flags
from tagrover.cli.console import conclude, show_progress
from tagrover.cli.count import describe_count


def rehearse(
    out: flags.Out,
    policy: flags.Policy = "planner",
    store: Annotated[str, Option(metavar="NAME|MAP.yaml", help="small, or as for `simulate`.")] = "small",
    robot: flags.Robot = None,
    faults: flags.Faults = None,
    speed: Annotated[float, Option(metavar="N", help="At most this many times as fast as real time.")] = 10.0,
    seed: flags.Seed = 0,
    config: flags.Config = None,
) -> None:
    """Run a live count over ROS 2 and LLRP, with the simulator as the robot and the reader."""
    given = dict(locals())
    from tagrover.jobs.rehearse import rehearse

    with show_progress() as progress:
        run = rehearse(**given, progress=progress)
    truth = run.summary["truth"]
    echo(describe_count(run.summary))
    echo(f"The shop has {truth['tags']:,} tags. {truth['collisions']} collisions; {run.summary['outcome']}.")
    conclude(run)
