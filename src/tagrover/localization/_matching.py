"""Gauss-Newton scan matching."""

import numpy as np

from tagrover.jit import kernel
from tagrover.sensors._beams import beam_weight, end_point
from tagrover.sensors._surfaces import offset, to_cells
from tagrover.sensors._trig import sin_cos

_ITERATIONS_MAX = 14
_INDEPENDENT_BEAMS = 10.0  # neighbouring beams share the map's errors, so more of them add no certainty
_MAP_ERROR = 1.6  # a map is warped by more than its walls are rough
_PRIOR_WEIGHT = 0.25  # the guess is only to hold what the scan leaves open


@kernel
def invert_symmetric(m: np.ndarray, out: np.ndarray) -> None:
    a, b, c, d, e, f = m[0, 0], m[0, 1], m[0, 2], m[1, 1], m[1, 2], m[2, 2]
    scale = 1 / (a * (d * f - e * e) + b * (c * e - b * f) + c * (b * e - c * d))
    out[0, 0], out[1, 1], out[2, 2] = (d * f - e * e) * scale, (a * f - c * c) * scale, (a * d - b * b) * scale
    out[0, 1] = out[1, 0] = (c * e - b * f) * scale
    out[0, 2] = out[2, 0] = (b * e - c * d) * scale
    out[1, 2] = out[2, 1] = (b * c - a * e) * scale


@kernel
def match(
    nearest: np.ndarray,
    patches: np.ndarray,
    map_from_grid: np.ndarray,
    resolution: float,
    hits: np.ndarray,
    guesses: np.ndarray,
    covariance: np.ndarray,
    sigma: float,
    reach: float,
) -> tuple[np.ndarray, np.ndarray]:
    poses, covariances = guesses.copy(), np.empty((len(guesses), 3, 3))
    prior, information, gradient, change = np.empty((3, 3)), np.empty((3, 3)), np.empty(3), np.empty(3)
    invert_symmetric(covariance, prior)
    for i in range(len(poses)):
        pose, inverse, tolerance = poses[i], covariances[i], max(reach, sigma)
        for _ in range(_ITERATIONS_MAX):
            scatter = _linearize(
                nearest, patches, map_from_grid, resolution, hits, pose, tolerance, sigma, information, gradient
            )
            for row in range(3):
                for column in range(3):
                    inverse[row, column] = information[row, column] + _PRIOR_WEIGHT * prior[row, column]
                    gradient[row] += _PRIOR_WEIGHT * prior[row, column] * (pose[column] - guesses[i, column])
            invert_symmetric(inverse, inverse)
            for row in range(3):
                change[row] = inverse[row, 0] * gradient[0] + inverse[row, 1] * gradient[1]
                change[row] += inverse[row, 2] * gradient[2]
                pose[row] -= change[row]
            moved = np.hypot(change[0], change[1]) + 3 * abs(change[2])
            if tolerance == sigma and moved < 0.06 * sigma:
                break
            tolerance = max(sigma, min(tolerance, max(0.5 * tolerance, 2 * moved)))
        for row in range(3):
            for column in range(3):
                information[row, column] = information[row, column] * (sigma / scatter) ** 2 + prior[row, column]
        invert_symmetric(information, inverse)
        pose[2] = (pose[2] + np.pi) % (2 * np.pi) - np.pi
    return poses, covariances


@kernel
def _linearize(
    nearest: np.ndarray,
    patches: np.ndarray,
    map_from_grid: np.ndarray,
    resolution: float,
    hits: np.ndarray,
    pose: np.ndarray,
    tolerance: float,
    sigma: float,
    information: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """The normal equations in the map frame, with Geman-McClure weights that fade out beyond `tolerance`.

    Returns a beam's error, judged by how far they scatter about the surfaces.
    """
    column, row = to_cells(map_from_grid, resolution, pose[0], pose[1])
    sin, cos = sin_cos(pose[2] - map_from_grid[2])
    grid_sin, grid_cos = sin_cos(map_from_grid[2])
    total = squares = xx = xy = xa = yy = ya = aa = gx = gy = ga = 0.0
    for k in range(hits.shape[1]):
        forward, left = end_point(hits, k)
        x, y = cos * forward - sin * left, sin * forward + cos * left
        cells, across, up, weight = offset(nearest, patches, column + x / resolution, row + y / resolution)
        error, turn = cells * resolution, x * up - y * across
        east, north = grid_cos * across - grid_sin * up, grid_sin * across + grid_cos * up
        weight *= min(beam_weight(hits, k) / 2, 1.0) / (1 + (error / (2 * tolerance)) ** 2) ** 2
        total, squares = total + weight, squares + weight * error * error
        xx, xy, xa = xx + weight * east * east, xy + weight * east * north, xa + weight * east * turn
        yy, ya, aa = yy + weight * north * north, ya + weight * north * turn, aa + weight * turn * turn
        gx, gy, ga = gx + weight * error * east, gy + weight * error * north, ga + weight * error * turn
    scale = _INDEPENDENT_BEAMS / max(total, _INDEPENDENT_BEAMS) / sigma**2
    information[0, 0], information[1, 1], information[2, 2] = scale * xx, scale * yy, scale * aa
    information[0, 1] = information[1, 0] = scale * xy
    information[0, 2] = information[2, 0] = scale * xa
    information[1, 2] = information[2, 1] = scale * ya
    gradient[0], gradient[1], gradient[2] = scale * gx, scale * gy, scale * ga
    return _MAP_ERROR * np.sqrt((squares + 2 * sigma**2) / (total + 2))
