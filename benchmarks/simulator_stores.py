"""A picture of each named store.

python benchmarks/simulator_stores.py docs/images/simulator-stores.png
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

from tagrover.sim import STORE_NAMES, Faults, Simulator, make_store
from tagrover.sim.fixtures import outline_points


def draw(axis, simulator, title):
    store = simulator.store
    rows, columns = np.nonzero(store.grid.occupied)
    axis.plot(*store.grid.to_map(np.c_[columns, rows] + 0.5).T, ",", color="0.7")
    axis.plot(*store.goods.position[:, :2].T, ".", markersize=1, color="C1")
    axis.plot(*outline_points(store.seen, 0.02).T, ",", color="black")
    axis.plot(*simulator.people.T, "o", markersize=3, color="C2")
    axis.plot(*store.start[:2], "o", markersize=5, color="C0")
    axis.set(title=title, aspect="equal")


def main():
    figure, axes = plt.subplots(2, 3, figsize=(11, 7), layout="constrained")
    for axis, name in zip(axes.flat, STORE_NAMES, strict=False):
        draw(axis, Simulator(make_store(name, 3)), name)
    faults = Faults().with_named(["people", "moved-fixtures", "blocked-aisle"])
    draw(axes.flat[-1], Simulator(make_store("aisles", 3), 3, faults), "aisles: people, moved, blocked")
    figure.savefig(sys.argv[1], dpi=80)


if __name__ == "__main__":
    main()
