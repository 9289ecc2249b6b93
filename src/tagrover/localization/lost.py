"""The default kidnapping detector."""

import math

from tagrover.geometry import Pose, invert
from tagrover.localization import _agreement
from tagrover.localization.kidnapping import Evidence
from tagrover.sensors.beams import Beams, thin
from tagrover.sensors.motion import travel
from tagrover.world import Scan

_BEAMS = 48
_JOLT = 0.25  # of change, sag and stray tags together: from here on the whole map is asked for a better place
_CHANGE = 0.08  # of the scan; with less, the robot is where it was a moment ago
_LEAD = 0.14  # by which a rival must agree better
_CREDIBLE = 0.4  # a rival that agrees less only shows that the scan is bad
_GOOD = 0.55  # a pose that agrees less is checked now and then, even if nothing happened
_CHECK_EVERY = 1.0  # metres or radians
_LOST_CHECKS = 4
_MISFIT, _MISFIT_SCANS = 0.1, 4


class ConsistencyDetector:
    """Weighs witnesses that fail in different ways.

    People and moved fixtures spoil a scan's agreement with the map, but leave it much like the scan before. Fast
    motion and doorways change the scan, but not its agreement. A kidnapping does both, and another place then agrees
    better. Each line of evidence is scaled so that 1 convicts, and the strongest is the score.
    """

    def __init__(self, threshold: float = 1.0) -> None:
        self.threshold = threshold
        self.reason = ""
        self._break = 0.0  # the greatest recent break between one moment and the next; it fades
        self._usual_strays = 0.0
        self._unchecked = 0.0  # travel since the last search
        self._lost_checks = 0  # searches in a row that found a much better place
        self._misfits = 0  # scans in a row that fit nothing, since a break

    def score(self, evidence: Evidence) -> float:
        change = scan_change(evidence.previous_scans, evidence.scans, evidence.previous_from_base, evidence.range_sigma)
        strays = self._unusual_strays(evidence.stray_tags)
        jolt = change + evidence.sag + strays
        self._break = max(change + strays, 0.7 * self._break)
        broken = min(self._break / (_CHANGE + evidence.range_sigma), 1.0)
        misfit = evidence.agreement < _MISFIT and (self._misfits or self._break > _JOLT)
        self._misfits = self._misfits + 1 if misfit else 0
        lead = self._search(
            evidence, urgent=(jolt > _JOLT + evidence.range_sigma and broken > 0.5) or self._misfits > 0
        )
        rival = broken * lead / (_LEAD + evidence.range_sigma)
        self.log = change, evidence.sag, evidence.agreement, lead, evidence.slip
        score, self.reason = max(
            (math.tanh(jolt + evidence.slip), "the scan changed and fits the map worse"),
            (evidence.slip, "the pose jumped further than the wheels can slip"),
            (
                rival,
                "the tags read belong elsewhere" if strays > change else "the scan jumped and fits better elsewhere",
            ),
            (self._lost_checks / (_LOST_CHECKS - 0.5), "another place keeps fitting the scans better"),
            (self._misfits / (_MISFIT_SCANS - 0.5), "the scan jumped and no longer fits the map"),
        )
        if score > self.threshold:
            self._break, self._lost_checks, self._misfits = 0.0, 0, 0
        return score

    def _search(self, evidence: Evidence, urgent: bool) -> float:
        """The lead of the best credible rival, or 0 if there is no call to look for one."""
        self._unchecked += travel(evidence.previous_from_base) + 0.02
        if evidence.agreement >= _GOOD and not urgent:
            self._lost_checks = 0
            return 0.0
        if not urgent and self._unchecked < _CHECK_EVERY:
            return 0.0
        lead = evidence.rival_lead()
        if self._unchecked >= _CHECK_EVERY:
            convincing = lead > 2 * _LEAD + evidence.range_sigma and evidence.agreement + lead > 0.75
            self._lost_checks = self._lost_checks + 1 if convincing else 0
        self._unchecked = 0.0
        return lead if evidence.agreement + lead > _CREDIBLE else 0.0

    def _unusual_strays(self, share: float | None) -> float:
        """Some tags have always been moved; what counts is a rise."""
        if share is None:
            return 0.0
        rise = share - self._usual_strays
        self._usual_strays += 0.03 * rise
        return max(rise, 0.0)


def scan_change(before: tuple[Scan, ...], after: tuple[Scan, ...], before_from_after: Pose, noise: float) -> float:
    """Allowing for the motion between two scans, the share of either that lies where the other saw free space."""
    tolerance = math.hypot(0.15, 2 * noise)
    confirmed = refuted = 1.0  # scans that have nothing in common count as half changed
    pairs = (before, after, before_from_after), (after, before, invert(before_from_after))
    for scans, others, base_from_other in pairs:
        hits = thin(Beams.of(others).hits, _BEAMS)
        for scan in scans:
            fan = scan.ranges, scan.angle_min, scan.angle_step, float(scan.range_max), scan.base_from_lidar
            same, different = _agreement.with_scan(*fan, base_from_other, hits, tolerance)
            confirmed, refuted = confirmed + same, refuted + different
    return refuted / (confirmed + refuted)
