"""How much what the robot senses has changed from one moment to the next. Neither measure needs a map."""

import math

import numpy as np

from tagrover.geometry import Pose, invert
from tagrover.localization import _agreement
from tagrover.sensors.beams import Beams, thin
from tagrover.world import Frame, Reads, Scan

_BEAMS = 48
_ROUND_S = 0.45
_TAGS_MIN = 3


def scan_change(before: tuple[Scan, ...], after: tuple[Scan, ...], before_from_after: Pose, noise: float) -> float:
    """Allowing for the motion between two scans, the share of either that lies where the other saw free space."""
    tolerance = math.hypot(0.15, 2 * noise)
    confirmed, refuted = 1.0 + 100 * noise, 1.0  # scans that have nothing in common count as changed, unless noisy
    pairs = (before, after, before_from_after), (after, before, invert(before_from_after))
    for scans, others, base_from_other in pairs:
        hits = thin(Beams.of(others).hits, _BEAMS)
        for scan in scans:
            fan = scan.ranges, scan.angle_min, scan.angle_step, float(scan.range_max), scan.base_from_lidar
            same, different = _agreement.with_scan(*fan, base_from_other, hits, tolerance)
            confirmed, refuted = confirmed + same, refuted + different
    return refuted / (confirmed + refuted)


class ReadChange:
    """The cosine distance between how loud each tag is in one round of reads, and how loud it was lately."""

    def __init__(self) -> None:
        self._reads: list[Reads] = []
        self._start = -math.inf
        self._tags, self._loudness = np.empty(0, np.int32), np.empty(0)

    def add(self, frame: Frame) -> float | None:
        """None until a frame completes a round, and where too few tags answered to tell."""
        if len(frame.reads):
            self._reads.append(frame.reads)
        if not self._reads or frame.time - self._start < _ROUND_S:
            return None
        reads, self._reads = Reads.join(self._reads), []
        stale, self._start = frame.time - self._start > 4 * _ROUND_S, frame.time
        if stale:
            self._tags, self._loudness = self._tags[:0], self._loudness[:0]
        tags, rows = np.unique(np.concatenate([reads.tag, self._tags]), return_inverse=True)
        counts = np.bincount(rows[: len(reads)], minlength=len(tags))
        levels = np.bincount(rows[: len(reads)], np.nan_to_num(reads.rssi_dbm, nan=-60), len(tags))
        now = (counts > 0) * 10 ** (levels / np.maximum(counts, 1) / 40)  # inversely as the distance
        lately = np.bincount(rows[len(reads) :], self._loudness, len(tags))
        memory = (now + lately) / 2
        kept = memory > 0.01 * memory.max()
        self._tags, self._loudness = tags[kept], memory[kept]
        if min(np.count_nonzero(now), np.count_nonzero(lately)) < _TAGS_MIN:
            return None
        return float(1 - now @ lately / math.sqrt((now @ now) * (lately @ lately)))
