"""`evaluate`: a policy's figures over many simulated episodes."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from tagrover.evaluation.episode import Episode, PolicyFactory
from tagrover.evaluation.figures import episode_row, summarize, write_episodes
from tagrover.evaluation.parallel import parallel_map
from tagrover.formats.run import Run, new_run, open_run, write_summary
from tagrover.interruption import until_interrupted
from tagrover.jobs.config import AnyPath, Config
from tagrover.jobs.policies import is_learned
from tagrover.jobs.scenario import Scenario, episode_seeds
from tagrover.progress import Progress, silent
from tagrover.report.page import Plot, Section, Table, write_page
from tagrover.sim import Faults, Store

_FIGURES = {
    "scanned": ("Scanned", ".2%"),
    "scanned_of_readable": ("Scanned, of readable", ".2%"),
    "steps": ("Steps to the last tag", ",.0f"),
    "steps_total": ("Steps in all", ",.0f"),
    "collisions": ("Collisions", ".2f"),
    "people_hit": ("People hit", ".2f"),
    "metres": ("Metres", ",.1f"),
    "metres_to_99": ("Metres to 99%", ",.1f"),
    "pose_error_mean_m": ("Mean pose error, m", ".3f"),
}


def evaluate(
    *,
    out: AnyPath,
    policy: AnyPath | PolicyFactory = "planner",
    store: AnyPath | Store = "concept",
    episodes: int = 10,
    seed: int = 0,
    robot: AnyPath | None = None,
    model: AnyPath | None = None,
    known_map: bool | None = None,
    keep_out: AnyPath | None = None,
    speed_mask: AnyPath | None = None,
    goods: int | None = None,
    faults: Sequence[str] | Faults | None = None,
    step_limit: int | None = None,
    safety: bool | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    config: AnyPath | Config | None = None,
    progress: Progress = silent,
) -> Run:
    """Drive episodes with the seeds from `seed` on. Each is the drive that `simulate` gives for its seed.

    The robot is given the map of a floor plan and not that of a named store, unless `known_map` says otherwise.
    A `step_limit` of 0 is none. A policy of your own is a factory, called as `policy(robot, grid=, seed=)`.
    A learned one drives until the last tag or the limit; only with no limit does it end the count by its own rule.
    """
    seeds = episode_seeds(seed, episodes)
    scenario = Scenario.of(
        store, policy, robot, model, keep_out, speed_mask, known_map, goods, faults, step_limit, safety, config
    )
    name = scenario.simulator(seed).store.name  # a bad store is refused before any worker starts
    (portable, files), endless = scenario.portable(), is_learned(policy) and step_limit != 0

    def drive(n: int) -> tuple[Episode, dict[str, Any]]:
        return portable.drive(portable.simulator(n), n, endless)

    with new_run(out, *scenario.files) as folder:
        with closing(parallel_map(drive, seeds, workers, progress, "Episodes", cluster=cluster, files=files)) as drives:
            results, accounts = zip(*until_interrupted(drives), strict=True)
        rows = [
            episode_row(episode) | {"outcome": account["outcome"], "unreached": len(account["unreached"])}
            for episode, account in zip(results, accounts, strict=True)
        ]
        summary = summarize(results)
        write_episodes(folder / "episodes.csv", rows)
        _write_report(folder / "report.html", f"Simulated: {scenario.policy_name} in {name}", summary, rows)
        write_summary(folder, "evaluate", summary | scenario.record(seed))
    return open_run(out)


def describe(summary: dict[str, Any]) -> list[tuple[str, str, str]]:
    """Each figure's label, mean and 95% interval, as text."""
    return [
        (label, format(summary[key], style), " to ".join(format(end, style) for end in summary[f"{key}_ci95"] or ()))
        for key, (label, style) in _FIGURES.items()
        if summary[key] is not None
    ]


def _write_report(path: Path, title: str, summary: dict[str, Any], rows: list[dict[str, Any]]) -> None:
    means, headlines = describe(summary), ("scanned", "steps", "collisions")
    plots = [
        Plot(
            [{"type": "bar", "x": [row["seed"] for row in rows], "y": [row[key] for row in rows]}],
            {
                "xaxis": {"title": {"text": "Seed"}, "type": "category"},
                "yaxis": {"title": {"text": _FIGURES[key][0]}, "rangemode": "nonnegative"},
            },
            height=260,
        )
        for key in headlines
    ]
    cells = [
        [
            str(row["seed"]),
            *("" if row[key] is None else format(row[key], style) for key, (_, style) in _FIGURES.items()),
            row["outcome"],
        ]
        for row in rows
    ]
    header = ["Seed", *(label for label, _ in _FIGURES.values()), "Outcome"]
    reached = f"{summary['reached_99']:.0%} of the episodes read 99% of the tags. Metres to 99% is their mean."
    write_page(
        path,
        title=title,
        figures={"Episodes": len(rows)}
        | {label: mean for label, mean, _ in means if label in {_FIGURES[key][0] for key in headlines}},
        sections=[
            Section("Means", reached, table=Table(["Figure", "Mean", "95% interval"], means)),
            Section("Episodes", plots=plots, table=Table(header, cells)),
        ],
    )
