"""SE(2) on arrays.

A pose is `[x, y, yaw]`, of shape (3,), or (n, 3) for many; one pose broadcasts against many. A transform is named for
its frames: `map_from_base` takes points in the base frame to the map frame, and is the base's pose on the map.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
Mask = NDArray[np.bool_]
Pose = NDArray[np.float64]


def wrap_angle[Angle: (float, Floats)](angle: Angle) -> Angle:
    """The same direction in [−π, π)."""
    return (angle + np.pi) % (2 * np.pi) - np.pi


def compose(a_from_b: Pose, b_from_c: Pose) -> Pose:
    """`a_from_c`."""
    (x, y, yaw), (forward, left, turn) = a_from_b.T, b_from_c.T
    cos, sin = np.cos(yaw), np.sin(yaw)
    return np.array([x + cos * forward - sin * left, y + sin * forward + cos * left, wrap_angle(yaw + turn)]).T


def between(a_from_b: Pose, a_from_c: Pose) -> Pose:
    """`b_from_c`: the step from one pose to another, as seen from the first."""
    yaw = a_from_b.T[2]
    cos, sin = np.cos(yaw), np.sin(yaw)
    x, y, turn = (a_from_c - a_from_b).T
    return np.array([cos * x + sin * y, cos * y - sin * x, wrap_angle(turn)]).T


def invert(a_from_b: Pose) -> Pose:
    """`b_from_a`."""
    return between(a_from_b, np.zeros(3))


def transform_points(a_from_b: Pose, points_in_b: Floats) -> Floats:
    """Points of shape (2,) or (n, 2) in frame a."""
    (x, y, yaw), (forward, left) = a_from_b.T, points_in_b.T
    cos, sin = np.cos(yaw), np.sin(yaw)
    return np.array([x + cos * forward - sin * left, y + sin * forward + cos * left]).T


def interpolate_poses(times: ArrayLike, known_times: Floats, known_poses: Pose) -> Pose:
    """Poses at `times`, turning the short way between known ones and holding still beyond the ends."""
    times = np.asarray(times, float)
    after = known_times.searchsorted(times, side="right")
    before, after = np.maximum(after - 1, 0), np.minimum(after, len(known_times) - 1)
    since, start = known_times[before], known_poses[before].T
    share = (times - since) / np.where(after > before, known_times[after] - since, np.inf)
    x, y, turn = known_poses[after].T - start
    return np.array([start[0] + share * x, start[1] + share * y, wrap_angle(start[2] + share * wrap_angle(turn))]).T


def align(a_from_base: Pose, b_from_base: Pose) -> Pose:
    """The `a_from_b` that best lays one path of (n, 3) poses on another. A radian of heading counts as a metre."""
    headings = np.exp(1j * (a_from_base[:, 2] - b_from_base[:, 2]))
    return align_points(a_from_base[:, :2], b_from_base[:, :2], headings.sum())


def align_points(in_a: Floats, in_b: Floats, turns: complex = 0) -> Pose:
    """The least-squares `a_from_b` for the same (n, 2) points in both. `turns` sums measured yaws as unit phasors."""
    a, b = in_a @ [1, 1j], in_b @ [1, 1j]
    yaw = np.angle(np.vdot(b - b.mean(), a - a.mean()) + turns)
    shift = a.mean() - np.exp(1j * yaw) * b.mean()
    return np.array([shift.real, shift.imag, yaw])
