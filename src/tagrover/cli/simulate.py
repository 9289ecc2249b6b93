"""`tagrover simulate`, and the flags that `evaluate` shares with it."""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

from tagrover.cli import flags
from tagrover.cli.console import conclude, show_progress

Policy = Annotated[
    str, Option(metavar="NAME|PATH", help="planner, cmrm, lawnmower, random, calibration, or a run folder of `train`.")
]
Store = Annotated[
    str,
    Option(metavar="NAME|MAP.yaml", help="concept, concept-wide, corners, lab, aisles, or a map_server floor plan."),
]
KnownMap = Annotated[
    bool | None,
    Option("--known-map/--no-map", help="Whether the robot is given the map. Default: only on a floor plan."),
]
KeepOut = Annotated[Path | None, Option(metavar="FILE", help="A nav2 keep-out mask's YAML file.")]
SpeedMask = Annotated[Path | None, Option(metavar="FILE", help="A nav2 speed mask's YAML file.")]
Goods = Annotated[int | None, Option(metavar="N", help="Tags on a floor plan. Default: 20 a metre of fixture.")]
Faults = Annotated[
    list[str] | None,
    Option(
        "--fault",
        metavar="NAME",
        help="people, crowd, moved-fixtures, blocked-aisle, wheel-slip, kidnapping, carried or reader-outage. "
        "Repeat it for several.",
    ),
]
StepLimit = Annotated[int | None, Option(metavar="N", help="0 for none. Default: the store's.")]
Safety = Annotated[bool | None, Option("--safety/--no-safety", help="The safety layer. Default: on.")]


def simulate(
    out: flags.Out,
    policy: Policy = "planner",
    store: Store = "concept",
    seed: flags.Seed = 0,
    robot: flags.Robot = None,
    model: flags.Model = None,
    known_map: KnownMap = None,
    keep_out: KeepOut = None,
    speed_mask: SpeedMask = None,
    goods: Goods = None,
    faults: Faults = None,
    step_limit: StepLimit = None,
    safety: Safety = None,
    config: flags.Config = None,
) -> None:
    """Drive one simulated episode, and record it as a drive."""
    given = dict(locals())
    from tagrover.jobs.simulate import describe_gaps, simulate

    with show_progress() as progress:
        run = simulate(**given, progress=progress)
    summary = run.summary
    echo(
        f"Read {summary['scanned'] or 0:.1%} of {summary['tags']:,} tags in {summary['steps_total']:,} steps and "
        f"{summary['metres']:,.0f} m, with {summary['collisions']} collisions: {summary['outcome']}"
    )
    for line in describe_gaps(summary["unreached"]):
        echo(line)
    echo(f"Drive: {run.folder}, which starts at {','.join(f'{value:.3f}' for value in summary['start'])}")
    conclude(run)
