"""A drive with trusted poses, in the forms that calibration needs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Self

import numpy as np

from tagrover.geometry import Floats, Pose, between, compose, interpolate_poses, wrap_angle
from tagrover.sensors.reader import INQUIRY_S, ReaderModel
from tagrover.sensors.reader_stream import InquiryStream, Round
from tagrover.stock.ledger import Journal
from tagrover.stock.sightings import Sightings
from tagrover.world import EpcIndex, Frame, Robot

_STRETCH_MIN_S = 10.0
_MADE_UP_NOISE = np.array([0.03, 0.005, 0.03])  # per root metre or radian, for a drive that has no odometry


@dataclass(frozen=True, eq=False)
class Log:
    """A stretch to replay. The poses to score by travel beside the frames."""

    frames: Sequence[Frame]
    map_from_base: Pose  # (frames, 3)
    _cut: dict[object, list[Round | None]] = field(default_factory=dict, init=False, repr=False)

    def rounds(self, model: ReaderModel, robot: Robot) -> list[Round | None]:
        """The round that each frame completes. The candidates of a search all have the same ones."""
        key = model.inquiry_s, model.time_offset_s, robot.antennas
        if key not in self._cut:
            self._cut[key] = list(map(InquiryStream(model, robot).add, self.frames))
        return self._cut[key]


@dataclass(frozen=True, eq=False)
class Recording:
    """`journal.listening` is empty where the reader does not say what it polled."""

    journal: Journal

    def numbered(self, epcs: EpcIndex) -> Self:
        """With its tags numbered by `epcs`, which gains those that it lacks."""
        return type(self)(self.journal.numbered(epcs))

    def halves(self) -> tuple[Self, Self]:
        trusted = self.journal.trusted
        early = np.cumsum(trusted) <= trusted.sum() // 2
        first, second = (type(self)(replace(self.journal, trusted=trusted & half)) for half in (early, ~early))
        return first, second

    @property
    def metres(self) -> float:
        """Driven with a trusted pose, leaving out the jitter of poses that come fast."""
        return sum(np.hypot(*np.diff(self.journal.pose_at(ticks)[:, :2], axis=0).T).sum() for ticks in self._ticks())

    @property
    def has_odometry(self) -> bool:
        return 2 * np.isfinite(self.journal.odom_from_base[:, 0]).sum() > len(self.journal.time)

    def velocity(self, times: Floats) -> Pose:
        change = self.journal.pose_at(times + INQUIRY_S / 2) - self.journal.pose_at(times - INQUIRY_S / 2)
        change[:, 2] = wrap_angle(change[:, 2])
        return change / INQUIRY_S

    def logs(self, inquiries_max: int) -> list[Log]:
        """Its stretches with trusted poses, with a frame for each inquiry."""
        journal = self.journal
        logs: list[Log] = []
        for ticks in self._ticks():
            ticks = ticks[: inquiries_max - sum(len(log.frames) for log in logs)]
            if len(ticks) < 2:
                break
            poses, rows = journal.pose_at(ticks), journal.rows(ticks)
            odometry, cuts = self._odometry(ticks, poses), np.searchsorted(journal.reads.time, ticks, "right")
            frames = []
            for i, time in enumerate(ticks.tolist()):
                polled = tuple(port for port, listened in journal.listening.items() if listened[rows[i]])
                reads = journal.reads[cuts[max(i - 1, 0)] : cuts[i]]
                frames.append(Frame(time, odometry[i], reads=reads, polled=polled if journal.listening else None))
            logs.append(Log(frames, poses))
        return logs

    def _ticks(self) -> list[Floats]:
        time = self.journal.time
        changes = np.flatnonzero(np.diff(self.journal.trusted, prepend=False, append=False)).reshape(-1, 2)
        spans = [(time[first], time[end - 1]) for first, end in changes]
        return [np.arange(start, end, INQUIRY_S) for start, end in spans if end - start >= _STRETCH_MIN_S]

    def _odometry(self, ticks: Floats, poses: Pose) -> Pose:
        if self.has_odometry:
            known = np.isfinite(self.journal.odom_from_base[:, 0])
            return interpolate_poses(ticks, self.journal.time[known], self.journal.odom_from_base[known])
        steps = between(poses[:-1], poses[1:])
        noise = _MADE_UP_NOISE * np.sqrt(np.abs(steps).sum(axis=1, keepdims=True))
        steps += noise * np.random.default_rng(0).standard_normal(steps.shape)
        return np.array(list(accumulate(steps, compose, initial=np.zeros(3))))


def sight(recordings: Sequence[Recording], robot: Robot, time_offset_s: float = 0.0) -> tuple[Sightings, Pose]:
    """All their inquiries, and the base's velocity on the map at each."""
    parts = [Sightings.of(each.journal, robot, INQUIRY_S, time_offset_s) for each in recordings]
    velocities = [
        each.velocity(part.inquiries.time + time_offset_s) if len(part.inquiries) else np.empty((0, 3))
        for each, part in zip(recordings, parts, strict=True)
    ]
    return Sightings.join(parts), np.concatenate(velocities)
