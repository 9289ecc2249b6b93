"""Drives that tagrover records itself, as ROS 2 MCAP bags.

Standard messages serve Foxglove, RViz and other tools. A `tagrover_msgs/msg/Frame` follows them at each step with the
reads, and with the few numbers that those messages would round, so that a replay has the very same frames.
"""

import math
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from rosbags.interfaces import Connection, Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from tagrover.errors import InputError
from tagrover.formats.bag_files import BagFiles, Topic
from tagrover.formats.messages import FRAME, FRAME_VERSION, SCAN, decode, typestore
from tagrover.formats.robot import ROBOT_FILE, write_robot
from tagrover.formats.timeline import MAX_BEAMS, MAX_COORDINATE, MAX_TIME, Timeline, note_skipped
from tagrover.geometry import Pose, between, compose, invert
from tagrover.world import NO_READS, Command, EpcIndex, Frame, Reads, Robot, Scan

_NEVER = QosTime(0, 0)
_LATCHED = Qos(
    QosHistory.KEEP_LAST, 20, QosReliability.RELIABLE, QosDurability.TRANSIENT_LOCAL,
    _NEVER, _NEVER, QosLiveliness.AUTOMATIC, _NEVER, False,
)  # fmt: skip
_NO_COVARIANCE, _NO_POSE = np.zeros(36), np.zeros(0)


class BagRecorder:
    """Leaves `drive.mcap`, `metadata.yaml` and `robot.toml` in a folder, also when an exception ends the drive."""

    def __init__(self, folder: str | PathLike[str], robot: Robot) -> None:
        self._folder, self._robot = Path(folder), robot
        self._types = {name.rpartition("/")[2]: kind for name, kind in typestore().types.items() if _is_standard(name)}
        self._connections: dict[str, Connection] = {}
        self._scan_topics: dict[tuple[str, int], str] = {}
        self._previous: Frame | None = None

    def __enter__(self) -> Self:
        for name in ("drive", "drive.mcap", "metadata.yaml"):
            if (self._folder / name).exists():
                raise InputError(f"already holds a recording ({name})", self._folder)
        self._writer = Writer(self._folder / "drive", version=8, storage_plugin=StoragePlugin.MCAP)
        self._writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        self._writer.open()
        write_robot(self._folder / ROBOT_FILE, self._robot)
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.close()
        for file in list(self._writer.path.iterdir()):  # the writer insists on a folder of its own
            file.rename(self._folder / file.name)
        self._writer.path.rmdir()

    def write(self, frame: Frame, command: Command | None = None) -> None:
        """Record a frame, and the command that answered it."""
        types, self._nanoseconds = self._types, max(round(frame.time * 1e9), 0)
        self._write_poses(frame)
        names = [scan.lidar for scan in frame.scans]
        topics = [self._write_scan(scan, names[:at].count(scan.lidar)) for at, scan in enumerate(frame.scans)]
        if command is not None:
            self._send("/cmd_vel", self._twist(command.linear, 0.0, command.angular))
        self._send("/bumper", types["Bool"](bool(frame.bumped)))
        reads = frame.reads
        geometry = [(scan.angle_min, scan.angle_step, scan.range_max, *scan.base_from_lidar) for scan in frame.scans]
        message = types["Frame"](
            FRAME_VERSION,
            self._header("base_link"),
            [reads.epcs.names[tag] for tag in reads.tag.tolist()],
            *map(
                np.ascontiguousarray,
                (reads.time, reads.port, reads.rssi_dbm, reads.phase, reads.frequency_mhz, reads.count),
            ),
            frame.polled is not None,
            np.array(frame.polled or (), np.int16),
            bool(frame.bumped),
            frame.time,
            *(
                _NO_POSE if pose is None else np.array(pose, float)
                for pose in (frame.odom_from_base, frame.map_from_base)
            ),
            topics,
            names,
            np.array(geometry, float).ravel(),
        )
        self._send("/tagrover/frame", message)
        self._previous = frame

    def _write_poses(self, frame: Frame) -> None:
        types, odometry, links = self._types, frame.odom_from_base, []
        if odometry is not None:
            before, speeds = self._previous, np.zeros(3)
            if before is not None and before.odom_from_base is not None and frame.time > before.time:
                speeds = between(before.odom_from_base, odometry) / (frame.time - before.time)
            pose = types["Pose"](types["Point"](odometry[0], odometry[1], 0.0), self._quaternion(odometry[2]))
            placed = types["PoseWithCovariance"](pose, _NO_COVARIANCE)
            moving = types["TwistWithCovariance"](self._twist(*speeds), _NO_COVARIANCE)
            self._send("/odom", types["Odometry"](self._header("odom"), "base_link", placed, moving))
            links.append(self._link("odom", "base_link", odometry))
        if frame.map_from_base is not None and odometry is not None:
            links.append(self._link("map", "odom", compose(frame.map_from_base, invert(odometry))))
        elif frame.map_from_base is not None:
            links.append(self._link("map", "base_link", frame.map_from_base))
        if links:
            self._send("/tf", types["TFMessage"](links))

    def _write_scan(self, scan: Scan, repeat: int) -> str:
        if (topic := self._scan_topics.get((scan.lidar, repeat))) is None:
            number = f"_{len(self._scan_topics) + 1}" if self._scan_topics else ""
            topic = self._scan_topics[scan.lidar, repeat] = f"/scan{number}"
            link = self._link("base_link", scan.lidar.lstrip("/"), scan.base_from_lidar)
            self._send("/tf_static", self._types["TFMessage"]([link]), _LATCHED)
        ranges = np.ascontiguousarray(scan.ranges, np.float32)
        angles = scan.angle_min, scan.angle_min + scan.angle_step * (len(ranges) - 1), scan.angle_step
        header = self._header(scan.lidar.lstrip("/"))
        self._send(topic, self._types["LaserScan"](header, *angles, 0.0, 0.0, 0.0, scan.range_max, ranges, ranges[:0]))
        return topic

    def _send(self, topic: str, message: Any, *qos: Qos) -> None:
        kind = message.__msgtype__
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic, kind, typestore=typestore(), offered_qos_profiles=qos
            )
        self._writer.write(self._connections[topic], self._nanoseconds, typestore().serialize_cdr(message, kind))

    def _header(self, frame_id: str) -> Any:
        return self._types["Header"](self._types["Time"](*divmod(self._nanoseconds, 10**9)), frame_id)

    def _quaternion(self, yaw: float) -> Any:
        return self._types["Quaternion"](0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2))

    def _twist(self, forward: float, left: float, turn: float) -> Any:
        return self._types["Twist"](self._types["Vector3"](forward, left, 0.0), self._types["Vector3"](0.0, 0.0, turn))

    def _link(self, parent: str, child: str, pose: Pose) -> Any:
        transform = self._types["Transform"](self._types["Vector3"](pose[0], pose[1], 0.0), self._quaternion(pose[2]))
        return self._types["TransformStamped"](self._header(parent), child, transform)


def _is_standard(kind: str) -> bool:
    packages = "builtin_interfaces", "geometry_msgs", "nav_msgs", "sensor_msgs", "std_msgs", "tf2_msgs", "tagrover_msgs"
    return kind.startswith(packages)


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
        return topic.kind == FRAME or (topic.kind == SCAN and topic.name in scan_topics)

    epcs, sweeps = EpcIndex(), {}
    for topic, _, data in bag.messages(wanted):
        message = decode(topic, data)
        if topic.kind == SCAN:
            sweeps[topic.name] = message
        elif _is_sound(message):
            poses = message.odom_from_base, message.map_from_base
            odom_from_base, map_from_base = (pose.copy() if len(pose) else None for pose in poses)
            reads = Reads.of(epcs, epcs.add(message.epc), *_read_columns(message)) if message.epc else NO_READS
            polled = tuple(message.polled.tolist()) if message.polled_known else None
            scans = tuple(_scans(message, sweeps))
            yield Frame(message.time, odom_from_base, map_from_base, scans, reads, polled, message.bumped)


def _scans(message: Any, sweeps: dict[str, Any]) -> Iterator[Scan]:
    geometries = message.scan_geometry.reshape(-1, 6).tolist()
    for topic, lidar, geometry in zip(message.scan_topic, message.scan_lidar, geometries, strict=True):
        sweep = sweeps.pop(topic, None)
        if sweep and sweep.header.stamp == message.header.stamp and len(sweep.ranges) <= MAX_BEAMS:
            angle_min, angle_step, range_max, *base_from_lidar = geometry
            yield Scan(sweep.ranges.copy(), angle_min, angle_step, range_max, np.array(base_from_lidar), lidar)


def _read_columns(message: Any) -> tuple[np.ndarray, ...]:
    return message.read_time, message.port, message.rssi_dbm, message.phase, message.frequency_mhz, message.count
