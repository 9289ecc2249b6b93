"""Reading back the frames that `recording.BagRecorder` wrote."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, get_args, get_type_hints

import numpy as np

from tagrover.errors import InputError
from tagrover.formats.bag_files import BagFiles, Topic
from tagrover.formats.messages import ESTIMATE, FRAME, FRAME_VERSION, SCAN, decode
from tagrover.formats.poses import MAX_COORDINATE
from tagrover.formats.timeline import MAX_BEAMS, MAX_TIME, Timeline, note_skipped
from tagrover.world import NO_READS, EpcIndex, Estimate, Event, Frame, Reads, Scan, State

_STATES = {state.value: state for state in State}
_EVENT_KINDS = get_args(get_type_hints(Event)["kind"])


def open_recording(
    bag: BagFiles, scan_topics: Sequence[str] | None, odom_topic: str | None, problems: list[str]
) -> Timeline:
    """The frames that a BagRecorder wrote."""
    first, last, malformed, topics = math.inf, -math.inf, 0, set()
    has = dict.fromkeys(("has_odometry", "has_poses", "has_reads"), False)
    for topic, _, data in bag.messages(lambda topic: topic.kind == FRAME):
        if data[4:5] > bytes([FRAME_VERSION]) and last < first:
            raise InputError(f"recording version {data[4]} needs a newer tagrover", bag.path)
        if not _is_sound(message := decode(topic, data)):
            malformed += 1
            continue
        first, last = min(first, message.time), max(last, message.time)
        topics.update(message.scan_topic)
        has["has_odometry"] |= len(message.odom_from_base) > 0
        has["has_poses"] |= len(message.map_from_base) > 0
        has["has_reads"] |= bool(message.epc or len(message.polled))
    note_skipped(problems, malformed, "frame(s)")
    if last < first:
        raise InputError("the recording holds no sound frame", bag.path)
    chosen = {"/" + topic.lstrip("/") for topic in scan_topics} if scan_topics else topics
    if not chosen <= topics or odom_topic not in (None, "tf", "odom", "/odom"):
        cause = f"tagrover recorded it, with odometry on /odom and scans on: {', '.join(sorted(topics)) or 'no topic'}"
        raise InputError(cause, bag.path)
    sources = {"scans": ", ".join(sorted(chosen))} if chosen else {}
    sources |= {name.removeprefix("has_"): "/tagrover/frame" for name, held in has.items() if held}
    return Timeline(lambda: _frames(bag, chosen), (first, last), bool(chosen), sources=sources, **has)


def _is_sound(message: Any) -> bool:
    if message is None or not abs(message.time) < MAX_TIME:
        return False
    poses = message.odom_from_base, message.map_from_base
    return (
        all(len(column) == len(message.epc) for column in _read_columns(message))
        and all(len(pose) in (0, 3) for pose in poses)
        and len(message.scan_geometry) == 6 * len(message.scan_topic) == 6 * len(message.scan_lidar)
        and all(abs(value) < MAX_COORDINATE for values in (*poses, message.scan_geometry) for value in values.tolist())
    )


def _frames(bag: BagFiles, scan_topics: set[str]) -> Iterator[Frame]:
    def wanted(topic: Topic) -> bool:
        return topic.kind in (FRAME, ESTIMATE) or (topic.kind == SCAN and topic.name in scan_topics)

    epcs, sweeps, believed = EpcIndex(), {}, None
    for topic, _, data in bag.messages(wanted):
        message = decode(topic, data)
        if topic.kind == SCAN:
            sweeps[topic.name] = message
        elif topic.kind == ESTIMATE:
            believed = _estimate(message)
        elif _is_sound(message):
            poses = message.odom_from_base, message.map_from_base
            odom_from_base, map_from_base = (pose.copy() if len(pose) else None for pose in poses)
            reads = Reads.of(epcs, epcs.add(message.epc), *_read_columns(message)) if message.epc else NO_READS
            polled = tuple(message.polled.tolist()) if message.polled_known else None
            scans = tuple(_scans(message, sweeps))
            frame = Frame(message.time, odom_from_base, map_from_base, scans, reads, polled, message.bumped)
            yield replace(frame, estimate=believed) if believed and believed.time == frame.time else frame


def _estimate(message: Any) -> Estimate | None:
    if message is None or message.state not in _STATES or not (abs(message.map_from_base) < MAX_COORDINATE).all():
        return None
    pairs = zip(message.event_kind, message.event_reason, strict=False)
    events = tuple(Event(message.time, kind, reason) for kind, reason in pairs if kind in _EVENT_KINDS)
    pose, covariance = message.map_from_base.copy(), message.covariance.reshape(3, 3).copy()
    return Estimate(message.time, pose, covariance, _STATES[message.state], message.reason, message.fit, events)


def _scans(message: Any, sweeps: dict[str, Any]) -> Iterator[Scan]:
    geometries = message.scan_geometry.reshape(-1, 6).tolist()
    for topic, lidar, geometry in zip(message.scan_topic, message.scan_lidar, geometries, strict=True):
        sweep = sweeps.pop(topic, None)
        if sweep and sweep.header.stamp == message.header.stamp and len(sweep.ranges) <= MAX_BEAMS:
            angle_min, angle_step, range_max, *base_from_lidar = geometry
            yield Scan(sweep.ranges.copy(), angle_min, angle_step, range_max, np.array(base_from_lidar), lidar)


def _read_columns(message: Any) -> tuple[np.ndarray, ...]:
    return message.read_time, message.port, message.rssi_dbm, message.phase, message.frequency_mhz, message.count
