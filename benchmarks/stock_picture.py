"""Draw docs/images/tag-positions.png from a simulated drive past one shelf, with weak reflections."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from tagrover.sensors.reader import ReaderModel
from tagrover.sim import (
    Goods,
    RadioSettings,
    Simulator,
    SimulatorSettings,
    Store,
    drive_route,
    rack,
    rectangle,
    side_reading_robot,
    walls,
)
from tagrover.stock.apertures import ApertureIndex
from tagrover.stock.ledger import Ledger
from tagrover.stock.phase import refine_by_phase
from tagrover.stock.placement import place_tags
from tagrover.stock.shelving import pull_to_rows
from tagrover.stock.viewpoints import Viewpoints
from tagrover.world import Estimate


def main() -> None:
    rng, robot = np.random.default_rng(0), side_reading_robot([0.6, 1.4])
    places = np.column_stack([np.linspace(2, 6, 24), rng.uniform(1.02, 1.15, 24), rng.uniform(0.5, 1.5, 24)])
    fixtures = [walls(rectangle(-1, -2, 9, 3)), rack(rectangle(1.8, 1, 6.2, 1.5))]
    store = Store(fixtures, Goods.at(places, rng, yaw=-np.pi / 2), np.zeros(3), robot)
    simulator, ledger = (
        Simulator(store, settings=SimulatorSettings(radio=RadioSettings(channels_mhz=(915.0,), echo_db=-4.0))),
        Ledger(),
    )
    for frame, truth in drive_route(simulator, [(8, 0)], speed=0.1):
        ledger.record(frame, Estimate(frame.time, truth.map_from_base, np.eye(3)))
    drives = [(journal := ledger.journal(), robot)]
    true = places[store.tags.epcs.find(journal.reads.epcs.names)]
    base = place_tags(drives, ReaderModel.generic(robot.antennas), len(true))
    sharp, _ = refine_by_phase(drives, base)
    final = pull_to_rows(sharp, Viewpoints.of(drives, sharp.position).antenna)

    _, (left, right) = plt.subplots(1, 2, figsize=(10, 3), width_ratios=[1, 1.5], layout="constrained")
    tag = int(np.argmax(np.bincount(journal.reads.tag)))
    reads = ApertureIndex(drives, true).cut(np.array([tag]))
    reads = reads[reads.antenna == np.bincount(reads.antenna).argmax()]
    for name, point in ("the true place", true[tag]), ("0.2 m beside it", true[tag] + [0.2, 0, 0]):
        phasors = np.exp(2j * np.pi * (reads.turns - reads.turns_per_m * np.linalg.norm(reads.origin - point, axis=1)))
        left.plot(reads.origin[:, 0] - true[tag, 0], np.angle(phasors / phasors.sum()), ".", label=name)
    left.set(
        xlabel="antenna past the tag, m",
        ylabel="doubled phase less range, rad",
        xlim=(-1, 1),
        xticks=[-1, -0.5, 0, 0.5, 1],
        ylim=(-3.3, 4.6),
    )
    left.legend(ncols=2, loc="upper center", frameon=False)
    for name, placement, colour in ("signal strength", base, "C1"), ("with phase and row", final, "C0"):
        error = np.median(np.hypot(*(placement.position - true)[:, :2].T))
        right.plot(*np.stack([true, placement.position]).transpose(2, 0, 1)[:2], color=colour, linewidth=0.6)
        right.plot(*placement.position[:, :2].T, ".", color=colour, label=f"{name}: {error:.2f} m")
    right.plot(*true[:, :2].T, "k+", label="truth")
    right.axhline(0, color="grey", linestyle="--")
    right.set(xlabel="x, m", ylabel="y, m (the robot drives along 0)", ylim=(-0.1, 2))
    right.legend(ncols=3, loc="upper center", frameon=False, columnspacing=0.5, handletextpad=0)
    plt.savefig(Path(__file__).parents[1] / "docs" / "images" / "tag-positions.png", dpi=90)


if __name__ == "__main__":
    main()
