"""What `verbs.py` runs in processes of their own: a Python call, or a peer. Each prints its figures as JSON."""

import gzip
import json
import os
import resource
import sys
import time
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import tagrover

MRPT_SCANS = 300
WHO = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN


def timed(work):
    """Without the imports."""
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    work()
    return {"wall_s": time.perf_counter() - wall, "cpu_s": sum(os.times()[:4]) - cpu}


def scaled(seconds, note):
    """The figures of a peer that was timed on a part of the job."""
    return {"wall_s": seconds, "cpu_s": seconds, "mb": None, "note": note}


def resident_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def call(verb, arguments):
    function, (sources, options), memory = getattr(tagrover, "build_map" if verb == "map" else verb), arguments, {}

    def watch(task, share):
        if task == "Replaying the drive" and share >= 0.1:
            memory.setdefault("early", resident_mb())
            memory["late"] = resident_mb()

    figures = timed(lambda: function(*sources, **options, progress=watch))
    figures["mb"] = max(resource.getrusage(who).ru_maxrss for who in WHO) / 1024  # before scoring adds to it
    if verb == "localize":
        figures["note"] = "{early:.0f} MB after a tenth of the drive, and {late:.0f} MB at its end".format(**memory)
    if verb == "count":
        figures["note"] = score_count(Path(sources[0]).parent, options["out"])
    return figures


def score_count(shop, out):
    import numpy as np

    from tagrover.formats.stock import read_stock

    truth, placed = np.load(shop / "truth.npz"), read_stock(out).tag_map()
    rows = placed.epcs.find(truth["epc"].astype(str).tolist())
    error = np.hypot(*(placed.position[rows] - truth["position"])[rows >= 0, :2].T)
    return f"{len(placed):,} of {len(rows):,} tags are placed, with a median error of {np.median(error):.2f} m"


def rosbags(shop, _):
    from inputs import decode_with_rosbags

    return timed(lambda: decode_with_rosbags(Path(shop, "drive"))) | {"note": "the peer is rosbags, decoding the bag"}


def loadtxt(shop, _):
    from inputs import loadtxt_and_number_epcs as read

    return timed(lambda: read(Path(shop, "reads.csv"))) | {"note": "the peer is np.loadtxt and np.unique"}


def mrpt(shop, _):
    """It takes a CARMEN log, which has the front half of each scan."""
    if "TAGROVER_DATA" not in os.environ:
        sys.exit("MRPT needs TAGROVER_DATA")
    import numpy as np
    from localization import tool

    from tagrover.formats.drive import open_drive

    case, facts = Path(shop, "mrpt"), json.loads(Path(shop, "shop.json").read_text())
    case.mkdir(exist_ok=True)
    (case / "case.json").write_text(json.dumps(facts))
    with gzip.open(case / "drive.log.gz", "wt") as log:
        for frame in islice(open_drive(Path(shop, "drive")).frames(), MRPT_SCANS):
            front = np.fmin(frame.scans[0].ranges[90:270], 81.9)
            print("FLASER", 180, *front, *frame.odom_from_base, *frame.odom_from_base, 0, "host", frame.time, file=log)
    step_ms = tool("mrpt_peer.py", case, case / "out")
    note = f"the peer is MRPT's filter alone, at {step_ms:.1f} ms a scan over the first {MRPT_SCANS}"
    return scaled(step_ms / 1000 * facts["scans"], note)


def ir_sim(_, options):
    if not find_spec("irsim"):
        sys.exit("ir-sim is not installed")
    from simulator_speed import ir_sim as steps_per_s

    from tagrover.sim import make_store

    rate, steps = steps_per_s(make_store("concept")), options["episodes"] * options["step_limit"]
    note = f"the peer is ir-sim, at {rate:.0f} steps a second with no radio, localizer or planner"
    return scaled(steps / rate, note)


if __name__ == "__main__":
    work = {each.__name__: each for each in (call, rosbags, loadtxt, mrpt, ir_sim)}[sys.argv[1]]
    print(json.dumps(work(sys.argv[2], json.loads(sys.argv[3]))))
