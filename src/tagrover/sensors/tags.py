"""The filter's RFID sensor: detections and misses of known tags by every antenna (Vorst and Zell, section 2)."""

import math
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from tagrover.geometry import Floats, Ints, Pose, compose, invert, transform_points
from tagrover.sensors import _tags
from tagrover.sensors._tags_range import select_misses
from tagrover.sensors.reader import CELL_M, ReaderModel, table_points
from tagrover.sensors.reader_stream import InquiryStream, Round
from tagrover.sensors.tags_change import TagChange, amplitude
from tagrover.sensors.tags_range import TagRange
from tagrover.sensors.tags_site import landmarks
from tagrover.world import Frame, Robot, TagMap

_DETECTIONS_MAX, _MISSES_MAX = 64, 128  # in one round; of more, a weighted selection stands for all
_INDEPENDENT_TAGS = 30.0  # the model's own error is common to all tags, so their evidence levels off here
_PAPER_TAGS = 8  # the paper's models were made for a few detections a round; more count as this many
_ANSWERS_ASSUMED = 3.0  # the prior's weight, in detections, that the reader has time for every tag in range
_FRESH_M, _FRESH_RAD = 0.15, 0.2  # a round from where the last was made repeats most of its errors
_LANDMARK_M = 0.7  # a tag whose place is this unsure counts half
_LEEWAY_GENERIC, _LEEWAY_LEARNED = (6.0, 0.5), (1.5, 0.1)  # of an inquiry's signals: level in dB, and slope
_STRAY_CHANCE = 0.01


@dataclass(frozen=True, eq=False)
class Measurement:
    """One round, in the kernel's terms."""

    inquiries: NDArray[np.float64]
    spans: Ints
    tags: _tags.Singles
    detected: Ints  # the rows of `tags` that are detections
    inquiry: Ints  # of each detection
    antenna: Ints  # of each inquiry
    centre: Floats | None = None  # on the map, of the known tags that were read, by amplitude


class TagSensor:
    """A `SensorModel`. Its cost is bounded, however many tags are known or in range. Unknown tags are ignored."""

    def __init__(self, model: ReaderModel, tags: TagMap, robot: Robot, seed: int = 0) -> None:
        position, loss, met = landmarks(tags, model.site, model.facing_loss)
        on_site = 2 * met.sum() > len(met)
        model = model.for_site if on_site else model
        self.model, self.robot = model, model.refine(robot)
        self.detections = 0  # of known tags, in the latest round
        self.rounds = 0  # completed so far, with or without a measurement
        self.freshness = 1.0  # the share of the latest round that is news
        self.change: float | None = None  # of the tags in range, known or not, at the latest round
        self._rounds_standing, self._changes = 0, TagChange()
        antennas = self.robot.antennas
        self._stream = InquiryStream(model, self.robot)
        self._rng = np.random.default_rng(seed)
        self._epcs = tags.epcs
        self._antennas = np.array([(each.z, model.pattern_of(each), model.loss_of(each)) for each in antennas])
        self._leeway = _LEEWAY_GENERIC if model.method == "generic" else _LEEWAY_LEARNED
        self._detection = model.trust.detection

        self._placed = np.isfinite(position[:, 0] + position[:, 1])
        self._scratch = np.zeros(len(tags), bool)
        self._origin = np.append(position[self._placed, :2].mean(axis=0) if self._placed.any() else [0, 0], 0.0)
        self._tags = np.zeros((len(tags), _tags.LOSS + 5), np.float32)
        self._tags[:, :3] = np.nan_to_num(position - self._origin, nan=fmean(each.z for each in antennas))
        self._tags[:, _tags.LOSS :] = loss
        unsure = 1 / (1 + (np.nan_to_num(tags.sigma_m) / _LANDMARK_M) ** 2)
        self._tags[:, _tags.WEIGHT] = 1 if model.plain else np.where(met, 1, unsure)
        self.measurement = Measurement(np.empty((0, 6)), np.empty((0, 3), int), self._tags[:0], *np.empty((3, 0), int))

        # What the antennas see of tags at the usual heights.
        plane = table_points(model.reach_m, layers=1).reshape(-1, 3)[:, :2]
        chance = np.mean([model.floor_chance(each).ravel() for each in antennas], axis=0, dtype=float) + 1e-9
        self._field = plane[self._rng.choice(len(chance), 512, p=chance / chance.sum())]
        rings = np.rint(np.hypot(*plane.T) / CELL_M).astype(int)
        by_ring = (np.bincount(rings, chance) / np.maximum(np.bincount(rings), 1))[: round(model.reach_m / CELL_M)]
        places = np.where(self._placed[:, None], self._tags[:, :2], np.nan)
        self.range = TagRange(places, by_ring, CELL_M, _MISSES_MAX // len(antennas), not (model.plain or on_site))

    def observe(self, frame: Frame) -> bool:
        completed = self._stream.add(frame)
        if completed is None:
            return False
        self.change = self._changes.add(completed.inquiries)
        return self.observe_round(completed)

    def observe_round(self, completed: Round) -> bool:
        """The same for a round that is already cut, but for `change`."""
        self.rounds += 1
        self.measurement = self._measure(completed)
        self.freshness = self._freshness(completed.motion)
        return len(self.measurement.tags) > 0

    @property
    def tempering(self) -> float:
        """The share of the latest round's `evidence` that can be believed."""
        return float(self.levelled(np.array(self.model.trust.tempering)))

    def levelled(self, tempering: Floats) -> Floats:
        """What is left of a model's tempering when so many tags answer at once."""
        if self.model.plain:
            return tempering * _PAPER_TAGS / max(self.detections, _PAPER_TAGS)
        return tempering / (1 + tempering * self.detections / _INDEPENDENT_TAGS)

    def log_likelihood(self, map_from_base: Pose) -> Floats:
        return self.freshness * self.tempering * self.evidence(map_from_base)

    def evidence(self, map_from_base: Pose, measurement: Measurement | None = None) -> Floats:
        """The log-likelihood as if all detections and misses were independent; of the latest round by default."""
        poses, latest = np.ascontiguousarray(map_from_base, float), measurement or self.measurement
        model = self.model.packed, self.model.loud_spread_db, self.model.trust.faint_dbm, self._leeway, self._detection
        return _tags.weigh_poses(poses, self._origin, latest.inquiries, latest.spans, latest.tags, *model)

    def stray_share(self, map_from_base: Pose) -> float:
        """The share of the known tags just read that can hardly be read from one pose; 0 if none was."""
        latest = self.measurement
        map_from_antenna = compose(map_from_base - self._origin, latest.inquiries[:, :3])
        strays, stretch = 0, math.exp(self.range.shade)
        for row, index in enumerate(latest.antenna):
            tags = latest.tags[latest.spans[row, 0] : latest.spans[row, 1]]
            points = np.column_stack([transform_points(invert(map_from_antenna[row]), tags[:, :2]), tags[:, _tags.Z]])
            chance = self.model.chance_at(self.robot.antennas[index], points * stretch)
            strays += int(np.sum(chance < _STRAY_CHANCE))
        return strays / max(len(latest.detected), 1)

    def propose(self, count: int, rng: np.random.Generator) -> Pose:
        """Poses from which one of the tags just read could have been read; none if no known tag was."""
        latest = self.measurement
        if not len(latest.detected):
            return np.empty((0, 3))
        # The loudest tags are the nearest, and so narrow the search most.
        loudness = amplitude(latest.tags[latest.detected, _tags.TAG_RSSI])
        chosen = rng.choice(len(loudness), count, p=loudness / loudness.sum())
        tag_at = latest.tags[latest.detected[chosen], :2] + self._origin[:2]
        offset = self._field[rng.integers(len(self._field), size=count)] * rng.uniform(0.2, 1, (count, 1))
        offset *= math.exp(-self.range.shade)
        map_from_tag = np.column_stack([tag_at, rng.uniform(-np.pi, np.pi, count)])
        map_from_antenna = compose(map_from_tag, np.column_stack([-offset, np.zeros(count)]))
        return compose(map_from_antenna, invert(latest.inquiries[latest.inquiry[chosen], :3]))

    def _freshness(self, motion: Pose | None) -> float:
        """Standing still adds less and less, so that a long wait cannot make a filter sure of a reflection."""
        if self.model.plain or motion is None:
            return 1.0
        moved = min(math.hypot(motion[0], motion[1]) / _FRESH_M + abs(motion[2]) / _FRESH_RAD, 1.0)
        self._rounds_standing = (self._rounds_standing + bool(self.detections)) * (moved < 0.1)
        return max(moved, 0.5 / self._rounds_standing if self._rounds_standing else 0.0)

    def _measure(self, completed: Round) -> Measurement:
        each = completed.inquiries
        tag = self._epcs.translate(each.tag, completed.epcs).astype(np.int64)
        each = each.renumbered(np.where(self._placed[tag], tag, -1)) if len(self._placed) else each.renumbered(tag)
        self.detections = len(each.tag)
        near, chance = self.range.update(each.tag)
        starts = each.inquiry.searchsorted(np.arange(len(each) + 1))
        hits, hit_weight = self._select_detections()
        missed_by, misses, miss_weight = select_misses(
            near, chance + 0.004, each.tag, starts, self._scratch, _MISSES_MAX, self._rng.random()
        )
        rows = np.concatenate([each.inquiry[hits], missed_by])
        z, pattern, loss = self._antennas[each.antenna].T
        tags = self._tags.take(np.concatenate([each.tag[hits], misses]), axis=0)
        tags[:, _tags.Z] -= z[rows]
        tags[:, _tags.LOSS] += loss[rows] + self.range.shade
        tags[: len(hits), _tags.WEIGHT] *= hit_weight
        tags[len(hits) :, _tags.WEIGHT] *= miss_weight
        tags[: len(hits), _tags.TAG_RSSI] = np.maximum(each.rssi_dbm[hits], self.model.trust.faint_dbm)
        if len(hits):
            alone = np.isnan(each.rssi_dbm).all()  # with no signal strength, detections are all there is
            self._detection = max(self.model.trust.detection, 0.5 * alone)

        # In a crowd the reader has time for only a share of the tags; and goods get sold.
        answers = starts[1:] - starts[:-1] + (1e9 if self.model.plain else _ANSWERS_ASSUMED)
        share_max = np.minimum(2 * answers / (chance.sum() + 1e-9), 1)
        parts = 2 * rows + (np.arange(len(rows)) >= len(hits))
        order = np.argsort(parts, kind="stable")
        spans = np.searchsorted(parts[order], 2 * np.arange(len(each))[:, None] + np.arange(3))
        inquiries = np.column_stack([completed.base_from_antenna, pattern, answers, share_max])
        detected = np.flatnonzero(order < len(hits))
        loud = amplitude(each.rssi_dbm)
        centre = loud @ self._tags.take(each.tag, axis=0)[:, :2] / loud.sum() + self._origin[:2] if len(loud) else None
        return Measurement(inquiries, spans, tags[order], detected, each.inquiry[hits], each.antenna, centre)

    def _select_detections(self) -> tuple[Ints, float]:
        """An even selection of the latest round's detections, and how many each stands for."""
        if self.detections <= _DETECTIONS_MAX:
            return np.arange(self.detections), 1.0
        teeth = np.arange(_DETECTIONS_MAX) * self.detections + int(self._rng.random() * self.detections)
        return teeth // _DETECTIONS_MAX, self.detections / _DETECTIONS_MAX
