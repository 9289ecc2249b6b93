"""Steps a processor second of the Gymnasium environment, beside ir-sim if that is installed.

TAGROVER_DATA=... python benchmarks/simulator_speed.py
"""

import os
import time
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium
import numpy as np
import yaml

from tagrover.sim import Simulator, drive_route, make_store, route_through
from tagrover.sim.environment import ENVIRONMENT_ID
from tagrover.sim.layouts import round_racks

STEPS = 3000


def tour(store):
    """The actions of a drive from one of the goods to the next, where the reader has the most to do."""
    stops = np.random.default_rng(0).choice(store.goods.position[:, :2], 20)
    simulator, actions = Simulator(store), []
    step = simulator.step
    simulator.step = lambda command: actions.append([command.linear, command.angular]) or step(command)
    for _ in zip(range(STEPS), drive_route(simulator, route_through(store, stops)), strict=False):
        pass
    return np.clip(np.array(actions) / [store.robot.speed_max, store.robot.turn_rate_max], -1, 1).astype(np.float32)


def steps_per_second(store, faults=()):
    environment, actions, rates = gymnasium.make(ENVIRONMENT_ID, store=store, faults=faults), tour(store), []
    for _ in range(3):
        environment.reset(seed=0)
        began = time.process_time()
        for action in actions:
            environment.step(action)
        rates.append(len(actions) / (time.process_time() - began))
    return np.median(rates)


def ir_sim(store):
    """The same racks, walls and lidar, with no RFID."""
    import irsim

    discs = store.seen[store.seen[:, 4] > 0].tolist()
    lidar = {"name": "lidar2d", "range_max": 12, "angle_range": 6.2832, "number": 360, "noise": True}
    robot = {"kinematics": {"name": "diff"}, "shape": {"name": "circle", "radius": 0.25}, "sensors": [lidar]}
    outline = {"name": "linestring", "vertices": [[0, 0], [25, 0], [25, 25], [0, 25], [0, 0]]}
    world = {
        "world": {"height": 25, "width": 25, "step_time": 0.1},
        "robot": [robot | {"state": store.start.tolist()}],
        "obstacle": [{"shape": {"name": "circle", "radius": r}, "state": [x, y, 0]} for x, y, _, _, r in discs]
        + [{"shape": outline, "state": [0, 0, 0]}],
    }
    with TemporaryDirectory() as folder:
        (path := Path(folder) / "world.yaml").write_text(yaml.safe_dump(world))
        environment = irsim.make(str(path), display=False, disable_all_plot=True, log_level="ERROR")
    actions = tour(store)[:400] * [store.robot.speed_max, store.robot.turn_rate_max]
    began = time.process_time()
    for action in actions:
        environment.step(action[:, None])
    return len(actions) / (time.process_time() - began)


def main():
    hall = round_racks(np.random.default_rng(0), 20, tags_each=(50, 50))
    print(f"20 racks, 1,000 tags: {steps_per_second(hall):,.0f}")
    print(f"20 racks, 1,000 tags, ten people: {steps_per_second(hall, ['people']):,.0f}")
    if find_spec("irsim"):
        print(f"ir-sim, 20 racks, no tags: {ir_sim(hall):,.0f}")
    if data := os.environ.get("TAGROVER_DATA"):
        for tags in 50_000, 500_000:
            supermarket = make_store(Path(data) / "maps/supermarket/supermarket.yaml", tags=tags)
            print(f"Supermarket, {tags:,} tags: {steps_per_second(supermarket):,.0f}")


if __name__ == "__main__":
    main()
