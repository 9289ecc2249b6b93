"""Kernels for what the antennas reach. Distances are in cells; a hazard table is [bearing, range]."""

import numpy as np

from tagrover.jit import kernel
from tagrover.navigation._floor import SEEN, SOLID

BEARINGS = 128
LOOK_M, LOOK_RAD = 0.25, 0.5  # fading changes with place, not time: this much motion makes a fresh look
BULK = 2  # a fixture shades this far around what the lidar sees of it, which closes a rack on legs
SKIN = 5.0  # how far into that shade the signal is still whole
DEPTH = 3.0  # over which it then falls by a factor of e
DEPTH_MAX = SKIN + 3 * DEPTH


@kernel
def shade_of(flags: np.ndarray) -> np.ndarray:
    """The cells that are unseen, or within BULK of a solid one."""
    rows, columns = flags.shape
    shade = np.zeros((rows, columns), np.bool_)
    for row in range(rows):
        for column in range(columns):
            if flags[row, column] & SOLID:
                for up in range(max(row - BULK, 0), min(row + BULK + 1, rows)):
                    for across in range(max(column - BULK, 0), min(column + BULK + 1, columns)):
                        shade[up, across] |= (up - row) ** 2 + (across - column) ** 2 <= BULK * BULK + 1
            elif not flags[row, column] & SEEN:
                shade[row, column] = True
    return shade


@kernel
def open_length(shade: np.ndarray, x: float, y: float, cos: float, sin: float, length: float) -> float:
    """How far a ray goes before it enters the shade. It must lie inside the array."""
    for step in range(2, int(length) + 1):
        if shade[np.uint32(y + step * sin), np.uint32(x + step * cos)]:
            return float(step)
    return length


@kernel
def transmission(depth: float) -> float:
    """The share of the hazard that is left this far behind a fixture's face."""
    if depth <= SKIN:
        return 1.0
    return np.exp((SKIN - depth) / DEPTH) if depth < DEPTH_MAX else 0.0


@kernel
def expose(
    dose: np.ndarray,
    shade: np.ndarray,
    bearings: np.ndarray,
    ranges: np.ndarray,
    hazard: np.ndarray,
    heading: int,
    looks: float,
) -> None:
    """Add looks from the middle of a square. `bearings` and `ranges` give each of its cells' place in the table."""
    reach = hazard.shape[1]
    shaded = np.zeros((BEARINGS, reach + 1), np.float32)
    middle = dose.shape[0] / 2
    for bearing in range(BEARINGS):
        angle = 2 * np.pi * bearing / BEARINGS
        face = open_length(shade, middle, middle, np.cos(angle), np.sin(angle), reach - 1.0)
        for step in range(min(reach, int(face + DEPTH_MAX))):
            shaded[bearing, step] = looks * hazard[(bearing - heading) % BEARINGS, step] * transmission(step - face)
    for row in range(dose.shape[0]):
        for column in range(dose.shape[1]):
            dose[row, column] += shaded[bearings[row, column], ranges[row, column]]


@kernel
def sights(
    shade: np.ndarray,
    node_of_block: np.ndarray,
    block: int,
    nodes: np.ndarray,
    targets: np.ndarray,
    peak: np.ndarray,
    least: float,
) -> np.ndarray:
    """Rows of (target, node, bearing, range, transmission in 255ths) where the best heading gives `least` hazard."""
    reach = len(peak)
    span = reach // block + 1
    found, count = np.empty((len(targets) * (2 * span + 1) ** 2, 5), np.int32), 0
    for target in range(len(targets)):
        column, row = targets[target, 0] // block, targets[target, 1] // block
        for up in range(max(row - span, 0), min(row + span + 1, node_of_block.shape[0])):
            for across in range(max(column - span, 0), min(column + span + 1, node_of_block.shape[1])):
                node = node_of_block[up, across]
                if node < 0:
                    continue
                dx, dy = targets[target, 0] - nodes[node, 0], targets[target, 1] - nodes[node, 1]
                length = max(np.sqrt(dx * dx + dy * dy), 0.1)
                step = int(length + 0.5)
                if step >= reach:
                    continue
                face = open_length(shade, nodes[node, 0] + 0.5, nodes[node, 1] + 0.5, dx / length, dy / length, length)
                share = transmission(length - face)
                if share * peak[step] >= least:
                    found[count, 0], found[count, 1], found[count, 3] = target, node, step
                    found[count, 2] = int(np.arctan2(dy, dx) / (2 * np.pi) * BEARINGS + BEARINGS + 0.5) % BEARINGS
                    found[count, 4] = int(255 * share)
                    count += 1
    return found[:count]
