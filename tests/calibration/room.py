"""A small simulated room with tags on its walls, and drives through it."""

from dataclasses import replace
from functools import cache

import numpy as np

from tagrover.calibration.procedure import calibrate_reader
from tagrover.calibration.recording import Recording
from tagrover.localization.localizer import TrustedPoses
from tagrover.rover import Rover
from tagrover.sim.fixtures import rectangle, walls
from tagrover.sim.goods import Goods
from tagrover.sim.route import drive_route
from tagrover.sim.simulator import Simulator
from tagrover.sim.store import Store, side_reading_robot
from tagrover.stock.ledger import Ledger

ROBOT = side_reading_robot().model_copy(update={"lidars": ()})
LAP = [(8, 1), (8, 4), (1, 4), (1, 1.2)]
ROUTE = [*LAP, (4, 2.5), (1, 4), (8, 4), (8, 1), (1, 1)]


@cache
def store():
    rng, along = np.random.default_rng(0), np.linspace(0.5, 8.5, 20)
    places = np.c_[np.tile(along, 2), np.repeat([0.06, 4.94], 20), rng.uniform(0.7, 1.5, 40)]
    goods = Goods.at(places, rng, np.repeat([np.pi / 2, -np.pi / 2], 20))
    return Store([walls(rectangle(0, 0, 9, 5))], goods, np.array([1.0, 1.0, 0.0]), ROBOT)


def drive(seed, faults=None, shop=None):
    """Frames with their truths."""
    return list(drive_route(Simulator(shop or store(), seed, faults), ROUTE))


@cache
def recording(seed=0):
    ledger = Ledger()
    rover = Rover(TrustedPoses(), ledger)
    for frame, truth in drive(seed):
        rover.step(replace(frame, map_from_base=truth.map_from_base))
    return Recording(ledger.journal())


def with_reads(recording, **columns):
    """Each keyword is a function of the column that it names."""
    reads = recording.journal.reads
    changed = replace(reads, **{name: change(getattr(reads, name)) for name, change in columns.items()})
    return Recording(replace(recording.journal, reads=changed))


@cache
def calibration():
    return calibrate_reader([recording()], ROBOT, store().tags)
