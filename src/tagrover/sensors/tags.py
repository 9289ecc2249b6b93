"""The filter's RFID sensor: detections and misses of known tags by every antenna (Vorst and Zell, section 2)."""

import math
from dataclasses import dataclass

import numpy as np

from tagrover.geometry import Floats, Ints, Pose, compose, invert, transform_points
from tagrover.sensors import _tags
from tagrover.sensors.reader import CELL_M, ReaderModel, table_points
from tagrover.sensors.reader_stream import InquiryStream, Round
from tagrover.sensors.tags_change import TagChange
from tagrover.sensors.tags_site import landmarks
from tagrover.sensors.tags_strips import Strips
from tagrover.world import Frame, Robot, TagMap

_DETECTIONS_MAX, _MISSES_MAX = 64, 128  # in one round; of more, a weighted selection stands for all
_INDEPENDENT_TAGS = 30.0  # the model's own error is common to all tags, so their evidence levels off here
_PAPER_TAGS = 8  # the paper's models were made for a few detections a round; more count as this many
_ANSWERS_ASSUMED = 3.0  # the prior's weight, in detections, that the reader has time for every tag in range
_FRESH_M, _FRESH_RAD = 0.15, 0.2  # a round from where the last was made repeats most of its errors
_LANDMARK_M = 0.7  # a tag whose place is this unsure counts half
_STRAY_CHANCE = 0.01


@dataclass(frozen=True, eq=False)
class _Measurement:
    """In the kernel's terms."""

    inquiries: Floats
    spans: Ints
    tags: _tags.Singles
    detected: Ints  # the rows of `tags` that are detections
    inquiry: Ints  # of each detection
    antenna: Ints  # of each inquiry


class TagSensor:
    """A `SensorModel`. Its cost is bounded, however many tags are known or in range. Unknown tags are ignored."""

    def __init__(self, model: ReaderModel, tags: TagMap, robot: Robot, seed: int = 0) -> None:
        position, loss, met = landmarks(tags, model.site, model.facing_loss)
        model = model.for_site if 2 * met.sum() > len(met) else model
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
        self._level_db = 6.0 if model.method == "generic" else 1.5  # how far all signals may be off together
        self._detection = model.trust.detection

        self._placed = np.isfinite(position[:, :2]).all(axis=1)
        self._landmarks = np.flatnonzero(self._placed)
        self._origin = np.append(position[self._placed, :2].mean(axis=0) if self._placed.any() else [0, 0], 0.0)
        self._tags = np.zeros((len(tags), _tags.LOSS + 5), np.float32)
        self._tags[:, :3] = np.nan_to_num(position - self._origin, nan=np.mean([each.z for each in antennas]))
        self._tags[:, _tags.LOSS :] = loss
        unsure = 1 / (1 + (np.nan_to_num(tags.sigma_m) / _LANDMARK_M) ** 2)
        self._tags[:, _tags.WEIGHT] = 1 if model.plain else np.where(met, 1, unsure)
        self._strips = Strips(self._tags[self._landmarks].astype(float))
        self._centre: Floats | None = None  # of the known tags last read
        self._measurement = _Measurement(
            np.empty((0, 6)), np.empty((0, 3), int), self._tags[:0], *np.empty((3, 0), int)
        )

        # What the antennas see of tags at the usual height, whichever way they point.
        self._plane = table_points(model.reach_m, layers=1).reshape(-1, 3)
        rings = np.rint(np.hypot(*self._plane[:, :2].T) / CELL_M).astype(int)
        chance = np.mean([model.floor_chance(each).ravel() for each in antennas], axis=0)
        self._chance_by_ring = np.bincount(rings, chance) / np.maximum(np.bincount(rings), 1)
        self._field = self._plane[
            self._rng.choice(len(chance), 512, p=(chance + 1e-9) / (chance + 1e-9).sum(dtype=float))
        ]

    def observe(self, frame: Frame) -> bool:
        completed = self._stream.add(frame)
        if completed is None:
            return False
        self.rounds += 1
        self._measurement = self._measure(completed)
        self.change = self._changes.add(completed.inquiries)
        self.freshness = self._freshness(completed.motion)
        return len(self._measurement.tags) > 0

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

    def evidence(self, map_from_base: Pose) -> Floats:
        """The log-likelihood as if all detections and misses were independent."""
        poses, latest = np.ascontiguousarray(map_from_base, float), self._measurement
        model = self.model.packed, self.model.loud_spread_db, self._level_db, self._detection
        return _tags.weigh_poses(poses, self._origin, latest.inquiries, latest.spans, latest.tags, *model)

    def stray_share(self, map_from_base: Pose) -> float:
        """The share of the known tags just read that can hardly be read from one pose; 0 if none was."""
        latest = self._measurement
        map_from_antenna = compose(map_from_base - self._origin, latest.inquiries[:, :3])
        strays = 0
        for row, index in enumerate(latest.antenna):
            tags = latest.tags[latest.spans[row, 0] : latest.spans[row, 1]]
            points = np.column_stack([transform_points(invert(map_from_antenna[row]), tags[:, :2]), tags[:, _tags.Z]])
            strays += np.count_nonzero(self.model.chance_at(self.robot.antennas[index], points) < _STRAY_CHANCE)
        return strays / max(len(latest.detected), 1)

    def propose(self, count: int, rng: np.random.Generator) -> Pose:
        """Poses from which one of the tags just read could have been read. None if no known tag was."""
        latest = self._measurement
        if not len(latest.detected):
            return np.empty((0, 3))
        # The loudest tags are the nearest, and so narrow the search most.
        loudness = np.exp(np.nan_to_num(latest.tags[latest.detected, _tags.TAG_RSSI].astype(float)).clip(-120, 20) / 6)
        chosen = rng.choice(len(loudness), count, p=loudness / loudness.sum())
        tag_at = latest.tags[latest.detected[chosen], :2] + self._origin[:2]
        offset = self._field[rng.integers(len(self._field), size=count), :2] * rng.uniform(0.2, 1, (count, 1))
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

    def _measure(self, completed: Round) -> _Measurement:
        each = completed.inquiries
        tag = self._epcs.translate(each.tag, completed.epcs)
        each = each.renumbered(np.where(self._placed[tag], tag, -1)) if len(self._placed) else each.renumbered(tag)
        self.detections = len(each.tag)
        near, chance = self._tags_in_range(each.tag)
        unread = np.ones((len(each), len(near)), bool)
        column = np.searchsorted(near, each.tag)
        among = np.append(near, -1)[column] == each.tag
        unread[each.inquiry[among], column[among]] = False
        missed_by, column = np.nonzero(unread)

        hits, hit_weight = self._select(np.ones(len(each.tag)), _DETECTIONS_MAX)
        misses, miss_weight = self._select(chance[column], _MISSES_MAX)
        rows = np.concatenate([each.inquiry[hits], missed_by[misses]])
        z, pattern, loss = self._antennas[each.antenna].T
        tags = self._tags[np.concatenate([each.tag[hits], near[column[misses]]])]
        tags[:, _tags.Z] -= z[rows]
        tags[:, _tags.LOSS] += loss[rows]
        tags[:, _tags.WEIGHT] *= np.concatenate([hit_weight, miss_weight])
        tags[: len(hits), _tags.TAG_RSSI] = np.maximum(each.rssi_dbm[hits], self.model.trust.faint_dbm)
        if len(hits):
            alone = np.isnan(each.rssi_dbm).all()  # with no signal strength, detections are all there is
            self._detection = max(self.model.trust.detection, 0.5 * alone)

        # In a crowd the reader has time for only a share of the tags; and goods get sold.
        answers = np.bincount(each.inquiry, minlength=len(each)) + (1e9 if self.model.plain else _ANSWERS_ASSUMED)
        share_max = np.minimum(2 * answers / (chance.sum() + 1e-9), 1)
        parts = 2 * rows + (np.arange(len(rows)) >= len(hits))
        order = np.argsort(parts, kind="stable")
        spans = np.searchsorted(parts[order], 2 * np.arange(len(each))[:, None] + np.arange(3))
        inquiries = np.column_stack([completed.base_from_antenna, pattern, answers, share_max])
        detected = np.flatnonzero(order < len(hits))
        return _Measurement(inquiries, spans, tags[order], detected, each.inquiry[hits], each.antenna)

    def _tags_in_range(self, detected: Ints) -> tuple[Ints, Floats]:
        """The tags that may have been missed, in rising order, each with a rough chance of being read.

        They are sought around the tags last read, not around the poses, so that all poses face the same evidence.
        """
        if len(detected):
            self._centre = np.sort(self._tags[detected, :2], axis=0)[len(detected) // 2]
        if len(self._landmarks) * len(self._antennas) <= _MISSES_MAX:
            return self._landmarks, np.full(len(self._landmarks), 1e-3)
        if self._centre is None:
            return self._landmarks[:0], np.empty(0)
        near = np.sort(self._landmarks[self._strips.around(self._centre, self.model.reach_m)])
        offset = self._tags[near, :2] - self._centre
        rings = (np.sqrt(offset[:, 0] ** 2 + offset[:, 1] ** 2) / CELL_M).astype(int)
        return near, self._chance_by_ring.take(rings, mode="clip") + 0.005

    def _select(self, importance: Floats, limit: int) -> tuple[Ints, Floats]:
        """At most `limit` indices, with weights that keep any weighted sum unbiased (systematic sampling)."""
        if len(importance) <= limit:
            return np.arange(len(importance)), np.ones(len(importance))
        chance = np.minimum(importance * (limit / importance.sum()), 1)
        ends = np.cumsum(chance)
        chosen = np.searchsorted(ends, np.arange(self._rng.random(), ends[-1], 1.0)).clip(max=len(ends) - 1)
        return chosen, 1 / chance[chosen]
