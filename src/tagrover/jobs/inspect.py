"""`inspect`: what a file holds, and what is wrong with it."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path

import numpy as np

from tagrover.errors import InputError, printable
from tagrover.formats.drive import Drive, find_bag, is_table, open_drive
from tagrover.formats.map_server import read_map
from tagrover.formats.robot import read_robot
from tagrover.formats.table import EPC_HEADINGS, read_chunks
from tagrover.formats.tags import read_tags
from tagrover.formats.tum import read_tum
from tagrover.geometry import Floats
from tagrover.progress import Progress, silent
from tagrover.world import Frame, Reads, Scan

_JUMP_M, _JUMP_SPEED = 2.0, 5.0  # an odometry step longer and faster than this is no robot's
_SILENCE_S = 10.0


@dataclass(frozen=True)
class Description:
    """`facts` are labelled values in reading order, and `problems` are plain sentences."""

    path: Path
    kind: str  # drive, reads, map, tags, robot or trajectory
    facts: dict[str, str | int] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        width = max(map(len, self.facts), default=0)
        lines = [f"{self.path}: {self.kind}"]
        lines += [
            f"  {label:{width}}  {f'{value:,}' if isinstance(value, int) else value}"
            for label, value in self.facts.items()
        ]
        lines += ["Problems:" if self.problems else "No problem found.", *(f"  {each}" for each in self.problems)]
        return "\n".join(map(printable, lines))


def inspect(
    path: str | PathLike[str],
    *,
    robot: str | PathLike[str] | None = None,
    reads: str | PathLike[str] | None = None,
    scan_topics: Sequence[str] | None = None,
    odom_topic: str | None = None,
    clock_offset: float | None = None,
    progress: Progress = silent,
) -> Description:
    """Describe a drive, a reader's export, a map, a tags file, a robot file or a TUM trajectory.

    A bag that needs a choice or a mount is described by its topics, with what it needs among the problems.
    """
    path = Path(path)
    name = "" if path.is_dir() else path.name.lower().removesuffix(".gz")
    if name.endswith((".yaml", ".yml", ".pgm", ".png")) and name != "metadata.yaml":
        return _describe_map(path)
    if name.endswith(".toml"):
        return _describe_robot(path)
    if name.endswith(".tum"):
        return _describe_trajectory(path)
    if is_table(path) and "x" in next(read_chunks(path, {"epc": EPC_HEADINGS, "x": ("pos x",)}, ["epc"], problems=[])):
        return _describe_tags(path)
    description = Description(path, "reads" if is_table(path) else "drive")
    body, topics = read_robot(robot) if robot else None, _topics(path)
    try:
        drive = open_drive(
            path,
            robot=body,
            reads=reads,
            scan_topics=scan_topics,
            odom_topic=odom_topic,
            clock_offset=clock_offset,
            progress=progress,
        )
    except InputError as error:
        if not topics:
            raise
        description.problems.append(f"It cannot be used as it is: {error}.")
    else:
        description.problems.extend(drive.problems)
        _describe_frames(drive, drive.frames(progress), description)
    description.facts.update(topics)
    return description


def _topics(path: Path) -> dict[str, str]:
    if not (files := find_bag(path)):
        return {}
    from tagrover.formats.bag_files import BagFiles

    bag = BagFiles(path, files)
    counts = Counter(topic for topic, _, _ in bag.messages(lambda _: True))
    return {f"Topic {topic.name}": f"{counts[topic]:,} × {topic.kind}" for topic in sorted(bag.topics)}


@dataclass
class _LidarTally:
    first: Scan
    scans: int = 0
    blank: int = 0
    beams: int = 0
    returns: int = 0
    sizes: set[int] = field(default_factory=set)

    def add(self, scan: Scan) -> None:
        returns = int(np.count_nonzero(np.isfinite(scan.ranges)))
        self.scans, self.blank = self.scans + 1, self.blank + (returns == 0)
        self.beams, self.returns = self.beams + len(scan.ranges), self.returns + returns
        self.sizes.add(len(scan.ranges))

    def __str__(self) -> str:
        scan, sizes = self.first, " to ".join(map(str, sorted({min(self.sizes), max(self.sizes)})))
        (x, y, yaw), field_deg = scan.base_from_lidar, math.degrees(abs(scan.angle_step) * len(scan.ranges))
        return (
            f"{self.scans:,} scans of {sizes} beams over {field_deg:.0f}°, to {scan.range_max:.4g} m; "
            f"{self.returns / max(self.beams, 1):.0%} return; mounted at ({x:.3f}, {y:.3f}) m, {math.degrees(yaw):.0f}°"
            + (", clockwise" if scan.angle_step < 0 else "")
        )


@dataclass
class _PathTally:
    length: float = 0.0
    jumps: int = 0
    first: Sequence[float] | None = None
    last: Sequence[float] | None = None

    def add(self, time: float, pose: Floats | None) -> None:
        if pose is None:
            return
        now = time, *pose.tolist()
        if self.last is not None:
            step = math.dist(now[1:3], self.last[1:3])
            self.jumps += step > max(_JUMP_M, _JUMP_SPEED * (time - self.last[0]))
            self.length += step
        self.first, self.last = self.first or now, now

    def __str__(self) -> str:
        start = ",".join(f"{value:.3f}" for value in self.first[1:]) if self.first else "nowhere"
        return f"{self.length:,.1f} m, starting at {start}"


@dataclass
class _ReadTally:
    ports: Counter[int] = field(default_factory=Counter)
    tags: int = 0
    outside: int = 0
    given: list[str] = field(default_factory=list)

    def add(self, reads: Reads, placed: bool) -> None:
        self.ports.update(reads.port.tolist())
        self.tags, self.outside = max(self.tags, len(reads.epcs)), self.outside + len(reads) * (not placed)
        columns: dict[str, Floats] = {"time": reads.time, "RSSI": reads.rssi_dbm, "phase": reads.phase}
        for name, column in (columns | {"frequency": reads.frequency_mhz}).items():
            if name not in self.given and np.isfinite(column).any():
                self.given.append(name)


def _describe_frames(drive: Drive, frames: Iterable[Frame], description: Description) -> None:
    lidars: dict[str, _LidarTally] = {}
    odometry, poses, reads = _PathTally(), _PathTally(), _ReadTally()
    count, previous, silence = 0, math.inf, 0.0
    for frame in frames:
        for scan in frame.scans:
            lidars.setdefault(scan.lidar, _LidarTally(scan)).add(scan)
        odometry.add(frame.time, frame.odom_from_base)
        poses.add(frame.time, frame.map_from_base)
        placed = bool(frame.scans) or frame.odom_from_base is not None or frame.map_from_base is not None
        if placed:
            count, previous, silence = count + 1, frame.time, max(silence, frame.time - previous)
        if len(frame.reads):
            reads.add(frame.reads, placed)
    facts, problems, sources = description.facts, description.problems, drive.timeline.sources
    if drive.timeline.span:
        facts |= {"Time": _span(*drive.timeline.span), "Frames": count}
        facts |= {f"Lidar {name}": str(tally) for name, tally in lidars.items()}
        facts["Odometry"] = f"{odometry} ({sources['odometry']})" if drive.has_odometry else "none"
        facts["Poses on the map"] = f"{poses} ({sources['poses']})" if drive.has_poses else "none"
    problems += [f"{tally.blank:,} scan(s) of {name} have no return." for name, tally in lidars.items() if tally.blank]
    if odometry.jumps:
        problems.append(f"The odometry jumps {odometry.jumps:,} time(s), by more than {_JUMP_M:g} m.")
    if silence > _SILENCE_S:
        problems.append(f"The longest gap between frames is {silence:,.0f} s.")
    _describe_reads(drive, reads, description)


def _describe_reads(drive: Drive, reads: _ReadTally, description: Description) -> None:
    facts, problems = description.facts, description.problems
    facts["Reads"] = reads.ports.total()
    if not reads.ports:
        return
    facts["Tags"] = reads.tags
    if drive.read_file and drive.read_file.span:
        facts["Time of reads"] = _span(*drive.read_file.span)
    facts["Reads by port"] = ", ".join(f"{port or 'unknown'}: {n:,}" for port, n in sorted(reads.ports.items()))
    facts["Reads give"] = ", ".join(["EPC", *reads.given])
    if drive.timeline.span:
        facts["Reads outside the drive"] = reads.outside
        if unknown := sorted(set(reads.ports) - {0} - {antenna.port for antenna in drive.robot.antennas}):
            ports = ", ".join(map(str, unknown))
            problems.append(f"No antenna is known for port(s) {ports}; placing tags needs each in the --robot file.")


def _span(first: float, last: float) -> str:
    start = f"{datetime.fromtimestamp(first, UTC):%Y-%m-%d %H:%M:%S} UTC" if first > 1e8 else f"{first:,.3f} s"
    return f"{last - first:,.1f} s from {start}"


def _describe_map(path: Path) -> Description:
    grid = read_map(path)
    (rows, columns), free, occupied = grid.cells.shape, np.count_nonzero(grid.free), np.count_nonzero(grid.occupied)
    x, y, yaw = grid.map_from_grid
    facts: dict[str, str | int] = {
        "Size": f"{columns * grid.resolution:.1f} × {rows * grid.resolution:.1f} m",
        "Cells": f"{columns:,} × {rows:,}, of {grid.resolution:g} m",
        "Origin": f"({x:g}, {y:g}) m, {math.degrees(yaw):g}°",
        "Free": f"{free / grid.cells.size:.1%} ({free * grid.resolution**2:,.0f} m²)",
        "Occupied": f"{occupied / grid.cells.size:.1%}",
        "Unknown or in between": f"{1 - (free + occupied) / grid.cells.size:.1%}",
    }
    advice = "check negate, occupied_thresh and free_thresh"
    problems = [f"No cell is {name}; {advice}." for name, n in [("free", free), ("occupied", occupied)] if not n]
    return Description(path, "map", facts, problems)


def _describe_tags(path: Path) -> Description:
    tags = read_tags(path)
    facts: dict[str, str | int] = {"Tags": len(tags)}
    for name, values in zip("xyz", tags.position.T, strict=True):
        known = values[~np.isnan(values)]
        facts[name] = f"{known.min():g} to {known.max():g} m" if len(known) else "not given"
    facts["Tags with a yaw"] = int(np.count_nonzero(~np.isnan(tags.yaw)))
    too_high = (np.abs(tags.position[:, 2]) > 30).any()
    return Description(
        path, "tags", facts, ["Some heights are above 30 m; for other units, head z as z_cm or z_mm."] * int(too_high)
    )


def _describe_robot(path: Path) -> Description:
    robot = read_robot(path)
    facts: dict[str, str | int] = {
        "Body": f"{robot.drive}, {robot.radius:g} m in radius, up to {robot.speed_max:g} m/s"
    }
    facts |= {f"Lidar {each.name}": f"({each.x:g}, {each.y:g}) m, {each.yaw_deg:g}°" for each in robot.lidars}
    facts |= {
        f"Antenna {each.port}": f"({each.x:g}, {each.y:g}, {each.z:g}) m, {each.yaw_deg:g}°" for each in robot.antennas
    }
    return Description(
        path, "robot", facts, [] if robot.antennas else ["It has no [[antenna]], which placing tags needs."]
    )


def _describe_trajectory(path: Path) -> Description:
    problems: list[str] = []
    times, poses = read_tum(path, problems)
    tally = _PathTally()
    for time, pose in zip(times, poses, strict=True):
        tally.add(time, pose)
    return Description(
        path, "trajectory", {"Time": _span(times[0], times[-1]), "Poses": len(times), "Path": str(tally)}, problems
    )
