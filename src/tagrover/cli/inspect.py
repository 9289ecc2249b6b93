"""`tagrover inspect`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, echo

from tagrover.cli import flags
from tagrover.cli.console import show_progress


def inspect(
    path: Annotated[Path, Argument(help="A drive, a reader's export, a map, a tags file or a robot file.")],
    robot: flags.Robot = None,
    reads: flags.Reads = None,
    scan_topics: flags.ScanTopics = None,
    odom_topic: flags.OdomTopic = None,
    clock_offset: flags.ClockOffset = None,
) -> None:
    """Say what a drive, map or read file holds and what is wrong with it."""
    given = dict(locals())
    from tagrover.jobs.inspect import inspect

    with show_progress(compiles=False) as progress:
        description = inspect(**given, progress=progress)
    echo(str(description))
