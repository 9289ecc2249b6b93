"""TUM trajectories: `time x y z qx qy qz qw` on each line."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from os import PathLike
from pathlib import Path

import numpy as np

from tagrover.errors import InputError
from tagrover.formats.poses import Trajectory, is_sane, planar_poses
from tagrover.formats.spool import CHUNK
from tagrover.formats.text import read_lines
from tagrover.formats.timeline import MAX_TIME, note_skipped
from tagrover.geometry import Floats, Pose


def read_tum(path: str | PathLike[str], problems: list[str] | None = None) -> tuple[Floats, Pose]:
    """Times, which increase strictly, and poses of shape (n, 3)."""
    times, poses = zip(*open_tum(Path(path), problems), strict=True)
    return np.concatenate(times), np.concatenate(poses)


def open_tum(path: Path, problems: list[str] | None = None) -> Trajectory:
    """A malformed line is skipped and counted in `problems`, or without that list is refused."""
    first_malformed, malformed = 0, 0

    def chunks() -> Iterator[tuple[Floats, Pose]]:
        nonlocal first_malformed, malformed
        texts = (line.partition("#")[0].replace(",", " ").strip() for line in read_lines(path, problems))
        numbered = ((number, text) for number, text in enumerate(texts, 1) if text)
        while batch := dict(islice(numbered, CHUNK)):
            rows = _parse(list(batch.values()))
            poses = planar_poses(rows[:, 1:])
            sound = is_sane(poses) & (np.abs(rows[:, 0]) < MAX_TIME)
            if not sound.all():
                first_malformed = first_malformed or list(batch)[sound.argmin()]
                malformed += int(np.count_nonzero(~sound))
            yield rows[sound, 0], poses[sound]

    trajectory = Trajectory(chunks())
    if malformed and (problems is None or not trajectory):
        cause = "needs eight numbers: time in seconds, x y z, and a unit quaternion qx qy qz qw"
        raise InputError(cause, path, f"line {first_malformed}")
    if not trajectory:
        raise InputError("holds no pose", path)
    note_skipped([] if problems is None else problems, malformed, f"line(s) of {path.name}")
    return trajectory


def write_tum(path: str | PathLike[str], times: Floats, poses: Pose) -> None:
    x, y, yaw = np.reshape(poses, (-1, 3)).T
    rows = np.column_stack([times, x, y, np.sin(yaw / 2), np.cos(yaw / 2)])
    np.savetxt(path, rows, fmt="%.6f %.6f %.6f 0 0 0 %.9f %.9f")


def _parse(lines: list[str]) -> Floats:
    """A malformed line gives a row of NaN."""
    with suppress(ValueError):
        return np.loadtxt(lines, comments=None).reshape(len(lines), 8)
    return np.full((1, 8), np.nan) if len(lines) == 1 else np.concatenate([_parse([line]) for line in lines])
