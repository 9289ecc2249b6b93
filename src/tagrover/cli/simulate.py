"""`tagrover simulate`."""

from typer import echo

from tagrover.cli import flags
from tagrover.cli.console import conclude, show_progress


def simulate(
    out: flags.Out,
    policy: flags.Policy = "planner",
    store: flags.Store = "concept",
    seed: flags.Seed = 0,
    robot: flags.Robot = None,
    model: flags.Model = None,
    known_map: flags.KnownMap = None,
    keep_out: flags.KeepOut = None,
    speed_mask: flags.SpeedMask = None,
    goods: flags.Goods = None,
    faults: flags.Faults = None,
    step_limit: flags.StepLimit = None,
    safety: flags.Safety = None,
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
