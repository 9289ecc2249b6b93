"""The record that a count is made from: every read, and where and when the robot listened."""

from array import array
from dataclasses import dataclass, fields, replace

import numpy as np

from tagrover.geometry import Floats, Ints, Mask, Pose, interpolate_poses
from tagrover.stock.settings import LedgerSettings
from tagrover.world import NO_READS, EpcIndex, Estimate, Event, Frame, Reads, State

_FRAMES_PER_CHUNK = 256
_BUSY_READS_PER_S = 10  # tags fade out gradually: a reader that falls silent from this rate has stopped


@dataclass(frozen=True, eq=False)
class Journal:
    """A finished drive. Row i of the path also stands for the span of time since row i − 1."""

    reads: Reads
    time: Floats
    map_from_base: Pose  # (n, 3)
    odom_from_base: Pose  # (n, 3); NaN without odometry
    trusted: Mask  # the robot knew where it was throughout the span
    listening: dict[int, Mask]  # by port: the antenna is known to have listened in the span

    def rows(self, times: Floats) -> Ints:
        """The span that holds each time; 0, which is never trusted, beyond the ends."""
        rows = np.searchsorted(self.time, times)
        return np.where(rows < len(self.time), rows, 0)

    def has_pose(self, times: Floats) -> Mask:
        return self.trusted[self.rows(times)] if len(self.time) else np.zeros(len(times), bool)

    def hearing(self, port: int, within_s: float) -> Mask:
        """The spans in which the antenna is known to work, by reads before and after that are this close in time."""
        heard = _read_times(self.reads, port)
        after = np.searchsorted(heard, self.time)
        return heard[after] - heard[after - 1] <= within_s

    def pose_at(self, times: Floats) -> Pose:
        return interpolate_poses(times, self.time, self.map_from_base)

    def numbered(self, epcs: EpcIndex) -> "Journal":
        """The same drive with its tags numbered in `epcs`, which gains those that it read."""
        reads = self.reads
        read = np.flatnonzero(np.bincount(reads.tag))
        numbers = np.zeros(len(reads.epcs), np.int32)
        numbers[read] = epcs.add(reads.epcs.names[tag] for tag in read.tolist())
        same = np.array_equal(numbers[read], read)
        return replace(self, reads=replace(reads, epcs=epcs, tag=reads.tag if same else numbers[reads.tag]))


class Ledger:
    """The Rover's bookkeeper. It holds 30 bytes a read, and `journal()` gives what it has so far."""

    def __init__(self, settings: LedgerSettings | None = None) -> None:
        self.settings = settings or LedgerSettings()
        self._room, self._kept = NO_READS, 0  # columns that double as they fill
        self._recent: list[Reads] = []
        self._path = array("d")  # rows of time, pose, odometry, whether tracking
        self._polls: list[tuple[float, tuple[int, ...] | None]] = []  # each change, with the time that it dates from
        self._kidnappings: list[float] = []
        self._time = -np.inf
        self._last_read = -np.inf
        self._reads_per_s = 0.0  # as of the last read
        self._down = False

    def record(self, frame: Frame, estimate: Estimate | None) -> tuple[Event, ...]:
        if len(frame.reads):
            self._recent.append(frame.reads)
            if len(self._recent) == _FRAMES_PER_CHUNK:
                self._keep_recent()
            self._reads_per_s = self._reads_per_s * np.exp(self._last_read - frame.time) + len(frame.reads)
            self._last_read = frame.time
        if estimate is not None:
            odometry = (np.nan,) * 3 if frame.odom_from_base is None else frame.odom_from_base.tolist()
            tracking = estimate.state == State.TRACKING
            self._path.extend((frame.time, *estimate.map_from_base.tolist(), *odometry, tracking))
            self._kidnappings += [event.time for event in estimate.events if event.kind == "kidnapped"]
        if not self._polls or self._polls[-1][1] != frame.polled:
            self._polls.append((self._time, frame.polled))
        self._time = frame.time
        return self._watch_reader(frame)

    def journal(self, time_offset_s: float = 0.0) -> Journal:
        """`time_offset_s` is added to the reads' times."""
        self._keep_recent()
        reads = self._room[: self._kept]
        if time_offset_s:
            reads = replace(reads, time=reads.time + time_offset_s)
        path = np.array(self._path).reshape(-1, 8)
        time, tracking = path[:, 0].copy(), path[:, 7] > 0
        trusted = tracking & np.roll(tracking, 1) & (np.diff(time, prepend=-np.inf) <= self.settings.pose_gap_s)
        for noticed in self._kidnappings:
            trusted[(time >= noticed - self.settings.kidnap_notice_s) & (np.roll(time, 1) <= noticed)] = False
        # An antenna that never read anything is taken for dead, whatever the reader says.
        ports = np.flatnonzero(np.bincount(reads.port)).tolist()
        listening = {port: self._listening(port, time, reads) for port in ports}
        return Journal(reads, time, path[:, 1:4], path[:, 4:7], trusted, listening)

    def _keep_recent(self) -> None:
        new, names = Reads.join(self._recent), [field.name for field in fields(Reads)[1:]]
        end = self._kept + len(new)
        if end > len(self._room):
            old = self._room
            self._room = Reads(new.epcs, *(np.empty(2 * end, getattr(new, name).dtype) for name in names))
            for name in names:
                getattr(self._room, name)[: self._kept] = getattr(old, name)[: self._kept]
        for name in names:
            getattr(self._room, name)[self._kept : end] = getattr(new, name)
        self._recent, self._kept = [], end

    def _watch_reader(self, frame: Frame) -> tuple[Event, ...]:
        if frame.polled == ():
            down, since, cause = not len(frame.reads), frame.time, "no antenna is polled"
            self._reads_per_s = 0.0  # this explains the silence
        else:
            silent = frame.time - self._last_read > self.settings.silence_s
            down = silent and self._reads_per_s >= _BUSY_READS_PER_S
            since, cause = self._last_read, "reads stopped at once"
        if down == self._down:
            return ()
        self._down = down
        return (Event(since, "reader_down", cause) if down else Event(frame.time, "reader_up", "the reader answers"),)

    def _listening(self, port: int, time: Floats, reads: Reads) -> Mask:
        """A polled antenna listened, unless its reads stopped at once: a reader may hang, and a cable come loose.

        Where the reader does not say what it polled, an antenna listened between reads that follow closely.
        """
        heard = _read_times(reads, port)
        after = np.searchsorted(heard, time)
        last_second = after - np.searchsorted(heard, heard[after - 1] - 1, side="right")
        lively = heard[after] - heard[after - 1] <= self.settings.silence_s
        cut_off = ~lively & (last_second > _BUSY_READS_PER_S) & (heard[after] > time)
        change = np.searchsorted([since for since, _ in self._polls], time) - 1
        stated = np.array([polled is not None for _, polled in self._polls], bool)[change]
        polled = np.array([port in (polled or ()) for _, polled in self._polls], bool)[change]
        return np.where(stated, polled & ~cut_off, lively)


def _read_times(reads: Reads, port: int) -> Floats:
    """Between −inf and inf, so that every moment has one before it and one after."""
    return np.concatenate([[-np.inf], reads.time[(reads.port == port) & np.isfinite(reads.time)], [np.inf]])
