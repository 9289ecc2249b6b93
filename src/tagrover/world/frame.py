"""What goes into one step of the robot, and what comes out of it."""

from dataclasses import dataclass

from tagrover.geometry import Pose
from tagrover.world.estimate import Estimate
from tagrover.world.reads import NO_READS, Reads
from tagrover.world.scan import Scan


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    """All that the robot sensed since the previous frame. Times increase strictly. Ground truth is never in it."""

    time: float
    odom_from_base: Pose | None = None
    map_from_base: Pose | None = None  # a trusted pose that came with the drive
    scans: tuple[Scan, ...] = ()
    reads: Reads = NO_READS
    polled: tuple[int, ...] | None = None  # the ports that listened: none if the reader is down, None if nobody knows
    bumped: bool = False
    estimate: Estimate | None = None  # what a live robot believed, as its recording has it


@dataclass(frozen=True, slots=True)
class Command:
    """Speeds to hold until the next frame, in m/s and rad/s."""

    linear: float = 0.0
    angular: float = 0.0


STOP = Command()
