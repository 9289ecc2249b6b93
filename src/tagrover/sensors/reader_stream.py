"""Cutting inquiries as frames come in."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from tagrover.geometry import Pose, between, compose, interpolate_poses
from tagrover.sensors.reader import ReaderModel
from tagrover.sensors.reader_inquiries import Inquiries, cut_inquiries, silence_is_a_miss
from tagrover.world import EpcIndex, Frame, Reads, Robot

_EARLY = 0.9  # of an inquiry's length, which is close enough: frames jitter
_LATE_S = 2.0  # reads may reach us this long after they were made


@dataclass(frozen=True, eq=False)
class Round:
    """One inquiry by each antenna that listened. The base is the robot at the frame that completed them."""

    inquiries: Inquiries
    epcs: EpcIndex
    base_from_antenna: Pose  # (m, 3), where each antenna was when it read
    motion: Pose | None  # of the base since the previous round; None without odometry


class InquiryStream:
    def __init__(self, model: ReaderModel, robot: Robot) -> None:
        self._inquiry_s, self._offset_s = model.inquiry_s, model.time_offset_s
        self._ports = [antenna.port for antenna in robot.antennas]
        self._mounts = np.array([antenna.base_from_sensor for antenna in robot.antennas]).reshape(-1, 3)
        self._reads: list[Reads] = []
        self._odometry: deque[list[float]] = deque()
        self._polls: set[tuple[int, ...] | None] = set()
        self._tags_last_read = np.zeros(len(self._ports), int)
        self._start: float | None = None

    def add(self, frame: Frame) -> Round | None:
        self._reads.append(frame.reads)
        if frame.odom_from_base is not None:
            self._odometry.append([frame.time, *frame.odom_from_base.tolist()])
        if self._start is None:
            self._start = frame.time
            return None
        self._polls.add(frame.polled)
        if frame.time - self._start < _EARLY * self._inquiry_s:
            return None
        completed = self._cut(self._start, frame.time)
        self._start, self._polls = frame.time, set()
        while len(self._odometry) > 2 and self._odometry[1][0] < frame.time + min(self._offset_s, 0) - _LATE_S:
            self._odometry.popleft()
        return completed

    def _cut(self, start: float, end: float) -> Round:
        # Reads that are stamped early wait until the robot's clock has caught up with them.
        reads, edges = Reads.join(self._reads), np.array([start, end]) - max(self._offset_s, 0)
        self._reads = [reads[reads.time > edges[1]]] if self._offset_s > 0 else []
        edges[0] = max(np.fmin.reduce(reads.time, initial=edges[0]), edges[0] - _LATE_S)
        if None in self._polls:
            listened = silence_is_a_miss(self._tags_last_read)
        else:
            listened = np.array([all(port in (each or ()) for each in self._polls) for port in self._ports], bool)
            listened &= self._tags_last_read > 0  # a reader polls a dead antenna as gladly as any
        inquiries = cut_inquiries(reads, edges, self._ports, listened[None])
        crowd = np.bincount(inquiries.antenna[inquiries.inquiry], minlength=len(self._ports))
        self._tags_last_read = np.where(crowd > 0, crowd, self._tags_last_read)

        mounts = self._mounts[inquiries.antenna]
        if not self._odometry:
            return Round(inquiries, reads.epcs, mounts, None)
        path = np.array(self._odometry)
        poses = interpolate_poses([end, start, *(inquiries.time + self._offset_s)], path[:, 0], path[:, 1:])
        earlier = between(poses[0], poses[1:])
        return Round(inquiries, reads.epcs, compose(earlier[1:], mounts), between(poses[1], poses[0]))
