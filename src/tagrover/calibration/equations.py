"""Normal equations whose last unknowns fall into blocks that touch the first ones, but not each other."""

from typing import Literal

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.linalg.blas import dsyrk

from tagrover.calibration._adjustment import add_rows
from tagrover.geometry import Floats, Ints


class NormalEquations:
    """`blocks` is the prior's precision for each block.

    Each is eliminated by itself (a Schur complement), so the work grows only in step with their number.
    """

    def __init__(self, shared: int, blocks: Floats) -> None:
        self._shared, self._blocks, self._size = shared, blocks, blocks.shape[1]
        self._column = np.concatenate([np.arange(shared), np.tile(shared + np.arange(self._size), len(blocks))])
        self._normal = np.empty((len(self._column), shared + self._size))  # the blocks lie one below the other

    def start(self, precision: Floats, to_prior: Floats) -> None:
        """From the prior alone, with this `precision` for each shared unknown."""
        shared = self._shared
        self._normal[:, :shared] = 0
        np.fill_diagonal(self._normal[:shared, :shared], precision)
        self._normal[shared:, shared:] = self._blocks.reshape(-1, self._size)
        pull = self._blocks @ to_prior[shared:].reshape(-1, self._size, 1)
        self._gradient = np.concatenate([precision * to_prior[:shared], pull.ravel()])

    def add(self, unknowns: Ints, slopes: Floats, weight: Floats, residual: Floats) -> None:
        """n measurements, each with (k, n) slopes by as many unknowns, in rising order and of one block at most."""
        unknowns, slopes = np.ascontiguousarray(unknowns), np.ascontiguousarray(slopes)
        add_rows(unknowns, slopes, weight, residual, self._column, self._normal, self._gradient)

    def solve(self) -> Floats:
        """The step of least squares."""
        shared, eliminated = self._shared, []
        reduced, gradient = np.asfortranarray(self._normal[:shared, :shared]), self._gradient[:shared]
        for first in range(shared, len(self._gradient), self._size):
            block = self._normal[first : first + self._size]
            # With the unknowns that nothing measures in front, only the rest of the block bears on the shared ones.
            measured = block[:, :shared].any(axis=1)
            order, idle = np.argsort(measured, kind="stable"), np.count_nonzero(~measured)
            own = np.where(np.tri(self._size, dtype=bool), block[:, shared:], block[:, shared:].T)
            root = cholesky(own[order].take(order, 1).T, lower=True, overwrite_a=True, check_finite=False)
            coupling = _under(root[idle:, idle:], block[measured, :shared])
            pull = _under(root, self._gradient[first + order])
            reduced = dsyrk(
                -1.0, np.asarray(coupling, np.float64), beta=1.0, c=reduced, trans=1, lower=1, overwrite_c=1
            )
            gradient = gradient - pull[idle:] @ coupling
            eliminated.append((order, root, coupling, pull))
        self._root = cholesky(reduced, lower=True, overwrite_a=True, check_finite=False)
        steps = [cho_solve((self._root, True), gradient, check_finite=False)]
        for order, root, coupling, pull in eliminated:
            pull[len(pull) - len(coupling) :] -= coupling @ steps[0]
            steps.append(_under(root, pull, "T")[np.argsort(order)])
        return np.concatenate(steps)

    def covariance(self, unknowns: Ints) -> Floats:
        """Of some shared unknowns, after `solve`."""
        whitened = _under(self._root, np.eye(self._shared)[:, unknowns])
        return whitened.T @ whitened


def _under(root: Floats, right: Floats, transposed: Literal["N", "T"] = "N") -> Floats:
    return solve_triangular(root, right, trans=transposed, lower=True, check_finite=False)
