"""Scan matching: point-to-line ICP with a robust loss that tightens as it converges."""

import numpy as np

from tagrover.geometry import Floats, Pose
from tagrover.localization import _agreement, _matching
from tagrover.sensors.beams import Rays
from tagrover.sensors.surfaces import Surfaces

SLIPS = np.array([[0, 0, turn] for turn in (0, -0.45, -0.3, -0.15, 0.15, 0.3, 0.45)] + [[-0.3, 0, 0], [0.3, 0, 0]])
"""Offsets to try from a guess that may be further off than one match can mend."""


def match_scan(
    surfaces: Surfaces, hits: Rays, guesses: Pose, covariance: Floats, sigma: float, reach: float = 0.0
) -> tuple[Pose, Floats]:
    """The best pose near each of (n, 3) guesses, and its covariance.

    `covariance` is that of a guess, `sigma` the distance from the surface to expect of a beam, and `reach` how far a
    wrong guess may put a beam from it.
    """
    return _matching.match(*surfaces, hits, np.ascontiguousarray(guesses), covariance, sigma, reach)


def scan_fit(surfaces: Surfaces, hits: Rays, poses: Pose, sigma: float) -> Floats:
    """For (n, 3) poses, the share of a scan that lies on the surfaces: a mean of exp(−d² / 2σ²) over its beams."""
    return _agreement.fit(*surfaces, hits, poses, sigma)
