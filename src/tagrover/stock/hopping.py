"""Joining a hopping reader's channels into one aperture: each adds a phase of its own, which is the same for all tags.

Both estimates start from reads of one tag on either side of a hop, less the phase that their ranges explain.
"""

from collections.abc import Callable

import numpy as np

from tagrover.geometry import Floats
from tagrover.stock.apertures import Apertures

_PAIR_M = 0.2  # a first position explains the phase between two reads that are about this close
_CABLES_M = np.arange(-40, 40, 0.02)  # electrical lengths; a reader may take off more than its cable adds

Offsets = dict[tuple[int, int], float]
"""The turns that a channel adds, by antenna and channel."""
Solver = Callable[[np.ndarray, Floats], Floats]


def channel_offsets(apertures: Apertures, sign: int, position: Floats, solve: Solver) -> Offsets:
    ranges = np.linalg.norm(position[apertures.tag] - apertures.origin, axis=1)
    residual = np.exp(2j * np.pi * (sign * apertures.turns - apertures.turns_per_m * ranges))
    weights = {lag: np.exp(-apertures.steps_m(lag) / _PAIR_M) for lag in (1, 2, 3, 4)}
    offsets: Offsets = {}
    for antenna in np.unique(apertures.antenna).tolist():
        rows = np.flatnonzero(apertures.antenna == antenna)
        channels, first, channel = np.unique(apertures.channel[rows], return_index=True, return_inverse=True)
        steps = np.zeros((len(channels), len(channels)), complex)
        for lag, weight in weights.items():
            now, before = rows[lag:], rows[:-lag]
            np.add.at(steps, (channel[lag:], channel[:-lag]), weight[now] * residual[now] * residual[before].conj())
        np.fill_diagonal(steps, 0)
        turns = solve(steps + steps.conj().T, apertures.turns_per_m[rows[first]])
        offsets |= {(antenna, each): turn for each, turn in zip(channels.tolist(), turns.tolist(), strict=True)}
    return offsets


def as_a_cable(steps: np.ndarray, turns_per_m: Floats) -> Floats:
    """Offsets that rise evenly with frequency: the peak of a periodogram, which needs few reads."""
    phasors = np.exp(2j * np.pi * np.outer(turns_per_m, _CABLES_M))
    return turns_per_m * _CABLES_M[(phasors.conj() * (steps @ phasors)).real.sum(axis=0).argmax()] % 1


def each_its_own(steps: np.ndarray, turns_per_m: Floats) -> Floats:
    """Any offsets, by angular synchronization: the leading eigenvector of the summed steps between channels."""
    scale = (np.abs(steps).sum(axis=1) + 1e-9) ** -0.5
    return np.angle(np.linalg.eigh(steps * scale * scale[:, None]).eigenvectors[:, -1]) / (2 * np.pi)
