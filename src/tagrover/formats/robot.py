"""The robot file: footprint, limits, `[[lidar]]` and `[[antenna]]` tables."""

from os import PathLike
from pathlib import Path

import tomli_w

from tagrover.errors import InputError
from tagrover.formats.toml import read_toml
from tagrover.world import Robot

ROBOT_FILE = "robot.toml"


def read_robot(path: str | PathLike[str]) -> Robot:
    if not (values := read_toml(path)):
        raise InputError("is empty", path)
    return Robot.parse(values, path)


def write_robot(path: str | PathLike[str], robot: Robot) -> None:
    values = robot.model_dump(mode="json", by_alias=True, exclude_none=True)
    sensors = {key: values.pop(key) for key in ("lidar", "antenna")}
    tables = [f"\n[[{key}]]\n{tomli_w.dumps(sensor)}" for key, group in sensors.items() for sensor in group]
    Path(path).write_text(tomli_w.dumps(values) + "".join(tables), encoding="utf-8")
