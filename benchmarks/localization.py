"""Lidar localization on the real logs: accuracy, kidnappings, speed beside the peers, and finding itself.

TAGROVER_DATA=... python benchmarks/localization.py [accuracy] [kidnappings] [speed] [search] [command] [--seed 0]

The peers are MRPT (Debian's libmrpt-slam-dev, and g++) and PyPI's amcl (the `bench` extra).
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import numpy as np

import tagrover
from tagrover.formats.drive import open_drive
from tagrover.formats.map_server import read_map
from tagrover.formats.tum import read_tum
from tagrover.geometry import between
from tagrover.localization.monte_carlo import MonteCarloLocalizer
from tagrover.localization.recovery import Recovery
from tagrover.localization.scan_map import ScanMap
from tagrover.sensors.beams import Beams
from tagrover.world import Robot, State

DATA = Path(os.environ["TAGROVER_DATA"]).resolve()
SITES = "intel", "csail", "fhw", "freiburg-079"
COMMAND = Path(sys.executable).with_name("tagrover")


def tool(name, *arguments):
    return json.loads(subprocess.check_output([sys.executable, DATA.parent / "tools" / name, *map(str, arguments)]))


def start_of(case):
    return json.loads((case / "case.json").read_text())["start"]


def localize(case, out, **options):
    return tagrover.localize(
        case / "drive.log.gz", map=case.parent / "map.yaml", start=start_of(case), out=out, **options
    )


def table(header, rows):
    print(f"\n| {header} |\n" + "|---" * (header.count("|") + 1) + "|")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)


def accuracy(out, seed):
    def row(site):
        case = DATA / "lidar" / site / "track"
        ours = tool("score.py", "lidar", case, localize(case, out / site, seed=seed).folder)
        tool("mrpt_peer.py", case, out / "mrpt")
        theirs = tool("score.py", "lidar", case, out / "mrpt")
        shares = (f"{ours[key]:.1%}" for key in ("localized", "says_tracking", "tracking_but_wrong"))
        return site, ours["mean"], theirs["mean"], *shares, ours["false_alarms"]

    table("Site | Mean error, m | MRPT's | Localized | Says tracking | But is wrong | False alarms", map(row, SITES))


def kidnappings(out, seed):
    def row(case):
        figures = tool("score.py", "lidar", case, localize(case, out / "run", seed=seed).folder)
        counts = (figures[key] for key in ("kidnaps", "detected", "recovered", "false_alarms"))
        return case.parent.name, case.name, *counts, f"{figures['tracking_but_wrong']:.2%}"

    cases = (DATA / "lidar" / site / name for name in ("kidnap-far", "kidnap-near") for site in SITES)
    table("Site | Case | Kidnappings | Detected | Recovered | False alarms | Tracking but wrong", map(row, cases))


def amcl_step_ms(case, particles, scans=150):
    import amcl

    grid = read_map(case.parent / "map.yaml")
    laser = amcl.LaserParameters(0.5, 0.05, 0.05, 0.5, 0.2, 0.1, 0.05, 60)
    peer = amcl.AMCL(particles, particles, 0.0, 0.0, amcl.MotionParameters(*[0.2] * 5), laser, "differential")
    peer.set_map(amcl.create_occupancy_grid_from_list(grid.cells.tolist(), grid.resolution, *grid.map_from_grid[:2]))
    peer.set_initial_pose(amcl.Vector3D(*start_of(case)), amcl.create_diagonal_covariance(0.06, 0.06, 0.02))
    peer.set_laser_pose(amcl.Vector3D(0, 0, 0))
    times = []
    for frame in islice(open_drive(case / "drive.log.gz").frames(), scans):
        (scan,) = frame.scans
        beams = amcl.create_laser_scan_from_list(np.c_[np.fmin(scan.ranges, 30), scan.angles].tolist(), 30)
        began = time.process_time()
        peer.update(beams, amcl.Vector3D(*frame.odom_from_base))
        times.append(time.process_time() - began)
    return 1000 * np.median(times)


def speed(out, seed):
    case = DATA / "lidar/csail/track"

    def row(model, particles):
        ours = localize(case, out / "run", particles=particles, lidar_model=model, seed=seed).summary["step_ms_median"]
        if model == "field":
            peer, theirs = "MRPT", tool("mrpt_peer.py", case, out / "mrpt", particles)
        else:
            peer, theirs = "amcl", amcl_step_ms(case, particles)
        return model, f"{particles:,} × 60", f"{ours:.3f}", peer, f"{theirs:.2f}", f"{theirs / ours:.1f}"

    settings = ("field", 2000), ("field", 20_000), ("beam", 2000)
    table(
        "Model | Particles × beams | Step, ms | Peer | Its step, ms | Times as fast", (row(*each) for each in settings)
    )


def search(out, seed):
    def row(site):
        case = DATA / "lidar" / site / "track"
        scan_map, frames = ScanMap(read_map(case.parent / "map.yaml")), list(open_drive(case / "drive.log.gz").frames())
        reference, results, times = read_tum(case / "reference.tum")[1], [], []
        for first in np.random.default_rng(seed).choice(len(frames) - 5, 100, replace=False):
            localizer = MonteCarloLocalizer(scan_map, Robot(), seed=seed)
            estimates = [localizer.update(frame) for frame in frames[first : first + 5]]
            x, y, yaw = between(reference[first : first + 5], np.array([each.map_from_base for each in estimates])).T
            right = (np.hypot(x, y) < 0.5) & (abs(yaw) < np.radians(15))
            tracking = np.array([each.state == State.TRACKING for each in estimates])
            results.append([right[-1], (right & tracking).any(), (tracking & ~right).any()])
            began = time.process_time()
            Recovery(scan_map).update(Beams.of(frames[first].scans), 0.02)
            times.append(1000 * (time.process_time() - began))
        return site, *np.sum(results, axis=0), f"{np.median(times):.1f}", f"{max(times):.1f}"

    table(
        "Site | Of 100, right at scan 5 | Tracking by then | Tracking wrongly | Search, ms | Slowest", map(row, SITES)
    )


def command(out, seed):
    case = DATA / "lidar/freiburg-079/track"
    start = ",".join(map(str, start_of(case)))
    whole = "localize", case / "drive.log.gz", "--map", case.parent / "map.yaml", "--start", start, "--out", out / "run"

    def row(name, arguments):
        runs = []
        for _ in range(3):
            began = time.perf_counter()
            process = subprocess.Popen([COMMAND, *arguments], stdout=subprocess.DEVNULL)
            usage = os.wait4(process.pid, 0)[2]
            runs.append([time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024])
        wall, cpu, memory = np.min(runs, axis=0)
        return name, f"{wall:.2f}", f"{cpu:.2f}", f"{memory:.0f}" if len(arguments) > 1 else ""

    table("Command | Seconds | CPU seconds | Peak MB", [row("`--help`", ["--help"]), row("`localize`", whole)])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (command, accuracy, kidnappings, speed, search)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.parts:
            parts[name](Path(scratch), arguments.seed)
