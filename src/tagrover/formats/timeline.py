"""What all recordings share: mending stamps, screening scans, and lining them up as frames."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, repeat
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tagrover.errors import InputError
from tagrover.formats.poses import Trajectory
from tagrover.geometry import Floats, Mask, between, compose
from tagrover.world import Frame, Lidar, Scan

MAX_BEAMS = 20_000
MAX_TIME = 1e11  # in seconds; a date in milliseconds is larger
TICK = 1e-4  # how far apart mended stamps stand
CLOCK_STEP = 5.0  # stamps that disagree by more than this many seconds come from different clocks
_WEEKS = 1e6
_BATCH = 512  # frames that get their poses at once


@dataclass(frozen=True)
class Timeline:
    """A recording's frames, which can be gone through any number of times, and what they hold."""

    frames: Callable[[], Iterator[Frame]] = lambda: iter(())
    span: tuple[float, float] | None = None  # the first and last frames' times
    has_scans: bool = False
    has_odometry: bool = False
    has_poses: bool = False
    has_reads: bool = False
    sources: dict[str, str] = field(default_factory=dict)  # where each part comes from, in words

    @classmethod
    def of_poses(cls, odometry: Trajectory | None, poses: Trajectory | None, sources: dict[str, str]) -> "Timeline":
        """One frame for each sample of the odometry, and for each trusted pose outside the odometry's span."""
        if (lead := odometry or poses) is None:
            return cls(sources=sources)
        (first, last), others = lead.span, poses or lead

        def times() -> Iterator[Floats]:
            yield from (times[times < first] for times, _ in others)
            yield from (times for times, _ in lead)
            yield from (times[times > last] for times, _ in others)

        return cls(
            lambda: _frames(times(), odometry, poses),
            (min(first, others.span[0]), max(last, others.span[1])),
            has_odometry=odometry is not None,
            has_poses=poses is not None,
            sources=sources,
        )

    @classmethod
    def of_scans(
        cls,
        times: Floats,
        scans: Callable[[], Iterable[Scan]],
        lidars: int,
        odometry: Trajectory | None,
        poses: Trajectory | None,
        sources: dict[str, str],
    ) -> "Timeline":
        """One frame for each round of scans. `times` are those of `scans()`, in the same order."""

        def frames() -> Iterator[Frame]:
            posed = _frames(np.split(times, range(_BATCH, len(times), _BATCH)), odometry, poses)
            alone = (
                Frame(frame.time, frame.odom_from_base, frame.map_from_base, (scan,))
                for frame, scan in zip(posed, scans(), strict=False)
            )
            return _share_frames(alone, lidars)

        span = float(times.min()), float(times.max())
        return cls(frames, span, True, odometry is not None, poses is not None, sources=sources)

    def with_poses(
        self, odometry: Trajectory | None, poses: Trajectory | None, sources: dict[str, str], path: Path
    ) -> "Timeline":
        """These frames, with poses from files beside the recording in place of its own."""
        pairs = ("odom_from_base", odometry), ("map_from_base", poses)
        given = {name: trajectory for name, trajectory in pairs if trajectory}
        if not all(self.span and overlap(self.span, trajectory.span) for trajectory in given.values()):
            raise InputError(f"{' or '.join(sources.values())} has no time in common with the recording", path)

        def frames() -> Iterator[Frame]:
            own = self.frames()
            while batch := list(islice(own, _BATCH)):
                columns = (trajectory.at(np.array([frame.time for frame in batch])) for trajectory in given.values())
                for frame, *values in zip(batch, *columns, strict=True):
                    yield replace(frame, **dict(zip(given, values, strict=True)))

        has = {"has_odometry": self.has_odometry or bool(odometry), "has_poses": self.has_poses or bool(poses)}
        return replace(self, frames=frames, sources=self.sources | sources, **has)  # type: ignore[arg-type]


def overlap(span: tuple[float, float], other: tuple[float, float]) -> bool:
    return span[0] <= other[1] and other[0] <= span[1]


def are_steady(stamps: Floats) -> bool:
    steps = np.diff(stamps)
    return bool(((steps > 0) & (steps < _WEEKS)).all())


def steady_times(stamps: Floats) -> Floats:
    """Times that increase strictly, in the order given. A stamp is kept wherever it can be.

    A stray stamp is put between its neighbours. After a small step back, time creeps until the clock has caught up;
    after a large one, the rest of the recording follows on.
    """
    stamps = np.where(np.abs(stamps) < MAX_TIME, stamps, 0.0)
    if are_steady(stamps):
        return stamps
    steps = np.diff(stamps)
    if np.count_nonzero(steps > 0) <= len(steps) / 4:  # unset, or rounded beyond use
        return stamps[0] + 0.1 * np.arange(len(stamps))
    period = float(np.median(steps[steps > 0]))
    kept = ~_are_stray(stamps)
    if kept.any():
        index, known = np.arange(len(stamps)), np.flatnonzero(kept)
        stamps = np.interp(index, known, stamps[kept]) + period * (index - index.clip(known[0], known[-1]))
    steps = np.diff(stamps, prepend=stamps[0])
    times = stamps + np.cumsum(np.where(steps < -CLOCK_STEP, period - steps, 0.0))
    for i in range(1, len(times)):
        if times[i] <= times[i - 1]:
            times[i] = times[i - 1] + TICK
    return times


def _are_stray(stamps: Floats) -> Mask:
    """Stamps weeks away from most of their neighbours, and lone ones that leap out of line and back."""
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(stamps, 3, mode="reflect"), 7)
    usual = np.median(windows, axis=1) if np.ptp(stamps) > _WEEKS else stamps
    stray = np.abs(stamps - usual) > _WEEKS
    out, back = np.diff(stamps[:-1]), np.diff(stamps[1:])
    stray[1:-1] |= (out * back < 0) & (out + back > 0) & (np.minimum(np.abs(out), np.abs(back)) > CLOCK_STEP)
    return stray


def check_beams(beams: int, path: Path) -> None:
    if beams > MAX_BEAMS:
        raise InputError(f"a scan has {beams:,} beams; the limit is {MAX_BEAMS:,}", path)


def clean_ranges(ranges: Floats, range_min: float, range_max: float) -> NDArray[np.float32]:
    """Distances, with `inf` for no return and NaN for no information."""
    with np.errstate(all="ignore"):
        ranges = ranges.astype(np.float32)
        ranges[ranges >= range_max] = np.inf
        ranges[(ranges <= 0) | (ranges < range_min)] = np.nan
    return ranges


def lidar_named(lidars: Sequence[Lidar], names: Iterable[str], alone: bool) -> Lidar | None:
    """The robot file's entry for a recorded lidar. Where each side has just one, it needs no name."""
    names = {name.strip("/") for name in names}
    named = [lidar for lidar in lidars if lidar.name.strip("/") in names]
    if not named and alone and len(lidars) == 1:
        return lidars[0]
    return named[0] if named else None


def states_mount(lidar: Lidar) -> bool:
    """Whether the robot file says where the lidar is, and so overrides the recording."""
    return bool(lidar.model_fields_set & {"x", "y", "yaw_deg", "upside_down"})


def note_skipped(problems: list[str], count: int | np.integer, what: str) -> None:
    if count:
        problems.append(f"Skipped {count:,} malformed {what}.")


def _frames(times: Iterable[Floats], *trajectories: Trajectory | None) -> Iterator[Frame]:
    for chunk in filter(len, times):
        poses = (each.at(chunk) if each else repeat(None) for each in trajectories)
        yield from map(Frame, chunk.tolist(), *poses)


def _share_frames(frames: Iterable[Frame], lidars: int) -> Iterator[Frame]:
    """Join frames of one scan each. A round ends once it has every lidar, or when one comes again."""
    waiting: dict[str, Frame] = {}
    for frame in frames:
        if frame.scans[0].lidar in waiting:
            yield join_round(waiting)
        waiting[frame.scans[0].lidar] = frame
        if len(waiting) == lidars:
            yield join_round(waiting)
    if waiting:
        yield join_round(waiting)


def join_round(waiting: dict[str, Frame]) -> Frame:
    """Empty `waiting` into one frame, at the time of its latest scan."""
    frames = [waiting.pop(name) for name in sorted(waiting)]
    latest = max(frames, key=lambda frame: frame.time)
    if len(frames) == 1:
        return latest
    return replace(latest, scans=tuple(_moved(frame, latest) for frame in frames))


def _moved(frame: Frame, latest: Frame) -> Scan:
    scan = frame.scans[0]
    if frame is latest or frame.odom_from_base is None or latest.odom_from_base is None:
        return scan
    latest_from_base = between(latest.odom_from_base, frame.odom_from_base)
    return replace(scan, base_from_lidar=compose(latest_from_base, scan.base_from_lidar))
