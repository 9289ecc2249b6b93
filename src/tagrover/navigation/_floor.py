"""Kernels on the floor's cells, each a byte of flags. Points and distances are in cells."""

import numpy as np

from tagrover.jit import kernel

SEEN = 1
HIT = 2  # occupied, by the latest scans
MAPPED = 4  # occupied on the given map
OFF_MAP = 8  # unknown on the given map
KEEP_OUT = 16
WAS_FREE = 32  # so what stands here now may leave again
TRAIL = 64
BUMPED = 128
SOLID = HIT | MAPPED | OFF_MAP
FORBIDDEN = SOLID | KEEP_OUT | BUMPED

_TRODDEN = 0.7  # cells are coarse: where the robot has been, it is taken to have this much more room than they show
_SURELY_FREE = -16  # log-odds


@kernel
def merge_odds(flags: np.ndarray, odds: np.ndarray) -> None:
    """Enter log-odds of the same shape. Zero says nothing."""
    for row in range(flags.shape[0]):
        for column in range(flags.shape[1]):
            value = odds[row, column]
            if value > 0:
                flags[row, column] |= SEEN | HIT
            elif value < 0:
                flags[row, column] = (flags[row, column] & ~HIT) | SEEN | (WAS_FREE if value <= _SURELY_FREE else 0)


@kernel
def fill_specks(flags: np.ndarray) -> np.ndarray:
    """A copy in which the slivers that distant beams pass on both sides count as seen."""
    filled = flags.copy()
    for row in range(1, flags.shape[0] - 1):
        for column in range(1, flags.shape[1] - 1):
            if flags[row, column] & (SEEN | OFF_MAP) == 0:
                seen, anything = 0, 0
                for up in range(row - 1, row + 2):
                    for across in range(column - 1, column + 2):
                        seen += flags[up, across] & SEEN
                        anything |= flags[up, across]
                if seen >= 4 and anything & SOLID == 0:
                    filled[row, column] |= SEEN
    return filled


@kernel
def clearance(flags: np.ndarray, cap: int) -> np.ndarray:
    """The distance from each cell to the nearest forbidden one, up to `cap`; 0 where nothing was seen."""
    rows, columns = flags.shape
    squares = np.full((rows, columns), cap * cap, np.int32)
    for row in range(rows):
        for column in range(columns):
            if flags[row, column] & FORBIDDEN == 0:
                continue
            squares[row, column] = 0
            if (
                flags[max(row - 1, 0), column] & FORBIDDEN
                and flags[min(row + 1, rows - 1), column] & FORBIDDEN
                and flags[row, max(column - 1, 0)] & FORBIDDEN
                and flags[row, min(column + 1, columns - 1)] & FORBIDDEN
            ):
                continue  # only an obstacle's rim can be the nearest
            for up in range(max(row - cap, 0), min(row + cap + 1, rows)):
                for across in range(max(column - cap, 0), min(column + cap + 1, columns)):
                    squares[up, across] = min(squares[up, across], (up - row) ** 2 + (across - column) ** 2)
    distances = np.empty((rows, columns), np.float32)
    for row in range(rows):
        for column in range(columns):
            distances[row, column] = np.sqrt(np.float32(squares[row, column] * (flags[row, column] & SEEN)))
            if flags[row, column] & TRAIL and distances[row, column] > 1:
                distances[row, column] += _TRODDEN
    return distances


@kernel
def room_along(flags: np.ndarray, x0: float, y0: float, x1: float, y1: float, cap: float) -> float:
    """The least distance from a segment to the middle of a forbidden cell, up to `cap`."""
    dx, dy = x1 - x0, y1 - y0
    least, length = cap * cap, max(dx * dx + dy * dy, 1e-9)
    for row in range(max(int(min(y0, y1) - cap), 0), min(int(max(y0, y1) + cap) + 1, flags.shape[0])):
        for column in range(max(int(min(x0, x1) - cap), 0), min(int(max(x0, x1) + cap) + 1, flags.shape[1])):
            if flags[row, column] & FORBIDDEN:
                x, y = column + 0.5 - x0, row + 0.5 - y0
                share = min(max((x * dx + y * dy) / length, 0.0), 1.0)
                least = min(least, (x - share * dx) ** 2 + (y - share * dy) ** 2)
    return np.sqrt(least)
