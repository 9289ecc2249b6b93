"""TUM trajectories: `time x y z qx qy qz qw` on each line."""

from array import array
from os import PathLike
from pathlib import Path

import numpy as np

from tagrover.errors import InputError
from tagrover.formats.text import read_lines
from tagrover.formats.timeline import MAX_TIME, is_sane, note_skipped, planar_poses
from tagrover.geometry import Floats, Pose


def read_tum(path: str | PathLike[str], problems: list[str] | None = None) -> tuple[Floats, Pose]:
    """Times, which increase strictly, and poses of shape (n, 3).

    A malformed line is skipped and counted in `problems`, or without that list is refused.
    """
    path, values, numbers = Path(path), array("d"), array("q")
    for number, line in enumerate(read_lines(path, problems), 1):
        words = line.partition("#")[0].replace(",", " ").split()
        if words:
            values.extend(_parse(words))
            numbers.append(number)
    rows = np.asarray(values).reshape(-1, 8)
    poses = planar_poses(rows[:, 1:])
    sound = is_sane(poses) & (np.abs(rows[:, 0]) < MAX_TIME)
    if not len(rows):
        raise InputError("holds no pose", path)
    if not sound.any() or (problems is None and not sound.all()):
        cause = "needs eight numbers: time in seconds, x y z, and a unit quaternion qx qy qz qw"
        raise InputError(cause, path, f"line {numbers[int(sound.argmin())]}")
    if problems is not None:
        note_skipped(problems, np.count_nonzero(~sound), f"line(s) of {path.name}")
    times, first = np.unique(rows[sound, 0], return_index=True)
    return times, poses[sound][first]


def write_tum(path: str | PathLike[str], times: Floats, poses: Pose) -> None:
    x, y, yaw = np.reshape(poses, (-1, 3)).T
    rows = np.column_stack([times, x, y, np.sin(yaw / 2), np.cos(yaw / 2)])
    np.savetxt(path, rows, fmt="%.6f %.6f %.6f 0 0 0 %.9f %.9f")


def _parse(words: list[str]) -> list[float]:
    try:
        return list(map(float, words)) if len(words) == 8 else [np.nan] * 8
    except ValueError:
        return [np.nan] * 8
