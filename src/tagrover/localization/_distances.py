"""Kernels of the distances between scans. Points are float64 arrays of shape (n, 2); NaN means bad input."""

import math

import numpy as np

from tagrover.geometry import Floats
from tagrover.jit import kernel

_BLOCK = 16  # a loop of whole blocks runs in vector instructions to its end


@kernel
def all_finite(points: Floats) -> bool:
    finite = True
    for value in points.flat:
        finite &= bool(abs(value) < np.inf)
    return finite


@kernel
def _centre(points: Floats) -> tuple[float, float]:
    """Summed about the first point, so that a constant column has exactly its own value for a mean."""
    x = y = 0.0
    for i in range(len(points)):
        x += points[i, 0] - points[0, 0]
        y += points[i, 1] - points[0, 1]
    return points[0, 0] + x / len(points), points[0, 1] + y / len(points)


@kernel
def euclidean(p: Floats, q: Floats) -> float:
    if not (all_finite(p) and all_finite(q)):
        return np.nan
    total = 0.0
    for i in range(len(p)):
        total += (p[i, 0] - q[i, 0]) ** 2 + (p[i, 1] - q[i, 1]) ** 2
    return math.sqrt(total) / len(p)


@kernel
def procrustes(p: Floats, q: Floats) -> float:
    """With points as complex numbers, the best turn and scale are one least-squares factor."""
    if not (all_finite(p) and all_finite(q)):
        return np.nan
    p_centre, q_centre = complex(*_centre(p)), complex(*_centre(q))
    product, size = 0j, 0.0
    for i in range(len(p)):
        target, source = complex(p[i, 0], p[i, 1]) - p_centre, complex(q[i, 0], q[i, 1]) - q_centre
        product += target * source.conjugate()
        size += source.real**2 + source.imag**2
    factor = product * (1 / size if size > 0 else 0.0)
    total = 0.0
    for i in range(len(p)):
        residual = complex(p[i, 0], p[i, 1]) - p_centre - factor * (complex(q[i, 0], q[i, 1]) - q_centre)
        total += residual.real**2 + residual.imag**2
    return math.sqrt(total)


@kernel
def _farthest_from(p: Floats, q: Floats, farthest: float) -> float:
    """The largest squared distance from a point of p to q, if it exceeds `farthest`.

    A point is dropped once anything lies nearer than the record. Coarse-to-fine order sets a high record early, and
    each search starts where the last one ended, since neighbours in a scan have nearly the same nearest point.
    """
    j = 0
    for stride in (64, 8, 1):
        for i in range(0, len(p), stride):
            nearest, nearest_j = np.inf, j
            for _ in range(len(q)):
                squared = (p[i, 0] - q[j, 0]) ** 2 + (p[i, 1] - q[j, 1]) ** 2
                if squared < nearest:
                    nearest, nearest_j = squared, j
                    if nearest <= farthest:
                        break
                j = j + 1 if j + 1 < len(q) else 0
            farthest, j = max(farthest, nearest), nearest_j
    return farthest


@kernel
def hausdorff(p: Floats, q: Floats) -> float:
    if not (all_finite(p) and all_finite(q)):
        return np.nan
    return math.sqrt(_farthest_from(q, p, _farthest_from(p, q, 0.0)))


@kernel
def _cheapest_alignment(p: Floats, q: Floats, leash: np.bool_) -> float:
    """The least sum of L1 distances over all monotone alignments; with `leash`, the least largest squared distance.

    The cells of an anti-diagonal do not depend on each other, so each is one vector loop, with q reversed to run the
    same way as p. Points at infinity pad both, which makes the cells beyond the table's edge too dear to use.
    """
    n, m = len(p), len(q)
    work = np.full((7, max(n, m) + _BLOCK + 1), np.inf)
    px, py, qx, qy, older, old, new = work[0], work[1], work[2], work[3], work[4], work[5], work[6]
    for i in range(len(px)):
        px[i], py[i] = (p[i, 0], p[i, 1]) if i < n else (np.inf, 0.0)
        qx[i], qy[i] = (q[m - 1 - i, 0], q[m - 1 - i, 1]) if i < m else (-np.inf, 0.0)
    one = np.uint64(1)  # unsigned indices need no check for wrapping around
    older[0] = 0.0  # slot i + 1 holds point i of p, so this is the corner before the first cell
    for diagonal in range(n + m - 1):
        first = max(0, diagonal - m + 1)
        cells = np.uint64((min(diagonal, n - 1) - first + _BLOCK) & -_BLOCK)
        i0, j0 = np.uint64(first), np.uint64(m - 1 - diagonal + first)
        for k in range(cells):
            a, b = i0 + k, j0 + k
            before = older[a] if older[a] < old[a] else old[a]
            before = before if before < old[a + one] else old[a + one]
            dx, dy = px[a] - qx[b], py[a] - qy[b]
            if leash:
                squared = dx * dx + dy * dy
                new[a + one] = squared if squared > before else before
            else:
                new[a + one] = before + (abs(dx) + abs(dy))
        older[0] = np.inf
        older, old, new = old, new, older
    return old[n]


@kernel
def frechet(p: Floats, q: Floats) -> float:
    if not (all_finite(p) and all_finite(q)):
        return np.nan
    return math.sqrt(_cheapest_alignment(p, q, np.bool_(True)))


@kernel
def _on_x_axis(values: Floats) -> Floats:
    points = np.zeros((len(values), 2))
    for i in range(len(values)):
        points[i, 0] = values[i]
    return points


@kernel
def dtw_1d(p: Floats, q: Floats) -> float:
    p_points, q_points = _on_x_axis(p), _on_x_axis(q)
    if not (all_finite(p_points) and all_finite(q_points)):
        return np.nan
    return _cheapest_alignment(p_points, q_points, np.bool_(False))


@kernel
def _standardized(points: Floats) -> Floats:
    """Each column with zero mean and unit variance; a constant one becomes zero."""
    scores, centre = np.empty((len(points), 2)), _centre(points)
    for axis in range(2):
        total = 0.0
        for i in range(len(points)):
            total += (points[i, axis] - centre[axis]) ** 2
        spread = math.sqrt(total / len(points))
        scale = 1 / spread if spread > 1e-12 * abs(centre[axis]) else 0.0
        for i in range(len(points)):
            scores[i, axis] = (points[i, axis] - centre[axis]) * scale
    return scores


@kernel
def dtw_2d(p: Floats, q: Floats) -> float:
    if not (all_finite(p) and all_finite(q)):
        return np.nan
    return _cheapest_alignment(_standardized(p), _standardized(q), np.bool_(False))
