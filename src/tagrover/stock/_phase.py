"""The kernel of `phase`."""

import numpy as np

from tagrover.geometry import Floats, Ints
from tagrover.jit import kernel

_READS_PER_LOG = 128  # a product of this many densities fits a double
_F = np.float32


@kernel
def log_likelihood(candidates: Floats, reads: Floats, first: Ints, coherence: float) -> Floats:
    """Of each tag's phases against pure noise, (tags, n), for candidates of shape (tags, 3, n).

    Tag i has `reads[first[i] : first[i + 1]]`, rows of: the antenna's x, y and z, the phase in turns, its turns per
    metre of range, the read's weight, and the share of the memory that lasts from the read before.
    """
    tags, _, n = candidates.shape
    total = np.zeros((tags, n))
    memory_cos, memory_sin, product = np.zeros(n, _F), np.zeros(n, _F), np.ones(n)
    for tag in range(tags):
        x, y, z = candidates[tag, 0], candidates[tag, 1], candidates[tag, 2]
        mass = _F(0)
        for row in range(first[tag], first[tag + 1]):
            at_x, at_y, at_z, phase, turns_per_m = (
                reads[row, 0],
                reads[row, 1],
                reads[row, 2],
                reads[row, 3],
                reads[row, 4],
            )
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
            if row + 1 == first[tag + 1] or (row + 1 - first[tag]) % _READS_PER_LOG == 0:
                for j in range(n):
                    total[tag, j] += np.log(product[j])
                    product[j] = 1.0
    return total


@kernel
def _unit_phasor(turns: np.float32) -> tuple[np.float32, np.float32]:
    """Cosine and sine within 1e-4: single precision doubles the vector width, and readers are far coarser."""
    x = _F(np.pi) * (turns - np.rint(turns))
    xx = x * x
    sin = x * (_F(1) - xx * (_F(1 / 6) - xx * (_F(1 / 120) - xx * (_F(1 / 5040) - xx * _F(1 / 362880)))))
    cos = _F(1) - xx * (_F(1 / 2) - xx * (_F(1 / 24) - xx * (_F(1 / 720) - xx * _F(1 / 40320))))
    return cos * cos - sin * sin, _F(2) * sin * cos
