"""What a kidnapping detector is given, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from tagrover.geometry import Floats, Pose
from tagrover.world import Scan


@dataclass(frozen=True, slots=True, eq=False)
class Evidence:
    """One step of a filter that believed itself localized before it."""

    previous_scans: tuple[Scan, ...]
    scans: tuple[Scan, ...]
    previous_from_base: Pose  # the robot's own motion between the two, as estimated within what the wheels allow
    log_likelihood: Floats  # of this step's measurements, for each particle, before any normalizing
    agreement: float  # of the scan with the map at the estimate: its fit, less the share of beams through walls
    range_sigma: float  # the lidar's noise, in metres
    rival_lead: Callable[[], float]  # how much better the best other place agrees; it searches the whole map
    returns: int = 360  # how many beams returned
    sag: float = 0.0  # how much less than usual the scan agrees
    unmapped: float = 0.0  # the share of the scan that ends where the map knows nothing
    slip: float = 0.0  # how far the estimate left the odometry, where 1 is more than wheels can slip
    carried_m: float = 0.0  # how far the estimate has moved since the wheels last turned
    read_change: float | None = None  # how unlike the recent ones the latest round of reads is
    stray_tags: float | None = None  # the share of the known tags just read that cannot be read from the estimate


class Detector(Protocol):
    """A score above the threshold is a kidnapping. A detector only says so: recovery is not its job."""

    threshold: float

    @property
    def reason(self) -> str:
        """What the latest score means if it is high, in words for the user."""

    def score(self, evidence: Evidence) -> float: ...
