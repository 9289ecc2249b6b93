"""`tagrover count`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

from tagrover.cli import flags
from tagrover.cli.console import conclude, show_progress

_STATUSES = "found", "moved", "unexpected", "missing", "unchecked"


def count(
    out: flags.Out,
    drives: Annotated[
        list[Path] | None,
        Argument(metavar="[DRIVE]...", help="Bags or folders of plain files. Several make one count."),
    ] = None,
    reads: flags.Reads = None,
    robot: flags.Robot = None,
    map: flags.Map = None,
    start: flags.Start = None,
    model: flags.Model = None,
    tags: flags.Tags = None,
    expected: flags.Expected = None,
    previous: flags.Previous = None,
    catalogue: flags.Catalogue = None,
    zones: flags.Zones = None,
    phase: Annotated[bool, Option(help="Refine positions by the reads' phase.")] = True,
    partial: Annotated[bool, Option("--partial", help="The drive was broken off: call nothing missing.")] = False,
    clock_offset: flags.ClockOffset = None,
    scan_topics: flags.ScanTopics = None,
    odom_topic: flags.OdomTopic = None,
    seed: flags.Seed = 0,
    workers: flags.Workers = None,
    cluster: flags.Cluster = None,
    config: flags.Config = None,
) -> None:
    """Make the stock list: what is here, where, and what is missing or moved."""
    given: dict[str, Any] = dict(locals(), start=flags.parse_pose(start))
    from tagrover.jobs.count import count

    with show_progress() as progress:
        run = count(**given, progress=progress)
    echo(describe_count(run.summary))
    conclude(run)


def describe_count(summary: dict[str, Any]) -> str:
    statuses = ", ".join(f"{summary[status]:,} {status}" for status in _STATUSES if summary[status])
    placed = (
        f"; {summary['placed']:,} placed, typically to {summary['sigma_m_median']:.2f} m" if summary["placed"] else ""
    )
    return (statuses or "No tags") + placed
