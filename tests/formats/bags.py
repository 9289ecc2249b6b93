"""Small bags, written by rosbags."""

import math

import numpy as np
from rosbags import rosbag1, rosbag2

from tagrover.formats.messages import typestore

KINDS = ("ros1", "ros1-bz2", "ros1-lz4", "sqlite3", "sqlite3-file", "sqlite3-message", "mcap", "mcap-storage")
START = 1_700_000_000.0


class Bag:
    """A context manager. `at` is when a message is recorded, and its stamp too unless `stamp` is given."""

    def __init__(self, folder, kind="mcap"):
        storage, _, compression = kind.partition("-")
        self.ros1 = storage == "ros1"
        self.store, self.connections = typestore("ros1" if self.ros1 else "cdr"), {}
        self.path = folder / ("drive.bag" if self.ros1 else "drive")
        if self.ros1:
            self.writer = rosbag1.Writer(self.path)
            self.writer.chunk_threshold = 4096
            if compression:
                self.writer.set_compression(rosbag1.Writer.CompressionFormat[compression.upper()])
        else:
            self.writer = rosbag2.Writer(self.path, version=8, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
            if compression:
                self.writer.set_compression(
                    rosbag2.CompressionMode[compression.upper()], rosbag2.CompressionFormat.ZSTD
                )

    def __enter__(self):
        self.writer.open()
        return self

    def __exit__(self, *_):
        self.writer.close()

    def scan(self, at, ranges=(1, 2, 3), topic="/scan", frame="laser", stamp=None, step=0.5, range_max=10.0):
        ranges, header = np.array(ranges, np.float32), self._header(frame, at if stamp is None else stamp)
        fields = header, -0.5, 0.5, step, 0.0, 0.0, 0.1, range_max, ranges, ranges[:0]
        self.send(topic, at, self._new("sensor_msgs/LaserScan", *fields))

    def odometry(self, at, x, yaw=0.0, topic="/odom", frame="odom", child="base_link", stamp=None):
        new, still = self._new, self._new("geometry_msgs/Vector3", 0.0, 0.0, 0.0)
        pose = new("geometry_msgs/Pose", new("geometry_msgs/Point", x, 0.0, 0.0), self._rotation(yaw=yaw))
        placed = new("geometry_msgs/PoseWithCovariance", pose, np.zeros(36))
        moving = new("geometry_msgs/TwistWithCovariance", new("geometry_msgs/Twist", still, still), np.zeros(36))
        header = self._header(frame, at if stamp is None else stamp)
        self.send(topic, at, new("nav_msgs/Odometry", header, child, placed, moving))

    def tf(self, at, parent, child, x=0.0, y=0.0, topic="/tf", **angles):
        new = self._new
        transform = new("geometry_msgs/Transform", new("geometry_msgs/Vector3", x, y, 0.0), self._rotation(**angles))
        link = new("geometry_msgs/TransformStamped", self._header(parent, at), child, transform)
        self.send(topic, at, new("tf2_msgs/TFMessage", [link]))

    def mount(self, parent="base_link", child="laser", **place):
        self.tf(START, parent, child, topic="/tf_static", **place)

    def drive(self, scans=10, beams=3):
        """At 1 m/s along x: odometry each 0.1 s, and a scan midway between."""
        self.mount(x=0.2)
        self.odometry(START, 0.0)
        for step in range(scans):
            self.scan(START + 0.1 * step + 0.05, np.random.default_rng(step).uniform(1, 9, beams), step=1 / beams)
            self.odometry(START + 0.1 * (step + 1), 0.1 * (step + 1))

    def send(self, topic, at, message, cut=None):
        kind = message.__msgtype__
        if topic not in self.connections:
            self.connections[topic] = self.writer.add_connection(topic, kind, typestore=self.store)
        data = (self.store.serialize_ros1 if self.ros1 else self.store.serialize_cdr)(message, kind)
        self.writer.write(self.connections[topic], round(at * 1e9), bytes(data)[:cut])
        self.last = message

    def _new(self, kind, *fields):
        return self.store.types[kind.replace("/", "/msg/")](*fields)

    def _header(self, frame, stamp):
        time = self._new("builtin_interfaces/Time", *divmod(round(stamp * 1e9), 10**9))
        return self._new("std_msgs/Header", *[0] * self.ros1, time, frame)

    def _rotation(self, roll=0.0, pitch=0.0, yaw=0.0):
        """About one axis."""
        half = (roll + pitch + yaw) / 2
        axis = [math.sin(half) * bool(angle) for angle in (roll, pitch, yaw)]
        return self._new("geometry_msgs/Quaternion", *axis, math.cos(half))
