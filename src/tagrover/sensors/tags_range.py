"""Which known tags are in range, and how far that range goes in this shop. It needs no pose."""

import math

import numpy as np

from tagrover.geometry import Floats, Ints
from tagrover.sensors._tags_range import distances, gather
from tagrover.sensors.tags_strips import Strips

_CLOSE_M = 2.0
_DETECTIONS_MIN = 6
_RATE_MIN = 0.03  # a round
_HUDDLE, _SHADE_MAX = 0.35, 0.9  # detections huddle this much closer round their own middle than round the antenna


class TagRange:
    """Tags are sought around those last read, not around the poses, so that all poses face the same evidence.

    Full shelves shorten a reader's range by half or more. `shade` is that loss: it is moved until the detected tags
    huddle as closely as the model says that they should.
    """

    def __init__(self, places: Floats, chance_by_ring: Floats, ring_m: float, few: int, learning: bool) -> None:
        """`places` is (n, 2), NaN for a tag without one. Of at most `few` tags, all count as in range."""
        self._loss = 0.0
        self._places, self._placed = places, np.flatnonzero(np.isfinite(places).all(axis=1))
        self._chance_by_ring, self._ring_m = chance_by_ring, ring_m
        self._strips = Strips(places[self._placed].astype(float)) if len(self._placed) > few else None
        self._placed = self._placed if self._strips is None else self._placed[self._strips.order]
        self._learning, self._lessons = learning, 0
        self._centre: Floats | None = None

    @property
    def shade(self) -> float:
        return max(self._loss - _HUDDLE, 0.0)

    def update(self, detected: Ints) -> tuple[Ints, Floats]:
        """The tags that may have been missed, each with a rough chance of being read."""
        if len(detected):
            self._centre = np.sort(self._places.take(detected, axis=0), axis=0)[len(detected) // 2]
        near: Ints = self._placed if self._strips is None else self._placed[:0]
        if self._centre is None:
            return near, np.zeros(len(near))
        if self._strips is not None:
            reach_m = len(self._chance_by_ring) * self._ring_m * math.exp(-self.shade / 2)
            near = gather(self._placed, self._strips.spans(self._centre[None], reach_m)[0])
        distance = distances(self._places, near, self._centre)
        if self._learning and len(detected) >= _DETECTIONS_MIN:
            self._learn(distances(self._places, detected, self._centre), distance)
        return near, self._chance(distance)

    def _learn(self, detected_m: Floats, near_m: Floats) -> None:
        self._lessons += 1
        chance = self._chance(near_m)
        seen = float(np.exp(detected_m / -_CLOSE_M).sum()) / len(detected_m)
        expected = float(np.exp(near_m / -_CLOSE_M) @ chance / chance.sum())
        step = 1.5 * math.log(max(seen, 0.01) / max(expected, 0.01)) * max(1 / self._lessons, _RATE_MIN)
        self._loss = min(max(self._loss + step, 0.0), _SHADE_MAX + _HUDDLE)

    def _chance(self, distance: Floats) -> Floats:
        rings = (distance * (math.exp(self._loss) / self._ring_m)).astype(int)
        return self._chance_by_ring.take(rings, mode="clip") + 1e-3
