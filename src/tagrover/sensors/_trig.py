"""A sine and cosine that the compiler can vectorize, unlike the C library's."""

import numpy as np

from tagrover.jit import kernel


@kernel
def sin_cos(angle: float) -> tuple[float, float]:
    """Within 1e-7, from the Taylor series of a quarter of the angle, doubled twice."""
    x = 0.25 * (angle - 2 * np.pi * np.rint(angle * (0.5 / np.pi)))
    xx = x * x
    sin = x * (1 - xx * (1 / 6 - xx * (1 / 120 - xx * (1 / 5040 - xx * (1 / 362880)))))
    cos = 1 - xx * (1 / 2 - xx * (1 / 24 - xx * (1 / 720 - xx * (1 / 40320 - xx * (1 / 3628800)))))
    sin, cos = 2 * sin * cos, cos * cos - sin * sin
    return 2 * sin * cos, cos * cos - sin * sin
