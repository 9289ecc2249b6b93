"""The eight kidnapping detectors of Bukhori and Ismail (2017), and how their thresholds are fitted."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from tagrover.errors import InputError
from tagrover.geometry import Floats
from tagrover.localization import distances
from tagrover.localization.kidnapping import Detector, Evidence
from tagrover.localization.lost import ConsistencyDetector
from tagrover.world import Scan

FALSE_ALARM_RATE = 0.005  # per step


@dataclass
class MaximumWeight:
    """Section A. The score is minus the logarithm of the best weight, so that it rises like every other."""

    threshold: float
    reason = "no particle fits the measurement"

    def score(self, evidence: Evidence) -> float:
        return -float(evidence.log_likelihood.max())


@dataclass
class MeasurementEntropy:
    """Section B: the entropy of the normalized weights, which is greatest when all particles fit equally badly."""

    threshold: float
    reason = "the measurement favours no particle"

    def score(self, evidence: Evidence) -> float:
        relative = evidence.log_likelihood.astype(np.float64) - evidence.log_likelihood.max()
        weights = np.exp(relative)
        return math.log(weights.sum()) - float(weights @ relative / weights.sum())


@dataclass
class ScanChange:
    """Sections C to H: a distance between a lidar's consecutive scans as they are. Of several lidars, the mean."""

    distance: Callable[[Floats, Floats], float]
    threshold: float
    of_ranges: bool = False  # the distance takes ranges, not points
    reason = "the scan changed abruptly"

    def score(self, evidence: Evidence) -> float:
        earlier = {scan.lidar: scan for scan in evidence.previous_scans if _informs(scan)}
        pairs = [(earlier[scan.lidar], scan) for scan in evidence.scans if scan.lidar in earlier and _informs(scan)]
        return sum(self._change(*pair) for pair in pairs) / max(len(pairs), 1)

    def _change(self, before: Scan, after: Scan) -> float:
        # No return counts as the longest return. At a `range_max` of 80 m, one such beam would outweigh a whole room.
        both = np.concatenate([before.ranges, after.ranges])
        longest, angles = float(both.max(where=np.isfinite(both), initial=0)), after.angles
        shapes = (_ranges_at(angles, scan, longest) for scan in (before, after))
        if self.of_ranges:
            return self.distance(*shapes)
        directions = np.column_stack([np.cos(angles), np.sin(angles)])
        return self.distance(*(ranges[:, None] * directions for ranges in shapes))


def _ranges_at(angles: Floats, scan: Scan, longest: float) -> Floats:
    """Neighbours stand in for an invalid beam."""
    known = np.flatnonzero(~np.isnan(scan.ranges))
    beams = (angles - scan.angle_min) / (scan.angle_step or 1.0)
    return np.interp(beams, known, np.minimum(scan.ranges[known], longest))


def _informs(scan: Scan) -> bool:
    return not np.isnan(scan.ranges).all()


class SelfFitted:
    """A detector whose threshold follows its own recent scores, for want of a clean drive to fit one on."""

    _MEMORY, _REFIT_EVERY = 2000, 50

    def __init__(self, detector: Detector) -> None:
        self.threshold = math.inf
        self._detector, self._steps = detector, 0
        self._scores: deque[float] = deque(maxlen=self._MEMORY)

    @property
    def reason(self) -> str:
        return self._detector.reason

    def score(self, evidence: Evidence) -> float:
        if self._steps and self._steps % self._REFIT_EVERY == 0:
            self.threshold = fit_threshold(self._scores, max(FALSE_ALARM_RATE, 1 / len(self._scores)))
        self._steps += 1
        self._scores.append(self._detector.score(evidence))
        return self._scores[-1]


@dataclass
class ScoreRecorder:
    """Never raises an alarm, and keeps what `detector` scored. Localize a clean drive with it to fit a threshold."""

    detector: Detector
    scores: list[float] = field(default_factory=list)
    threshold: float = math.inf
    reason = "scores are only being recorded"

    def score(self, evidence: Evidence) -> float:
        self.scores.append(self.detector.score(evidence))
        return self.scores[-1]


def check_false_alarm_rate(rate: float) -> None:
    if not 0 < rate < 1:
        raise InputError(f"the false-alarm rate is a share of steps between 0 and 1, not {rate}")


def fit_threshold(clean_scores: ArrayLike, false_alarm_rate: float = FALSE_ALARM_RATE) -> float:
    """The lowest of the scores that a new step like them exceeds with a chance of at most `false_alarm_rate`."""
    check_false_alarm_rate(false_alarm_rate)
    scores = np.sort(clean_scores)
    exceeding = math.floor((len(scores) + 1) * false_alarm_rate)
    if not exceeding:
        raise InputError(
            f"a false-alarm rate of {false_alarm_rate:g} needs a clean drive with at least "
            f"{math.ceil(1 / false_alarm_rate) - 1} localized steps, and this one has {len(scores)}"
        )
    return float(scores[-exceeding])


PAPER_DETECTORS: dict[str, Callable[[float], Detector]] = {
    "max-weight": MaximumWeight,
    "entropy": MeasurementEntropy,
    "euclidean": lambda threshold: ScanChange(distances.euclidean, threshold),
    "procrustes": lambda threshold: ScanChange(distances.procrustes, threshold),
    "hausdorff": lambda threshold: ScanChange(distances.hausdorff, threshold),
    "frechet": lambda threshold: ScanChange(distances.frechet, threshold),
    "dtw-1d": lambda threshold: ScanChange(distances.dtw_1d, threshold, of_ranges=True),
    "dtw-2d": lambda threshold: ScanChange(distances.dtw_2d, threshold),
}
DETECTORS = ("default", *PAPER_DETECTORS)


def make_detector(name: str, threshold: float | None = None) -> Detector:
    """With no threshold, the default detector keeps its own, and one of the paper's fits one as the drive goes."""
    if name not in DETECTORS:
        raise InputError(f"there is no detector {name!r}; choose from {', '.join(DETECTORS)}")
    if name == "default":
        return ConsistencyDetector() if threshold is None else ConsistencyDetector(threshold)
    make = PAPER_DETECTORS[name]
    return SelfFitted(make(math.inf)) if threshold is None else make(threshold)
