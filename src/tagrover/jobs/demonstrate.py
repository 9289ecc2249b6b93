"""`demonstrate`: episodes for a policy to learn from, driven by the planner in simulation or by a person."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

import numpy as np

from tagrover.errors import InputError
from tagrover.evaluation.parallel import parallel_map
from tagrover.formats.commands import read_commands
from tagrover.formats.drive import open_drive
from tagrover.formats.run import Run, new_run, open_run, write_summary
from tagrover.jobs.batch import absolute, distinct, map_drives
from tagrover.jobs.config import AnyPath, Config
from tagrover.jobs.scenario import Scenario, episode_seeds
from tagrover.learning.cache import digest, work_folder
from tagrover.learning.demonstration import EPISODES, Demonstration, DemonstrationLog
from tagrover.localization.slam import ScanMatchingLocalizer
from tagrover.progress import Progress, silent
from tagrover.report.page import Plot, Section, Table, write_page
from tagrover.sim import STORE_NAMES

_PATHS_SHOWN = 3


def demonstrate(
    bags: Sequence[AnyPath] | AnyPath | None = None,
    *,
    out: AnyPath,
    store: AnyPath | None = None,
    episodes: int | None = None,
    seed: int = 1000,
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
    The seeds count up from `seed`, by default well above those that `evaluate` starts with.
    """
    bags = distinct(bags)
    if bags and (store, episodes, step_limit) != (None,) * 3:
        raise InputError("--store, --episodes and --step-limit are for simulated episodes, and not for bags")
    if not bags and (scan_topics or odom_topic or command_topic):
        raise InputError("topics are chosen for bags, and none is given")
    seeds = episode_seeds(seed, 100 if episodes is None else episodes)
    with new_run(out, *bags, None if store in STORE_NAMES else store, robot, config) as folder:
        if bags:
            job = partial(_import, absolute(robot), scan_topics, odom_topic, command_topic)
            kept, sources, problems = folder / EPISODES, list[str](), list[str]()
            for number, (imported, notes) in enumerate(map_drives(job, bags, workers, cluster, progress, [robot])):
                imported.write(_episode_file(kept, number))
                sources.append(str(bags[number]))
                problems += notes
            about: dict[str, Any] = {"inputs": {"bags": sources, "robot": robot}, "problems": problems}
        else:
            scenario = Scenario.of(
                store or "concept", "planner", robot, known_map=False, step_limit=step_limit, config=config
            )
            sources, about = [f"seed {each}" for each in seeds], scenario.record(seed)
            kept = _collect(scenario, seeds, Path(out), workers, cluster, progress)
        figures = _write_report(folder / "report.html", kept, sources, about.get("problems", []))
        write_summary(folder, "demonstrate", figures | about)
        kept.rename(folder / EPISODES)  # last, since a draft that fails is deleted
    return open_run(out)


def _episode_file(folder: Path, number: int) -> Path:
    return folder / f"{number:06}.npz"


def _collect(
    scenario: Scenario, seeds: range, out: Path, workers: int | None, cluster: str | None, progress: Progress
) -> Path:
    """A hidden folder with the episodes. Those that an interrupted run left there are not driven again."""

    def drive(seed: int) -> Demonstration:
        simulator = portable.simulator(seed)
        log = DemonstrationLog(simulator.store.robot)
        portable.drive(
            simulator, seed, stop_at=1.0, watch=lambda frame, _, step: log.add(frame, step.estimate, step.command)
        )
        return log.demonstration()

    scenario.simulator(seeds[0])  # a bad store is refused before any worker starts
    portable, files = scenario.portable()
    folder = work_folder(out, digest(*files, scenario.record(seeds[0]), scenario.robot, seeds))
    paths = {seed: _episode_file(folder, number) for number, seed in enumerate(seeds)}
    due = [seed for seed in seeds if not is_zipfile(paths[seed])]
    with closing(parallel_map(drive, due, workers, progress, "Episodes", cluster=cluster, files=files)) as driven:
        for seed, demonstration in zip(due, driven, strict=True):
            demonstration.write(paths[seed])
    return folder


def _import(
    robot: Path | None,
    scan_topics: Sequence[str] | None,
    odom_topic: str | None,
    command_topic: str | None,
    _number: int,
    source: AnyPath,
    progress: Progress,
) -> tuple[Demonstration, list[str]]:
    """The episode, and what is wrong with the bag. Poses come from scan matching, as in an unknown shop."""
    bag = Path(source)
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
    return demonstration, [f"{bag.name}: {problem}" for problem in drive.problems]


def _write_report(path: Path, episodes: Path, sources: list[str], problems: list[str]) -> dict[str, int]:
    rows: list[tuple[str, int, str, str, int]] = []
    paths: list[Plot] = []
    for number, source in enumerate(sources):
        episode = Demonstration.read(_episode_file(episodes, number))
        x, y = episode.map_from_base[:: 1 + len(episode) // 500, :2].T
        metres, seconds = np.hypot(np.diff(x), np.diff(y)).sum(), np.ptp(episode.time)
        rows.append((source, len(episode), f"{seconds:,.0f}", f"{metres:,.1f}", len(np.unique(episode.read_tag))))
        if len(paths) < _PATHS_SHOWN:
            paths.append(Plot([{"type": "scatter", "x": x, "y": y}], {"yaxis": {"scaleanchor": "x"}}, height=260))
    steps = sum(row[1] for row in rows)
    write_page(
        path,
        title="Demonstrations",
        figures={"Episodes": len(rows), "Steps": steps},
        notes=problems,
        sections=[
            Section("Paths", "Of the first episodes, in metres.", plots=paths),
            Section("Episodes", table=Table(["Source", "Steps", "Seconds", "Metres", "Tags read"], rows)),
        ],
    )
    return {"episodes": len(rows), "steps": steps}
