"""A recording's poses over time."""

from collections.abc import Iterable, Iterator

import numpy as np

from tagrover.formats.spool import Spool, in_time_order
from tagrover.geometry import Floats, Mask, Pose, interpolate_poses

MAX_COORDINATE = 1e8  # above any UTM northing
_HOLD = 1.0  # a pose stays good for this many seconds where no other follows or comes before
_ROW = np.dtype([("time", "f8"), ("pose", "f8", 3)])


class Trajectory:
    """Poses on disk, from chunks of times and (n, 3) poses in any order. Of several at one time, the first stands."""

    def __init__(self, chunks: Iterable[tuple[Floats, Pose]]) -> None:
        self._rows, periods, self._last = Spool(), [], -np.inf
        self._firsts, self._starts = list[float](), [0]  # each chunk's first time and row
        for rows in in_time_order(np.rec.fromarrays(chunk, _ROW).view(np.ndarray) for chunk in chunks):
            if len(rows := rows[np.diff(rows["time"], prepend=self._last) > 0]):
                self._rows.add(rows)
                self._firsts.append(float(rows["time"][0]))
                self._starts.append(len(self._rows))
                self._last = float(rows["time"][-1])
                periods += [np.median(np.diff(rows["time"]))] if len(rows) > 1 else []
        self._period = np.median(periods or [0.0])

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[tuple[Floats, Pose]]:
        return ((rows["time"], rows["pose"]) for rows in self._rows)

    @property
    def span(self) -> tuple[float, float]:
        return self._firsts[0], self._last

    def around(self, times: Floats) -> tuple[Floats, Pose]:
        """The samples from the last before these times to the first after them."""
        ends = times.min(), times.max()
        first, last = np.searchsorted(self._firsts, ends, "right")
        rows = self._rows.read(self._starts[max(first - 1, 0)], min(self._starts[last] + 1, len(self)))
        first, last = rows["time"].searchsorted(ends, "right")
        rows = rows[max(first - 1, 0) : last + 1]
        return rows["time"], rows["pose"]

    def at(self, times: Floats) -> list[Pose | None]:
        """None beyond the ends, and inside a dropout during which the robot moved."""
        known, poses = self.around(times)
        after = known.searchsorted(times).clip(max=len(known) - 1)
        before = (after - 1).clip(min=0)
        near = np.minimum(np.abs(times - known[before]), np.abs(known[after] - times)) <= _HOLD
        moved = np.hypot(*(poses[after, :2] - poses[before, :2]).T) > 0.5
        dropout = moved & (known[after] - known[before] > 10 * self._period)
        covered = near | ((times > known[0]) & (times < known[-1]) & ~dropout)
        found = np.ascontiguousarray(interpolate_poses(times, known, poses))
        return [pose if good else None for pose, good in zip(found, covered.tolist(), strict=True)]


def planar_poses(rows: Floats) -> Pose:
    """Rows of `x y z qx qy qz qw` as poses; the yaw is NaN where the quaternion is far from unit length."""
    x, y, _, qx, qy, qz, qw = rows.T
    with np.errstate(all="ignore"):
        unit = np.abs(qx * qx + qy * qy + qz * qz + qw * qw - 1) < 0.2
        yaw = np.arctan2(2 * (qw * qz + qx * qy), qw * qw + qx * qx - qy * qy - qz * qz)
    return np.array([x, y, np.where(unit, yaw, np.nan)]).T


def is_sane(poses: Pose) -> Mask:
    return np.abs(poses).max(axis=1) < MAX_COORDINATE
