"""The velocity commands in a ROS bag."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tagrover.errors import InputError
from tagrover.formats.bag_clock import BagClock
from tagrover.formats.bag_files import BagFiles
from tagrover.formats.drive import find_bag
from tagrover.formats.messages import SCAN, decode, stamp_of
from tagrover.geometry import Floats
from tagrover.world import Command

_TWISTS = "geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped"
_HOLD_S = 0.5  # after which a base stops by itself
_SPEED_MAX = 100.0


@dataclass(frozen=True, eq=False)
class Commands:
    time: Floats  # on the clock of the drive's frames
    speeds: Floats  # (n, 2): linear and angular

    def at(self, time: float) -> Command | None:
        """The command in force, or None if nobody was driving."""
        latest = self.time.searchsorted(time + 1e-4) - 1  # a recorder stamps a command with the frame that it answers
        return Command(*self.speeds[latest].tolist()) if latest >= 0 and time - self.time[latest] <= _HOLD_S else None


def read_commands(path: Path, scan_topic: str, topic: str | None = None) -> Commands:
    """From `topic`, else the only one with velocities, else the only one that is named cmd_vel.

    A Twist has no stamp, so the time at which it was recorded is put on the clock of the scans.
    """
    if not (files := find_bag(path)):
        raise InputError("is not a ROS bag, so it holds no velocity commands", path)
    scans, rows = [], defaultdict(list)
    for source, recorded, data in BagFiles(path, files).messages(
        lambda each: each.kind in _TWISTS or each[:2] == (scan_topic, SCAN)
    ):
        if (message := decode(source, data)) is None:
            continue
        if source.kind == SCAN:
            scans.append((recorded, stamp_of(message)))
            continue
        twist = getattr(message, "twist", message)
        if abs(twist.linear.x) + abs(twist.angular.z) < _SPEED_MAX:
            rows[source.name].append((recorded, twist.linear.x, twist.angular.z))
    table = np.array(sorted(rows[_choose(sorted(rows), topic, path)]))
    return Commands(BagClock([np.array(scans)], []).from_recorded(table[:, 0]), table[:, 1:])


def _choose(found: list[str], topic: str | None, path: Path) -> str:
    if not found:
        raise InputError("has no velocity commands: no topic with a Twist or a TwistStamped", path)
    if topic is not None:
        if (name := "/" + topic.lstrip("/")) not in found:
            raise InputError(f"has no velocity commands on {topic}; it has them on: {', '.join(found)}", path)
        return name
    likely = [name for name in found if name.endswith("/cmd_vel")] or found
    if len(likely) > 1:
        raise InputError(f"has several velocity topics; choose with --command-topic: {', '.join(found)}", path)
    return likely[0]
