"""`tagrover localize`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

from tagrover.cli import flags
from tagrover.cli.console import conclude, show_progress
from tagrover.errors import printable


def localize(
    drives: Annotated[
        list[Path],
        Argument(metavar="DRIVE...", help="Bags, CARMEN logs or folders of plain files. Several get a folder each."),
    ],
    out: flags.Out,
    map: flags.Map = None,
    start: flags.Start = None,
    robot: flags.Robot = None,
    model: flags.Model = None,
    tags: flags.Tags = None,
    previous: flags.Previous = None,
    reads: flags.Reads = None,
    clock_offset: flags.ClockOffset = None,
    scan_topics: flags.ScanTopics = None,
    odom_topic: flags.OdomTopic = None,
    particles: Annotated[
        int | None, Option(metavar="N", help="A fixed number of particles. Default: adaptive.")
    ] = None,
    beams: Annotated[int | None, Option(metavar="N", help="Beams that weigh each particle. Default: 60.")] = None,
    lidar_model: Annotated[str | None, Option(metavar="NAME", help="field (the default) or beam.")] = None,
    detector: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The kidnapping detector: default, max-weight, entropy, euclidean, procrustes, hausdorff, frechet, "
            "dtw-1d or dtw-2d.",
        ),
    ] = None,
    threshold: Annotated[float | None, Option(metavar="SCORE", help="The detector's threshold.")] = None,
    false_alarm_rate: Annotated[
        float | None,
        Option(
            metavar="SHARE", help="Fit the detector's threshold for this rate a step, on a drive with no kidnapping."
        ),
    ] = None,
    seed: flags.Seed = 0,
    workers: flags.Workers = None,
    cluster: flags.Cluster = None,
    config: flags.Config = None,
) -> None:
    """Find where the robot was: on a map, on known tags, or on both."""
    given: dict[str, Any] = dict(locals(), start=flags.parse_pose(start))
    from tagrover.jobs.localize import localize
    from tagrover.jobs.localize_batch import describe

    del given["drives"]
    with show_progress() as progress:
        run = localize(drives if len(drives) > 1 else drives[0], **given, progress=progress)
    if "drives" in run.summary:
        rows = describe(run.summary["drives"])
        width = max(len(row[0]) for row in rows)
        for name, *cells in rows:
            echo(printable(name.ljust(width) + "".join(f"{cell:>13}" for cell in cells)))
    else:
        _describe_drive(run.summary)
    conclude(run)


def _describe_drive(summary: dict[str, Any]) -> None:
    x, y, yaw = summary["last_pose"]
    echo(f"{summary['estimates']:,} estimates, {summary['tracking']:.1%} tracking, {summary['kidnappings']} kidnapped")
    echo(f"Ends {summary['last_state']} at {x:.2f},{y:.2f},{yaw:.2f}: {summary['last_reason']}")
    if "fitted_threshold" in summary:
        echo(f"Fitted: --detector {summary['settings']['detector']} --threshold {summary['fitted_threshold']!r}")
