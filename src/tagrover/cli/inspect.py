"""`tagrover inspect`."""

from pathlib import Path
from typing import Annotated

import typer

from tagrover.cli import flags
from tagrover.cli.console import show_progress


def inspect(
    path: Annotated[Path, typer.Argument(help="A drive, a reader's export, a map, a tags file or a robot file.")],
    robot: flags.Robot = None,
    reads: flags.Reads = None,
    scan_topics: flags.ScanTopics = None,
    odom_topic: flags.OdomTopic = None,
    clock_offset: flags.ClockOffset = None,
) -> None:
    """Say what a drive, map or read file holds and what is wrong with it."""
    from tagrover.jobs.inspect import inspect as describe

    with show_progress() as progress:
        description = describe(
            path,
            robot=robot,
            reads=reads,
            scan_topics=scan_topics,
            odom_topic=odom_topic,
            clock_offset=clock_offset,
            progress=progress,
        )
    typer.echo(str(description))
