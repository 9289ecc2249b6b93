"""`run`: the live robot."""

import math
import threading
from collections.abc import Callable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from tagrover.errors import InputError
from tagrover.formats.map_server import read_map
from tagrover.formats.model import read_model
from tagrover.formats.robot import read_robot
from tagrover.formats.run import Run
from tagrover.formats.shop import read_catalogue, read_expected, read_zones
from tagrover.geometry import Pose
from tagrover.jobs.config import AnyPath, Config, load_config
from tagrover.jobs.count import count
from tagrover.jobs.localizers import make_localizer, read_landmarks, start_pose
from tagrover.jobs.policies import check_policy, make_pilot, own_folder
from tagrover.live.count_folder import MAP_FILE, CountFolder
from tagrover.live.extras import require_llrpkit, require_ros
from tagrover.live.loops import run_node, run_trolley, stopping_on_signals
from tagrover.live.outfit import Outfit
from tagrover.live.warm_up import warm_up
from tagrover.localization.localizer import Localizer
from tagrover.navigation.pilot import Pilot
from tagrover.sensors.reader import ReaderModel
from tagrover.world import OccupancyGrid, Robot

_FILES = ["robot", "map", "keep_out", "speed_mask", "model", "config"]
_FILES += ["tags", "previous", "expected", "catalogue", "zones"]


def run(
    *,
    out: AnyPath | None = None,
    reader: str | None = None,
    robot: AnyPath | None = None,
    map: AnyPath | None = None,
    no_map: bool = False,
    start: Sequence[float] | None = None,
    policy: AnyPath | None = None,
    tour: bool = False,
    keep_out: AnyPath | None = None,
    speed_mask: AnyPath | None = None,
    model: AnyPath | None = None,
    tags: AnyPath | None = None,
    previous: AnyPath | None = None,
    expected: AnyPath | None = None,
    catalogue: AnyPath | None = None,
    zones: AnyPath | None = None,
    ros: bool = True,
    managed: bool = False,
    once: bool = False,
    minutes: float | None = None,
    seed: int = 0,
    config: AnyPath | Config | None = None,
    ros_args: Sequence[str] = (),
    stop: threading.Event | None = None,
) -> Run | None:
    """Localize in place of nav2_amcl and, given a `reader` and `out`, count on request. Returns the last count.

    It runs until a signal comes or `stop` is set; with `once`, until a count has ended. Without `ros` it records the
    reader from the start, for `minutes` or until it is stopped.
    """
    _check_flags(locals())
    settings, stop = load_config(config), stop or threading.Event()
    body = Robot() if robot is None else read_robot(Path(robot))
    grid, keep, slow = (None if path is None else read_map(Path(path)) for path in (map, keep_out, speed_mask))
    for read, path in (read_expected, expected), (read_catalogue, catalogue), (read_zones, zones):
        if path is not None:
            read(path)  # now, rather than after the drive
    landmarks = read_landmarks(tags, previous)
    calibrated = None if model is None else read_model(Path(model))
    radio = calibrated or (ReaderModel.generic(body.antennas) if body.antennas else None)
    if (policy := policy or ("planner" if tour else None)) is not None:
        check_policy(policy, settings)
        if not body.antennas:
            raise InputError("needs the footprint, limits and antennas: give a robot file as --robot", place="--policy")
        if not (tour or settings.navigation.safety):
            raise InputError("a live robot drives only through the safety layer", place="navigation.safety")

    def localizer_for(body: Robot, grid: OccupancyGrid, pose: Pose | None, known: Any = landmarks) -> Localizer:
        known = known if reader is not None and body.antennas else None
        return make_localizer(
            body, grid, known, radio, None if pose is None else pose.tolist(), settings.localization, seed
        )

    def pilot_for(name: AnyPath, body: Robot, grid: OccupancyGrid | None, masked: bool = True) -> Pilot:
        masks: dict[str, Any] = {"keep_out": keep, "speed_mask": slow} if masked else {}
        return make_pilot(name, body, settings, grid=grid, model=radio, seed=seed, **masks)

    def make_list(drive: Path, folder: Path, broken_off: bool) -> Run:
        lists: dict[str, Any] = {"previous": previous, "expected": expected, "catalogue": catalogue, "zones": zones}
        saved = drive / MAP_FILE if (drive / MAP_FILE).exists() else None
        lists |= {"map": saved, "model": model, "tags": tags}
        return count(drive, out=folder, partial=broken_off, seed=seed, config=settings, **lists)

    outfit = Outfit(
        body,
        None if out is None else Path(out),
        localizer_for,
        make_list,
        None if policy is None else partial(pilot_for, policy),
        partial(pilot_for, "planner"),
        tour_only=tour,
        grid=grid,
        maps_itself=no_map,
        on_trolley=not ros,
        start=start_pose(start, grid),
        settings=settings.live,
        navigation=settings.navigation,
    )
    make_reader = None if reader is None else _reader_at(reader, body, settings)
    with CountFolder(outfit).claimed():
        if not ros and make_reader is not None:
            with stopping_on_signals(stop):
                return run_trolley(outfit, make_reader, 60 * (minutes or math.inf), stop)
        require_ros()
        names = [] if policy is None else list(dict.fromkeys([policy, "planner"]))
        pilots = [partial(pilot_for, name, masked=False) for name in names]
        warm_up(body, localizer_for, pilots, landmarks is not None, no_map)
        with stopping_on_signals(stop):
            return run_node(outfit, make_reader, ros_args, stop, managed=managed, once=once)


def _reader_at(address: str, robot: Robot, settings: Config) -> Callable[[Callable[[], float]], Any]:
    require_llrpkit()
    from tagrover.live.reader import Reader, parse_address

    return partial(Reader, parse_address(address), [antenna.port for antenna in robot.antennas], settings.reader)


def _check_flags(flags: dict[str, Any]) -> None:
    flags = flags | {"no_ros": not flags["ros"], "ros_args": list(flags["ros_args"]) or None}
    given = {name for name, value in flags.items() if value is not None and value is not False}
    needs = {"reader": "out", "out": "reader", "policy": "reader", "tour": "reader", "once": "reader"}
    needs |= {"no_ros": "reader", "minutes": "no_ros"}
    clashes = [("no_map", "map"), ("no_map", "tour")]
    clashes += [("no_ros", name) for name in ("map", "no_map", "start", "policy", "tour", "managed", "ros_args")]
    for name, needed in needs.items():
        if name in given and needed not in given:
            raise InputError(f"needs {_flag(needed)}", place=_flag(name))
    for name, other in clashes:
        if {name, other} <= given:
            raise InputError(f"does not go with {_flag(other)}", place=_flag(name))
    if flags["tour"] and flags["policy"] not in (None, "planner", "lawnmower", "calibration"):
        raise InputError("needs a policy that plans ahead: planner, lawnmower or calibration", place="--tour")
    if flags["minutes"] is not None and not flags["minutes"] > 0:
        raise InputError("needs a number above 0", place="--minutes")
    if flags["ros_args"] and flags["ros_args"][0] != "--ros-args":
        raise InputError(f"no such option: {flags['ros_args'][0]}; those for ROS follow --ros-args")
    if "out" in given:
        check_outside(flags["out"], **{name: flags[name] for name in _FILES}, policy=own_folder(flags["policy"]))


def check_outside(out: AnyPath, **files: object) -> None:
    """A live count sets its folder aside only when it starts, which is too late to refuse an input that lies there."""
    for name, file in files.items():
        if isinstance(file, str | PathLike) and Path(file).resolve().is_relative_to(Path(out).resolve()):
            raise InputError("lies in --out, which the next count sets aside; choose another --out", place=_flag(name))


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
