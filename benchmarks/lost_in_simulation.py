"""False alarms, kidnappings and the truth of the covariance, among people and moved fixtures in simulated shops.

python benchmarks/lost_in_simulation.py [--seeds 4] [--first-seed 100] [--minutes 10]
"""

import argparse
from collections import Counter
from itertools import islice

import numpy as np

from tagrover.localization.monte_carlo import MonteCarloLocalizer
from tagrover.localization.scan_map import ScanMap
from tagrover.sim.catalogue import make_store
from tagrover.sim.faults import Faults, Kidnapping
from tagrover.sim.route import drive_route
from tagrover.sim.simulator import Simulator
from tagrover.world import State

STORES = "concept", "concept-wide", "corners", "aisles"
CHI_SQUARE_95 = 5.991
KIDNAP_EVERY, NOTICE_STEPS = 300, 10


def wander(simulator, rng):
    """Frames and truths along a route between random places."""
    while True:
        here = simulator.truth.map_from_base
        route = simulator.store.floor.path(here, rng.choice(simulator.store.floor.places))
        yield from islice(drive_route(simulator, route), 1, None)


def episode(name, seed, steps, kidnap):
    store, rng, tally = make_store(name, seed), np.random.default_rng(seed), Counter()
    steps_taken = range(KIDNAP_EVERY, steps, KIDNAP_EVERY) if kidnap else ()
    kidnappings = tuple(Kidnapping(step=step, carried=number % 4 == 3) for number, step in enumerate(steps_taken))
    faults = Faults(people=10, onlookers=6 if seed % 2 else 4, moved_fixtures=0.2, kidnappings=kidnappings)
    simulator = Simulator(store, seed, faults)
    localizer = MonteCarloLocalizer(ScanMap(store.grid), store.robot, store.start, seed=seed)
    localizer.update(simulator.frame)
    blocked, taken_at, due, was_tracking = [], -np.inf, False, False
    for frame, truth in islice(wander(simulator, rng), steps):
        estimate = localizer.update(frame)
        if truth.kidnapped:
            # A robot that is already lost has no need to be told again.
            if truth.step > taken_at + 1 and was_tracking:
                due, tally["kidnappings"] = True, tally["kidnappings"] + 1
            taken_at = truth.step
        due &= truth.step <= taken_at + NOTICE_STEPS
        error = estimate.map_from_base[:2] - truth.map_from_base[:2]
        if any(event.kind == "lost" for event in estimate.events):
            tally["detected"] += due
            tally["false alarms"] += not kidnap
            if not kidnap:
                print(name, seed, truth.step, estimate.reason)
            due = False
        was_tracking = estimate.state == State.TRACKING and np.hypot(*error) < 0.5
        if not kidnap:
            blocked.append(truth.blocked_share)
            tally["steps"] += 1
            tally["tracking"] += estimate.state == State.TRACKING
            tally["inside"] += error @ np.linalg.solve(estimate.covariance[:2, :2], error) < CHI_SQUARE_95
            tally["error"] += np.hypot(*error)
        tally["wrong"] += estimate.state == State.TRACKING and not was_tracking
    return tally, blocked


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--minutes", type=float, default=10, help="of each drive")
    arguments = parser.parse_args()
    steps, total, shares = int(600 * arguments.minutes), Counter(), []
    print("| Store | Hours | False alarms | Tracking | Error, m | In the 95% ellipse | Detected | Tracking but wrong |")
    print("|---|---|---|---|---|---|---|---|")
    for name in STORES:
        tally = Counter()
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
            for kidnap in False, True:
                counts, blocked = episode(name, seed, steps, kidnap)
                tally.update(counts)
                shares += blocked
        total.update(tally)
        show(name, tally)
    show("all", total)
    print("Beams blocked by people: median {:.0%}, 99th percentile {:.0%}".format(*np.percentile(shares, [50, 99])))


def show(name, tally):
    steps = tally["steps"]
    print(
        f"| {name} | {steps / 36000:.1f} | {tally['false alarms']} | {tally['tracking'] / steps:.1%} "
        f"| {tally['error'] / steps:.3f} | {tally['inside'] / steps:.1%} "
        f"| {tally['detected']} of {tally['kidnappings']} | {tally['wrong'] / (2 * steps):.2%} |",
        flush=True,
    )


if __name__ == "__main__":
    main()
