"""The experiment of Vorst and Zell (2008) in simulation, with our default model as a fourth.

    python benchmarks/reader_paper.py [--runs 100] [--out runs/reader-paper]

Prints the paper's Table 1 beside ours. It resumes where it was stopped; empty --out after a change of code.
"""

import argparse
import json
import time
from dataclasses import replace
from functools import cache
from itertools import islice, product
from pathlib import Path

import numpy as np

from tagrover.calibration.estimators import fixed_setup_model
from tagrover.calibration.procedure import calibrate_reader
from tagrover.calibration.recording import Recording
from tagrover.calibration.search import PARAMETERS, choose, estimate, mean_error
from tagrover.evaluation.parallel import parallel_map
from tagrover.geometry import compose, invert
from tagrover.localization.localizer import TrustedPoses
from tagrover.rover import Rover
from tagrover.sim.fixtures import rack, rectangle, walls
from tagrover.sim.goods import Goods
from tagrover.sim.radio import Radio, RadioSettings
from tagrover.sim.route import drive_route, route_through
from tagrover.sim.simulator import Simulator, SimulatorSettings
from tagrover.sim.store import Store
from tagrover.stock.ledger import Ledger
from tagrover.world import Antenna, Robot

LOGS = {"laboratory": 14, "corridor": 8}
METHODS = "fixed", "grid", "knn", "default"
PAPER = {
    "fixed": (0.5710, 0.5101, 0.4890, 0.4803),
    "grid": (0.5687, 0.5190, 0.4810, 0.4342),
    "knn": (0.5641, 0.5191, 0.4864, 0.4347),
}
INQUIRIES, HEIGHT_M, TUNING_RUNS = 712, 1.1, 5
ROBOT = Robot(
    antennas=[Antenna(port=1, y=0.15, z=HEIGHT_M, yaw_deg=45), Antenna(port=2, y=-0.15, z=HEIGHT_M, yaw_deg=-45)]
)
# Tags of that time were less sensitive. This gives the paper's two detections an inquiry (11,429 in 50 minutes).
RADIO = RadioSettings(tag_sensitivity_dbm=-9.5)


def tags_along(outline, count, rng, inwards):
    """Rows of x, y and yaw, at uneven steps round an anticlockwise outline."""
    closed = np.vstack([outline, outline[:1]])
    sides = np.diff(closed, axis=0)
    way = np.r_[0, np.hypot(*sides.T).cumsum()]
    along = (np.arange(count) + rng.uniform(0.35, 0.65, count)) * way[-1] / count
    yaw = np.arctan2(sides[:, 1], sides[:, 0])[np.searchsorted(way, along) - 1] + np.pi / 2 * (1 if inwards else -1)
    return compose(np.c_[*(np.interp(along, way, column) for column in closed.T), yaw], np.array([0.05, 0, 0]))


@cache
def store(site):
    rng = np.random.default_rng(len(site))
    if site == "laboratory":  # 50 m², with a desk in the middle
        room, desk = rectangle(0, 0, 8, 6.25), rectangle(3, 2.6, 5, 3.6)
        fixtures, tags = (
            [walls(room), rack(desk)],
            np.r_[tags_along(room, 19, rng, True), tags_along(desk, 4, rng, False)],
        )
    else:  # 75 m²
        room = rectangle(0, 0, 30, 2.5)
        fixtures, tags = [walls(room)], tags_along(room, 39, rng, True)
    goods = Goods.at(np.c_[tags[:, :2], rng.normal(HEIGHT_M, 0.15, len(tags))], rng, tags[:, 2])
    return Store(fixtures, goods, np.array([1.2, 1.2, 0.0]), ROBOT)


@cache
def recording(site, number):
    """A tour of random places, of 32 to 155 m as in the paper."""
    rng, shop = np.random.default_rng([len(site), number]), store(site)
    roomy = shop.floor.points(shop.floor.reachable & (shop.floor.clearance > 0.6))
    shop = replace(shop, start=np.r_[rng.choice(roomy), rng.uniform(-np.pi, np.pi)])
    simulator = Simulator(shop, int(rng.integers(1 << 30)), settings=SimulatorSettings(radio=RADIO))
    frames = drive_route(simulator, route_through(shop, rng.choice(roomy, 80)), rng.uniform(0.1, 0.48))
    ledger = Ledger()
    rover = Rover(TrustedPoses(), ledger)
    for frame, truth in islice(frames, INQUIRIES * 5 + 1):
        rover.step(replace(frame, map_from_base=truth.map_from_base))
    return Recording(ledger.journal()).numbered(store(site).tags.epcs)


@cache
def fixed_setup():
    """One tag on 195 grid points, at four heights and orientations, with 100 inquiries each."""
    rng, antenna = np.random.default_rng(1), ROBOT.antennas[0]
    points = np.array(list(product(np.linspace(-1.4, 5.6, 15), np.linspace(-3, 3, 13))))
    detections = np.zeros(len(points))
    for rise, turn in zip((-0.2, -0.07, 0.07, 0.2), (0, 0.8, -0.8, 1.57), strict=True):
        goods = replace(Goods.at([0, 0, HEIGHT_M + rise], rng, np.pi + turn), detuning_db=np.zeros(1))
        radio = Radio(Store([walls(rectangle(-9, -9, 9, 9))], goods, np.zeros(3), ROBOT), rng, RADIO)
        for index, point in enumerate(points):
            base = compose(np.r_[-point, 0], invert(antenna.base_from_sensor))
            reads, _ = radio.listen(np.r_[base, 0, 0, 0], 50.0 * index, 50.0, np.empty((0, 5)), 0.0)
            detections[index] += len(np.unique(reads.time[reads.port == antenna.port] // 0.5))
    return fixed_setup_model(points, detections / 400)


def validate(site, fold, method, runs):
    """Learn and choose on one half of the logs, and measure on the other."""
    began, tags = time.process_time(), store(site).tags
    halves = np.random.default_rng(0).permutation(LOGS[site]).reshape(2, -1).tolist()
    learn_on, test_on = ([recording(site, number) for number in halves[half]] for half in (fold, 1 - fold))
    tuning, testing = ([log for each in half for log in each.logs(INQUIRIES)] for half in (learn_on, test_on))
    if method == "fixed":
        model, chosen = choose([fixed_setup()], tuning, tags, ROBOT, TUNING_RUNS)[0], None
    elif method == "default":
        model = calibrate_reader(learn_on, ROBOT, tags).model
        chosen = model.for_site.trust.tempering
    else:
        model, errors = choose(estimate(method, learn_on, tags, ROBOT), tuning, tags, ROBOT, TUNING_RUNS)
        chosen = PARAMETERS[method][1][errors.argmin()]
    error = mean_error(testing, model, tags, ROBOT, runs, seed=1)
    return {"error_m": error, "chosen": chosen, "cpu_s": time.process_time() - began}


def kept(task):
    out, *arguments = task
    path = out / f"{'-'.join(map(str, arguments))}.json"
    if not path.exists():
        path.write_text(json.dumps(validate(*arguments)))
    return json.loads(path.read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=100, help="of each validation log")
    parser.add_argument("--out", type=Path, default=Path("runs/reader-paper"))
    parser.add_argument("--workers", type=int, help="default: one for each core")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    columns = list(product(LOGS, (0, 1)))
    tasks = [(options.out, site, fold, method, options.runs) for site, fold in columns for method in METHODS]
    results = list(parallel_map(kept, tasks, options.workers))

    print("| Mean error, m |", " | ".join(f"{site.title()} {fold + 1}" for site, fold in columns), "|")
    print("|---" * 5 + "|")
    for row, method in enumerate(METHODS):
        if method in PAPER:
            print(f"| {method}, paper |", " | ".join(f"{error:.3f}" for error in PAPER[method]), "|")
        cells = [
            f"{each['error_m']:.3f}" + (f" ({each['chosen']:g})" if each["chosen"] else "") for each in results[row::4]
        ]
        print(f"| {method}, ours |", " | ".join(cells), "|")
    errors = np.reshape([each["error_m"] for each in results], (4, len(METHODS)))
    ratios = errors[:, 3] / errors[:, 1:3].min(axis=1)
    print("| default / best of grid and knn |", " | ".join(f"{ratio:.2f}" for ratio in ratios), "|")
    print(f"\n{sum(each['cpu_s'] for each in results) / 60:.1f} core-minutes")


if __name__ == "__main__":
    main()
