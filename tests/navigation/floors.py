"""Small shops, and a way to drive them on true poses."""

from dataclasses import replace
from functools import cache

import numpy as np

from tagrover.jobs.config import Config
from tagrover.jobs.policies import make_pilot
from tagrover.sensors.reader import ReaderModel
from tagrover.sim import Goods, Store, rack, rectangle, walls
from tagrover.world import Estimate, OccupancyGrid, State

generic_model = cache(ReaderModel.generic)


def shop(*others, robot=None, start=(1.0, 1.0, 0.0)):
    """10 × 7 m, with 120 goods on the two long faces of one gondola."""
    rng = np.random.default_rng(0)
    position = np.c_[np.tile(np.linspace(2.6, 7.4, 60), 2), np.repeat([3.1, 3.9], 60), rng.uniform(0.6, 1.5, 120)]
    fixtures = [walls(rectangle(0, 0, 10, 7)), rack(rectangle(2.5, 3, 7.5, 4)), *others]
    store = Store(fixtures, Goods.at(position, rng), np.array(start))
    return replace(store, robot=robot) if robot else store


def mask(left, bottom, right, top, value):
    """Of a coarser resolution and another origin than the shop's map, as masks may be."""
    cells = np.zeros((40, 56), np.int8)
    cells[round(5 * bottom) + 2 : round(5 * top) + 2, round(5 * left) + 2 : round(5 * right) + 2] = value
    return OccupancyGrid(cells, 0.2, np.array([-0.4, -0.4, 0]))


def pilot_for(store, name="planner", settings=None, **options):
    return make_pilot(name, store.robot, Config().overridden(navigation=settings), **options)


def estimate_at(time, pose, state=State.TRACKING):
    return Estimate(time, np.array(pose, float), np.eye(3) / 1e4, state)


def drive(simulator, pilot, steps=4000, state=State.TRACKING):
    """Rows of x, y, yaw and the two commanded speeds, until the pilot is done."""
    rows = []
    while len(rows) < steps and not pilot.done:
        frame, pose = simulator.frame, simulator.truth.map_from_base
        command = pilot.decide(frame, estimate_at(frame.time, pose, state))
        rows.append([*pose, command.linear, command.angular])
        simulator.step(command)
    return np.array(rows)


def scanned(simulator):
    return simulator.truth.tags_read / len(simulator.store.goods)
