"""`map`: an occupancy grid from a drive."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tagrover.errors import InputError
from tagrover.formats.drive import Drive, open_drive
from tagrover.formats.map_server import write_map
from tagrover.formats.run import Run, new_run, open_run, write_summary
from tagrover.geometry import Pose, align
from tagrover.jobs.config import AnyPath, Config, load_config
from tagrover.jobs.localizers import start_pose
from tagrover.jobs.replay import Replay, replay
from tagrover.localization.mapping import MappingAtPoses
from tagrover.localization.recovery import PLAUSIBLE
from tagrover.localization.scan_map import ScanMap
from tagrover.localization.slam import ScanMatchingLocalizer
from tagrover.progress import Progress, silent
from tagrover.report.run import write_report
from tagrover.sensors.beams import Beams
from tagrover.sensors.lidar import RangeNoise
from tagrover.world import OccupancyGrid, State

_MISFITS_MAX = 0.05  # the share of its own scans that a sound map may fail to explain


def build_map(
    drive: AnyPath,
    *,
    out: AnyPath,
    resolution: float | None = None,
    ignore_poses: bool | None = None,
    start: Sequence[float] | None = None,
    robot: AnyPath | None = None,
    scan_topics: Sequence[str] | None = None,
    odom_topic: str | None = None,
    config: AnyPath | Config | None = None,
    progress: Progress = silent,
) -> Run:
    """Write `map.yaml` and its image, at the drive's own poses or else by scan matching from `start` (or the origin).

    Poses from a bag's tf are a running localizer's, whose jumps would double the walls: they only set the map's frame.
    """
    settings = load_config(config).mapping.overridden(resolution=resolution, ignore_poses=ignore_poses)
    with new_run(out, drive, robot, config) as folder:
        source = open_drive(drive, robot=robot, scan_topics=scan_topics, odom_topic=odom_topic, progress=progress)
        if not source.has_scans:
            raise InputError("has no lidar scans to map", drive)
        has_poses = source.has_poses and not settings.ignore_poses
        at_poses = has_poses and not source.timeline.sources["poses"].startswith("tf ")
        if has_poses and not at_poses and start is None:
            start = _start_in_drive_frame(source, progress).tolist()
        if at_poses and start is not None:
            raise InputError("the drive has its own poses; add --ignore-poses to start elsewhere", place="--start")
        mapper = (
            MappingAtPoses(settings.resolution)
            if at_poses
            else ScanMatchingLocalizer(start_pose(start), source.robot, settings.resolution)
        )
        result = replay(source, mapper, progress=progress)
        grid = mapper.grid()
        if not grid.occupied.any():
            raise InputError("no scan with a pose has a return, so there is nothing to map", drive)
        height, width = (cells * grid.resolution for cells in grid.cells.shape)
        method = "the drive's poses" if at_poses else "scan matching"
        misfits, doubts = _check_against_own_scans(grid, result)
        problems = source.problems + doubts
        write_map(folder / "map.yaml", grid)
        result.write(folder)
        write_report(
            folder / "report.html",
            title=f"Map from {Path(drive).resolve().name}",
            figures={"Size": f"{width:.1f} × {height:.1f} m", "Made by": method} | result.headlines(),
            grid=grid,
            track=result.track,
            events=result.events,
            replay=result.moments,
            notes=problems,
        )
        about = {"size_m": [width, height], "method": method, "misfit_scans": misfits, "problems": problems}
        used = {"inputs": {"drive": drive, "robot": robot}, "settings": settings.model_dump()}
        write_summary(folder, "map", result.summary() | about | used)
    return open_run(out)


def _check_against_own_scans(grid: OccupancyGrid, result: Replay) -> tuple[float, list[str]]:
    """The share of the drive's scans that do not fit the finished map, and a warning if that is many."""
    scan_map, noise, checked, misfit_times = ScanMap(grid), RangeNoise(), 0, []
    for moment in result.moments.snapshots:
        if moment.estimate.state == State.TRACKING and moment.scans and (beams := Beams.of(moment.scans)).hits.size:
            noise.observe(moment.scans[0])
            checked += 1
            if scan_map.agreement(beams, noise.sigma, moment.estimate.map_from_base) < PLAUSIBLE:
                misfit_times.append(moment.estimate.time - result.track.time[0])
    share = len(misfit_times) / max(checked, 1)
    if share <= _MISFITS_MAX:
        return share, []
    return share, [
        f"{share:.0%} of the scans do not fit the finished map, the first at {misfit_times[0]:,.0f} s. "
        "Look for doubled walls; the cause may be an unclosed loop, wrong poses, a wrong lidar mount or coarse cells."
    ]


def _start_in_drive_frame(drive: Drive, progress: Progress) -> Pose:
    """The start from which the matched path lies best on the drive's own poses."""
    matcher, pairs = ScanMatchingLocalizer(robot=drive.robot), []
    for frame in drive.frames(progress):
        estimate = matcher.update(frame)
        if estimate and estimate.state == State.TRACKING and frame.map_from_base is not None:
            pairs.append((frame.map_from_base, estimate.map_from_base))
    return align(*np.swapaxes(pairs, 0, 1)) if pairs else np.zeros(3)
