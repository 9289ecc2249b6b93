"""`demonstrate`: episodes for a policy to learn from, driven by the planner in simulation or by a person."""

import shutil
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tagrover.errors import InputError
from tagrover.evaluation.parallel import parallel_map
from tagrover.formats.commands import read_commands
from tagrover.formats.drive import open_drive
from tagrover.formats.robot import read_robot
from tagrover.formats.run import Run, new_run, open_run, write_summary
from tagrover.jobs.config import AnyPath, Config
from tagrover.jobs.scenario import Scenario
from tagrover.learning.cache import digest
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
    config: AnyPath | Config | None = None,
    progress: Progress = silent,
) -> Run:
    """Import `bags`, each as an episode. Without bags, let the planner drive `episodes` (100) of `store` (`concept`).

    A simulated episode ends with the last tag, as in the CMRM paper. After an interruption, the same call goes on.
    """
    bags = [bags] if isinstance(bags, str | PathLike) else bags
    if bags and (store, episodes, step_limit) != (None, None, None):
        raise InputError("--store, --episodes and --step-limit are for simulated episodes; leave them out, or the bags")
    if not bags and (scan_topics or odom_topic or command_topic):
        raise InputError("topics are chosen for bags, and none is given")
    if episodes is not None and episodes < 1:
        raise InputError(f"needs at least 1, not {episodes}", place="--episodes")
    with new_run(out) as folder:
        if bags:
            sources, problems = [str(bag) for bag in bags], list[str]()
            for number, bag in enumerate(bags):
                imported = _import(Path(bag), robot, scan_topics, odom_topic, command_topic, problems, progress)
                imported.write(folder / EPISODES / f"{number:06}.npz")
            about: dict[str, Any] = {"inputs": {"bags": sources, "robot": robot}, "problems": problems}
        else:
            scenario = Scenario.of(
                store or "concept", "planner", robot, None, None, None, False, None, None, step_limit, None, config
            )
            seeds = range(seed, seed + (episodes or 100))
            sources, about = [f"seed {each}" for each in seeds], scenario.record(seed)
            kept = Path(out).resolve().with_name(f".{Path(out).resolve().name}.{digest(about, scenario.robot, seeds)}")
            _collect(scenario, seeds, kept, workers, progress)
            shutil.move(kept, folder / EPISODES)
        write_summary(folder, "demonstrate", _write_report(folder, sources, about.get("problems", [])) | about)
    return open_run(out)


def _collect(scenario: Scenario, seeds: range, folder: Path, workers: int | None, progress: Progress) -> None:
    def drive(seed: int) -> None:
        if not (path := folder / f"{seed - seeds[0]:06}.npz").exists():
            simulator = scenario.simulator(seed)
            log = DemonstrationLog(simulator.store.robot)
            scenario.drive(
                simulator, seed, stop_at=1.0, watch=lambda frame, _, step: log.add(frame, step.estimate, step.command)
            )
            log.demonstration().write(path)

    scenario.simulator(seeds[0])  # a bad store is refused before any worker starts
    list(parallel_map(drive, seeds, workers, progress, "Episodes"))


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
    body = None if robot is None else read_robot(robot)
    drive = open_drive(bag, robot=body, scan_topics=scan_topics, odom_topic=odom_topic, progress=progress)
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
