"""Drives that tagrover records itself, as ROS 2 MCAP bags.

Standard messages serve Foxglove, RViz and other tools. A `tagrover_msgs/msg/Frame` follows them at each step with the
reads, and with the few numbers that those messages would round, so that a replay has the very same frames.
"""

import math
import os
import shutil
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from rosbags.interfaces import Connection, Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.rosbag2.storage_mcap import McapWriter

from tagrover.errors import InputError
from tagrover.formats.messages import FRAME_VERSION, typestore
from tagrover.formats.robot import ROBOT_FILE, write_robot
from tagrover.geometry import Floats, Pose, between, compose, invert
from tagrover.world import Command, Estimate, Frame, OccupancyGrid, Robot, Scan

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
        self._open("drive")
        write_robot(self._folder / ROBOT_FILE, self._robot)
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.close()
        for file in list(self._writer.path.iterdir()):  # the writer insists on a folder of its own
            file.rename(self._folder / file.name)
        self._writer.path.rmdir()

    def _open(self, name: str) -> None:
        self._writer = Writer(self._folder / name, version=8, storage_plugin=StoragePlugin.MCAP)
        self._writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        self._writer.open()

    def write(self, frame: Frame, command: Command | None = None) -> None:
        """Record a frame, and the command that answered it."""
        types, self._nanoseconds = self._types, max(round(frame.time * 1e9), 0)
        self._write_poses(frame)
        if frame.estimate is not None:
            self._write_estimate(frame.estimate)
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
            placed = types["PoseWithCovariance"](self._pose(odometry), _NO_COVARIANCE)
            moving = types["TwistWithCovariance"](self._twist(*speeds), _NO_COVARIANCE)
            self._send("/odom", types["Odometry"](self._header("odom"), "base_link", placed, moving))
            links.append(self._link("odom", "base_link", odometry))
        if frame.map_from_base is not None and odometry is not None:
            links.append(self._link("map", "odom", compose(frame.map_from_base, invert(odometry))))
        elif frame.map_from_base is not None:
            links.append(self._link("map", "base_link", frame.map_from_base))
        if links:
            self._send("/tf", types["TFMessage"](links))

    def _write_estimate(self, estimate: Estimate) -> None:
        types, events = self._types, estimate.events
        pose = types["PoseWithCovariance"](self._pose(estimate.map_from_base), spatial_covariance(estimate.covariance))
        self._send("/amcl_pose", types["PoseWithCovarianceStamped"](self._header("map"), pose))
        numbers = estimate.time, np.array(estimate.map_from_base, float), np.array(estimate.covariance, float).ravel()
        words = [event.kind for event in events], [event.reason for event in events]
        message = types["Estimate"](*numbers, estimate.state.value, estimate.reason, estimate.fit, *words)
        self._send("/tagrover/estimate", message)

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

    def _pose(self, pose: Pose) -> Any:
        return self._types["Pose"](self._types["Point"](pose[0], pose[1], 0.0), self._quaternion(pose[2]))

    def _twist(self, forward: float, left: float, turn: float) -> Any:
        return self._types["Twist"](self._types["Vector3"](forward, left, 0.0), self._types["Vector3"](0.0, 0.0, turn))

    def _link(self, parent: str, child: str, pose: Pose) -> Any:
        transform = self._types["Transform"](self._types["Vector3"](pose[0], pose[1], 0.0), self._quaternion(pose[2]))
        return self._types["TransformStamped"](self._header(parent), child, transform)


class LiveRecorder(BagRecorder):
    """Adds one file, `drive_N.mcap`, to the bag in a folder. What it has flushed survives a crash."""

    def __init__(self, folder: str | PathLike[str], robot: Robot, grid: OccupancyGrid | None = None) -> None:
        super().__init__(folder, robot)
        self._grid, self._flushed = grid, 0
        numbers = [path.stem.removeprefix("drive_") for path in self._folder.glob("drive_*.mcap")]
        last = max((int(number) for number in numbers if number.isdecimal()), default=-1)  # some may have been deleted
        self._is_first, self.path = not numbers, self._folder / f"drive_{last + 1}.mcap"

    def __enter__(self) -> Self:
        shutil.rmtree(self.path.with_suffix(""), ignore_errors=True)
        self._open(self.path.stem)
        assert isinstance(self._writer.storage, McapWriter)
        self._storage = self._writer.storage
        self._storage.path.rename(self.path)
        (self._folder / "metadata.yaml").unlink(missing_ok=True)  # it lists the first file alone
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.close()
        if self._is_first:
            self._writer.metapath.rename(self._folder / self._writer.metapath.name)
        shutil.rmtree(self._writer.path)

    def write(self, frame: Frame, command: Command | None = None) -> None:
        super().write(frame, command)
        if (grid := self._grid) is not None:
            self._grid, types, header = None, self._types, self._header("map")
            rows, columns = grid.cells.shape
            info = types["MapMetaData"](header.stamp, grid.resolution, columns, rows, self._pose(grid.map_from_grid))
            self._send("/map", types["OccupancyGrid"](header, info, grid.cells.ravel()), _LATCHED)

    def flush(self) -> None:
        if self._storage.chunk.bio.tell():
            self._storage.close_chunk()
        self._storage.bio.flush()
        self._flushed = self._storage.bio.tell()

    def abandon(self) -> None:
        """After a failed write: leave the file as it was at the last flush."""
        with suppress(OSError):
            self._writer.abort()
        shutil.rmtree(self._writer.path, ignore_errors=True)
        if self._flushed:
            os.truncate(self.path, self._flushed)
        else:
            self.path.unlink(missing_ok=True)


def spatial_covariance(covariance: Floats) -> NDArray[np.float64]:
    """That of x, y and yaw among the 36 numbers of a ROS pose."""
    spatial = np.zeros(36)
    spatial[[0, 1, 5, 6, 7, 11, 30, 31, 35]] = covariance.ravel()
    return spatial


def _is_standard(kind: str) -> bool:
    packages = "builtin_interfaces", "geometry_msgs", "nav_msgs", "sensor_msgs", "std_msgs", "tf2_msgs", "tagrover_msgs"
    return kind.startswith(packages)
