"""A drive, in whatever form it was recorded, as a stream of frames."""

import errno
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from tagrover.errors import InputError
from tagrover.formats.carmen import open_carmen
from tagrover.formats.reads import ReadFile
from tagrover.formats.robot import ROBOT_FILE, read_robot
from tagrover.formats.timeline import MAX_TIME, Timeline, overlap
from tagrover.formats.tum import open_tum
from tagrover.progress import Progress, silent
from tagrover.world import NO_READS, Frame, Reads, Robot

BAG_SUFFIXES = (".bag", ".db3", ".mcap", ".active", ".zstd")
_SHIFTED_CLOCK = 30.0  # reads that both start and end this many seconds later than the drive, or earlier, are suspect
_APART = 2e-6  # two times this far apart still differ when printed with six decimals


@dataclass(frozen=True)
class Drive:
    """`problems` says in plain sentences what was skipped, mended or assumed."""

    robot: Robot
    problems: list[str]
    timeline: Timeline
    read_file: ReadFile | None = None
    clock_offset: float = 0.0  # added to the read file's times; NaN if they cannot be put on the drive's clock

    @property
    def has_scans(self) -> bool:
        return self.timeline.has_scans

    @property
    def has_odometry(self) -> bool:
        return self.timeline.has_odometry

    @property
    def has_poses(self) -> bool:
        return self.timeline.has_poses

    @property
    def has_reads(self) -> bool:
        return self.timeline.has_reads if self.read_file is None else True

    def frames(self, progress: Progress = silent) -> Iterator[Frame]:
        """All the frames, from the start at each call. Reads outside the drive's span come in frames without poses."""
        frames = self.timeline.frames()
        if self.read_file is not None:
            chunks = (replace(chunk, time=chunk.time + self.clock_offset) for chunk in self.read_file)
            frames = _with_reads(frames, _ReadQueue(chunks))
        start, end = self.timeline.span or (self.read_file and self.read_file.span) or (0.0, 0.0)
        previous = -math.inf
        for number, frame in enumerate(frames):
            if frame.time < previous + _APART:
                frame = replace(frame, time=previous + _APART + math.ulp(previous))
            previous = frame.time
            if number % 64 == 0 and end > start:
                progress("Replaying the drive", min(max((frame.time - start) / (end - start), 0.0), 1.0))
            yield frame
        progress("Replaying the drive", 1.0)


def open_drive(
    path: str | PathLike[str] | None,
    *,
    robot: Robot | str | PathLike[str] | None = None,
    reads: str | PathLike[str] | None = None,
    scan_topics: Sequence[str] | None = None,
    odom_topic: str | None = None,
    clock_offset: float | None = None,
    progress: Progress = silent,
) -> Drive:
    """Open a ROS bag, a CARMEN log or a folder of plain files, a reader's export, or one of each.

    `reads` takes the place of the drive's own reads, and `clock_offset` is the seconds to add to its times.
    """
    if path is None and reads is None:
        raise InputError("needs a drive, or a reader's export as --reads")
    if clock_offset is not None and not abs(clock_offset) < MAX_TIME:
        raise InputError("needs a number of seconds", place="--clock-offset")
    if path is not None and reads is None and is_table(Path(path)):
        path, reads = None, path
    robot = read_robot(robot) if isinstance(robot, str | PathLike) else robot
    problems: list[str] = []
    timeline = Timeline()
    if path is not None:
        path = Path(path)
        if not path.exists():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
        path = _folder_if_metadata(path)
        if robot is None and (own := own_robot_file(path)).is_file():
            robot = read_robot(own)
        timeline = _open_timeline(path, robot or Robot(), scan_topics, odom_topic, problems, progress)
        reads = reads or (None if timeline.has_reads else _plain_file(path, "reads.csv"))
        if timeline.span is None and reads is None:
            raise InputError("holds no ROS bag, CARMEN log, reads.csv, odometry.tum or poses.tum", path)
    if reads is None:
        return Drive(robot or Robot(), problems, timeline)
    read_file = ReadFile(reads)
    problems += read_file.problems
    if doubt := _clock_doubt(read_file, timeline.span, clock_offset):
        problems.append(f"The reads in {read_file.path.name} are counted but given no position: {doubt}.")
    return Drive(robot or Robot(), problems, timeline, read_file, math.nan if doubt else clock_offset or 0.0)


def own_robot_file(drive: Path) -> Path:
    """Where a drive keeps its robot file, if it has one."""
    return (drive if drive.is_dir() else drive.parent) / ROBOT_FILE


def _open_timeline(
    path: Path,
    robot: Robot,
    scan_topics: Sequence[str] | None,
    odom_topic: str | None,
    problems: list[str],
    progress: Progress,
) -> Timeline:
    files = sorted(entry for entry in path.iterdir() if entry.is_file()) if path.is_dir() else [path]
    odometry, poses = (
        open_tum(file, problems) if (file := _plain_file(path, name)) else None
        for name in ("odometry.tum", "poses.tum")
    )
    sources = {name: f"{name}.tum" for name, found in [("odometry", odometry), ("poses", poses)] if found}
    if bags := find_bag(path):
        from tagrover.formats.bag import open_bag
        from tagrover.formats.bag_files import BagFiles

        timeline = open_bag(BagFiles(path, bags), robot, scan_topics, odom_topic, problems, progress)
    elif scan_topics or odom_topic:
        raise InputError("is not a ROS bag, so it has no topics to choose from", path)
    elif logs := [file for file in files if file == path or (not sources and _is_log(file))]:
        if len(logs) > 1:
            raise InputError(f"holds several logs; name one of: {', '.join(log.name for log in logs)}", path)
        timeline = open_carmen(logs[0], robot, problems)
    else:
        if odometry and poses and not overlap(odometry.span, poses.span):
            raise InputError("odometry.tum and poses.tum have no time in common", path)
        return Timeline.of_poses(odometry, poses, sources)
    return timeline.with_poses(odometry, poses, sources, path) if sources else timeline


def find_bag(path: Path) -> list[Path]:
    """The files of the bag that is at `path`, or in the one folder just below it; none if there is no bag."""
    path = _folder_if_metadata(path)
    if not path.is_dir():
        return [path] if path.suffix.lower() in BAG_SUFFIXES else []
    folders = [path, *sorted(entry for entry in path.iterdir() if entry.is_dir() and not entry.name.startswith("."))]
    found = [[file for file in sorted(folder.glob("*")) if file.suffix.lower() in BAG_SUFFIXES] for folder in folders]
    bags = [files for files in found if files]
    if len(bags) > 1 and not (path / "metadata.yaml").exists():
        names = [file.name for file in found[0]] + [files[0].parent.name for files in found[1:] if files]
        raise InputError(f"holds several bags; name one of: {', '.join(names)}", path)
    return bags[0] if bags else []


def _folder_if_metadata(path: Path) -> Path:
    return path.parent if path.name == "metadata.yaml" else path


def is_table(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith((".csv", ".tsv", ".xlsx")) and not path.is_dir()


def _is_log(file: Path) -> bool:
    return file.name.lower().removesuffix(".gz").endswith((".clf", "drive.log"))


def _plain_file(folder: Path, name: str) -> Path | None:
    if not folder.is_dir():
        return None
    found = sorted(file for file in folder.iterdir() if file.name.lower() in (name, f"{name}.gz"))
    if len(found) > 1:
        raise InputError(f"holds both {found[0].name} and {found[1].name}; keep one", folder)
    return found[0] if found else None


def _clock_doubt(reads: ReadFile, span: tuple[float, float] | None, offset: float | None) -> str | None:
    """Why the reads' times cannot be trusted to be on the drive's clock."""
    if span is None or not len(reads):
        return None
    if reads.span is None:
        return "the file has no time column"
    if reads.whole_minutes and len(reads) > 10:
        return "their times are whole minutes, as after a spreadsheet has saved them"
    first, last = (time + (offset or 0.0) for time in reads.span)
    late_start, late_end = first - span[0], last - span[1]
    side = "later" if late_start > 0 else "earlier"
    advice = "give the seconds to add to the reader's clock as --clock-offset"
    if first > span[1] or last < span[0]:
        return f"they start {abs(late_start):,.0f} s {side} than the drive and share no time with it; {advice}"
    if offset is None and (min(late_start, late_end) > _SHIFTED_CLOCK or max(late_start, late_end) < -_SHIFTED_CLOCK):
        shift = f"they start {abs(late_start):,.0f} s and end {abs(late_end):,.0f} s {side} than the drive"
        return f"{shift}, so the clocks may differ; {advice} (0 if it is right)"
    return None


class _ReadQueue:
    """Hands out reads in time order. Those without a time come last."""

    def __init__(self, chunks: Iterable[Reads]) -> None:
        self._chunks = iter(chunks)
        self._chunk, self._at = next(self._chunks, NO_READS), 0

    def __bool__(self) -> bool:
        return self._at < len(self._chunk)

    @property
    def next_time(self) -> float:
        return float(self._chunk.time[self._at]) if self else math.nan

    def until(self, time: float) -> Reads:
        parts = []
        while self.next_time <= time:
            parts.append(self._take(int(self._chunk.time.searchsorted(time, "right"))))
        return Reads.join(parts)

    def rest_of_chunk(self) -> Reads:
        return self._take(len(self._chunk))

    def _take(self, end: int) -> Reads:
        taken, self._at = self._chunk[self._at : end], end
        if not self:
            self._chunk, self._at = next(self._chunks, NO_READS), 0
        return taken


def _with_reads(frames: Iterable[Frame], queue: _ReadQueue) -> Iterator[Frame]:
    def without_poses(before: float) -> Iterator[Frame]:
        while queue.next_time < before:
            reads = queue.until(min(queue.next_time + 1.0, math.nextafter(before, -math.inf)))
            yield Frame(float(reads.time[-1]), reads=reads)

    time = None
    for frame in frames:
        if time is None:
            yield from without_poses(frame.time)
        time = frame.time
        yield replace(frame, reads=queue.until(time), polled=None)
    yield from without_poses(math.inf)
    while queue:
        yield Frame(time or 0.0, reads=queue.rest_of_chunk())
