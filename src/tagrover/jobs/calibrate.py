"""`calibrate`: learn what the reader sees, and check how it is installed."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from tagrover.calibration.estimators import fixed_setup_model
from tagrover.calibration.procedure import Calibration, calibrate_reader
from tagrover.calibration.recording import Recording
from tagrover.errors import InputError
from tagrover.evaluation.parallel import check_runner, parallel_map
from tagrover.formats.drive import Drive, open_drive, own_robot_file
from tagrover.formats.fixed_setup import read_fixed_setup
from tagrover.formats.map_server import read_map
from tagrover.formats.model import write_model
from tagrover.formats.robot import ROBOT_FILE, write_robot
from tagrover.formats.run import Run, new_run, open_run, write_summary
from tagrover.formats.tags import read_tags
from tagrover.interruption import until_interrupted
from tagrover.jobs.batch import distinct, map_drives
from tagrover.jobs.config import AnyPath, Config, load_config
from tagrover.jobs.localizers import make_localizer
from tagrover.localization.localizer import Localizer, TrustedPoses
from tagrover.localization.slam import ScanMatchingLocalizer
from tagrover.progress import Progress, silent
from tagrover.report.calibration import write_calibration_report
from tagrover.rover import Rover
from tagrover.stock.ledger import Ledger
from tagrover.world import Robot


def calibrate(
    drives: AnyPath | Sequence[AnyPath] = (),
    *,
    out: AnyPath,
    robot: AnyPath | None = None,
    tags: AnyPath | None = None,
    map: AnyPath | None = None,
    method: str | None = None,
    fixed_setup: AnyPath | None = None,
    reads: AnyPath | None = None,
    clock_offset: float | None = None,
    scan_topics: Sequence[str] | None = None,
    odom_topic: str | None = None,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
    config: AnyPath | Config | None = None,
    progress: Progress = silent,
) -> Run:
    """Learn a reader model from drives, or import a `fixed_setup` table. The run folder is what `model=` takes.

    The drives' own poses are used; else they are localized on `map`, or by scan matching. Without surveyed `tags`,
    the tags are placed as the model is learned. The summary's `findings` say what is wrong with the installation.
    A `cluster` runs the search for the model's parameters; the drives are read here.
    """
    paths = distinct(drives)
    if fixed_setup is not None:
        if paths or tags or method:
            raise InputError("is a model by itself, and takes no drive, --tags or --method", place="--fixed-setup")
        return _import_table(fixed_setup, out)
    if not paths:
        raise InputError("needs a drive to learn from, or a table as --fixed-setup")
    if reads is not None and len(paths) > 1:
        raise InputError("serves one drive; put a reads.csv in the folder of each", place="--reads")
    configured = load_config(config)
    settings = configured.calibration.overridden(method=method)
    survey, grid = None if tags is None else read_tags(tags), None if map is None else read_map(map)
    own = own_robot_file(Path(paths[0]))
    sources: dict[str, Any] = {"robot": robot or (own if own.is_file() else None), "reads": reads}
    sources |= {"scan_topics": scan_topics, "odom_topic": odom_topic, "clock_offset": clock_offset}
    check_runner(workers, cluster)

    def localizer_for(drive: Drive, path: AnyPath) -> Localizer:
        if drive.has_poses:
            return TrustedPoses()
        if not drive.has_scans:
            raise InputError("has neither trusted poses nor lidar scans to tell where the robot was", path)
        if grid is not None:
            return make_localizer(drive.robot, grid, None, None, None, configured.localization, seed)
        if survey is not None or len(paths) > 1:
            raise InputError("has no poses, so it shares no frame with the tags or other drives; give --map", path)
        return ScanMatchingLocalizer(robot=drive.robot)

    def record(_: int, path: AnyPath, progress: Progress) -> tuple[Recording, Robot, list[str]]:
        drive = open_drive(path, **sources, progress=progress)
        return _record(drive, path, localizer_for(drive, path), progress), drive.robot, drive.problems

    with new_run(out, *paths, robot, tags, map, reads, config) as folder:
        recordings, robots, noted = zip(*map_drives(record, paths, workers, None, progress), strict=True)
        stated, problems = robots[0], [problem for each in noted for problem in each]
        spread = partial(parallel_map, workers=workers, cluster=cluster)
        result = calibrate_reader(recordings, stated, survey, settings, seed, progress, spread)
        summary = _summary(result, recordings)
        write_model(folder, result.model)
        write_robot(folder / ROBOT_FILE, result.model.refine(stated))
        notes = [finding.text for finding in result.findings] + problems
        write_calibration_report(folder / "report.html", _headlines(summary), notes, result.model, stated, result)
        inputs = {"drives": paths, "robot": robot, "tags": tags, "map": map}
        used = settings.model_dump() | {"seed": seed}
        write_summary(folder, "calibrate", summary | {"inputs": inputs, "settings": used, "problems": problems})
    return open_run(out)


def _import_table(path: AnyPath, out: AnyPath) -> Run:
    points, chance = read_fixed_setup(path)
    model = fixed_setup_model(points, chance)
    with new_run(out, path) as folder:
        write_model(folder, model)
        write_calibration_report(folder / "report.html", {"Method": "fixed setup", "Points": len(points)}, (), model)
        entries = {"method": model.method, "points": len(points), "findings": [], "problems": []}
        write_summary(folder, "calibrate", entries | {"inputs": {"fixed_setup": path}})
    return open_run(out)


def _record(drive: Drive, path: AnyPath, localizer: Localizer, progress: Progress) -> Recording:
    if not drive.robot.antennas:
        raise InputError("needs the antennas' places; give a robot file as --robot", path)
    if not drive.has_reads:
        raise InputError("has no tag reads; give the reader's export as --reads", path)
    ledger, polls_stated = Ledger(), False
    rover = Rover(localizer, ledger)
    for frame in until_interrupted(drive.frames(progress)):
        rover.step(frame)
        polls_stated |= frame.polled is not None
    journal = ledger.journal()
    if not journal.has_pose(journal.reads.time).any():
        raise InputError(" ".join(["has no read that was made at a trusted pose.", *drive.problems]), path)
    # A count takes a long silence for an outage, to be safe. Here that would hide the misses of sparse tags.
    return Recording(journal if polls_stated else replace(journal, listening={}))


def _summary(result: Calibration, recordings: Sequence[Recording]) -> dict[str, Any]:
    model, samples, site = result.model, result.learned.samples, result.learned.model.site
    return {
        "method": model.method,
        "distance_m": float(sum(each.metres for each in recordings)),
        "tags": len(site.tags) if site else 0,
        "samples": len(samples),
        "detections": int(samples.detected.sum()),
        "parameter": result.search.parameter,
        "chosen": result.search.chosen,
        "replay_error_m": result.search.error_m,
        "tempering": model.for_site.trust.tempering,
        "tempering_for_other_tags": model.trust.tempering,
        "time_offset_s": model.time_offset_s,
        "findings": [asdict(finding) for finding in result.findings],
    }


def _headlines(summary: dict[str, Any]) -> dict[str, Any]:
    judged = "Replay error, same drives" if summary["method"] == "default" else "Cross-validated error"
    return {
        "Method": summary["method"],
        "Driven": f"{summary['distance_m']:,.0f} m",
        "Tags": summary["tags"],
        "Samples": summary["samples"],
        judged: f"{summary['replay_error_m']:.2f} m",
        "Findings": len(summary["findings"]),
    }
