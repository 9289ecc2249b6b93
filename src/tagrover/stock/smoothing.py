"""The path with hindsight: each pose is informed by the later ones too."""

from dataclasses import replace

import numpy as np
from scipy.linalg import solveh_banded

from tagrover.geometry import Floats, Mask, between, transform_points, wrap_angle
from tagrover.stock.ledger import Journal

_WALK = 0.02  # odometry's random walk, in metres or radians per root metre and per root radian
_SLIP = 0.05  # and its error in proportion to a step


def smooth_path(journal: Journal, covariance: Floats) -> Journal:
    """The least-squares path through the estimates, of covariance (n, 3, 3), and the odometry's steps.

    A localizer's corrections make its path jitter, and a centimetre of that is most of a radian of doubled phase.
    Nothing is carried across an untrusted span, and a drive without odometry stays as it is.
    """
    path = journal.map_from_base
    steps = between(journal.odom_from_base[:-1], journal.odom_from_base[1:])
    linked = journal.trusted[1:] & np.isfinite(steps).all(axis=1)
    if not linked.any():
        return journal
    steps = np.nan_to_num(steps)
    motion = np.hypot(*steps[:, :2].T) + np.abs(steps[:, 2])
    step_variance = _WALK**2 * motion + (_SLIP * motion) ** 2 + 1e-8
    variance = np.clip(np.nan_to_num(np.diagonal(covariance, axis1=1, axis2=2), nan=1.0), 1e-6, 1.0)

    yaw = path[:, 2] + _correction(wrap_angle(steps[:, 2] - np.diff(path[:, 2])), variance[:, 2], step_variance, linked)
    moves = transform_points(np.outer(yaw[:-1], [0, 0, 1]), steps[:, :2])
    x, y = (
        path[:, axis] + _correction(moves[:, axis] - np.diff(path[:, axis]), variance[:, axis], step_variance, linked)
        for axis in (0, 1)
    )
    return replace(journal, map_from_base=np.column_stack([x, y, wrap_angle(yaw)]))


def _correction(mismatch: Floats, variance: Floats, step_variance: Floats, linked: Mask) -> Floats:
    """What to add to a series so that its steps, which fall short of odometry's by `mismatch`, agree with them."""
    slipped = mismatch**2 > 25 * (step_variance + variance[1:] + variance[:-1])
    stiffness = (linked & ~slipped) / step_variance
    before, after = np.pad(stiffness, (1, 0)), np.pad(stiffness, (0, 1))
    pull = np.pad(stiffness * mismatch, 1)
    return solveh_banded(np.array([-before, 1 / variance + before + after]), -np.diff(pull))
