"""`tagrover run`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

from tagrover.cli import flags
from tagrover.cli.console import conclude, show_progress
from tagrover.cli.count import describe_count

PASSES_ROS_ARGUMENTS = {"ignore_unknown_options": True}


def run(
    ros_args: Annotated[list[str] | None, Argument(metavar="[--ros-args ...]", help="As for any ROS 2 node.")] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The run folder of counts. One that was broken off there is resumed.")
    ] = None,
    reader: Annotated[str | None, Option(metavar="HOST[:PORT]", help="An LLRP reader.")] = None,
    robot: flags.Robot = None,
    map: Annotated[Path | None, Option(metavar="FILE", help="A map_server YAML file. Default: the map topic.")] = None,
    no_map: Annotated[bool, Option("--no-map", help="Map the shop on the way.")] = False,
    start: flags.Start = None,
    policy: Annotated[
        str | None, Option(metavar="NAME|PATH", help="Drive counts by cmd_vel: planner, or as for `simulate`.")
    ] = None,
    tour: Annotated[bool, Option("--tour", help="Publish the tour as a path, and leave the driving to Nav2.")] = False,
    keep_out: flags.KeepOut = None,
    speed_mask: flags.SpeedMask = None,
    model: flags.Model = None,
    tags: flags.Tags = None,
    previous: flags.Previous = None,
    expected: flags.Expected = None,
    catalogue: flags.Catalogue = None,
    zones: flags.Zones = None,
    ros: Annotated[bool, Option(help="--no-ros records the reader alone until Ctrl-C, as on a trolley.")] = True,
    managed: Annotated[bool, Option("--managed", help="Wait for a lifecycle manager to activate the node.")] = False,
    once: Annotated[bool, Option("--once", help="End when a count has ended.")] = False,
    minutes: Annotated[float | None, Option(metavar="N", help="How long to record with --no-ros.")] = None,
    seed: flags.Seed = 0,
    config: flags.Config = None,
) -> None:
    """The live robot: a ROS 2 node in place of nav2_amcl that counts, and may drive."""
    given: dict[str, Any] = dict(locals(), start=flags.parse_pose(start), ros_args=ros_args or ())
    import logging

    from tagrover.jobs.run import run

    logging.basicConfig(format="%(message)s")
    logging.getLogger("tagrover").setLevel(logging.INFO)
    with show_progress():
        result = run(**given)
    if result is not None:
        partial = f" (partial: {result.summary['outcome']})" if result.summary["partial"] else ""
        echo(describe_count(result.summary) + partial)
        conclude(result)
