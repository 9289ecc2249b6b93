"""`rehearse`: a live count, with the simulator in place of the robot and the reader."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np
import tomli_w

from tagrover.errors import InputError
from tagrover.formats.robot import ROBOT_FILE, write_robot
from tagrover.formats.run import Run, open_run, write_summary
from tagrover.formats.stock import read_stock
from tagrover.jobs.config import AnyPath, Config
from tagrover.jobs.run import check_outside
from tagrover.jobs.scenario import Scenario
from tagrover.live.extras import require_llrpkit, require_ros
from tagrover.live.loops import ros_node
from tagrover.live.small_shop import small_shop
from tagrover.progress import Progress, silent
from tagrover.sim import STORE_NAMES, Faults, Simulator, Store

if TYPE_CHECKING:
    from tagrover.live.stand_in import StandIn

# So that a rehearsal can neither move a real robot nor disturb its clock or transforms.
APART = ["--ros-args", "-r", "__ns:=/rehearsal", "-r", "/tf:=tf", "-r", "/tf_static:=tf_static", "-r", "/clock:=clock"]
APART += ["-r", "/diagnostics:=diagnostics"]
_LAUNCH = "from tagrover.cli.app import main; main()"
_FAREWELL_S = 60


def rehearse(
    *,
    out: AnyPath,
    policy: AnyPath = "planner",
    store: AnyPath | Store = "small",
    robot: AnyPath | None = None,
    faults: Sequence[str] | Faults | None = None,
    speed: float = 10.0,
    seed: int = 0,
    config: AnyPath | Config | None = None,
    progress: Progress = silent,
) -> Run:
    """Start `tagrover run` in a process of its own, and feed it a simulated shop over ROS 2 and LLRP.

    Simulated time passes at most `speed` times as fast as real time. The summary's `truth` scores the count.
    """
    if not speed > 0:
        raise InputError("needs a number above 0", place="--speed")
    scenario = Scenario.of(store, policy, robot, known_map=True, faults=faults, config=config)
    check_outside(out, robot=robot, config=config, store=None if store in ("small", *STORE_NAMES) else store)
    if store == "small":
        simulator = Simulator(small_shop(seed, scenario.robot), seed, settings=scenario.config.simulator)
    else:
        simulator = scenario.simulator(seed)
    require_llrpkit()
    require_ros()
    with TemporaryDirectory() as scratch, standing_in(simulator) as stand_in:
        files = Path(scratch)
        write_robot(files / ROBOT_FILE, simulator.store.robot)
        used = scenario.config.model_dump(mode="json", exclude_unset=True, exclude_none=True, exclude={"simulator"})
        used["live"] = used.get("live", {}) | {"resume_hours": 0}  # the simulated robot is new each time
        (files / "config.toml").write_text(tomli_w.dumps(used), encoding="utf-8")
        flags = {
            "out": out,
            "policy": policy,
            "seed": seed,
            "robot": files / ROBOT_FILE,
            "config": files / "config.toml",
        }
        flags |= {
            "reader": "{}:{}".format(*stand_in.reader.address),
            "start": ",".join(map(str, simulator.store.start)),
        }
        arguments = ["run", "--once", *(f"--{name}={value}" for name, value in flags.items())]
        command = [sys.executable, "-c", _LAUNCH, *arguments, *APART, "-p", "use_sim_time:=true"]
        node = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        try:
            _count(stand_in, node, speed, progress)
        finally:
            node.terminate()
            try:
                node.wait(_FAREWELL_S)
            finally:
                node.kill()
    if node.returncode:
        raise InputError(f"`tagrover run` ended with status {node.returncode}; its messages are above")
    run, truth = open_run(out), simulator.truth
    stock, tags = read_stock(run.folder), simulator.store.tags
    rows = tags.epcs.find(stock.epc.tolist())
    errors = np.hypot(*(stock.position - tags.position[rows])[:, :2].T)
    score = {"tags": len(tags), "collisions": truth.collisions, "position_error_m_median": float(np.nanmedian(errors))}
    write_summary(run.folder, "run", run.summary | {"simulated": True, "truth": score})
    return open_run(out)


@contextmanager
def standing_in(simulator: Simulator, stamped: bool = False) -> Iterator["StandIn"]:
    """The simulator's side of a rehearsal, under the namespace `/rehearsal`."""
    from rclpy.node import Node

    from tagrover.live.simulated_reader import SimulatedReader
    from tagrover.live.stand_in import StandIn

    ports = max(antenna.port for antenna in simulator.store.robot.antennas)
    with (
        SimulatedReader(ports, simulator.settings.radio.channels_mhz) as reader,
        _on_this_machine(),
        ros_node(lambda **options: Node("simulator", **options), APART) as (node, executor),
    ):
        yield StandIn(node, executor, simulator, reader, stamped)


def _count(stand_in: "StandIn", node: "subprocess.Popen[bytes]", speed: float, progress: Progress) -> None:
    simulator, asked = stand_in.simulator, False
    while node.poll() is None and not stand_in.state:
        stand_in.wait(lambda: stand_in.state, 0.5)
    while node.poll() is None:
        began = time.monotonic()
        stand_in.step()
        if not asked and stand_in.state["state"] != "waiting" and stand_in.reader.reading:
            asked, refusal = stand_in.ask("start")
            if not asked:
                raise InputError(f"the count did not start: {refusal}")
        progress("Counting", simulator.truth.tags_read / max(len(simulator.store.goods), 1))
        pace = speed if stand_in.state["mode"] == "counting" else min(speed, 1)
        time.sleep(max(simulator.settings.step_s / pace - (time.monotonic() - began), 0))


@contextmanager
def _on_this_machine() -> Iterator[None]:
    """Keep discovery off the network, unless the user has put a DDS profile in charge of it."""
    before = dict(os.environ)
    if os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") != "SYSTEM_DEFAULT":
        os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_LOCALHOST_ONLY="1", ROS_STATIC_PEERS="")
        os.environ.pop("ROS_DISCOVERY_SERVER", None)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
