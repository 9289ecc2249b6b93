"""A simulated warehouse of any size, and one drive through all its aisles, for `verbs.py`.

python benchmarks/scale_shop.py FOLDER SIDE_M
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import track

from tagrover.formats.map_server import write_map
from tagrover.formats.recording import BagRecorder
from tagrover.sim import Simulator, Store, drive_route, rack, rectangle, side_reading_robot, walls
from tagrover.sim.layouts import shelved_goods
from tagrover.sim.radio import RadioSettings
from tagrover.sim.simulator import SimulatorSettings
from tagrover.world import NO_READS

# A side of 200 m makes a million tags, and a drive of 8 hours.
TAGS_PER_M2, SECONDS_PER_M2 = 25, 0.72
READS_PER_S = 1100  # the fastest readers
READS_HEADER = "time,epc,antenna,rssi_dbm,phase_deg,frequency_mhz\n"
PITCH_M, END_M, SHELVES = 10 / 3, 2.0, (0.4, 0.8, 1.2, 1.6)


def warehouse(side, rng):
    """Rows of racks with gaps at random, so that no two aisles look alike; and a route along each aisle in turn."""
    aisles = round(side / PITCH_M)
    pitch, boxes = side / aisles, []
    for middle in np.arange(1, aisles) * pitch:
        left = END_M
        while left < side - END_M - 1:
            right = min(left + rng.uniform(3, 8), side - END_M)
            boxes.append([left, middle - 0.5, right, middle + 0.5])
            left = right + rng.uniform(0.8, 1.4)
    left, bottom, right, top = np.transpose(boxes)
    count = round(TAGS_PER_M2 * side**2)
    box, facing = (
        np.sort(rng.choice(len(boxes), count, p=(right - left) / sum(right - left))),
        rng.choice([-1, 1], count),
    )
    depth = np.where(facing > 0, top[box], bottom[box]) - facing * rng.uniform(0.03, 0.22, count)
    points = np.c_[rng.uniform(left[box], right[box]), depth]
    goods = shelved_goods(rng, points, np.c_[np.zeros(count), facing], SHELVES, -1)
    fixtures = [walls(rectangle(0, 0, side, side)), *(rack(rectangle(*each)) for each in boxes)]
    ends = [END_M / 2, side - END_M / 2]
    route = np.array([(x, (aisle + 0.5) * pitch) for aisle in range(aisles) for x in ends[:: 1 - 2 * (aisle % 2)]])
    return Store(fixtures, goods, np.r_[route[0], 0], side_reading_robot([0.6, 1.4])), route


def write_reads(file, reads):
    columns = reads.time, reads.tag, reads.port, reads.rssi_dbm, np.degrees(reads.phase), reads.frequency_mhz
    file.writelines(
        f"{time:.4f},{reads.epcs.names[tag]},{port},{rssi:.1f},{phase:.1f},{mhz}\n"
        for time, tag, port, rssi, phase, mhz in zip(*(column.tolist() for column in columns), strict=True)
    )


def write_shop(folder, side):
    """A bag of scans and odometry, the reader's export, the map, the list of goods, and the truth."""
    store, route = warehouse(side, np.random.default_rng(0))
    settings, seconds = SimulatorSettings(radio=RadioSettings(reads_per_s=READS_PER_S)), SECONDS_PER_M2 * side**2
    frames = drive_route(Simulator(store, settings=settings), route, np.abs(np.diff(route, axis=0)).sum() / seconds)
    (folder / "drive").mkdir(parents=True)
    scans = reads = 0
    with BagRecorder(folder / "drive", store.robot) as bag, (folder / "reads.csv").open("w") as file:
        file.write(READS_HEADER)
        for frame, _ in track(frames, "Driving", seconds / settings.step_s, console=Console(stderr=True)):
            bag.write(replace(frame, reads=NO_READS, polled=None))
            write_reads(file, frame.reads)
            scans, reads = scans + 1, reads + len(frame.reads)
    write_map(folder / "map.yaml", store.grid)
    np.savez(folder / "truth.npz", epc=store.goods.epc.astype(bytes), position=store.goods.position)
    (folder / "expected.csv").write_text("\n".join(["epc", *store.goods.epc, ""]))
    facts = {"start": store.start.tolist(), "tags": len(store.goods), "scans": scans, "reads": reads}
    (folder / "shop.json").write_text(json.dumps(facts))


if __name__ == "__main__":
    write_shop(Path(sys.argv[1]), float(sys.argv[2]))
