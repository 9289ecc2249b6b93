"""A teacher's drive, kept as what the robot sensed and was told, so that it serves a model of any preset."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np

from tagrover.errors import InputError
from tagrover.formats.arrays import read_arrays
from tagrover.geometry import Floats, Ints, Mask, Pose
from tagrover.learning.cache import whole_file
from tagrover.world import Command, EpcIndex, Estimate, Frame, Reads, Robot, Scan, State

VERSION = 1
EPISODES = "episodes"  # the folder within a run of `demonstrate`
_SCAN_EVERY_S = 0.095  # the map builders take fewer still
_NO_COVARIANCE = np.zeros((3, 3))


@dataclass(frozen=True, eq=False)
class Demonstration:
    """Columns with a row for each step, for each scan, and for each read."""

    robot: Robot
    time: Floats
    map_from_base: Pose  # as the robot believed
    tracking: Mask
    listening: Mask
    command: Floats  # linear and angular; NaN where the teacher was not driving
    scan_step: Ints
    scan_geometry: Floats  # beams, angle_min, angle_step, range_max and base_from_lidar
    ranges: Floats  # of all scans, end to end
    read_step: Ints
    read_tag: Ints  # numbered in order of first sight
    read_port: Ints

    def __len__(self) -> int:
        return len(self.time)

    def replay(self) -> Iterator[tuple[Frame, Estimate]]:
        """The steps, as a policy would meet them."""
        epcs = EpcIndex(map(str, range(self.read_tag.max(initial=-1) + 1)))
        reads = Reads.of(epcs, self.read_tag, port=self.read_port)
        sweeps = np.split(self.ranges.astype(np.float32), self.scan_geometry[:-1, 0].astype(int).cumsum())
        scans = [
            Scan(ranges, row[1], row[2], row[3], np.array(row[4:]), lidar=str(row[4:]))
            for ranges, row in zip(sweeps, self.scan_geometry.tolist(), strict=False)
        ]
        scan_at, read_at = (steps.searchsorted(range(len(self) + 1)) for steps in (self.scan_step, self.read_step))
        for k, time in enumerate(self.time.tolist()):
            seen, heard = tuple(scans[scan_at[k] : scan_at[k + 1]]), reads[read_at[k] : read_at[k + 1]]
            state = State.TRACKING if self.tracking[k] else State.LOST
            yield (
                Frame(time, scans=seen, reads=heard, polled=None if self.listening[k] else ()),
                Estimate(time, self.map_from_base[k], _NO_COVARIANCE, state),
            )

    def write(self, path: Path) -> None:
        columns: dict[str, Any] = vars(self) | {"robot": self.robot.model_dump_json(), "version": VERSION}
        with whole_file(path) as draft, draft.open("wb") as file:
            np.savez(file, **columns)

    @classmethod
    def read(cls, path: Path) -> Self:
        stored = read_arrays(path)
        try:
            if (version := int(stored["version"])) <= VERSION:
                robot = Robot.model_validate_json(str(stored["robot"]))
                return cls(robot, *(stored[column.name] for column in fields(cls)[1:]))
        except (KeyError, TypeError, ValueError):
            raise InputError("is damaged, or no demonstration from tagrover", path) from None
        raise InputError(f"demonstration version {version} needs a newer tagrover", path)


class DemonstrationLog:
    """Gathers a drive step by step."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._steps: list[tuple[float, ...]] = []
        self._scans: list[tuple[int, Scan]] = []
        self._reads: list[Ints] = [np.empty((3, 0), np.int32)]
        self._scan_time = -np.inf

    def add(self, frame: Frame, estimate: Estimate | None, command: Command | None) -> None:
        """`command` is the teacher's answer to this frame, or None if it gave none."""
        if estimate is None:
            return
        step, reads = len(self._steps), frame.reads
        speeds = (np.nan, np.nan) if command is None else (command.linear, command.angular)
        flags = estimate.state == State.TRACKING, frame.polled != ()
        self._steps.append((frame.time, *estimate.map_from_base.tolist(), *flags, *speeds))
        if frame.scans and frame.time - self._scan_time >= _SCAN_EVERY_S:
            self._scan_time = frame.time
            self._scans += [(step, scan) for scan in frame.scans]
        if len(reads):
            self._reads.append(np.array([np.full(len(reads), step), reads.tag, reads.port], np.int32))

    def demonstration(self) -> Demonstration:
        steps, scans = np.array(self._steps).reshape(-1, 8), [scan for _, scan in self._scans]
        geometry = [(len(s.ranges), s.angle_min, s.angle_step, s.range_max, *s.base_from_lidar) for s in scans]
        return Demonstration(
            self._robot,
            *(steps[:, 0], steps[:, 1:4], steps[:, 4] > 0, steps[:, 5] > 0, steps[:, 6:]),
            np.array([step for step, _ in self._scans], np.int32),
            np.array(geometry).reshape(-1, 7),
            np.concatenate([np.empty(0, np.float32), *(scan.ranges for scan in scans)]).astype(np.float16),
            *np.hstack(self._reads),
        )
