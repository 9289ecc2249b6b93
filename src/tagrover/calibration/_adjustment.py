"""Interpolating between knots, and normal equations from rows that each touch a few unknowns."""

import numpy as np

from tagrover.geometry import Floats, Ints
from tagrover.jit import kernel


@kernel
def blend(values: Floats, first: Ints, corners: Ints, shares: Floats, out: Floats) -> None:
    """Each row of `values` in n cells with the knots `first[i] + corners`, at (3, n) `shares` of the way across."""
    for row in range(len(values)):
        for i in range(len(first)):
            total = 0.0
            for corner in range(8):
                weight = values[row, np.uint64(first[i] + corners[corner])]
                for axis in range(3):
                    weight *= shares[axis, i] if corner & (4 >> axis) else 1 - shares[axis, i]
                total += weight
            out[row, i] = total


@kernel
def add_rows(
    unknowns: Ints, slopes: Floats, weight: Floats, residual: Floats, column: Ints, normal: Floats, gradient: Floats
) -> None:
    """Add JᵀWr to `gradient` and the lower triangle of JᵀWJ to `normal`, where J[i, unknowns[k, i]] = slopes[k, i].

    A row's unknowns rise with k. Unknown u has `column[u]` of `normal`.
    """
    size = len(unknowns)
    own_columns, own_slopes = np.empty(size, np.uint32), np.empty(size)
    for i in range(len(weight)):
        for a in range(size):
            unknown = np.uint64(unknowns[a, i])
            own_columns[a], own_slopes[a] = column[unknown], slopes[a, i]
            weighted = weight[i] * slopes[a, i]
            gradient[unknown] += weighted * residual[i]
            for b in range(a + 1):
                normal[unknown, own_columns[b]] += weighted * own_slopes[b]
