"""CARMEN logs: FLASER and RLASER lines, or ROBOTLASER1 and ROBOTLASER2."""

import math
from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tagrover.errors import InputError
from tagrover.formats.text import read_lines
from tagrover.formats.timeline import (
    MAX_COORDINATE,
    Timeline,
    check_beams,
    clean_ranges,
    lidar_named,
    note_skipped,
    states_mount,
    steady_times,
)
from tagrover.geometry import Floats, Pose, between, compose, invert, wrap_angle
from tagrover.world import Robot, Scan

_LIDARS = {"ROBOTLASER1": "front", "ROBOTLASER2": "rear", "FLASER": "front", "RLASER": "rear"}
_SLAM_LINES = {"NEFF", "VERTEX", "VERTEX2", "VERTEX_SE2"}  # written by GMapping, TORO and g2o
# A SICK scanner reports "no return" as one of the top codes of its range mode.
_NO_RETURN_BANDS = np.array([(8.18, 8.2), (32.75, 32.78), (50.9, 51.2)])
_EDGES = np.append(_NO_RETURN_BANDS, np.inf)
_RANGE_MAX = 80.0


class _Sweep(NamedTuple):
    ranges: Floats
    angle_min: float
    angle_step: float
    range_max: float
    row: list[float]  # the laser's pose, the robot's pose, the sensor's stamp and the logger's


@dataclass
class _Laser:
    """What a first pass learns of one kind of line."""

    rows: array = field(default_factory=lambda: array("d"))
    lines: array = field(default_factory=lambda: array("q"))
    below_edges: Floats = field(default_factory=lambda: np.zeros(len(_EDGES)))

    def add(self, number: int, sweep: _Sweep) -> None:
        self.rows.extend(sweep.row)
        self.lines.append(number)
        self.below_edges += np.sort(sweep.ranges).searchsorted(_EDGES)

    @property
    def range_max(self) -> float:
        """The start of the first band that holds more readings than lie beyond it."""
        from_start, beyond = (self.below_edges[-1] - self.below_edges[:-1]).reshape(-1, 2).T
        return float(min(_NO_RETURN_BANDS[from_start - beyond > beyond, 0], default=_RANGE_MAX))


def open_carmen(path: Path, robot: Robot, problems: list[str]) -> Timeline:
    lasers, parameters, from_slam = _survey(path, problems)
    columns, optics = [], {}
    for kind, laser in lasers.items():
        name, rows = _LIDARS[kind], np.asarray(laser.rows).reshape(-1, 8)
        own_mount, corrected = _mount(rows[:, :3], rows[:, 3:6], name, parameters)
        poses = compose(rows[:, :3], invert(own_mount)) if corrected else rows[:, 3:6]
        from_slam |= corrected
        lidar = lidar_named(robot.lidars, [name, kind], alone=len(lasers) == 1)
        stated = lidar if lidar and states_mount(lidar) else None
        range_max = min(laser.range_max, parameters.get(f"robot_{name}_laser_max") or math.inf)
        sign = -1 if stated and stated.upside_down else 1
        optics[kind] = range_max, sign, stated.base_from_sensor if stated else own_mount
        columns.append(np.column_stack([laser.lines, rows[:, 6:], rows[:, 3:6], poses]))
    table = np.concatenate(columns)
    table = table[np.argsort(table[:, 0])]
    times = _times(table[:, 1], table[:, 2], path, problems)

    def scans() -> Iterator[Scan]:
        for line in read_lines(path, [], errors="replace"):
            kind, _, rest = line.strip().partition(" ")
            if kind in optics and (sweep := _parse(kind, rest, path)):
                range_max, sign, base_from_lidar = optics[kind]
                range_max = min(range_max, sweep.range_max)
                angles = sign * sweep.angle_min, sign * sweep.angle_step
                yield Scan(clean_ranges(sweep.ranges, 0, range_max), *angles, range_max, base_from_lidar, _LIDARS[kind])

    sources = {"scans": ", ".join(lasers), "odometry": "the scans' odometry fields"}
    sources |= {"poses": "the scans' corrected poses"} if from_slam else {}
    trusted = (times, table[:, 6:]) if from_slam else None
    return Timeline.of_scans(times, scans, len(lasers), (times, table[:, 3:6]), trusted, sources)


def _survey(path: Path, problems: list[str]) -> tuple[dict[str, _Laser], dict[str, float], bool]:
    """The kinds of scan line to use, the numeric PARAMs, and whether a SLAM program wrote the log."""
    lasers: dict[str, _Laser] = {}
    malformed: Counter[str] = Counter()
    parameters: dict[str, float] = {}
    from_slam = False
    for number, line in enumerate(read_lines(path, problems, errors="replace"), 1):
        kind, _, rest = line.strip().partition(" ")
        if kind in _LIDARS:
            if sweep := _parse(kind, rest, path):
                (lasers.get(kind) or lasers.setdefault(kind, _Laser())).add(number, sweep)
            else:
                malformed[kind] += 1
        elif kind == "PARAM":
            parameters |= _parameter(rest)
        from_slam |= kind in _SLAM_LINES
    for kind, count in malformed.items():
        note_skipped(problems, count, f"{kind} line(s)")
    if not lasers:
        cause = "every scan line is malformed" if malformed else "it has no FLASER or ROBOTLASER1 line"
        raise InputError(f"not a ROS bag or a usable CARMEN log: {cause}", path)
    # Newer loggers write each scan in both forms.
    chosen = {_LIDARS[kind]: kind for kind in reversed(_LIDARS) if kind in lasers}
    return {kind: lasers[kind] for _, kind in sorted(chosen.items())}, parameters, from_slam


def _parameter(text: str) -> dict[str, float]:
    try:
        name, value = text.split()[:2]
        return {name: float(value)} if abs(float(value)) < 1000 else {}
    except ValueError:
        return {}


def _parse(kind: str, text: str, path: Path) -> _Sweep | None:
    """A scan line after its first word, or None if it is malformed."""
    try:
        numbers, stamp, _, logged = text.rsplit(None, 3)
        values, stamps = np.fromstring(numbers, sep=" "), [float(stamp), float(logged)]
        if kind.startswith("ROBOT"):
            _, angle_min, _, step, range_max, _, _, beams = values[:8].tolist()
            ranges, rest = values[8 : 8 + int(beams)], values[8 + int(beams) :]
            poses = rest[1 + int(rest[0]) :][:6] if len(rest) - int(rest[0]) >= 11 else rest[:0]
        else:
            beams, ranges, poses = float(values[0]), values[1:-6], values[-6:]
            angle_min, step, range_max = -math.pi / 2, math.pi / max(beams - beams % 2, 1), math.inf
    except (ValueError, IndexError, OverflowError):
        return None
    row = poses.tolist()
    whole = len(ranges) == beams > 0 and len(row) == 6 and all(abs(value) < MAX_COORDINATE for value in row)
    if not (whole and range_max > 0 and abs(angle_min) < 7 and 0 < abs(step) < 7):
        return None
    check_beams(len(ranges), path)
    return _Sweep(ranges, angle_min, step, range_max, row + stamps)


def _mount(laser: Pose, odometry: Pose, name: str, parameters: dict[str, float]) -> tuple[Pose, bool]:
    """`base_from_lidar`, and whether the laser's poses were corrected: raw ones ride rigidly on the odometry."""
    offsets = between(odometry, laser)
    offsets[:, 2] = offsets[0, 2] + wrap_angle(offsets[:, 2] - offsets[0, 2])
    usual = np.median(offsets, axis=0)
    rigid = np.median(np.abs(offsets - usual).max(axis=1)) < 0.01 and np.hypot(*usual[:2]) < 2
    if rigid and np.abs(usual).max() > 0.001:
        return usual, False
    offset = parameters.get(f"robot_{name}laser_offset", 0.0)
    return np.array([offset, 0.0, 0.0] if name == "front" else [-abs(offset), 0.0, math.pi]), not rigid


def _times(sensed: Floats, logged: Floats, path: Path, problems: list[str]) -> Floats:
    """The sensor's stamps, unless printing rounded them so far that the logger's, which start near 0, tell more."""
    with np.errstate(invalid="ignore"):
        rounded = np.count_nonzero(np.diff(sensed) > 0) < np.count_nonzero(np.diff(logged) > 0) / 2
        stamps = sensed[0] + logged - logged[0] if rounded else sensed
    times = steady_times(stamps)
    if mended := np.count_nonzero(times != sensed):
        problems.append(f"Mended {mended:,} unset, rounded or backward stamp(s) in {path.name}; file order rules.")
    return times
