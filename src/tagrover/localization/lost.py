"""The default kidnapping detector."""

import math

from tagrover.localization.baseline import Baseline
from tagrover.localization.change import scan_change
from tagrover.localization.kidnapping import Evidence
from tagrover.sensors.motion import travel

_BREAK_MIN, _BREAK_FULL = 0.7, 2.5  # in deviations; with less, the robot is where it was a moment ago
_TORN = 0.25  # a change of so much of the scan is not explained by reaching the edge of the map
_JOLT = 5.0  # in deviations: from here on the whole map is asked for a better place
_LEAD = 0.14  # by which a rival must agree better
_FLUKE = 6.0  # so many beams fit somewhere by chance
_CREDIBLE = 0.4  # a rival that agrees less only shows that the scan is bad
_GOOD = 0.55  # a pose that agrees less is checked now and then, even if nothing happened
_CHECK_EVERY = 1.0  # metres or radians
_LOST_CHECKS = 4
_MISFIT, _MISFIT_SCANS = 0.1, 4


class ConsistencyDetector:
    """Weighs witnesses that fail in different ways, each against what is usual for it on this drive.

    People and moved fixtures spoil a scan's agreement with the map, but leave it much like the scan before. Fast
    motion and doorways change the scan, but not its agreement. A kidnapping does both, and another place then agrees
    better. Each line of evidence is scaled so that 1 convicts, and the strongest is the score.
    """

    def __init__(self, threshold: float = 1.0) -> None:
        self.threshold = threshold
        self.reason = ""
        self._scans, self._sags = Baseline(0.03, 0.03, floor=0.02), Baseline(0.03, 0.03, floor=0.03)
        self._reads, self._strays = Baseline(0.08, 0.03, floor=0.015, rate=0.02), Baseline(0.1, 0.1, floor=0.05)
        self._break = 0.0  # the greatest recent break between one moment and the next; it fades
        self._unchecked = 0.0  # travel since the last search
        self._lost_checks = 0  # searches in a row that found a much better place
        self._misfits = 0  # scans in a row that fit nothing, since a break

    def score(self, evidence: Evidence) -> float:
        noise = evidence.range_sigma
        change = scan_change(evidence.previous_scans, evidence.scans, evidence.previous_from_base, noise)
        in_scans, sag = self._scans.surprise(change), self._sags.surprise(evidence.sag)
        in_tags = math.hypot(self._reads.surprise(evidence.read_change), self._strays.surprise(evidence.stray_tags))
        jolt = math.hypot(in_scans + min(sag, in_scans), in_tags)
        self._break = max(min(in_scans, 2 * sag), in_tags, 0.7 * self._break)
        broken = _certainty(self._break)
        misfit = evidence.agreement < _MISFIT and (self._misfits or (broken == 1 and change > _TORN))
        self._misfits = self._misfits + 1 if misfit else 0
        lead = self._search(evidence, urgent=(jolt > _JOLT and broken > 0.5) or self._misfits > 0)
        self.log = change, in_scans, evidence.unmapped, sag, evidence.agreement, lead, evidence.slip, in_tags
        excuse = evidence.unmapped * (change < _TORN)
        witness = "the tags read belong" if in_tags > in_scans else "the scan jumped and fits better"
        score, self.reason = max(
            (jolt / (jolt + _JOLT), "what the robot senses changed abruptly"),
            (broken * (lead - excuse) / (_LEAD + _chance(evidence)), f"{witness} elsewhere"),
            ((_certainty(in_scans) + change) * evidence.slip, "the pose jumped further than the wheels can slip"),
            (self._lost_checks / (_LOST_CHECKS - 0.5), "another place keeps fitting the scans better"),
            (self._misfits / (_MISFIT_SCANS - 0.5), "the scan jumped and no longer fits the map"),
        )
        if score > self.threshold:
            self._break, self._lost_checks, self._misfits = 0.0, 0, 0
        return score

    def _search(self, evidence: Evidence, urgent: bool) -> float:
        """The lead of the best credible rival, or 0 if there is no call to look for one."""
        self._unchecked += travel(evidence.previous_from_base) + 0.02
        strayed = (evidence.stray_tags or 0.0) > 0.5
        if evidence.agreement + evidence.unmapped >= _GOOD and not (urgent or strayed):
            self._lost_checks = self._lost_checks if self._strays.mean > 0.2 else 0
            return 0.0
        if not urgent and self._unchecked < _CHECK_EVERY:
            return 0.0
        lead = evidence.rival_lead()
        if self._unchecked >= _CHECK_EVERY:
            # Where the map ends, any mapped place that is much alike would win.
            convincing = lead - evidence.unmapped > 2 * _LEAD + _chance(evidence) and evidence.agreement + lead > 0.75
            self._lost_checks = self._lost_checks + 1 if convincing else 0
        self._unchecked = 0.0
        return lead if evidence.agreement + lead > _CREDIBLE else 0.0


def _certainty(deviations: float) -> float:
    """From 0 to 1, that there was a break."""
    return min(max(deviations - _BREAK_MIN, 0.0) / (_BREAK_FULL - _BREAK_MIN), 1.0)


def _chance(evidence: Evidence) -> float:
    """The lead that a wrong place may have by luck, with a noisy lidar or few returns."""
    return evidence.range_sigma + _FLUKE / max(evidence.returns, 1)
