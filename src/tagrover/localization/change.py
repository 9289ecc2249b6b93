"""How much a scan differs from the one before it. No map is needed."""

import math

from tagrover.geometry import Pose, between, invert
from tagrover.localization import _agreement
from tagrover.sensors.beams import Beams, thin
from tagrover.world import Scan

LEAP = 0.2  # metres or radians from a guess to its match
_BEAMS = 48


def scan_change(before: tuple[Scan, ...], after: tuple[Scan, ...], before_from_after: Pose, noise: float) -> float:
    """Allowing for the motion between two scans, the share of either that lies where the other saw free space."""
    tolerance = math.hypot(0.15, 2.5 * noise)
    confirmed, refuted = 1.0 + 100 * noise, 1.0  # scans that have nothing in common count as changed, unless noisy
    pairs = (before, after, before_from_after), (after, before, invert(before_from_after))
    for scans, others, base_from_other in pairs:
        hits = thin(Beams.of(others).hits, _BEAMS)
        for scan in scans:
            fan = scan.ranges, scan.angle_min, scan.angle_step, float(scan.range_max), scan.base_from_lidar
            same, different = _agreement.with_scan(*fan, base_from_other, hits, tolerance)
            confirmed, refuted = confirmed + same, refuted + different
    return refuted / (confirmed + refuted)


def refutes_leap(
    before: tuple[Scan, ...], after: tuple[Scan, ...], last: Pose, leap: Pose, guess: Pose, noise: float
) -> bool:
    """Whether the two scans are more alike if the robot went from `last` to the guess than if it leapt.

    People and moved fixtures can fool a match to the map, but the previous scan saw them too.
    """
    leapt, stayed = (scan_change(before, after, between(last, pose), noise) for pose in (leap, guess))
    return leapt > stayed + 0.05
