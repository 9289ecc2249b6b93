"""Normal equations from rows that each touch a few unknowns."""

from tagrover.geometry import Floats, Ints
from tagrover.jit import kernel


@kernel
def add_rows(columns: Ints, slopes: Floats, weight: Floats, residual: Floats, normal: Floats, gradient: Floats) -> None:
    """Add JᵀWJ to `normal` and JᵀWr to `gradient`, where J[i, columns[i, k]] = slopes[i, k]."""
    for i in range(len(columns)):
        for a in range(columns.shape[1]):
            weighted, row = weight[i] * slopes[i, a], normal[columns[i, a]]
            gradient[columns[i, a]] += weighted * residual[i]
            for b in range(columns.shape[1]):
                row[columns[i, b]] += weighted * slopes[i, b]
