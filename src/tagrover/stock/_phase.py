"""The kernel of `phase`."""

import numpy as np

from tagrover.geometry import Floats, Ints
from tagrover.jit import kernel

_READS_PER_SINGLE = 32  # their product fits single precision, which doubles the vector width
_F = np.float32


@kernel
def likelihood(candidates: Floats, reads: Floats, spans: Ints, coherence: float, ratio: Floats) -> None:
    """Multiply `ratio`, (tags, n), by that of each tag's phases against pure noise, for (tags, 3, n) candidates.

    Tag i has `reads[spans[i, 0] : spans[i, 1]]`, rows of: the antenna's x, y and z, the phase in turns, its turns per
    metre of range, the read's weight, and the share of the memory that lasts from the read before. A double holds the
    product of 280 reads at a coherence of 0.85.
    """
    tags, _, n = candidates.shape
    memory_cos, memory_sin, product = np.zeros(n, _F), np.zeros(n, _F), np.full(n, 1, _F)
    for tag in range(tags):
        x, y, z = candidates[tag, 0], candidates[tag, 1], candidates[tag, 2]
        mass = _F(0)
        for row in range(spans[tag, 0], spans[tag, 1]):
            at_x, at_y, at_z = reads[row, 0], reads[row, 1], reads[row, 2]
            phase, turns_per_m = reads[row, 3], reads[row, 4]
            weight, lasts = reads[row, 5], reads[row, 6]
            gain = _F(coherence * weight * lasts / max(mass, 1.0))
            mass = lasts * mass + weight
            for j in range(n):
                dx, dy, dz = x[j] - at_x, y[j] - at_y, z[j] - at_z
                cos, sin = _unit_phasor(phase - turns_per_m * np.sqrt(dx * dx + dy * dy + dz * dz))
                real, imaginary = gain * memory_cos[j], gain * memory_sin[j]
                power = real * real + imaginary * imaginary
                product[j] *= (_F(1) - power) / (_F(1) + power - _F(2) * (real * cos + imaginary * sin))
                memory_cos[j] = lasts * memory_cos[j] + weight * cos
                memory_sin[j] = lasts * memory_sin[j] + weight * sin
            if (spans[tag, 1] - 1 - row) % _READS_PER_SINGLE == 0:
                for j in range(n):
                    ratio[tag, j] *= product[j]
                    product[j] = 1


@kernel
def _unit_phasor(turns: np.float32) -> tuple[np.float32, np.float32]:
    """Cosine and sine within 1e-4: single precision doubles the vector width, and readers are far coarser."""
    x = _F(np.pi) * (turns - np.rint(turns))
    xx = x * x
    sin = x * (_F(1) - xx * (_F(1 / 6) - xx * (_F(1 / 120) - xx * (_F(1 / 5040) - xx * _F(1 / 362880)))))
    cos = _F(1) - xx * (_F(1 / 2) - xx * (_F(1 / 24) - xx * (_F(1 / 720) - xx * _F(1 / 40320))))
    return cos * cos - sin * sin, _F(2) * sin * cos
