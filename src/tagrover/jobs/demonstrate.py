"""`demonstrate`: episodes for a policy to learn from, driven by the planner in simulation or by a person."""

import shutil
from collections.abc import Sequence
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tagrover.errors import InputError
from tagrover.evaluation.parallel import parallel_map
from tagrover.formats.commands import read_commands
from tagrover.formats.drive import open_drive
from tagrover.formats.run import Run, new_run, open_run, write_summary
from tagrover.jobs.config import AnyPath, Config
from tagrover.jobs.scenario import Scenario
from tagrover.learning.cache import beside, digest
from tagrover.learning.demonstration import EPISODES, Demonstration, DemonstrationLog
from tagrover.localization.slam import ScanMatchingLocalizer
from tagrover.progress import Progress, silent
from tagrover.report.page import Plot, Section, Table, write_page

_PATHS_SHOWN = 3


def demonstrate(
    bags: Sequence[AnyPath] | AnyPath | None = None,
    *,
    out: AnyPath,
    store: AnyPath | None = None,
    episodes: int | None = None,
    seed: int = 0,
    robot: AnyPath | None = None,
    step_limit: int | None = None,
    scan_topics: Sequence[str] | None = None,
    odom_topic: str | None = None,
    command_topic: str | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    config: AnyPath | Config | None = None,
    progress: Progress = silent,
) -> Run:
    """Import `bags`, each as an episode. Without bags, let the planner drive `episodes` (100) of `store` (`concept`).

    A simulated episode ends with the last tag, as in the CMRM paper. After an interruption, the same call goes on.
    """
    bags = [bags] if isinstance(bags, str | PathLike) else bags
    if bags and (store, episodes, step_limit, cluster) != (None,) * 4:
        raise InputError("--store, --episodes, --step-limit and --cluster are for simulated episodes, and not for bags")
    if not bags and (scan_topics or odom_topic or command_topic):
        raise InputError("topics are chosen for bags, and none is given")
    if episodes is not None and episodes < 1:
        raise InputError(f"needs at least 1, not {episodes}", place="--episodes")
    with new_run(out, *bags or (), store, robot, config) as folder:
        if bags:
            sources, problems = [str(bag) for bag in bags], list[str]()
            for number, bag in enumerate(bags):
                imported = _import(Path(bag), robot, scan_topics, odom_topic, command_topic, problems, progress)
                imported.write(folder / EPISODES / f"{number:06}.npz")
            about: dict[str, Any] = {"inputs": {"bags": sources, "robot": robot}, "problems": problems}
        else:
            scenario = Scenario.of(
                store or "concept", "planner", robot, known_map=False, step_limit=step_limit, config=config
            )
            seeds = range(seed, seed + (episodes or 100))
            sources, about = [f"seed {each}" for each in seeds], scenario.record(seed)
            kept = beside(Path(out), digest(about, scenario.robot, seeds))
            _collect(scenario, seeds, kept, workers, cluster, progress)
            shutil.move(kept, folder / EPISODES)
        write_summary(folder, "demonstrate", _write_report(folder, sources, about.get("problems", [])) | about)
    return open_run(out)


def _collect(
    scenario: Scenario, seeds: range, folder: Path, workers: int | None, cluster: str | None, progress: Progress
) -> None:
    def drive(seed: int) -> Demonstration:
        simulator = portable.simulator(seed)
        log = DemonstrationLog(simulator.store.robot)
        portable.drive(
            simulator, seed, stop_at=1.0, watch=lambda frame, _, step: log.add(frame, step.estimate, step.command)
        )
        return log.demonstration()

    scenario.simulator(seeds[0])  # a bad store is refused before any worker starts
    portable, files = scenario.portable()
    paths = {seed: folder / f"{number:06}.npz" for number, seed in enumerate(seeds)}
    due = [seed for seed in seeds if not paths[seed].exists()]
    with closing(parallel_map(drive, due, workers, progress, "Episodes", cluster=cluster, files=files)) as driven:
        for seed, demonstration in zip(due, driven, strict=True):
            demonstration.write(paths[seed])


def _import(
    bag: Path,
    robot: AnyPath | None,
    scan_topics: Sequence[str] | None,
    odom_topic: str | None,
    command_topic: str | None,
    problems: list[str],
    progress: Progress,
) -> Demonstration:
    """Poses come from scan matching, as they do when a policy drives an unknown shop."""
    drive = open_drive(bag, robot=robot, scan_topics=scan_topics, odom_topic=odom_topic, progress=progress)
    if not drive.has_scans:
        raise InputError("has no lidar scans, which a policy drives by", bag)
    commands = read_commands(bag, drive.timeline.sources["scans"].split(", ")[0], command_topic)
    if not drive.robot.antennas:
        raise InputError("the RF map needs the antennas' places; give a robot file with them as --robot", bag)
    localizer, log = ScanMatchingLocalizer(robot=drive.robot), DemonstrationLog(drive.robot)
    for frame in drive.frames(progress):
        log.add(frame, localizer.update(frame), commands.at(frame.time))
    demonstration = log.demonstration()
    if not np.nan_to_num(demonstration.command[demonstration.tracking]).any():
        raise InputError("has no command to move at a time when the robot's pose is known", bag)
    problems += [f"{bag.name}: {problem}" for problem in drive.problems]
    return demonstration


def _write_report(folder: Path, sources: list[str], problems: list[str]) -> dict[str, int]:
    rows: list[tuple[str, int, str, str, int]] = []
    paths: list[Plot] = []
    for source, file in zip(sources, sorted((folder / EPISODES).glob("[0-9]*.npz")), strict=True):
        episode = Demonstration.read(file)
        x, y = episode.map_from_base[:: 1 + len(episode) // 500, :2].T
        metres, seconds = np.hypot(np.diff(x), np.diff(y)).sum(), np.ptp(episode.time)
        rows.append((source, len(episode), f"{seconds:,.0f}", f"{metres:,.1f}", len(np.unique(episode.read_tag))))
        if len(paths) < _PATHS_SHOWN:
            paths.append(Plot([{"type": "scatter", "x": x, "y": y}], {"yaxis": {"scaleanchor": "x"}}, height=260))
    steps = sum(row[1] for row in rows)
    write_page(
        folder / "report.html",
        title="Demonstrations",
        figures={"Episodes": len(rows), "Steps": steps},
        notes=problems,
        sections=[
            Section("Paths", "Of the first episodes, in metres.", plots=paths),
            Section("Episodes", table=Table(["Source", "Steps", "Seconds", "Metres", "Tags read"], rows)),
        ],
    )
    return {"episodes": len(rows), "steps": steps}
