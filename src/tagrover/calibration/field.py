"""The default model's form: smooth functions of range, bearing and elevation, held as their values at knots.

Both angles count without their sign. That symmetry is what tells a turned antenna from a lopsided pattern.
"""

import numpy as np
from scipy import sparse
from scipy.special import logit

from tagrover.calibration._adjustment import blend
from tagrover.geometry import Floats, Ints
from tagrover.sensors.reader import rules_of_thumb

_LOG_RANGE = np.log(0.25 * np.sqrt(2) ** np.arange(13))
_BEARING, _ELEVATION = np.linspace(0, np.pi, 13), np.linspace(0, np.pi / 2, 6)
_AXES = _LOG_RANGE, _BEARING, _ELEVATION
_SHAPE = tuple(map(len, _AXES))
KNOTS = int(np.prod(_SHAPE))
_STRIDES = np.array([_SHAPE[1] * _SHAPE[2], _SHAPE[2], 1])
_CORNERS = _STRIDES @ np.indices((2, 2, 2)).reshape(3, -1)


def interpolation(points: Floats) -> tuple[Ints, Floats]:
    """The eight knots around each of (n, 3) points, and their weights, both as (8, n)."""
    first, shares = _cells(points)
    by_range, by_bearing, by_elevation = np.stack([1 - shares, shares], axis=1)
    return first + _CORNERS[:, None], (by_range[:, None, None] * by_bearing[:, None] * by_elevation).reshape(8, -1)


def evaluate(values: Floats, pattern: Ints | int, points: Floats) -> Floats:
    """(field, pattern, knot) values at points, as (field, n)."""
    (first, shares), blended = _cells(points), np.empty((len(values), len(points)))
    blend(np.ascontiguousarray(values).reshape(len(values), -1), first + pattern * KNOTS, _CORNERS, shares, blended)
    return blended


def _cells(points: Floats) -> tuple[Ints, Floats]:
    """The first knot of each point's cell, and the (3, n) shares of the way across it."""
    ahead, left, up = points.T
    across = np.sqrt(ahead**2 + left**2)
    polar = 0.5 * np.log(across**2 + up**2 + 1e-6), np.arctan2(np.abs(left), ahead), np.arctan2(np.abs(up), across)
    first, shares = np.zeros(len(points), np.intp), np.empty((3, len(points)))
    for value, axis, stride, share in zip(polar, _AXES, _STRIDES, shares, strict=True):
        # NaN must not become an index.
        steps = np.fmin(np.fmax((value - axis[0]) / (axis[1] - axis[0]), 0), len(axis) - 1 - 1e-4)
        lower = steps.astype(np.intp)
        first += stride * lower
        share[:] = steps - lower
    return first, shares


def generic_values(beam_deg: float) -> Floats:
    """The log-odds of a detection and the RSSI at the knots, by the generic model."""
    log_range, bearing, elevation = (each.ravel() for each in np.meshgrid(*_AXES, indexing="ij"))
    direction = np.cos(elevation) * np.cos(bearing), np.cos(elevation) * np.sin(bearing), np.sin(elevation)
    chance, rssi, _ = rules_of_thumb((np.exp(log_range) * direction).T, beam_deg)
    return np.array([logit(chance.clip(1e-3)), rssi])


def roughness() -> Floats:
    """The prior's precision for a departure from the generic values, in units of a typical step between knots.

    A constant costs next to nothing, so that where no sample fell the generic shape goes on at the learned level.
    """
    precision = 1e-4 * sparse.eye_array(KNOTS)
    for along in range(3):
        for order, weight in (1, 0.5), (2, 2.0):
            factors = [np.diff(np.eye(size), order * (axis == along), axis=0) for axis, size in enumerate(_SHAPE)]
            difference = sparse.kron(sparse.kron(sparse.coo_array(factors[0]), factors[1]), factors[2])
            precision = precision + weight * difference.T @ difference
    return precision.toarray()
