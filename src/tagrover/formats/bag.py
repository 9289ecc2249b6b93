"""ROS 1 and ROS 2 bags: scans, odometry and tf.

A first pass spools stamps, poses and transforms; the scans are streamed by a second.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tagrover.errors import InputError
from tagrover.formats.bag_clock import BagClock
from tagrover.formats.bag_files import BagFiles
from tagrover.formats.messages import FRAME, ODOMETRY, SCAN, TF, decode, pose_row, stamp_of
from tagrover.formats.playback import open_recording
from tagrover.formats.poses import Trajectory, is_sane, planar_poses
from tagrover.formats.spool import Samples
from tagrover.formats.tf import TfTree, frame_name, is_map
from tagrover.formats.timeline import Timeline, check_beams, clean_ranges, lidar_named, note_skipped, states_mount
from tagrover.geometry import Floats, Pose, compose, interpolate_poses
from tagrover.progress import Progress
from tagrover.world import Robot, Scan

_TILT_MAX = math.radians(20)


@dataclass
class _Survey:
    scans: dict[str, Samples] = field(default_factory=lambda: defaultdict(Samples))
    odometry: dict[str, Samples] = field(default_factory=lambda: defaultdict(Samples))
    frames: dict[str, tuple[str, str]] = field(default_factory=dict)  # each topic's frame and child frame
    tf: TfTree = field(default_factory=TfTree)
    malformed: Counter[str] = field(default_factory=Counter)
    is_recording: bool = False


@dataclass(frozen=True)
class _Odometry:
    source: str
    frame: str
    child: str
    samples: Samples


def open_bag(
    bag: BagFiles,
    robot: Robot,
    scan_topics: Sequence[str] | None,
    odom_topic: str | None,
    problems: list[str],
    progress: Progress,
) -> Timeline:
    survey = _survey(bag, progress)
    if survey.is_recording:
        timeline = open_recording(bag, scan_topics, odom_topic, problems)
    else:
        topics = _choose_scans(survey, scan_topics, robot, bag)
        odometry = _choose_odometry(survey, odom_topic, topics, bag)
        for topic, count in sorted(survey.malformed.items()):
            note_skipped(problems, count, f"message(s) on {topic}")
        note_skipped(problems, survey.tf.malformed, "transform(s)")
        timeline = _timeline(bag, survey, topics, odometry, robot, problems)
    problems += [f"{name} is cut off or damaged; what can be read of it is used." for name in sorted(bag.damaged)]
    return timeline


def _survey(bag: BagFiles, progress: Progress) -> _Survey:
    survey = _Survey()
    messages = bag.messages(lambda topic: topic.kind in (SCAN, ODOMETRY, TF, FRAME))
    for number, (topic, recorded, data) in enumerate(messages):
        if number % 4096 == 0:
            progress("Reading the bag", bag.share_read)
        if topic.kind == FRAME:
            return _Survey(is_recording=True)
        message = decode(topic, data)
        if message is None or (topic.kind == SCAN and not _is_sound(message, bag)):
            survey.malformed[topic.name] += 1
        elif topic.kind == TF:
            if topic.name.endswith(("/tf", "/tf_static")):
                survey.tf.add(message, recorded, static=topic.name.endswith("_static"))
        else:
            if topic.name not in survey.frames:
                child = getattr(message, "child_frame_id", "")
                survey.frames[topic.name] = frame_name(message.header.frame_id), frame_name(child)
            if topic.kind == SCAN:
                survey.scans[topic.name].add(recorded, stamp_of(message))
            else:
                pose = pose_row(message.pose.pose.position, message.pose.pose.orientation)
                survey.odometry[topic.name].add(recorded, stamp_of(message), *pose)
    progress("Reading the bag", 1.0)
    return survey


def _is_sound(scan: Any, bag: BagFiles) -> bool:
    check_beams(len(scan.ranges), bag.path)
    return is_sound_scan(scan)


def is_sound_scan(scan: Any) -> bool:
    angles = abs(scan.angle_min) < 13 and 0 < abs(scan.angle_increment) * len(scan.ranges) < 13
    return bool(angles and scan.range_max > 0 and scan.range_max > scan.range_min)


def _choose_scans(survey: _Survey, chosen: Sequence[str] | None, robot: Robot, bag: BagFiles) -> list[str]:
    found = sorted(survey.scans)
    if chosen:
        return list(dict.fromkeys(_known(topic, found, "scans", bag) for topic in chosen))
    if len(found) < 2:
        return found
    by_topic = [topic for topic in found if lidar_named(robot.lidars, [topic], alone=False)]
    named = by_topic or [topic for topic in found if lidar_named(robot.lidars, survey.frames[topic][:1], alone=False)]
    if len(named) == len(robot.lidars) > 0:
        return named
    cause = f"has several scan topics; choose with --scan-topic, once for each lidar: {', '.join(found)}"
    raise InputError(cause, bag.path)


def _choose_odometry(survey: _Survey, chosen: str | None, scans: list[str], bag: BagFiles) -> _Odometry | None:
    found = sorted(survey.odometry)
    links = sorted(link for link in survey.tf.histories if "odom" in link[0] and "odom" not in link[1].split("/")[-1])
    if chosen is None and len(found) > 1:
        options = ", ".join(found + ["tf"] * bool(links))
        raise InputError(f"has several odometry topics; choose with --odom-topic: {options}", bag.path)
    if chosen != "tf" and (chosen or found):
        topic = _known(chosen or found[0], found, "odometry", bag)
        frame, child = survey.frames[topic]
        child = child or next((link[1] for link in links if link[0] == frame), "")
        return _Odometry(topic, frame, child, survey.odometry[topic])
    # Of several robots' odometry, take the one that carries the lidar.
    carrying = [
        link for link in links if any(survey.frames[topic][0] in survey.tf.fixed_to(link[1]) for topic in scans)
    ]
    links = carrying or links
    if len({frame for frame, _ in links}) > 1:
        raise InputError(f"tf has several odometry frames: {', '.join(map(' → '.join, links))}", bag.path)
    if chosen and not links:
        raise InputError("tf has no moving transform from an odometry frame", bag.path, "--odom-topic")
    return _Odometry(f"tf {' → '.join(links[0])}", *links[0], survey.tf.histories[links[0]]) if links else None


def _known(topic: str, found: list[str], what: str, bag: BagFiles) -> str:
    if (name := "/" + topic.lstrip("/")) not in found:
        raise InputError(
            f"has no sound {what} on {topic}; it has {what} on: {', '.join(found) or 'no topic'}", bag.path
        )
    return name


def _timeline(
    bag: BagFiles, survey: _Survey, topics: list[str], odometry: _Odometry | None, robot: Robot, problems: list[str]
) -> Timeline:
    tf, child = survey.tf, odometry.child if odometry else ""
    mapped = [link[1] for link in tf.histories if is_map(link[0])]
    base = tf.base_frame([child, *(survey.frames[topic][0] for topic in topics), *mapped] if not child else [child])
    base = base or child or "base_link"
    on_map = [link for link in tf.histories if is_map(link[0]) and link[1] in tf.fixed_to(base)]
    lead = survey.scans[topics[0]] if topics else odometry.samples if odometry else None
    if lead is None and not on_map:
        listed = ", ".join(sorted({topic.name for topic in bag.topics})[:20]) or "none"
        state = "is cut off or damaged, and " if bag.damaged else ""
        raise InputError(f"{state}has no sound LaserScan, Odometry or odometry in tf; its topics: {listed}", bag.path)
    clock = BagClock(tf.histories[on_map[0]] if lead is None else lead, problems)
    sources = {"scans": ", ".join(topics)} if topics else {}

    def trajectory(samples: Samples, frame: str, source: str) -> Trajectory | None:
        frame_from_base, malformed = _planar(tf.fixed_to(frame).get(base, np.eye(4))), 0

        def sound(times: Floats, rows: Floats) -> tuple[Floats, Pose]:
            nonlocal malformed
            sane = is_sane(poses := planar_poses(rows[:, 2:]))
            malformed += int(np.count_nonzero(~sane))
            kept = sane & ~np.isnan(times)
            return times[kept], compose(poses[kept], frame_from_base)

        found = Trajectory(map(sound, clock.times(samples, source), samples))
        note_skipped(problems, malformed, f"pose(s) on {source}")
        return found or None

    path = poses = None
    if odometry and (path := trajectory(odometry.samples, child, odometry.source)):
        sources["odometry"] = odometry.source
        for link, history in tf.histories.items():
            # A map → odom that never changes is a placeholder, not a localizer's output.
            localized = is_map(link[0]) and link[1] == odometry.frame and _changes(history)
            if localized and (corrections := trajectory(history, base, "tf")):
                poses, sources["poses"] = Trajectory(_corrected(path, corrections)) or None, f"tf {' → '.join(link)}"
    if poses is None and on_map:
        poses = trajectory(tf.histories[on_map[0]], on_map[0][1], "tf")
        sources["poses"] = f"tf {' → '.join(on_map[0])}"
    if poses is None:
        sources.pop("poses", None)
    if not topics:
        if path is None and poses is None:
            raise InputError("has no scans, and every pose in it is malformed", bag.path)
        return Timeline.of_poses(path, poses, sources)
    alone = len(topics) == 1
    mounts = [_mount(survey, topic, base, robot, alone, bool(path or poses), bag, problems) for topic in topics]
    times = [clock.lead, *(clock.scan_times(survey.scans[topic], topic) for topic in topics[1:])]

    def scans() -> Iterator[Scan]:
        streams = (_scans(bag, *each) for each in zip(topics, times, mounts, strict=True))
        return (scan for _, scan in heapq.merge(*streams, key=lambda pair: pair[0]))

    return Timeline.of_scans(
        times[0] if alone else np.sort(np.concatenate(times)), scans, len(topics), path, poses, sources
    )


def _changes(history: Samples) -> bool:
    first = next(iter(history))[0, 2:]
    return any((rows[:, 2:] != first).any() for rows in history)


def _corrected(odometry: Trajectory, map_from_odom: Trajectory) -> Iterator[tuple[Floats, Pose]]:
    """Poses on the map, for as long as the localizer ran."""
    first, last = map_from_odom.span
    for times, poses in odometry:
        during = (times > first - 1) & (times < last + 1)
        yield times[during], compose(interpolate_poses(times, *map_from_odom.around(times)), poses)[during]


def _mount(
    survey: _Survey, topic: str, base: str, robot: Robot, alone: bool, posed: bool, bag: BagFiles, problems: list[str]
) -> tuple[Pose, bool]:
    """`base_from_lidar`, and whether the lidar is upside down."""
    frame = survey.frames[topic][0]
    lidar, matrix = lidar_named(robot.lidars, [topic, frame], alone), survey.tf.fixed_to(base).get(frame)
    if lidar and (states_mount(lidar) or matrix is None):
        return lidar.base_from_sensor, lidar.upside_down
    if matrix is None and alone and not posed:
        problems.append(f"The bag does not say where the lidar of {topic} is mounted, so poses are the lidar's own.")
        return np.zeros(3), False
    if matrix is None:
        cause = f"tf has no fixed mount for the lidar of {topic} ({base} → {frame}); give --robot a file with [[lidar]]"
        raise InputError(f'{cause}, name = "{topic}" and its x, y and yaw_deg', bag.path)
    if (mount := level_mount(matrix)) is None:
        tilt = math.degrees(math.acos(abs(matrix[2, 2])))
        raise InputError(f"tf tilts the lidar of {topic} by {tilt:.0f}°, and a level one is needed", bag.path)
    return mount


def level_mount(matrix: Floats) -> tuple[Pose, bool] | None:
    """A transform as a pose, and whether it turns things upside down. None if it is tilted."""
    return None if abs(matrix[2, 2]) < math.cos(_TILT_MAX) else (_planar(matrix), bool(matrix[2, 2] < 0))


def _planar(matrix: Floats) -> Pose:
    return np.array([matrix[0, 3], matrix[1, 3], math.atan2(matrix[1, 0], matrix[0, 0])])


def _scans(bag: BagFiles, name: str, times: Floats, mount: tuple[Pose, bool]) -> Iterator[tuple[float, Scan]]:
    messages = (decode(topic, data) for topic, _, data in bag.messages(lambda topic: topic[:2] == (name, SCAN)))
    for time, scan in zip(times, (each for each in messages if each and _is_sound(each, bag)), strict=False):
        yield time, scan_of(scan, mount, name)


def scan_of(scan: Any, mount: tuple[Pose, bool], lidar: str, range_min: float = 0.0, range_max: float = 0.0) -> Scan:
    """From a LaserScan. A limit above 0 narrows the message's own."""
    sign, range_max = -1 if mount[1] else 1, min(scan.range_max, range_max if range_max > 0 else math.inf, 1000.0)
    ranges = clean_ranges(np.asarray(scan.ranges), max(scan.range_min, range_min), range_max)
    return Scan(ranges, sign * scan.angle_min, sign * scan.angle_increment, range_max, mount[0], lidar)
