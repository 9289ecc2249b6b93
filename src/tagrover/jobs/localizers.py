"""Choosing and setting up a localizer from what a user gave."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tagrover.errors import InputError
from tagrover.formats.drive import Drive
from tagrover.formats.poses import MAX_COORDINATE
from tagrover.geometry import Pose
from tagrover.jobs.config import AnyPath
from tagrover.localization.kidnapping import Detector
from tagrover.localization.localizer import Localizer
from tagrover.localization.monte_carlo import MonteCarloLocalizer
from tagrover.localization.settings import LocalizationSettings
from tagrover.sensors.reader import ReaderModel
from tagrover.sensors.tags import TagSensor
from tagrover.world import OccupancyGrid, Robot, TagMap


def start_pose(start: Sequence[float] | None, grid: OccupancyGrid | None = None) -> Pose | None:
    if start is None:
        return None
    pose = np.array(start, float)
    if pose.shape != (3,) or not (abs(pose) < MAX_COORDINATE).all():
        raise InputError("needs three finite numbers: x and y in metres, and yaw in radians", place="--start")
    if abs(pose[2]) > 2 * np.pi + 0.01:
        raise InputError(f"the yaw is in radians, and {pose[2]:g} looks like degrees", place="--start")
    if grid is not None and not grid.holds(pose[:2]):
        raise InputError(f"({pose[0]:g}, {pose[1]:g}) is off the map; leave it out to search the map", place="--start")
    return pose


def read_landmarks(tags: AnyPath | None, previous: AnyPath | None) -> TagMap | None:
    """Surveyed tags, the goods of an earlier count, or both. Of a tag in both, the survey is believed."""
    if tags is None and previous is None:
        return None
    from tagrover.formats.stock import read_tag_map
    from tagrover.formats.tags import read_tags

    surveyed = None if tags is None else read_tags(Path(tags))
    counted = None if previous is None else read_tag_map(Path(previous))
    return surveyed.joined(counted) if surveyed is not None and counted is not None else surveyed or counted


def make_localizer(
    robot: Robot,
    grid: OccupancyGrid | None,
    landmarks: TagMap | None,
    model: ReaderModel | None,
    start: Sequence[float] | None,
    settings: LocalizationSettings,
    seed: int,
    detector: Detector | None = None,
) -> Localizer:
    """On a map, on tags, or on both."""
    if grid is not None and not (grid.occupied.any() and grid.free.any()):
        raise InputError("needs both occupied and free cells; check its thresholds and `negate`", place="--map")
    pose = start_pose(start, grid)
    if landmarks is None:
        if grid is None:
            raise InputError("nothing to localize on; give --map, or known tags as --tags or --previous")
        return MonteCarloLocalizer(grid, robot, pose, settings, seed, detector)
    if not robot.antennas:
        raise InputError("localizing on tags needs the antennas' places; give a robot file as --robot")
    model = model or ReaderModel.generic(robot.antennas)
    if grid is None:
        from tagrover.localization.tag_localizer import TagLocalizer

        return TagLocalizer(model, landmarks, robot, pose, settings.particles, seed)
    return MonteCarloLocalizer(grid, robot, pose, settings, seed, detector, TagSensor(model, landmarks, robot, seed))


def check_senses(drive: Drive, path: AnyPath | None, *, on_map: bool, on_tags: bool) -> None:
    """Refuse a drive that lacks what it is to be localized by."""
    if on_map and not drive.has_scans:
        raise InputError("has no lidar scans to match to the map", path)
    if on_tags and not drive.has_reads:
        raise InputError("has no tag reads to localize by; give the reader's export as --reads", path)
    if on_tags and not on_map and not drive.has_odometry:
        raise InputError("has no odometry, which localizing on tags alone needs", path)
