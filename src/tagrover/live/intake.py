"""From LaserScan and tf messages to frames. Any objects with those messages' fields will do."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from operator import itemgetter
from types import SimpleNamespace
from typing import Any

import numpy as np

from tagrover.errors import InputError
from tagrover.formats.bag import is_sound_scan, level_mount, scan_of
from tagrover.formats.map_server import MAX_CELLS
from tagrover.formats.messages import pose_row, stamp_of
from tagrover.formats.poses import is_sane, planar_poses
from tagrover.formats.tf import TfTree, frame_name, is_world
from tagrover.formats.timeline import CLOCK_STEP, MAX_BEAMS, join_round, lidar_named, states_mount
from tagrover.geometry import Pose, compose, wrap_angle
from tagrover.live.settings import NodeParameters
from tagrover.world import OCCUPIED, UNKNOWN, Frame, OccupancyGrid, Robot

_SCANS_WAITING, _ODOMETRY_KEPT = 50, 4000


class Intake:
    """As in nav2_amcl, a scan waits until tf has odometry for its stamp. `problem` says why none comes through."""

    def __init__(self, robot: Robot, parameters: NodeParameters) -> None:
        self.problem, self.malformed = "", 0
        self._robot, self._parameters = robot, parameters
        self._odom, self._base = frame_name(parameters.odom_frame_id), frame_name(parameters.base_frame_id)
        self._tree = TfTree()
        self._odometry: deque[tuple[float, Pose]] = deque(maxlen=_ODOMETRY_KEPT)
        self._carriers: dict[str, Pose] = {}  # the base, seen from each frame below odom that is fixed to it
        self._mounts: dict[str, tuple[Pose, bool]] = {}
        self._waiting: deque[tuple[str, Any]] = deque(maxlen=_SCANS_WAITING)
        self._round: dict[str, Frame] = {}
        self._stamps: dict[str, tuple[float, Any]] = {}  # each lidar's latest, as a number and as it came

    def add_transforms(self, message: Any, static: bool = False) -> None:
        if static:
            self._carriers.clear()
            self._mounts.clear()
        for link in message.transforms:
            parent = frame_name(link.header.frame_id)
            if parent == self._odom and not static:
                self._add_odometry(link)
            elif not is_world(parent) and parent != self._parameters.global_frame_id:
                self._tree.add(SimpleNamespace(transforms=[link]), 0.0, static)

    def add_scan(self, topic: str, message: Any) -> None:
        if len(message.ranges) <= MAX_BEAMS and is_sound_scan(message):
            self._waiting.append((topic, message))
        else:
            self.malformed += 1
            self.problem = f"the scans on {topic} are malformed"

    def frames(self) -> Iterator[tuple[Frame, Any]]:
        """Those that are now complete, each with its stamp as the message had it."""
        while self._waiting:
            topic, message = self._waiting[0]
            time = stamp_of(message)
            if not self._odometry or time > self._odometry[-1][0]:
                if len(self._waiting) > 1:
                    self.problem = f"tf has no {self._odom} → {self._base} for the latest scans"
                if len(self._waiting) == 1 or stamp_of(self._waiting[1][1]) >= time:
                    return
            self._waiting.popleft()
            if (odometry := self.odometry_at(time)) is not None and (mount := self._mount(topic, message)):
                self.problem = ""
                yield from self._add_to_round(topic, message, odometry, mount)

    def odometry_at(self, time: float) -> Pose | None:
        after = bisect_left(self._odometry, time, key=itemgetter(0))
        if after == len(self._odometry):
            return None
        (start, first), (end, last) = self._odometry[max(after - 1, 0)], self._odometry[after]
        if end == time or after == 0:
            return last if end == time else None
        step = last - first
        step[2] = wrap_angle(step[2])
        return first + (time - start) / (end - start) * step

    def _add_odometry(self, link: Any) -> None:
        child, time = frame_name(link.child_frame_id), stamp_of(link)
        if child not in self._carriers:
            if (matrix := self._tree.fixed_to(child).get(self._base)) is None or not (level := level_mount(matrix)):
                return
            self._carriers[child] = level[0]
        if (pose := planar_pose(link.transform.translation, link.transform.rotation)) is None:
            self.malformed += 1
            return
        if self._odometry and time < self._odometry[-1][0] - CLOCK_STEP:
            self._odometry.clear()
        if not self._odometry or time > self._odometry[-1][0]:
            self._odometry.append((time, pose if child == self._base else compose(pose, self._carriers[child])))

    def _mount(self, topic: str, message: Any) -> tuple[Pose, bool] | None:
        frame = frame_name(message.header.frame_id)
        if frame not in self._mounts:
            lidar = lidar_named(self._robot.lidars, [topic, frame], alone=not self._parameters.more_scan_topics)
            matrix = self._tree.fixed_to(self._base).get(frame)
            if lidar and states_mount(lidar):
                self._mounts[frame] = lidar.base_from_sensor, lidar.upside_down
            elif matrix is not None and (level := level_mount(matrix)):
                self._mounts[frame] = level
            else:
                self.problem = f"tf has no fixed and level {self._base} → {frame} for the lidar"
        return self._mounts.get(frame)

    def _add_to_round(
        self, topic: str, message: Any, odometry: Pose, mount: tuple[Pose, bool]
    ) -> Iterator[tuple[Frame, Any]]:
        """A round ends once it has every lidar, or when one comes again."""
        lidar, limits = frame_name(message.header.frame_id) or topic, self._parameters
        if lidar in self._round:
            yield self._end_round()
        scan = scan_of(message, mount, lidar, limits.laser_min_range, limits.laser_max_range)
        self._stamps[lidar] = stamp_of(message), message.header.stamp
        self._round[lidar] = Frame(stamp_of(message), odometry, scans=(scan,))
        if len(self._round) >= len(self._stamps):
            yield self._end_round()

    def _end_round(self) -> tuple[Frame, Any]:
        _, stamp = max((self._stamps[lidar] for lidar in self._round), key=itemgetter(0))
        return join_round(self._round), stamp


def planar_pose(position: Any, rotation: Any) -> Pose | None:
    """None for one that is malformed."""
    poses = planar_poses(np.array([pose_row(position, rotation)]))
    return poses[0] if is_sane(poses)[0] else None


def grid_of(message: Any) -> OccupancyGrid:
    """From a nav_msgs/OccupancyGrid."""
    info, turn = message.info, message.info.origin.orientation
    if not any((turn.x, turn.y, turn.z, turn.w)):  # some map makers leave it unset
        turn = SimpleNamespace(x=0.0, y=0.0, z=0.0, w=1.0)
    origin, size = planar_pose(info.origin.position, turn), info.width * info.height
    if origin is None or not 0 < size == len(message.data) <= MAX_CELLS or not 0.001 <= info.resolution < math.inf:
        raise InputError(f"the map is malformed, or has more than the limit of {MAX_CELLS:,} cells")
    cells = np.array(message.data, np.int8).reshape(info.height, info.width)
    cells[(cells < 0) | (cells > OCCUPIED)] = UNKNOWN
    # The shortest decimal of the message's float32 is what the map's file said.
    return OccupancyGrid(cells, float(str(np.float32(info.resolution))), origin)
