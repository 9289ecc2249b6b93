"""Where each tag is: the posterior of its position, given where it was detected, how strongly, and where it was missed.

Each posterior is found by adaptive importance sampling: draw candidates from a Gaussian, weigh them, fit the Gaussian
again. A tag's own sensitivity is integrated out, both in signal strength and in how often it answers.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tagrover.geometry import Floats, Ints
from tagrover.progress import Progress, silent
from tagrover.sensors.reader import ReaderModel
from tagrover.sensors.tags_strips import Strips
from tagrover.stock._placement import compact, sum_evidence
from tagrover.stock.ledger import Journal
from tagrover.stock.sightings import Sightings
from tagrover.world import Robot

_THINNING = 4, 4, 2, 2, 1  # of the views, in each round: the first ones only find where to look
_BATCH = 512
_LOOK_UPS = 5e8  # a round's work for all tags together; a large shop gets fewer candidates and views for each tag
_NEAR_M = 5.0  # misses count within this distance of a tag
_HEIGHT_SIGMA_M = 0.7
_NEARBY_M = 0.8  # the scale of a heavy-tailed prior: a count drives close to its goods
_SENSITIVITY_DB = 3.0  # how tags differ
_LEVEL_DB = 15.0  # how readers differ, by power, cables and make
_ANSWERS_ASSUMED = 1.0  # the prior's weight, in hits, that a tag answers as often as the model says
_TEMPERING, _INDEPENDENT_HITS = 0.8, 20.0  # reflections bias all views of a tag alike, so evidence levels off
_DETECTION = 0.35  # the weight of detections and misses beside signal strength: shadows and crowds distort them
_SIGMA_FLOOR_M, _SIGMA_FLOOR_WITHOUT_RSSI_M = 0.15, 1.0  # the model's own error


@dataclass(frozen=True, eq=False)
class Placement:
    """Row i is for tag number i, and NaN if that was never detected from a trusted pose."""

    position: Floats  # (n, 3)
    covariance: Floats  # (n, 3, 3)

    @property
    def sigma_m(self) -> Floats:
        """The root-mean-square horizontal error to expect."""
        return np.sqrt(self.covariance[:, 0, 0] + self.covariance[:, 1, 1])


def place_tags(
    drives: Sequence[tuple[Journal, Robot]], model: ReaderModel, tags: int, progress: Progress = silent
) -> Placement:
    """Place tags 0 to `tags` − 1 from drives that share an EPC index. Applies the model's mounts and clock."""
    parts = [Sightings.of(each, model.refine(robot), model.inquiry_s, model.time_offset_s) for each, robot in drives]
    return place_sighted(Sightings.join(parts), model, tags, progress)


def place_sighted(
    sightings: Sightings, model: ReaderModel, tags: int, progress: Progress = silent, effort: float = 1.0
) -> Placement:
    """An `effort` below 1 is quicker and rougher."""
    placement = Placement(np.full((tags, 3), np.nan), np.full((tags, 3, 3), np.nan))
    if not len(sightings.inquiries.tag):
        return placement
    sampler = _Sampler(sightings, model, tags, effort)
    seen = sampler.seen
    sampler.fit_level(seen[:: len(seen) // 64 + 1])
    for first in range(0, len(seen), _BATCH):
        batch = seen[first : first + _BATCH]
        placement.position[batch], placement.covariance[batch], _ = sampler.run(batch)
        progress("Placing tags", (first + len(batch)) / len(seen))
    return placement


def moments(points: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """The means, (n, d, 1), and covariances of n clouds of (d, k) points, whose k weights each sum to 1."""
    mean = points @ weight[:, :, None]
    centred = points - mean
    return mean, (centred * weight[:, None]) @ centred.transpose(0, 2, 1)


class _Sampler:
    def __init__(self, sightings: Sightings, model: ReaderModel, tags: int, effort: float) -> None:
        views = sightings.views()
        # Map coordinates may be large, and kernels work in single precision.
        self._origin = np.append(views.map_from_antenna[:, :2].min(axis=0), 0)
        x, y, yaw = (views.map_from_antenna - self._origin).T
        antennas = [(each.z, model.pattern_of(each), np.exp(model.loss_of(each))) for each in sightings.antennas]
        z, pattern, stretch = np.array(antennas)[views.antenna].T
        self._strips = Strips(np.column_stack([x, y]))
        columns = x, y, z, np.cos(yaw), np.sin(yaw), pattern, stretch
        self._views = np.stack(columns, axis=1, dtype=np.float32)[self._strips.order]
        self._hit_view = np.argsort(self._strips.order).astype(np.int32)[views.view]
        self._share, self._rssi = views.share, views.rssi_dbm
        self._table, loudest = compact(model.packed)
        self._first_hit = np.searchsorted(views.tag, np.arange(tags + 1, dtype=np.int32))
        self._hits = np.bincount(views.tag, views.share, tags)
        self._model, self._height = model, z.mean()
        self._offset_sigma_db = _LEVEL_DB
        measured = np.isfinite(self._rssi).any() and np.isfinite(model.loud_spread_db)
        self._floor_m = _SIGMA_FLOOR_M if measured else _SIGMA_FLOOR_WITHOUT_RSSI_M
        self.seen = np.flatnonzero(self._hits)
        self._guess = self._first_guess(views.tag, tags)
        self._rssi -= loudest
        self._budget = int(max(np.sqrt(effort * min(_LOOK_UPS / len(self.seen), 400**2)), 48))
        draws = np.random.default_rng(0).normal(size=(len(_THINNING), 3, self._budget // 8 * 8))
        self._draws = np.concatenate([draws, -draws], axis=2, dtype=np.float32)

    def _first_guess(self, hit_tag: Ints, tags: int) -> Floats:
        """Just in front of the views that heard each tag loudest."""
        loudness = np.nan_to_num(self._rssi, nan=-70.0).clip(-120, 20)
        weight = self._share * np.exp(loudness / 2)
        ahead = self._views[:, :2] + 0.7 * self._views[:, 3:5]
        sums = [np.bincount(hit_tag, weight * column[self._hit_view], tags) for column in ahead.T]
        total = np.maximum(np.bincount(hit_tag, weight, tags), 1e-300)
        return np.column_stack([sums[0] / total, sums[1] / total, np.full(tags, self._height)])

    def fit_level(self, tags: Ints) -> None:
        """Take this reader's signal level from a few tags."""
        _, _, offsets = self.run(tags)
        self._rssi -= np.median(offsets)
        self._offset_sigma_db = _SENSITIVITY_DB

    def run(self, tags: Ints) -> tuple[Floats, Floats, Floats]:
        """Each tag's mean, covariance, and signal strength above the model's."""
        mean = self._guess[tags]
        covariance = np.tile(np.diag([1.5, 1.5, 0.5]) ** 2, (len(tags), 1, 1))
        for draws, thinning in zip(self._draws, _THINNING, strict=True):
            steps = (1.3 * np.linalg.cholesky(covariance)).astype(np.float32) @ draws
            candidates = steps + mean[:, :, None].astype(np.float32)
            near = self._strips.spans(mean, _NEAR_M)
            log_weight, offset = self._log_posterior(tags, candidates, near, self._budget // thinning)
            weight = _softened(log_weight + 0.5 * (draws**2).sum(axis=0))
            shift, spread = moments(steps, weight)
            mean, covariance = mean + shift[:, :, 0], spread + np.eye(3) * 0.04**2
        mean[:, 2] = np.maximum(mean[:, 2], 0)
        return mean + self._origin, covariance + np.eye(3) * self._floor_m**2 / 2, (weight * offset).sum(axis=1)

    def _log_posterior(self, tags: Ints, candidates: Floats, near: Ints, budget: int) -> tuple[Floats, Floats]:
        spans = np.column_stack([self._first_hit[tags], self._first_hit[tags + 1]])
        hits = spans, self._hit_view, self._share, self._rssi
        sums = sum_evidence(candidates, self._table.ravel(), self._table.shape, self._views, *hits, near, budget)
        detected, missed, measured, residual, squared = sums.transpose(1, 0, 2)
        count = self._hits[tags, None].astype(np.float32)
        tempering = _TEMPERING / (1 + count * (_TEMPERING / _INDEPENDENT_HITS))

        # A weak tag, or one in a crowd, answers only a share of the inquiries that the model gives it.
        answers = count + _ANSWERS_ASSUMED
        share = answers / np.maximum(-missed, answers)
        detection = detected + answers * np.log(share) + share * missed
        variance = self._model.loud_spread_db**2
        offset = residual / (measured + variance / (tempering * self._offset_sigma_db**2))
        likelihood = _DETECTION * detection - 0.5 * (squared - offset * residual) / variance

        z = candidates[:, 2]
        height = -0.5 * ((z - np.float32(self._height)) / _HEIGHT_SIGMA_M) ** 2 + 30 * np.minimum(z, 0)
        apart = ((candidates[:, :2] - self._guess[tags, :2, None].astype(np.float32)) ** 2).sum(axis=1)
        return tempering * likelihood + height - 2 * np.log1p(apart / _NEARBY_M**2), offset


def _softened(log_weight: Floats) -> Floats:
    """Rows of weights that sum to 1, flattened where a handful of candidates would take all."""
    log_weight = log_weight - log_weight.max(axis=1, keepdims=True)
    rank = -max(log_weight.shape[1] // 12, 12)
    runner_up = np.partition(log_weight, rank, axis=1)[:, rank, None]
    weight = np.exp(log_weight * (2 / np.maximum(-runner_up, 2)))
    return weight / weight.sum(axis=1, keepdims=True)
