"""Time and memory of `count` for 100,000 tags and 10 million reads, simulated, from a folder of plain files.

TAGROVER_DATA=... python benchmarks/stock_scale.py SCRATCH    (the drive, 650 MB, is kept there for the next run)
"""

import argparse
import os
import resource
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from scale_shop import READS_HEADER, READS_PER_S, write_reads

from tagrover.formats.map_server import write_map
from tagrover.formats.robot import write_robot
from tagrover.formats.run import open_run
from tagrover.formats.stock import read_stock
from tagrover.formats.tum import write_tum
from tagrover.sim.catalogue import make_store
from tagrover.sim.radio import RadioSettings
from tagrover.sim.route import drive_route, survey_route
from tagrover.sim.simulator import Simulator, SimulatorSettings
from tagrover.sim.store import Store

PLAN = Path(os.environ["TAGROVER_DATA"]) / "maps" / "supermarket" / "supermarket.yaml"


def record(store: Store, reads: int, folder: Path) -> None:
    """One survey of the store, slow enough to make this many reads."""
    route = survey_route(store)
    speed = np.hypot(*np.diff(route, axis=0).T).sum() * READS_PER_S / reads * 0.755  # some replies are garbled
    settings = SimulatorSettings(step_s=0.2, radio=RadioSettings(reads_per_s=READS_PER_S))
    blind = replace(store, robot=store.robot.model_copy(update={"lidars": ()}))
    folder.mkdir(parents=True, exist_ok=True)
    times, poses = [], []
    with (folder / "reads.csv").open("w") as file:
        file.write(READS_HEADER)
        for frame, truth in drive_route(Simulator(blind, settings=settings), route, speed):
            times.append(frame.time)
            poses.append(truth.map_from_base)
            write_reads(file, frame.reads)
    write_robot(folder / "robot.toml", store.robot)
    write_map(folder.parent / "map.yaml", store.grid)
    write_tum(folder / "poses.tum", np.array(times), np.array(poses))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--tags", type=int, default=100_000)
    options = parser.parse_args()
    scratch = options.scratch / str(options.tags)
    store, drive, out = make_store(PLAN, tags=options.tags), scratch / "drive", scratch / "count"
    if not (drive / "poses.tum").exists():
        record(store, 100 * options.tags, drive)

    began = time.perf_counter()
    command = [Path(sys.executable).with_name("tagrover"), "count", drive, "--map", scratch / "map.yaml", "--out", out]
    subprocess.run(command, check=True)
    wall, used = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{open_run(out).summary['reads']:,} reads")
    placed = read_stock(out).tag_map()
    error = np.hypot(*(placed.position - store.goods.position[store.tags.epcs.find(placed.epcs.names)])[:, :2].T)
    print(f"{wall:.0f} s ({used.ru_utime + used.ru_stime:.0f} s of CPU), {used.ru_maxrss / 2**20:.2f} GB")
    print(f"median error {np.median(error):.2f} m, within 2 sigma {np.mean(error <= 2 * placed.sigma_m):.1%}")


if __name__ == "__main__":
    main()
