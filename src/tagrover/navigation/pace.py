"""Slowing down where tags are dense."""

import math

import numpy as np

from tagrover.world import EpcIndex, Frame

_MEMORY_S = 1.5
_CAPACITY_MIN = 150.0  # reads a second that any reader manages, even if its tags answer only once
_FULL_SPEED_BELOW, _SLOWEST_ABOVE = 0.08, 0.25
_SLOWEST = 0.15


class Pace:
    """A reader shares its reads among the tags in range. The share of them that goes to new tags is one over the
    number of reads that a tag gets in passing, so holding that share down leaves time for the weak ones."""

    def __init__(self) -> None:
        self.heard = 0.0  # reads a second
        self._new = 0.0
        self._time = math.inf
        self._known = np.zeros(0, bool)
        self._epcs: EpcIndex | None = None

    def update(self, frame: Frame) -> None:
        kept = math.exp(min(self._time - frame.time, 0) / _MEMORY_S)
        self._time, self.heard, self._new = frame.time, self.heard * kept, self._new * kept
        if not len(reads := frame.reads):
            return
        if reads.epcs is not self._epcs:
            self._epcs, self._known = reads.epcs, np.zeros(0, bool)
        if len(self._known) < len(reads.epcs):
            self._known = np.pad(self._known, (0, len(reads.epcs)))
        self._new += len(set(reads.tag[~self._known[reads.tag]].tolist())) / _MEMORY_S
        self.heard += int(reads.count.sum()) / _MEMORY_S
        self._known[reads.tag] = True

    @property
    def share(self) -> float:
        """Of the top speed."""
        novelty = self._new / max(self.heard, _CAPACITY_MIN)
        return min(max((_SLOWEST_ABOVE - novelty) / (_SLOWEST_ABOVE - _FULL_SPEED_BELOW), _SLOWEST), 1.0)
