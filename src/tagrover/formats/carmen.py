"""CARMEN logs: FLASER and RLASER lines, or ROBOTLASER1 and ROBOTLASER2."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tagrover.errors import InputError
from tagrover.formats.poses import MAX_COORDINATE, Trajectory
from tagrover.formats.spool import Samples
from tagrover.formats.text import read_lines
from tagrover.formats.timeline import (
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
_KINDS = list(_LIDARS)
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
class _Survey:
    """What a first pass learns."""

    samples: Samples = field(default_factory=Samples)  # each scan's row, and its number among _KINDS
    below_edges: dict[str, Floats] = field(default_factory=lambda: defaultdict(lambda: np.zeros(len(_EDGES))))
    parameters: dict[str, float] = field(default_factory=dict)  # the numeric PARAMs
    from_slam: bool = False

    def rows(self, *kinds: str) -> Iterator[np.ndarray]:
        return (rows[np.isin(rows[:, 8], list(map(_KINDS.index, kinds)))] for rows in self.samples)

    def range_max(self, kind: str) -> float:
        """The stated one, or the start of the first band that holds more readings than lie beyond it."""
        from_start, beyond = (self.below_edges[kind][-1] - self.below_edges[kind][:-1]).reshape(-1, 2).T
        found = float(min(_NO_RETURN_BANDS[from_start - beyond > beyond, 0], default=_RANGE_MAX))
        return min(found, self.parameters.get(f"robot_{_LIDARS[kind]}_laser_max") or math.inf)


def open_carmen(path: Path, robot: Robot, problems: list[str]) -> Timeline:
    survey = _survey(path, problems)
    # Newer loggers write each scan in both forms.
    chosen = {_LIDARS[kind]: kind for kind in reversed(_KINDS) if kind in survey.below_edges}
    kinds, optics = [kind for _, kind in sorted(chosen.items())], {}
    laser_from_base = np.full((len(_KINDS), 3), np.nan)  # of the kinds whose poses were corrected
    for kind in kinds:
        some = np.concatenate([rows[:: 1 + len(rows) // 1024].copy() for rows in survey.rows(kind)])
        own_mount, corrected = _mount(some[:, :3], some[:, 3:6], _LIDARS[kind], survey.parameters)
        if corrected:
            laser_from_base[_KINDS.index(kind)], survey.from_slam = invert(own_mount), True
        lidar = lidar_named(robot.lidars, [_LIDARS[kind], kind], alone=len(kinds) == 1)
        stated = lidar if lidar and states_mount(lidar) else None
        sign = -1 if stated and stated.upside_down else 1
        optics[kind] = survey.range_max(kind), sign, stated.base_from_sensor if stated else own_mount
    sensed, logged = np.concatenate([rows[:, 6:8].copy() for rows in survey.rows(*kinds)]).T
    times = _times(sensed, logged, path, problems)

    def poses(on_map: bool) -> Iterator[tuple[Floats, Pose]]:
        end = 0
        for rows in survey.rows(*kinds):
            end, corrected = end + len(rows), compose(rows[:, :3], laser_from_base[rows[:, 8].astype(int)])
            yield (
                times[end - len(rows) : end],
                np.where(on_map & np.isfinite(corrected[:, :1]), corrected, rows[:, 3:6]),
            )

    def scans() -> Iterator[Scan]:
        for line in read_lines(path, [], errors="replace"):
            kind, _, rest = line.strip().partition(" ")
            if kind in optics and (sweep := _parse(kind, rest, path)):
                range_max, sign, base_from_lidar = optics[kind]
                range_max = min(range_max, sweep.range_max)
                angles = sign * sweep.angle_min, sign * sweep.angle_step
                yield Scan(clean_ranges(sweep.ranges, 0, range_max), *angles, range_max, base_from_lidar, _LIDARS[kind])

    sources = {"scans": ", ".join(kinds), "odometry": "the scans' odometry fields"}
    sources |= {"poses": "the scans' corrected poses"} if survey.from_slam else {}
    trusted = Trajectory(poses(on_map=True)) if survey.from_slam else None
    return Timeline.of_scans(times, scans, len(kinds), Trajectory(poses(on_map=False)), trusted, sources)


def _survey(path: Path, problems: list[str]) -> _Survey:
    survey, malformed = _Survey(), Counter[str]()
    for line in read_lines(path, problems, errors="replace"):
        kind, _, rest = line.strip().partition(" ")
        if kind in _LIDARS:
            if sweep := _parse(kind, rest, path):
                survey.samples.add(*sweep.row, _KINDS.index(kind))
                survey.below_edges[kind] += np.sort(sweep.ranges).searchsorted(_EDGES)
            else:
                malformed[kind] += 1
        elif kind == "PARAM":
            survey.parameters |= _parameter(rest)
        survey.from_slam |= kind in _SLAM_LINES
    for kind, count in malformed.items():
        note_skipped(problems, count, f"{kind} line(s)")
    if not survey.below_edges:
        cause = "every scan line is malformed" if malformed else "it has no FLASER or ROBOTLASER1 line"
        raise InputError(f"not a ROS bag or a usable CARMEN log: {cause}", path)
    return survey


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
