"""`tagrover calibrate`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

from tagrover.cli import flags
from tagrover.cli.console import conclude, show_progress


def calibrate(
    out: flags.Out,
    drives: Annotated[list[Path] | None, Argument(help="Drives past tags, all in one map frame.")] = None,
    robot: flags.Robot = None,
    tags: flags.Tags = None,
    map: flags.Map = None,
    method: Annotated[
        str | None, Option(metavar="NAME", help="default, or Vorst and Zell's grid or knn, which use only detections.")
    ] = None,
    fixed_setup: Annotated[
        Path | None, Option(metavar="FILE", help="Import measured rates instead: x,y,detections,attempts.")
    ] = None,
    reads: flags.Reads = None,
    clock_offset: flags.ClockOffset = None,
    scan_topics: flags.ScanTopics = None,
    odom_topic: flags.OdomTopic = None,
    seed: flags.Seed = 0,
    workers: flags.Workers = None,
    cluster: flags.Cluster = None,
    config: flags.Config = None,
) -> None:
    """Learn the reader model from drives, and check the antennas. The run folder is what --model takes."""
    given: dict[str, Any] = dict(locals(), drives=drives or ())
    from tagrover.jobs.calibrate import calibrate

    with show_progress() as progress:
        run = calibrate(**given, progress=progress)
    summary = run.summary
    if fixed_setup is not None:
        echo(f"Imported {summary['points']:,} measured points")
    else:
        echo(
            f"Learned from {summary['samples']:,} samples of {summary['tags']:,} tags in {summary['distance_m']:,.0f} m"
        )
        chosen = f"{summary['parameter']} = {summary['chosen']:g}"
        echo(
            f"With {chosen}, these drives replay from tags alone with a mean error of {summary['replay_error_m']:.2f} m"
        )
        for finding in summary["findings"] or [{"text": "The checks found no fault."}]:
            echo(finding["text"])
    conclude(run)
