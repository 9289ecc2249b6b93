"""A kidnapping into an identical aisle, with the previous count as the tag map, and with the lidar alone.

python benchmarks/identical_aisles.py [--stores 5] [--trials 20] [--first-seed 100]
"""

import argparse
from dataclasses import replace
from functools import partial

import numpy as np

from tagrover.calibration.procedure import calibrate_reader
from tagrover.calibration.recording import Recording
from tagrover.evaluation.episode import run_episode
from tagrover.localization.monte_carlo import MonteCarloLocalizer
from tagrover.localization.scan_map import ScanMap
from tagrover.navigation.pilot import make_policy
from tagrover.rover import Rover
from tagrover.sensors.reader import ReaderModel
from tagrover.sensors.tags import TagSensor
from tagrover.sim.catalogue import make_store
from tagrover.sim.changes import restock
from tagrover.sim.faults import Kidnapping
from tagrover.sim.layouts import AISLE_PITCH
from tagrover.sim.route import drive_route, survey_route
from tagrover.sim.simulator import Simulator
from tagrover.stock.ledger import Ledger
from tagrover.stock.placement import place_tags
from tagrover.world import Command, State, TagMap

FIRST_AISLE_X, DEADLINE_S, SPEED = 1.9, 3.0, 0.4


def first_drive(store, scan_map, seed):
    """The journal of a count, with the robot's own poses."""
    ledger = Ledger()
    rover = Rover(MonteCarloLocalizer(scan_map, store.robot, store.start, seed=seed), ledger)
    for frame, _ in drive_route(Simulator(store, seed), survey_route(store)):
        rover.step(frame)
    return ledger.journal()


def counted(journal, robot, model):
    epcs = journal.reads.epcs
    placed = place_tags([(journal, robot)], model, len(epcs))
    return TagMap(epcs, placed.position, placed.sigma_m, np.full(len(epcs), np.nan))


def false_alarms(name, seed):
    """In a whole planner drive on the previous count: the alarms, and the minutes driven."""
    store = make_store(name, seed)
    scan_map, model = ScanMap(store.grid), ReaderModel.generic(store.robot.antennas)
    sensor = TagSensor(model, counted(first_drive(store, scan_map, seed), store.robot, model), store.robot, seed)
    simulator, events = Simulator(restock(store, sold=0.1, moved=0.1, seed=seed).store, seed + 1), []
    localizer = MonteCarloLocalizer(scan_map, store.robot, store.start, seed=seed, tags=sensor)
    options = {"known_map": True, "localizer": localizer, "watch": lambda _, __, step: events.extend(step.events)}
    episode = run_episode(simulator, partial(make_policy, "planner"), seed=seed, **options)
    return sum(event.kind == "lost" for event in events), episode.steps_total * simulator.settings.step_s / 60


def trial(store, scan_map, make_sensor, seed):
    """Whether there was a false alarm, the kidnapping was noticed, the robot was back in time, or it was wrong."""
    rng = np.random.default_rng(seed)
    here, there = rng.choice(10, 2, replace=False)
    way = rng.choice([-1, 1])
    start = np.array([FIRST_AISLE_X + here * AISLE_PITCH, 8.5 - way * rng.uniform(2, 5.5), way * np.pi / 2])
    simulator = Simulator(replace(store, start=start), seed)
    localizer = MonteCarloLocalizer(scan_map, store.robot, start, seed=seed, tags=make_sensor(seed))
    estimate, early = localizer.update(simulator.frame), False
    for _ in range(rng.integers(80, 120)):
        estimate = localizer.update(simulator.step(Command(SPEED))[0])
        early |= bool(estimate.events)
    pose = simulator.truth.map_from_base + np.array([(there - here) * AISLE_PITCH, 0, 0])
    simulator.kidnap(Kidnapping(pose=tuple(pose)))
    noticed = False
    for _ in range(round(DEADLINE_S / simulator.settings.step_s)):
        frame, truth = simulator.step(Command(SPEED * (estimate.state == State.TRACKING)))  # a lost robot stops
        estimate = localizer.update(frame)
        noticed |= any(event.kind == "kidnapped" for event in estimate.events)
    right = np.hypot(*(estimate.map_from_base - truth.map_from_base)[:2]) < 0.5
    tracking = estimate.state == State.TRACKING
    return early, noticed, noticed and right and tracking, tracking and not right


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stores", type=int, default=5)
    parser.add_argument("--trials", type=int, default=20, help="in each store")
    parser.add_argument("--first-seed", type=int, default=100)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.stores)
    results = {"lidar and tags, generic model": [], "lidar and tags, learned model": [], "lidar alone": []}
    learned = None  # in a shop of its own, with no survey
    for seed in [seeds.stop, *seeds]:
        store = make_store("aisles", seed)
        scan_map, generic = ScanMap(store.grid), ReaderModel.generic(store.robot.antennas)
        journal = first_drive(store, scan_map, seed)
        if learned is None:
            learned = calibrate_reader([Recording(journal)], store.robot).model
            continue
        later = restock(store, sold=0.1, moved=0.1, seed=seed).store
        sensors = [
            partial(TagSensor, each, counted(journal, store.robot, each), store.robot) for each in (generic, learned)
        ]
        sensors.append(lambda _: None)
        for rows, make_sensor in zip(results.values(), sensors, strict=True):
            rows += [trial(later, scan_map, make_sensor, 1000 * seed + number) for number in range(arguments.trials)]
    print("| Senses | Trials | Alarm before | Detected | Tracking in the right aisle after 3 s | In the wrong one |")
    print("|---|---|---|---|---|---|")
    for name, rows in results.items():
        print(f"| {name} | {len(rows)} |", " | ".join(f"{share:.0%}" for share in np.mean(rows, axis=0)), "|")
    for name in "aisles", "concept":
        alarms, minutes = np.sum([false_alarms(name, seed) for seed in seeds[:3]], axis=0)
        print(f"False alarms in `{name}`: {alarms:.0f} in {minutes:.0f} minutes")


if __name__ == "__main__":
    main()
