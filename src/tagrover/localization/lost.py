"""The default kidnapping detector."""

import math

from tagrover.localization.baseline import Baseline
from tagrover.localization.change import scan_change
from tagrover.localization.kidnapping import Evidence
from tagrover.localization.recovery import FRESH_VIEW, PLAUSIBLE
from tagrover.sensors.motion import travel

_BREAK_MIN, _BREAK_FULL = 0.7, 2.5  # in deviations; with less, the robot is where it was a moment ago
_JOLT = 4.0  # in deviations: from here on the whole map is asked for a better place
_TORN = 0.25  # so much change in the scan is not explained by reaching the edge of the map
_LEAD, _LEAD_MIN = 0.14, 0.03  # by which a rival must agree better to convict, and to keep a case open
_FLUKE = 6.0  # so many beams fit somewhere by chance
_RETURNS_TRUSTED = 30
_GOOD, _EXCELLENT = 0.55, 0.75  # a pose that agrees less than well is checked now and then, even if nothing happened
_CHECK_EVERY = 1.0  # metres or radians
_CARRIED_M = 0.8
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
        self._unchecked = 0.0  # travel since the last routine search
        self._forget()

    def _forget(self) -> None:
        self._break = 0.0  # the greatest recent break between one moment and the next; it fades
        self._case = 0.0  # the lead that rivals have gathered since a break
        self._standing_lead = 0.0  # what they led by before it, as they do beside a moved fixture
        self._lost_checks = 0  # routine searches in a row that found a much better place
        self._misfits = 0  # scans in a row that fit nothing, since one was torn

    def score(self, evidence: Evidence) -> float:
        change = scan_change(evidence.previous_scans, evidence.scans, evidence.previous_from_base, evidence.range_sigma)
        in_scans, sag = self._scans.surprise(change), self._sags.surprise(evidence.sag)
        in_scans *= min(evidence.returns / _RETURNS_TRUSTED, 1.0) if change < 2 * _TORN else 1.0
        in_tags = math.hypot(self._reads.surprise(evidence.read_change), self._strays.surprise(evidence.stray_tags))
        jolt = math.hypot(in_scans + min(sag, in_scans), in_tags)
        self._break = max(min(in_scans, 2 * sag), in_tags, 0.7 * self._break)
        broken = _certainty(self._break)
        torn = change > _TORN and broken == 1
        misfit = evidence.agreement < _MISFIT and (torn or self._misfits > 0)
        self._misfits = self._misfits + 1 if misfit else 0
        if (jolt > _JOLT and broken > 0.5) or self._case or misfit:
            self._investigate(evidence, broken, torn, in_scans)
        else:
            self._check_routinely(evidence)
        witness = "the tags read belong" if in_tags > in_scans else "the scan jumped and fits better"
        score, self.reason = max(
            (jolt / (jolt + _JOLT), "what the robot senses changed abruptly"),
            (self._case / _LEAD, f"{witness} elsewhere"),
            ((_certainty(in_scans) + change) * evidence.slip, "the pose jumped further than the wheels can slip"),
            (
                evidence.carried_m / (_CARRIED_M + 2 * evidence.range_sigma),
                "the robot moved while its wheels stood still",
            ),
            (self._lost_checks / (_LOST_CHECKS - 0.5), "another place keeps fitting better"),
            (self._misfits / (_MISFIT_SCANS - 0.5), "the scan jumped and no longer fits the map"),
        )
        if score > self.threshold:
            self._forget()
        return score

    def _investigate(self, evidence: Evidence, broken: float, torn: bool, in_scans: float) -> None:
        """After a break, search at every scan for as long as a rival leads."""
        lead = _credible_lead(evidence)
        if not (torn and in_scans > 2 * _JOLT):
            lead -= _luck(evidence)
        if not torn:
            lead -= self._standing_lead + evidence.unmapped
            if not self._case and evidence.agreement + evidence.sag < PLAUSIBLE:
                lead = 0.0  # the map was wrong here before the break, so that a rival beats it shows nothing
        if lead < _LEAD_MIN:
            self._case = 0.0
        else:
            # Another look from the same spot is nearly no news, but a robot that stands must settle the case too.
            news = min(0.02 + travel(evidence.previous_from_base) / FRESH_VIEW, 1.0)
            self._case = max(self._case + news * lead if self._case else 0.0, broken * lead)

    def _check_routinely(self, evidence: Evidence) -> None:
        """Catches a wrong start, and a kidnapping to a place that looked the same at first."""
        self._unchecked += (travel(evidence.previous_from_base) + 0.02) * (3 if evidence.agreement < 0 else 1)
        if evidence.agreement + evidence.unmapped >= _GOOD and self._strays.mean < 0.35:
            self._lost_checks, self._standing_lead = 0, 0.0
        elif self._unchecked >= _CHECK_EVERY:
            lead = _credible_lead(evidence)
            # Where the map ends, any mapped place that is much alike would win.
            beaten = lead - evidence.unmapped > 2 * _LEAD + _luck(evidence) and evidence.agreement + lead > _EXCELLENT
            self._lost_checks = self._lost_checks + 1 if beaten else 0
            self._standing_lead, self._unchecked = max(lead, 0.7 * self._standing_lead), 0.0


def _credible_lead(evidence: Evidence) -> float:
    """A rival that fits badly itself only shows that the scan is bad."""
    lead = evidence.rival_lead()
    return lead if evidence.agreement + lead > PLAUSIBLE else 0.0


def _certainty(deviations: float) -> float:
    """From 0 to 1, that there was a break."""
    return min(max(deviations - _BREAK_MIN, 0.0) / (_BREAK_FULL - _BREAK_MIN), 1.0)


def _luck(evidence: Evidence) -> float:
    """The lead that a wrong place may have by chance, with a noisy lidar or few returns."""
    return evidence.range_sigma + _FLUKE / max(evidence.returns, 1)
