"""The values that every other layer speaks in."""

from tagrover.world.estimate import Estimate, Event, State, Track
from tagrover.world.frame import STOP, Command, Frame
from tagrover.world.grid import FREE, OCCUPIED, UNKNOWN, OccupancyGrid
from tagrover.world.reads import NO_READS, EpcIndex, Reads
from tagrover.world.robot import Antenna, Lidar, Robot
from tagrover.world.scan import Scan
from tagrover.world.tags import TagMap

__all__ = [
    "FREE",
    "NO_READS",
    "OCCUPIED",
    "STOP",
    "UNKNOWN",
    "Antenna",
    "Command",
    "EpcIndex",
    "Estimate",
    "Event",
    "Frame",
    "Lidar",
    "OccupancyGrid",
    "Reads",
    "Robot",
    "Scan",
    "State",
    "TagMap",
    "Track",
]
