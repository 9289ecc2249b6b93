"""One Gauss-Newton fit of all that the samples depend on: the field, the mounts, the reader's clock and the tags.

Detections and misses enter by logistic regression, signal strength by least squares.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit

from tagrover.calibration import field
from tagrover.calibration._adjustment import add_rows
from tagrover.calibration.samples import Samples
from tagrover.geometry import Floats, Ints, Mask, Pose, transform_points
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
        self._roughness = field.roughness()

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
        covariance = cho_solve(self._factor, np.eye(len(self._vector), index.max() + 1)[:, index])[index]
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
            normal, gradient = self._normal_equations()
            self._factor = cho_factor(normal, overwrite_a=True, check_finite=False)
            change = cho_solve(self._factor, gradient, check_finite=False)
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
        """For each sample: where the tag seems to be, the stretch in that, and the terms of its facing and own loss."""
        found, samples = self.found, self.samples
        moved = replace(self._sightings, map_from_base=self._base(), antennas=self.antennas)
        points = samples.points(moved, self.position)
        towards = moved.map_from_antenna[samples.inquiry, :2] - self.position[samples.tag, :2]
        sides = loss_terms(np.arctan2(towards[:, 1], towards[:, 0]))
        products = sides * np.nan_to_num(loss_terms(self._yaw))[samples.tag]
        facing = np.column_stack([products[:, 1] + products[:, 2], products[:, 3] + products[:, 4]])
        loss = np.einsum("nk,nk->n", sides, found.tags[samples.tag, 3:]) + facing @ found.facing
        stretch = np.exp(loss + found.mounts[self._antenna, 4])
        return points * stretch[:, None], stretch, facing, sides

    def _base(self) -> Pose:
        return self._sightings.map_from_base + self._velocity * self.found.delay

    def _normal_equations(self) -> tuple[Floats, Floats]:
        normal, gradient = self._prior_equations()
        points, stretch, facing, sides = self._geometry()
        knots, weights = field.interpolation(points)
        fields, samples, index = self.found.fields, self.samples, self._index
        log_odds, rssi = values = field.evaluate(fields, self._pattern, points)
        probes = [field.evaluate(fields, self._pattern, points + step) for step in np.eye(3) * _PROBE_M]
        by_point = (np.stack(probes, axis=-1) - values[..., None]) / _PROBE_M

        chance = expit(log_odds)
        variance = np.maximum(chance * (1 - chance), 0.01)
        surplus = samples.rssi_dbm - rssi
        measured = np.isfinite(surplus)
        spread = max(np.sqrt(np.mean(surplus[measured] ** 2)), 1.0) if measured.any() else 1.0
        equations = (
            (np.ones(len(samples), bool), variance, (samples.detected - chance) / variance),
            (measured, 1 / (spread**2 + surplus**2 / 6), surplus),  # weights as for Student's t: fades are deep
        )
        for which, (rows, weight, residual) in enumerate(equations):
            shared = np.concatenate([index.delay, index.shift, index.facing])
            columns = np.column_stack([
                index.mounts[self._antenna[rows]],
                np.broadcast_to(shared, (rows.sum(), len(shared))),
                index.tags[samples.tag[rows]],
                index.fields[which, self._pattern[rows], :1] + knots[rows],
            ])  # fmt: skip
            slopes = self._slopes(rows, by_point[which, rows], points[rows], stretch[rows], facing[rows], sides[rows])
            slopes = np.column_stack([slopes, weights[rows]])
            slopes, columns = np.ascontiguousarray(slopes), np.ascontiguousarray(columns)
            add_rows(columns, slopes, self._worth * weight[rows], residual[rows], normal, gradient)
        return normal, gradient

    def _slopes(
        self, rows: Mask, by_point: Floats, points: Floats, stretch: Floats, facing: Floats, sides: Floats
    ) -> Floats:
        """The chain rule, from the seeming point back to the unknowns in their order."""
        inquiry: Ints = self.samples.inquiry[rows]
        base = self._base()[inquiry]
        mount_yaw = np.radians([each.yaw_deg for each in self.antennas])[self._antenna[rows]]
        by_loss = np.einsum("nk,nk->n", by_point, points)
        by_yaw = by_point[:, 0] * points[:, 1] - by_point[:, 1] * points[:, 0]
        by_place = by_point * stretch[:, None]
        turns = self.found.mounts[self._antenna[rows], 3], mount_yaw + base[:, 2]
        in_mount, in_map = (_rotated(by_place[:, :2], yaw) for yaw in turns)
        lever = self.position[self.samples.tag[rows], :2] - base[:, :2]
        by_turn = in_map[:, 0] * lever[:, 1] - in_map[:, 1] * lever[:, 0]
        by_delay = np.einsum("nk,nk->n", np.column_stack([-in_map, by_turn]), self._velocity[inquiry])
        mount = -in_mount, -by_place[:, 2], by_yaw, by_loss
        tag = in_map, by_place[:, 2], by_loss[:, None] * sides
        return np.column_stack([*mount, by_delay, in_map, by_loss[:, None] * facing, *tag])

    def _prior_equations(self) -> tuple[Floats, Floats]:
        precision = self._sigmas**-2.0
        # Now and then a survey is plain wrong, so the hold of a tag's prior weakens as the tag moves away.
        strain = np.mean((self.found.tags / self._split(self._sigmas).tags)[:, :3] ** 2, axis=1, keepdims=True)
        self._split(precision).tags[:, :3] /= 1 + strain / 2
        normal = np.diag(precision)
        for starts, step in zip(self._index.fields[:, :, 0], _FIELD_STEP, strict=True):
            for start in starts:
                normal[start : start + field.KNOTS, start : start + field.KNOTS] = self._roughness / step**2
        return normal, normal @ (self._prior - self._vector)


def _rotated(vectors: Floats, yaw: Floats) -> Floats:
    return transform_points(np.column_stack([np.zeros((len(yaw), 2)), yaw]), vectors)
