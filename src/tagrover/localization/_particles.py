"""Resampling, binning and clustering of particles."""

import numpy as np

from tagrover.jit import kernel

_SEEDS = 12


@kernel
def resample(state: np.ndarray, weights: np.ndarray, count: int, draw: float) -> np.ndarray:
    """Systematic resampling without branches: mark where each particle's copies start, then fill forwards."""
    total = 0.0
    for i in range(len(weights)):
        total += weights[i]
    parents, teeth, reached = np.zeros(count + 2, np.uint32), count / total, 0.0
    for i in range(len(weights)):
        parents[np.uint32(reached * teeth + draw)] = i
        reached += weights[i]
    latest = np.uint32(0)
    for i in range(count):
        latest = max(latest, parents[i])
        parents[i] = latest
    drawn = np.empty((len(state), count))
    for row in range(len(state)):
        source, target = state[row], drawn[row]
        for i in range(count):
            target[i] = source[parents[i]]
    return drawn


@kernel
def occupied_bins(state: np.ndarray, bin_m: float, bin_rad: float) -> int:
    """Counted in a hash table so roomy that collisions lose under 1% of the bins that could matter."""
    seen, bins = np.zeros(1 << 16, np.uint8), 0
    for i in range(state.shape[1]):
        column, row = np.int64(np.floor(state[0, i] / bin_m)), np.int64(np.floor(state[1, i] / bin_m))
        sector = np.int64(np.floor(_wrap(state[2, i]) / bin_rad))
        slot = np.uint16(column * 40503 + row * 9973 + sector * 199)
        bins += 1 - int(seen[slot] > 0)
        seen[slot] = 1
    return bins


@kernel
def best_cluster(
    state: np.ndarray, weights: np.ndarray, heaviest: int, reach_m: float, reach_rad: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Mean shift from the heaviest particle and, unless that gathers most of the weight, from others too."""
    total = 0.0
    for i in range(len(weights)):
        total += weights[i]
    best, best_covariance, best_weight = np.empty(3), np.empty((3, 3)), -1.0
    mean, covariance = np.empty(3), np.empty((3, 3))
    seed, walked, reached = heaviest, 0, np.float64(weights[0])
    for attempt in range(_SEEDS):
        mean[0], mean[1], mean[2] = state[0, seed], state[1, seed], state[2, seed]
        weight = _shift(state, weights, reach_m, reach_rad, mean, covariance)
        if weight < 0.9 * total:
            weight = _shift(state, weights, reach_m, reach_rad, mean, covariance)
        if weight > best_weight:
            best, mean, best_covariance, covariance, best_weight = mean, best, covariance, best_covariance, weight
        if best_weight > 0.5 * total:
            break
        while reached < total * (attempt + 0.5) / _SEEDS and walked < len(weights) - 1:
            walked += 1
            reached += weights[walked]
        seed = walked
    return best, best_covariance, best_weight / total


@kernel
def _shift(
    state: np.ndarray, weights: np.ndarray, reach_m: float, reach_rad: float, mean: np.ndarray, covariance: np.ndarray
) -> float:
    """Move `mean` to that of the particles within reach of it, and return their weight."""
    xs, ys, yaws, x0, y0, yaw0 = state[0], state[1], state[2], mean[0], mean[1], mean[2]
    total = x = y = a = xx = xy = xa = yy = ya = aa = 0.0
    for i in range(len(weights)):
        dx, dy, da = xs[i] - x0, ys[i] - y0, _wrap(yaws[i] - yaw0)
        w = weights[i] * ((dx * dx + dy * dy < reach_m * reach_m) & (abs(da) < reach_rad))
        total, x, y, a = total + w, x + w * dx, y + w * dy, a + w * da
        xx, xy, xa = xx + w * dx * dx, xy + w * dx * dy, xa + w * dx * da
        yy, ya, aa = yy + w * dy * dy, ya + w * dy * da, aa + w * da * da
    x, y, a = x / total, y / total, a / total
    mean[0], mean[1], mean[2] = x0 + x, y0 + y, _wrap(yaw0 + a)
    covariance[0, 0], covariance[1, 1], covariance[2, 2] = xx / total - x * x, yy / total - y * y, aa / total - a * a
    covariance[0, 1] = covariance[1, 0] = xy / total - x * y
    covariance[0, 2] = covariance[2, 0] = xa / total - x * a
    covariance[1, 2] = covariance[2, 1] = ya / total - y * a
    return total


@kernel
def _wrap(angle: float) -> float:
    return angle - 2 * np.pi * np.rint(angle * (0.5 / np.pi))
