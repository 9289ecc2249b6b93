"""A bounded sample of a drive, for the report to play back."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from tagrover.geometry import Floats, Pose, transform_points
from tagrover.world import Estimate, Frame, Scan

_POINTS, _PARTICLES = 240, 150  # of each snapshot


@dataclass(frozen=True, slots=True, eq=False)
class Snapshot:
    estimate: Estimate
    scans: tuple[Scan, ...]
    particles: Floats  # (n, 2)

    def points(self) -> Floats:
        """Some of the lidar's returns, placed on the map by the estimate."""
        in_base = np.concatenate([np.empty((0, 2)), *(scan.points() for scan in self.scans)])
        return transform_points(self.estimate.map_from_base, _spread(in_base, _POINTS))


@dataclass
class _EvenSample:
    """Every `stride`th of a stream. When it is full, every other one goes and the stride doubles."""

    limit: int
    kept: list[Snapshot] = field(default_factory=list)
    stride: int = 1
    seen: int = 0

    def offer(self, take: Callable[[], Snapshot]) -> None:
        if self.seen % self.stride == 0:
            self.kept.append(take())
            if len(self.kept) > self.limit:
                del self.kept[1::2]
                self.stride *= 2
        self.seen += 1


class ReplayRecorder:
    """Keeps at most `limit` evenly spaced moments of a drive of any length, and as many of those that had events."""

    def __init__(self, limit: int = 400) -> None:
        self._regular, self._eventful = _EvenSample(limit), _EvenSample(limit)

    def add(self, frame: Frame, estimate: Estimate | None, particles: Callable[[], Pose | None] | None = None) -> None:
        """Take in the next frame. `particles` gives (n, 3) poses, and is called only if the frame is kept."""
        if estimate is None:
            return

        def take() -> Snapshot:
            poses = particles() if particles else None
            places = np.empty((0, 2)) if poses is None else _spread(poses, _PARTICLES)[:, :2]
            return Snapshot(estimate, frame.scans, places)

        self._regular.offer(take)
        if estimate.events:
            self._eventful.offer(take)

    @property
    def snapshots(self) -> list[Snapshot]:
        """In time order."""
        by_time = {each.estimate.time: each for each in self._regular.kept + self._eventful.kept}
        return [by_time[time] for time in sorted(by_time)]


def _spread(rows: Floats, limit: int) -> Floats:
    """A copy of at most `limit` evenly spaced rows."""
    count = min(limit, len(rows))
    return rows[np.arange(count) * len(rows) // max(count, 1)]
