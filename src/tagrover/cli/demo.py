"""`tagrover demo`."""

from pathlib import Path

from typer import echo

from tagrover.cli import flags
from tagrover.cli.console import conclude, show_progress
from tagrover.cli.count import describe_count


def demo(out: flags.Out = Path("runs/demo"), seed: flags.Seed = 0) -> None:
    """Simulate a shop: calibrate, count, change the stock, count again, and report what is missing and moved."""
    from tagrover.jobs.demo import demo

    echo("A simulated robot learns its reader, then counts a shop on Monday and on Tuesday.")
    with show_progress() as progress:
        run = demo(out=out, seed=seed, progress=progress)
    summary, truth = run.summary, run.summary["truth"]
    echo(f"Monday: {truth['found_at_first']:,} of {truth['goods']:,} goods found.")
    echo(f"Overnight, {truth['taken']} are taken and {truth['moved']} are put on the wrong shelf.")
    noticed = "notices" if summary["kidnappings"] else "does not notice"
    echo(f"Tuesday: someone carries the robot off; it {noticed}, and ends {summary['last_state']}.")
    echo(f"Tuesday: {describe_count(summary)}.")
    echo(
        f"Against the simulator's truth: {truth['taken_and_reported']} of {truth['taken']} taken and "
        f"{truth['moved_and_reported']} of {truth['moved']} moved are named; "
        f"the median position error is {truth['position_error_m_median']:.2f} m."
    )
    conclude(run)
