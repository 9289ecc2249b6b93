"""The travelling salesman's problem, by simulated annealing."""

import numpy as np

from tagrover.jit import kernel


@kernel
def anneal(order: np.ndarray, distance: np.ndarray, nearest: np.ndarray, temperature: float, draws: np.ndarray) -> None:
    """Try one 2-opt move for each row of three uniform draws. The first and last stop stay where they are.

    `nearest[stop]` lists the other stops by distance; a move joins a stop to one that is mostly near the top of it.
    """
    size = len(order)
    place = np.empty(size, np.int64)
    for k in range(size):
        place[order[k]] = k
    for move in range(len(draws)):
        i = int(draws[move, 0] * size)
        j = place[nearest[order[i], int(nearest.shape[1] * draws[move, 1] ** 3)]]
        i, j = min(i, j) - move % 2, max(i, j) - move % 2
        if i < 0 or j > size - 2:
            continue
        a, b, c, d = order[i], order[i + 1], order[j], order[j + 1]
        change = distance[a, c] + distance[b, d] - distance[a, b] - distance[c, d]
        if change < 0 or (change < 9 * temperature and draws[move, 2] < np.exp(-change / temperature)):
            i += 1
            while i < j:
                order[i], order[j] = order[j], order[i]
                place[order[i]], place[order[j]] = i, j
                i, j = i + 1, j - 1
