"""Six distances between two scans, as Bukhori and Ismail (2017) define them in their sections C to H.

`p` and `q` are finite points of shape (n, 2) and (m, 2), in beam order; `dtw_1d` takes ranges instead.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from tagrover.geometry import Floats
from tagrover.localization import _distances

__all__ = ["dtw_1d", "dtw_2d", "euclidean", "frechet", "hausdorff", "procrustes"]


def euclidean(p: ArrayLike, q: ArrayLike) -> float:
    """The root of the summed squared distances between paired points, divided by their number (equation 5)."""
    return _measure(_distances.euclidean, p, q, paired=True)


def procrustes(p: ArrayLike, q: ArrayLike) -> float:
    """The root of the summed squared distances left once q is shifted, turned and scaled onto p (equation 6).

    It is in p's units, and never mirrors q. SciPy's disparity is its square for a p of unit size, mirroring allowed.
    """
    return _measure(_distances.procrustes, p, q, paired=True)


def hausdorff(p: ArrayLike, q: ArrayLike) -> float:
    """The farthest that any point lies from the other set (equation 7)."""
    return _measure(_distances.hausdorff, p, q)


def frechet(p: ArrayLike, q: ArrayLike) -> float:
    """The discrete Fréchet distance: the shortest leash with which both can be walked in order (equation 8)."""
    return _measure(_distances.frechet, p, q)


def dtw_1d(p: ArrayLike, q: ArrayLike) -> float:
    """Dynamic time warping of ranges of shape (n,) and (m,): the least sum of absolute differences (section G)."""
    return _measure(_distances.dtw_1d, p, q, item=())


def dtw_2d(p: ArrayLike, q: ArrayLike) -> float:
    """Dynamic time warping with L1 cost, once each axis of each scan has zero mean and unit variance (Table 1)."""
    return _measure(_distances.dtw_2d, p, q)


def _measure(
    distance: Callable[[Floats, Floats], float],
    p: ArrayLike,
    q: ArrayLike,
    item: tuple[int, ...] = (2,),
    paired: bool = False,
) -> float:
    p, q = np.ascontiguousarray(p, np.float64), np.ascontiguousarray(q, np.float64)
    if p.shape[1:] != item or q.shape[1:] != item or not len(p) or not len(q):
        raise ValueError(f"expected shapes {'(n, 2)' if item else '(n,)'} with n > 0, not {p.shape} and {q.shape}")
    if paired and len(p) != len(q):
        raise ValueError(f"this distance pairs the points, so it needs as many of each, not {len(p)} and {len(q)}")
    value = distance(p, q)
    if math.isnan(value):
        raise ValueError("every value must be finite")
    return value
