"""Normal equations whose last unknowns fall into blocks that touch the first ones, but not each other."""

from typing import Literal

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.linalg.blas import dsyrk

from tagrover.calibration._adjustment import add_rows
from tagrover.geometry import Floats, Ints


class NormalEquations:
    """They start as a prior: the `precision` of each shared unknown and of each block, and the way `to_prior`.

    Each block is eliminated by itself (a Schur complement), so the work grows only in step with their number.
    """

    def __init__(self, precision: Floats, blocks: Floats, to_prior: Floats) -> None:
        self._shared, (count, self._size, _) = len(precision), blocks.shape
        shared, own = np.arange(self._shared), self._shared + np.arange(self._size)
        self._column = np.concatenate([shared, np.tile(own, count)])  # the blocks lie one below the other
        self._normal = np.zeros((len(to_prior), self._shared + self._size))
        self._normal[shared, shared] = precision
        self._normal[self._shared :, self._shared :] = blocks.reshape(-1, self._size)
        pull = blocks @ to_prior[self._shared :].reshape(count, -1, 1)
        self._gradient = np.concatenate([precision * to_prior[: self._shared], pull.ravel()])

    def add(self, unknowns: Ints, slopes: Floats, weight: Floats, residual: Floats) -> None:
        """n measurements, each with (k, n) slopes by as many unknowns, in rising order and of one block at most."""
        unknowns, slopes = np.ascontiguousarray(unknowns), np.ascontiguousarray(slopes)
        add_rows(unknowns, slopes, weight, residual, self._column, self._normal, self._gradient)

    def solve(self) -> Floats:
        """The step of least squares."""
        shared, eliminated = self._shared, []
        reduced, gradient = np.asfortranarray(self._normal[:shared, :shared]), self._gradient[:shared]
        for first in range(shared, len(self._gradient), self._size):
            rows = slice(first, first + self._size)
            root = cholesky(self._normal[rows, shared:], lower=True, check_finite=False)
            coupling, pull = (_under(root, each) for each in (self._normal[rows, :shared], self._gradient[rows]))
            reduced = dsyrk(-1.0, coupling, 1.0, reduced, trans=1, lower=1, overwrite_c=1)
            gradient = gradient - pull @ coupling
            eliminated.append((root, coupling, pull))
        self._root = cholesky(reduced, lower=True, overwrite_a=True, check_finite=False)
        step = cho_solve((self._root, True), gradient, check_finite=False)
        return np.concatenate(
            [step, *(_under(root, pull - coupling @ step, "T") for root, coupling, pull in eliminated)]
        )

    def covariance(self, unknowns: Ints) -> Floats:
        """Of some shared unknowns, after `solve`."""
        whitened = _under(self._root, np.eye(self._shared)[:, unknowns])
        return whitened.T @ whitened


def _under(root: Floats, right: Floats, transposed: Literal["N", "T"] = "N") -> Floats:
    return solve_triangular(root, right, trans=transposed, lower=True, check_finite=False)
