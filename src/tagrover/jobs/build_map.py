"""`map`: an occupancy grid from a drive."""

from collections.abc import Sequence
from pathlib import Path

from tagrover.errors import InputError
from tagrover.formats.drive import Drive, open_drive
from tagrover.formats.map_server import write_map
from tagrover.formats.robot import read_robot
from tagrover.formats.run import Run, new_run, open_run, write_summary
from tagrover.geometry import between, compose
from tagrover.jobs.config import AnyPath, Config, load_config
from tagrover.jobs.localizers import start_pose
from tagrover.jobs.replay import replay
from tagrover.localization.mapping import MappingAtPoses
from tagrover.localization.slam import ScanMatchingLocalizer
from tagrover.progress import Progress, silent
from tagrover.report.run import write_report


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

    Poses from a bag's tf are a running localizer's, whose jumps would double the walls: only the first is used.
    """
    settings = load_config(config).mapping.overridden(resolution=resolution, ignore_poses=ignore_poses)
    with new_run(out) as folder:
        body = None if robot is None else read_robot(Path(robot))
        source = open_drive(drive, robot=body, scan_topics=scan_topics, odom_topic=odom_topic, progress=progress)
        if not source.has_scans:
            raise InputError("has no lidar scans to map", drive)
        has_poses = source.has_poses and not settings.ignore_poses
        at_poses = has_poses and not source.timeline.sources["poses"].startswith("tf ")
        if has_poses and not at_poses and start is None:
            start = _first_pose(source)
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
            notes=source.problems,
        )
        about = {"size_m": [width, height], "method": method, "inputs": {"drive": drive, "robot": robot}}
        used = {"settings": settings.model_dump(), "problems": source.problems}
        write_summary(folder, "map", result.summary() | about | used)
    return open_run(out)


def _first_pose(drive: Drive) -> list[float] | None:
    """Where the first scan was taken, from the first pose and the odometry between the two."""
    odom_from_first = None
    for frame in drive.frames():
        if odom_from_first is None and frame.scans:
            odom_from_first = frame.odom_from_base
        if frame.map_from_base is not None:
            if odom_from_first is None or frame.odom_from_base is None:
                return frame.map_from_base.tolist()
            return compose(frame.map_from_base, between(frame.odom_from_base, odom_from_first)).tolist()
    return None
