"""`tagrover map`."""

from typing import Annotated, Any

from typer import Option, echo

from tagrover.cli import flags
from tagrover.cli.console import conclude, show_progress


def build_map(
    drive: flags.Drive,
    out: flags.Out,
    resolution: Annotated[float | None, Option(metavar="METRES", help="The side of a cell. Default: 0.05.")] = None,
    ignore_poses: Annotated[
        bool | None, Option("--ignore-poses", help="Match scans even where the drive has poses.")
    ] = None,
    start: Annotated[
        str | None, Option(metavar="X,Y,YAW", help="The first pose on the new map, for scan matching. Default: 0,0,0.")
    ] = None,
    robot: flags.Robot = None,
    scan_topics: flags.ScanTopics = None,
    odom_topic: flags.OdomTopic = None,
    config: flags.Config = None,
) -> None:
    """Build an occupancy grid, at the drive's poses or else by scan matching."""
    given: dict[str, Any] = dict(locals(), start=flags.parse_pose(start))
    from tagrover.jobs.build_map import build_map

    with show_progress() as progress:
        run = build_map(**given, progress=progress)
    width, height = run.summary["size_m"]
    echo(f"Mapped {width:.1f} × {height:.1f} m from {run.summary['method']}: {run.folder / 'map.yaml'}")
    conclude(run)
