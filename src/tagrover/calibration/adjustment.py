"""One Gauss-Newton fit of all that the samples depend on: the field, the mounts, the reader's clock and the tags.

Detections and misses enter by logistic regression, signal strength by least squares.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from tagrover.calibration import field
from tagrover.calibration.equations import NormalEquations
from tagrover.calibration.samples import Samples
from tagrover.geometry import Floats, Ints, Pose, transform_points
from tagrover.sensors.reader import beams_of
from tagrover.sensors.tags_site import loss_terms
from tagrover.stock.sightings import Sightings
from tagrover.world import Antenna

_WORTH = 0.27  # of all the samples of one tag from one place, as they share their fading with the next places
_FIELD_STEP = 3.0, 4.0  # the prior's step between knots, in log-odds and dB
_MOUNT_SIGMAS = np.array([0.08, 0.2, 0.2, 0.35, 0.2])  # a move along the axis looks much like a change of gain
_LOSS_SIGMA, _DELAY_SIGMA_S, _SHIFT_SIGMA_M, _FACING_SIGMA = 0.4, 1.0, 0.3, 0.3
# The least changes worth making: along an antenna's axis, to its left and up, and a turn; a delay, as the way driven
# in it; a shift of the survey.
_MOUNT_STEPS, _DELAY_STEP_M, _SHIFT_STEP_M, _SURE_SIGMAS = np.array([0.35, 0.14, 0.28, 0.09]), 0.07, 0.06, 3.5
_PROBE_M, _PINNED = 0.03, 1e-6
_BATCH = 8192  # samples, whose arrays stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Unknowns:
    """Views of one vector, in its order: of values, of standard deviations or of indices."""

    mounts: np.ndarray  # (antenna, 5): moves along its axis, to its left and up, a turn, and the loss
    delay: np.ndarray  # (1,) seconds to add to the reads' times
    shift: np.ndarray  # (2,) of all tags together
    facing: np.ndarray  # (2,)
    tags: np.ndarray  # (tag, 8): changes of x, y and z, and the five terms of its loss
    fields: np.ndarray  # (2, pattern, knot): log-odds and RSSI


class Adjustment:
    """`position` and `sigma_m` (both (n, 3)) are the prior for the n tags of the samples; `yaw` is NaN if unknown."""

    def __init__(
        self, sightings: Sightings, velocity: Pose, samples: Samples, position: Floats, sigma_m: Floats, yaw: Floats
    ) -> None:
        self.samples, self.beams = samples, beams_of(sightings.antennas)
        self._sightings, self._velocity, self._position, self._yaw = sightings, velocity, position, yaw
        self._antenna = sightings.inquiries.antenna[samples.inquiry]
        self._pattern = np.array([self.beams.index(each.beam_deg) for each in sightings.antennas])[self._antenna]
        self._shapes = (len(sightings.antennas), 5), (1,), (2,), (2,), (len(position), 8), (2, len(self.beams), -1)
        self._prior = np.zeros(sum(map(np.prod, self._shapes[:-1])) + 2 * len(self.beams) * field.KNOTS)
        self._split(self._prior).fields[:] = np.stack([field.generic_values(beam) for beam in self.beams], axis=1)
        self._vector = self._prior.copy()
        self._sigmas = np.full(len(self._prior), np.inf)
        self.found, self._index, sigmas = map(self._split, (self._vector, np.arange(len(self._prior)), self._sigmas))
        sigmas.mounts[:], sigmas.delay[:], sigmas.shift[:] = _MOUNT_SIGMAS, _DELAY_SIGMA_S, _SHIFT_SIGMA_M
        sigmas.facing[:], sigmas.tags[:, :3], sigmas.tags[:, 3:] = _FACING_SIGMA, sigma_m, _LOSS_SIGMA
        pairs = sightings.views().of_inquiry[samples.inquiry] << 32 | samples.tag
        self._worth = _WORTH * len(np.unique(pairs)) / len(pairs)
        roughness = field.roughness() / np.repeat(_FIELD_STEP, len(self.beams))[:, None, None] ** 2
        self._equations = NormalEquations(len(self._prior) - self.found.fields.size, roughness)
        # The unknowns that each sample depends on, but for those of the fields.
        index, common = self._index, np.concatenate([self._index.delay, self._index.shift, self._index.facing])
        everywhere = np.broadcast_to(common[:, None], (len(common), len(samples)))
        self._touched = np.vstack(
            [index.mounts.T[:, self._antenna], everywhere, index.tags.T[:, samples.tag]], dtype=np.int32
        )

    @property
    def position(self) -> Floats:
        return self._position + self.found.tags[:, :3] + np.append(self.found.shift, 0)

    @property
    def antennas(self) -> tuple[Antenna, ...]:
        moved = []
        for each, (ahead, left, up, turn, _) in zip(self._sightings.antennas, self.found.mounts.tolist(), strict=True):
            x, y = transform_points(each.base_from_sensor, np.array([ahead, left])).tolist()
            place = {"x": x, "y": y, "z": max(each.z + up, 0), "yaw_deg": each.yaw_deg + math.degrees(turn)}
            changed = {
                name: round(value, 4) for name, value in place.items() if abs(value - getattr(each, name)) > 1e-4
            }
            moved.append(each.model_copy(update=changed))
        return tuple(moved)

    def pin_frame(self) -> None:
        """Without a survey, only the stated mounts tell how high and how far away the tags are."""
        self._pin(np.concatenate([self._index.shift, self._index.mounts[:, 0], self._index.mounts[:, 2]]))

    def pin_doubtful(self) -> None:
        """Put mounts, clock and survey back to what was stated, except where the last step shows clearly otherwise.

        One error can pass for another, so the weakest case is dropped first, and the others are judged again.
        """
        index = np.concatenate([self._index.mounts[:, :4].ravel(), self._index.delay, self._index.shift])
        speed = np.percentile(np.hypot(*self._velocity[:, :2].T), 75) + 1e-3
        least = np.concatenate(
            [np.tile(_MOUNT_STEPS, len(self._index.mounts)), [_DELAY_STEP_M / speed], [_SHIFT_STEP_M] * 2]
        )
        covariance = self._equations.covariance(index)
        value, free = self._vector[index], self._sigmas[index] > _PINNED
        while free.any():
            case = np.abs(value) / np.maximum(least, _SURE_SIGMAS * np.sqrt(np.abs(np.diag(covariance))))
            weakest = np.where(free, case, np.inf).argmin()
            if case[weakest] >= 1:
                break
            gain = covariance[weakest] / covariance[weakest, weakest]
            value, covariance = value - gain * value[weakest], covariance - np.outer(gain, covariance[weakest])
            free[weakest] = False
        self._vector[index] = value
        self._pin(index[~free])

    def step(self, rounds: int) -> None:
        for _ in range(rounds):
            self._start_from_prior()
            self._add_samples()
            change = self._equations.solve()
            # The field is only nearly linear over a tag's move.
            self._vector += np.clip(change, -(limit := np.where(np.isfinite(self._sigmas), 0.3, 10)), limit)

    def predict(self) -> tuple[Floats, Floats]:
        """For each sample, the (2, n) log-odds and RSSI, and the part of its loss that is due to the tag."""
        points, stretch, _, _ = self._geometry()
        loss = np.log(stretch) - self.found.mounts[self._antenna, 4]
        return field.evaluate(self.found.fields, self._pattern, points), loss

    def _pin(self, index: Ints) -> None:
        self._sigmas[index], self._vector[index] = _PINNED, 0

    def _split(self, vector: np.ndarray) -> Unknowns:
        parts = np.split(vector, np.cumsum([np.prod(shape) for shape in self._shapes[:-1]]))
        return Unknowns(*(part.reshape(shape) for part, shape in zip(parts, self._shapes, strict=True)))

    def _geometry(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Where each sample's tag seems to be, the stretch in that, and the (k, n) terms of its facing and own loss."""
        found, samples = self.found, self.samples
        moved = replace(self._sightings, map_from_base=self._base(), antennas=self.antennas)
        points = samples.points(moved, self.position)
        east, north = moved.map_from_antenna.T[:2].take(samples.inquiry, 1) - self.position.T[:2].take(samples.tag, 1)
        sides = loss_terms(np.arctan2(north, east)).T
        products = sides * np.nan_to_num(loss_terms(self._yaw)).T.take(samples.tag, 1)
        facing = products[1::2] + products[2::2]
        loss = (sides * found.tags.T[3:].take(samples.tag, 1)).sum(axis=0) + found.facing @ facing
        stretch = np.exp(loss + found.mounts[:, 4].take(self._antenna))
        return points * stretch[:, None], stretch, facing, sides

    def _base(self) -> Pose:
        return self._sightings.map_from_base + self._velocity * self.found.delay

    def _add_samples(self) -> None:
        equations, fields, samples = self._equations, self.found.fields, self.samples
        points, stretch, facing, sides = self._geometry()
        log_odds, rssi = values = field.evaluate(fields, self._pattern, points)
        chance = expit(log_odds)
        variance = np.maximum(chance * (1 - chance), 0.01)
        surplus = samples.rssi_dbm - rssi
        measured = np.isfinite(surplus)
        spread = max(np.sqrt(np.mean(surplus[measured] ** 2)), 1.0) if measured.any() else 1.0
        order = np.argsort(samples.tag, kind="stable")  # so that a tag's part of the equations stays in the cache
        kinds = (
            (order, variance, (samples.detected - chance) / variance),
            (order[measured[order]], 1 / (spread**2 + surplus**2 / 6), surplus),  # as for Student's t: fades are deep
        )
        for which, (every, weight, residual) in enumerate(kinds):
            for rows in np.array_split(every, len(every) // _BATCH + 1):
                at, pattern = points.T[:, rows], self._pattern[rows]
                probes = [field.evaluate(fields[which, None], pattern, at.T + step)[0] for step in np.eye(3) * _PROBE_M]
                by_point = (probes - values[which, rows]) / _PROBE_M
                slopes = self._slopes(rows, by_point, at, stretch[rows], facing[:, rows], sides[:, rows])
                knots, shares = field.interpolation(at.T)
                knots += self._index.fields[which, pattern, 0]
                unknowns = np.vstack([self._touched.take(rows, 1), knots], dtype=np.int32)
                equations.add(unknowns, np.vstack([*slopes, shares]), self._worth * weight[rows], residual[rows])

    def _slopes(
        self, rows: Ints, by_point: Floats, points: Floats, stretch: Floats, facing: Floats, sides: Floats
    ) -> list[Floats]:
        """The chain rule, from the seeming point back to the unknowns in their order. Samples are in the last axis."""
        inquiry, antenna = self.samples.inquiry[rows], self._antenna[rows]
        base, velocity = self._base().T.take(inquiry, 1), self._velocity.T.take(inquiry, 1)
        by_loss = (by_point * points).sum(axis=0)
        by_yaw = by_point[0] * points[1] - by_point[1] * points[0]
        by_place = by_point * stretch
        mount_yaw = np.radians([each.yaw_deg for each in self.antennas])[antenna]
        turns = self.found.mounts[antenna, 3], mount_yaw + base[2]
        in_mount, in_map = (_rotated(by_place[:2], yaw) for yaw in turns)
        lever = self.position.T[:2].take(self.samples.tag[rows], 1) - base[:2]
        by_delay = (in_map[0] * lever[1] - in_map[1] * lever[0]) * velocity[2] - (in_map * velocity[:2]).sum(axis=0)
        mount = -in_mount, -by_place[2], by_yaw, by_loss
        return [*mount, by_delay, in_map, by_loss * facing, in_map, by_place[2], by_loss * sides]

    def _start_from_prior(self) -> None:
        precision = self._sigmas**-2.0
        # Now and then a survey is plain wrong, so the hold of a tag's prior weakens as the tag moves away.
        strain = np.mean((self.found.tags / self._split(self._sigmas).tags)[:, :3] ** 2, axis=1, keepdims=True)
        self._split(precision).tags[:, :3] /= 1 + strain / 2
        self._equations.start(precision[: -self.found.fields.size], self._prior - self._vector)


def _rotated(vectors: Floats, yaw: Floats) -> Floats:
    (x, y), cos, sin = vectors, np.cos(yaw), np.sin(yaw)
    return np.array([cos * x - sin * y, sin * x + cos * y])
