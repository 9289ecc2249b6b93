"""The log-likelihood of one round of inquiries for many poses."""

import numpy as np
from numpy.typing import NDArray

from tagrover.geometry import Ints, Pose
from tagrover.jit import kernel
from tagrover.sensors._reader import CELLS_PER_M, LAYERS_PER_M, LOG_CHANCE, LOG_MISS, LOUDNESS, nearest_cell
from tagrover.sensors._trig import sin_cos

Singles = NDArray[np.float32]
# The columns of a tag that was detected or missed. Z is above the antenna, and the five terms of its loss come last.
X, Y, Z, WEIGHT, TAG_RSSI, LOSS = range(6)
# The columns of an inquiry, after its antenna's pose in the base frame.
PATTERN, ANSWERS, SHARE_MAX = 3, 4, 5
SURPRISE_MAX = np.float32(3)  # in standard deviations of RSSI: a tag that was moved must not outvote the others
LOG_STRAY = np.float32(np.log(0.02))  # a detection less likely than this is no echo, and counts in full

_BLOCK = 256
_ONE, _HALF = np.float32(1), np.float32(0.5)


@kernel
def _find_cells(tag: Singles, at: Singles, pattern: int, shape: tuple[int, ...], cells: NDArray[np.uint32]) -> None:
    """`at` has the antennas' x, y, cos and sin as rows."""
    layers, side = np.int32(shape[1]), np.int32(shape[2])
    x, y, z, stretch, first_layer = tag[X], tag[Y], tag[Z], np.exp(tag[LOSS]), np.int32(pattern) * layers
    by_cos, by_sin, by_cos2, by_sin2 = tag[LOSS + 1], tag[LOSS + 2], tag[LOSS + 3], tag[LOSS + 4]
    lopsided = by_cos != 0 or by_sin != 0 or by_cos2 != 0 or by_sin2 != 0
    for k in range(len(cells)):
        dx, dy, factor = x - at[0, k], y - at[1, k], stretch
        if lopsided:
            scale = -_ONE / np.sqrt(dx * dx + dy * dy + np.float32(1e-6))
            cos, sin = dx * scale, dy * scale
            loss = by_cos * cos + by_sin * sin + by_cos2 * (cos * cos - sin * sin) + by_sin2 * (cos + cos) * sin
            factor *= _ONE + loss * (_ONE + _HALF * loss)  # exp(loss), in a form that vectorizes
        column = nearest_cell(at[2, k] * dx + at[3, k] * dy, factor * CELLS_PER_M, side)
        row = nearest_cell(at[2, k] * dy - at[3, k] * dx, factor * CELLS_PER_M, side)
        layer = nearest_cell(z, factor * LAYERS_PER_M, layers)
        cells[k] = ((first_layer + layer) * side + row) * side + column


@kernel
def _detected(log_chance: np.float32, detection: np.float32) -> np.float32:
    return detection * log_chance + (_ONE - detection) * min(log_chance - LOG_STRAY, np.float32(0))


@kernel
def weigh_poses(
    map_from_base: Pose,
    origin: Pose,
    inquiries: NDArray[np.float64],
    spans: Ints,
    tags: Singles,
    packed: Singles,
    spread_db: float,
    faint_dbm: float,
    leeway: tuple[float, float],
    detection: float,
) -> NDArray[np.float64]:
    """Inquiry i detected `tags[spans[i, 0] : spans[i, 1]]`, and missed those from there to `spans[i, 2]`.

    An inquiry's signals may differ from the model's by a common level and slope, which are integrated out. `leeway` has
    their standard deviations, in dB and as a share. `detection` scales the part of detections and misses.
    """
    total, trusted = np.zeros(len(map_from_base)), np.float32(detection)
    table, per_spread, faint = packed.reshape(-1, 4), np.float32(1 / spread_db), np.float32(faint_dbm)
    firm_level, firm_slope = (spread_db / leeway[0]) ** 2, 1 / leeway[1] ** 2
    base, at = np.empty((4, _BLOCK), np.float32), np.empty((4, _BLOCK), np.float32)
    sums, block_cells = np.empty((7, _BLOCK), np.float32), np.empty(_BLOCK, np.uint32)
    expected = np.zeros(_BLOCK, np.float32)
    for first in range(0, len(total), _BLOCK):
        size = min(_BLOCK, len(total) - first)
        cells = block_cells[:size]
        for k in range(size):
            base[0, k], base[1, k] = map_from_base[first + k, 0] - origin[0], map_from_base[first + k, 1] - origin[1]
            base[3, k], base[2, k] = sin_cos(map_from_base[first + k, 2])
        for i in range(len(inquiries)):
            x, y, pattern = np.float32(inquiries[i, 0]), np.float32(inquiries[i, 1]), int(inquiries[i, PATTERN])
            cos, sin = np.float32(np.cos(inquiries[i, 2])), np.float32(np.sin(inquiries[i, 2]))
            for k in range(size):
                at[0, k] = base[0, k] + base[2, k] * x - base[3, k] * y
                at[1, k] = base[1, k] + base[3, k] * x + base[2, k] * y
                at[2, k] = base[2, k] * cos - base[3, k] * sin
                at[3, k] = base[3, k] * cos + base[2, k] * sin
            sums.fill(0)
            measured = 0.0
            for row in range(spans[i, 0], spans[i, 2]):
                _find_cells(tags[row], at, pattern, packed.shape, cells)
                weight, rssi = tags[row, WEIGHT], tags[row, TAG_RSSI]
                if row >= spans[i, 1]:
                    for k in range(size):
                        sums[1, k] += weight * table[cells[k], LOG_MISS]
                elif np.isnan(rssi):
                    for k in range(size):
                        sums[0, k] += weight * _detected(table[cells[k], LOG_CHANCE], trusted)
                else:
                    measured += weight
                    for k in range(size):
                        sums[0, k] += weight * _detected(table[cells[k], LOG_CHANCE], trusted)
                        expected[k] = table[cells[k], LOUDNESS]
                    for k in range(_BLOCK):  # apart from the look-ups and of a fixed length, so that it vectorizes
                        surprise = min(max((rssi - expected[k]) * per_spread, -SURPRISE_MAX), SURPRISE_MAX)
                        loud = (expected[k] - faint) * per_spread
                        sums[2, k] += weight * surprise
                        sums[3, k] += weight * surprise * surprise
                        sums[4, k] += weight * loud
                        sums[5, k] += weight * loud * loud
                        sums[6, k] += weight * loud * surprise
            answers, share_max = inquiries[i, ANSWERS], inquiries[i, SHARE_MAX]
            for k in range(size):
                missed = share_max * sums[1, k]
                if -missed > answers:  # more misses than the reader's time explains count by their logarithm
                    missed = answers * (np.log(answers / -missed) - 1)
                pooled = 1 / (measured + firm_level)
                lean = sums[6, k] - sums[2, k] * sums[4, k] * pooled
                explained = sums[2, k] ** 2 * pooled + lean**2 / (sums[5, k] - sums[4, k] ** 2 * pooled + firm_slope)
                strength = -0.5 * (sums[3, k] - explained)
                total[first + k] += sums[0, k] + detection * missed + strength
    return total
