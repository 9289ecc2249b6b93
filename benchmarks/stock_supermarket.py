"""Missing and moved goods in the simulated supermarket, with a blocked aisle and a reader outage in the second count.

TAGROVER_DATA=... python benchmarks/stock_supermarket.py SCRATCH [--seed N] [--driver planner|route]

The drives are kept in SCRATCH for the next run. The planner waits out an outage; the fixed route drives on through it.
"""

import argparse
import os
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

import tagrover
from tagrover.evaluation.episode import run_episode
from tagrover.formats.map_server import write_map
from tagrover.formats.recording import BagRecorder
from tagrover.formats.stock import read_stock
from tagrover.navigation.pilot import make_policy
from tagrover.sim import Faults, Outage, Simulator, drive_route, make_store, restock, survey_route

PLAN = Path(os.environ["TAGROVER_DATA"]) / "maps" / "supermarket" / "supermarket.yaml"
FAULTS = Faults(blocked_aisle=True, outages=(Outage(step=9000, steps=1200),))
CUT_OFF_M = 0.3  # goods that the pallets put this much further from the floor are in the blocked aisle
OUTAGE_M = 2.0  # and those this near the robot while its reader was down are in the outage


def record(simulator: Simulator, driver: str, seed: int, folder: Path) -> np.ndarray:
    """Drive unless that is done, and return where the robot truly was while its reader was down."""
    if not (folder / "deaf.npy").exists():
        deaf = []
        with BagRecorder(folder, simulator.store.robot) as bag:

            def watch(frame, truth, _=None):
                bag.write(frame)
                if not frame.polled:
                    deaf.append(truth.map_from_base[:2])

            if driver == "route":
                for frame, truth in drive_route(simulator, survey_route(simulator.store)):
                    watch(frame, truth)
            else:
                print(run_episode(simulator, partial(make_policy, driver), seed=seed, known_map=True, watch=watch))
        np.save(folder / "deaf.npy", np.reshape(deaf, (-1, 2)))
    return np.load(folder / "deaf.npy")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--driver", choices=["planner", "route"], default="planner")
    options = parser.parse_args()
    seed, home = options.seed, options.scratch / f"{options.driver}-{options.seed}"
    home.mkdir(parents=True, exist_ok=True)
    store = make_store(PLAN, seed)
    change = restock(store, sold=0.02, moved=0.02, seed=seed)
    later = Simulator(change.store, seed + 1, FAULTS)
    write_map(home / "map.yaml", store.grid)
    record(Simulator(store, seed), options.driver, seed, home / "before")
    deaf = record(later, options.driver, seed + 1, home / "after")

    known = {"map": home / "map.yaml", "start": store.start}
    first = tagrover.count(home / "before", out=home / "first", **known)
    second = tagrover.count(home / "after", previous=first.folder, out=home / "second", **known)
    stock = read_stock(second.folder)

    def spoilt(goods):
        points = goods.position[:, :2]
        before, after = (KDTree(each.floor.places).query(points)[0] for each in (store, later.store))
        return set(goods.epc[(after > before + CUT_OFF_M) | (KDTree(deaf).query(points)[0] < OUTAGE_M)])

    excused = spoilt(store.goods) | spoilt(change.store.goods)
    print(f"{len(store.goods):,} goods, {first.summary['found']:,} in the first count, {len(excused)} excused")
    print(stock.counts(), "inside the faults:", dict(Counter(stock.status[[epc in excused for epc in stock.epc]])))
    for status, truth in ("missing", set(change.sold)), ("moved", set(change.moved)):
        said = set(stock.epc[stock.status == status])
        precision, recall = len(said & truth) / len(said), len(said & truth - excused) / len(truth - excused)
        print(f"{status}: precision {precision:.1%} of {len(said)}, recall {recall:.1%} of {len(truth - excused)}")
    unchecked = set(stock.epc[stock.status == "unchecked"]) - excused
    print(f"unchecked outside the faults: {len(unchecked) / (len(store.goods) - len(excused)):.2%}")
    placed, truth = stock.tag_map(), change.store.tags
    error = np.hypot(*(placed.position - truth.position[truth.epcs.find(placed.epcs.names)])[:, :2].T)
    print(f"position error: median {np.median(error):.2f} m, within 2 sigma {np.mean(error <= 2 * placed.sigma_m):.1%}")


if __name__ == "__main__":
    main()
