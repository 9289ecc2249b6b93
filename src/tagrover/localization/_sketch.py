"""Adding a scan to a growing set of surface patches."""

import numpy as np

from tagrover.jit import kernel
from tagrover.sensors._beams import end_point
from tagrover.sensors._surfaces import line_normal
from tagrover.sensors._trig import sin_cos

REACH = 8  # cells around a patch from which it is found
_ALONG, _ACROSS = 1.2, 2.0  # cells within which a point belongs to a patch
_SETTLED = 12  # points after which a patch stays put, so that the map cannot drift along with the robot
_CONFIRMED = 4  # a passer-by leaves fewer points than this in one place


@kernel
def add_points(
    nearest: np.ndarray,
    patches: np.ndarray,
    moments: np.ndarray,
    count: int,
    pose_in_cells: np.ndarray,
    resolution: float,
    hits: np.ndarray,
) -> int:
    """Returns the new count of patches. A row of `moments` is a patch's count of points and their summed covariance."""
    sin, cos = sin_cos(pose_in_cells[2])
    points = np.empty((hits.shape[1], 2))
    for k in range(len(points)):
        forward, left = end_point(hits, k)
        points[k, 0] = pose_in_cells[0] + (cos * forward - sin * left) / resolution
        points[k, 1] = pose_in_cells[1] + (sin * forward + cos * left) / resolution
    touched = np.zeros(len(patches), np.bool_)
    for k in range(len(points)):
        x, y = points[k, 0], points[k, 1]
        neighbours, xx, xy, yy = _shape(points, k, (0.15 + 0.04 * hits[4, k]) / resolution)
        if not neighbours and hits[4, k] > min(hits[4, max(k - 1, 0)], hits[4, min(k + 1, len(points) - 1)]):
            continue  # a lone point that is not in front of its neighbours is a grazed wall, not a post
        i = nearest[int(y), int(x)]
        if i < 0 or not _belongs(patches[i], x, y):
            i, count = count, count + 1
            patches[i, 0], patches[i, 1] = x, y
            _claim_cells(nearest, patches, i)
        if touched[i] or moments[i, 0] >= _SETTLED:
            continue
        touched[i] = True
        moments[i, 0] += 1
        moments[i, 1], moments[i, 2], moments[i, 3] = moments[i, 1] + xx, moments[i, 2] + xy, moments[i, 3] + yy
        patches[i, 0] += (x - patches[i, 0]) / moments[i, 0]
        patches[i, 1] += (y - patches[i, 1]) / moments[i, 0]
        patches[i, 2], patches[i, 3] = line_normal(moments[i, 1], moments[i, 2], moments[i, 3])
        patches[i, 4] = min(moments[i, 0] / _CONFIRMED, 1)
    return count


@kernel
def _shape(points: np.ndarray, k: int, radius: float) -> tuple[int, float, float, float]:
    """How many of a point's neighbours in the scan lie within `radius`, and their covariance with it."""
    count, x, y, xx, xy, yy = 1, 0.0, 0.0, 0.0, 0.0, 0.0
    for direction in (-1, 1):
        j = k + direction
        while 0 <= j < len(points):
            dx, dy = points[j, 0] - points[k, 0], points[j, 1] - points[k, 1]
            if dx * dx + dy * dy > radius * radius:
                break
            count, x, y, xx, xy, yy = count + 1, x + dx, y + dy, xx + dx * dx, xy + dx * dy, yy + dy * dy
            j += direction
    x, y, blur = x / count, y / count, 0.2  # the blur keeps a few points on a thin leg from passing for a line
    return count - 1, xx / count - x * x + blur, xy / count - x * y, yy / count - y * y + blur


@kernel
def _belongs(patch: np.ndarray, x: float, y: float) -> bool:
    dx, dy = x - patch[0], y - patch[1]
    across = dx * patch[2] + dy * patch[3]
    return abs(across) < _ACROSS and dx * dx + dy * dy - across * across < _ALONG**2


@kernel
def _claim_cells(nearest: np.ndarray, patches: np.ndarray, i: int) -> None:
    x, y = patches[i, 0] - 0.5, patches[i, 1] - 0.5
    for row in range(int(y) - REACH, int(y) + REACH + 2):
        for column in range(int(x) - REACH, int(x) + REACH + 2):
            other = nearest[row, column]
            theirs = (
                np.inf if other < 0 else (patches[other, 0] - 0.5 - column) ** 2 + (patches[other, 1] - 0.5 - row) ** 2
            )
            if (x - column) ** 2 + (y - row) ** 2 < theirs:
                nearest[row, column] = i
