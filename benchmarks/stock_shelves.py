"""Tag positions on the real `rfid/shelves` drives, through the command line, and the real stock take.

TAGROVER_DATA=... python benchmarks/stock_shelves.py
"""

import csv
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from tagrover.formats.run import open_run
from tagrover.formats.stock import read_stock
from tagrover.formats.tags import read_tags
from tagrover.stock.epc import decode_sgtin

RFID = Path(os.environ["TAGROVER_DATA"]) / "rfid"
SHELVES = RFID / "shelves"
DRIVES = 12, 13, 15, 16
BETWEEN_SHELVES_Y = 0.0, 1.8, 3.0


def count(out: Path, *flags: object) -> float:
    """The seconds of CPU that the command takes."""
    began = sum(os.times()[2:4])
    command = [Path(sys.executable).with_name("tagrover"), "count", *map(str, flags), "--out", out]
    subprocess.run(command, check=True, capture_output=True)
    return sum(os.times()[2:4]) - began


def measure(scratch: Path, scored: np.ndarray, epcs: list[str], *flags: object) -> np.ndarray:
    """Rows of horizontal error, the same after the best shift, height error, sigma and run time, over all drives."""
    rows = []
    for drive in DRIVES:
        seconds = count(scratch / "run", SHELVES / f"drive{drive}", "--robot", SHELVES / "robot.toml", *flags)
        placed = read_stock(scratch / "run").tag_map()
        tags = placed.epcs.find(epcs)
        offset = np.where(tags[:, None] >= 0, placed.position[tags] - scored, 100.0)
        shifted = offset[:, :2] - np.median(offset[:, :2], axis=0)
        columns = np.hypot(*offset[:, :2].T), np.hypot(*shifted.T), np.abs(offset[:, 2]), placed.sigma_m[tags]
        rows.append(np.column_stack([*columns, np.full(len(tags), seconds)]))
    return np.vstack(rows)


def show(name: str, rows: np.ndarray) -> None:
    error, shifted, height, sigma, seconds = rows.T
    print(
        f"{name:34} located {np.sum(error < 100)}/{len(error)}  median {np.median(error):.3f}  "
        f"p90 {np.percentile(error, 90, method='higher'):.3f}  after shift {np.median(shifted):.3f}  "
        f"height {np.median(height):.2f}  within 2 sigma {np.mean(error <= 2 * sigma):.1%}  "
        f"slowest {seconds.max():.1f} s",
        flush=True,
    )


def main(scratch: Path) -> None:
    scored, every, given = (read_tags(SHELVES / f"{name}.csv") for name in ("tags-scored", "tags", "tags-given"))
    references = "--tags", SHELVES / "tags-given.csv"
    for name, flags in {
        "--tags": references,
        "--tags --no-phase": (*references, "--no-phase"),
        "no --tags": (),
    }.items():
        show(name, measure(scratch, scored.position, scored.epcs.names, *flags))
    show("no --tags, all 60, drive 12", measure(scratch, every.position, every.epcs.names)[: len(every)])

    bare = []
    for shelf in range(len(BETWEEN_SHELVES_Y) + 1):
        elsewhere = np.digitize(given.position[:, 1], BETWEEN_SHELVES_Y) != shelf
        with (scratch / "others.csv").open("w", newline="") as file:
            rows = [[given.epcs.names[row], *given.position[row]] for row in np.flatnonzero(elsewhere)]
            csv.writer(file).writerows([["epc", "x", "y", "z"], *rows])
        here = np.flatnonzero(np.digitize(scored.position[:, 1], BETWEEN_SHELVES_Y) == shelf)
        epcs = [scored.epcs.names[row] for row in here]
        bare.append(measure(scratch, scored.position[here], epcs, "--tags", scratch / "others.csv"))
    show("--tags, none on the scored shelf", np.vstack(bare))

    take = RFID / "stock-take"
    seconds = count(scratch / "take", "--reads", take / "keonn-run01.csv.gz", "--expected", take / "expected.csv")
    summary = open_run(scratch / "take").summary
    print({status: summary[status] for status in ("found", "unexpected", "missing", "unchecked")}, f"{seconds:.1f} s")
    with (RFID / "gs1" / "sgtin96-pairs.csv").open() as file:
        pairs = [(decode_sgtin(row["epc_hex"]), row["reader_decoded"].split("-")) for row in csv.DictReader(file)]
    right = sum(
        bool(ours) and (ours.gtin, str(ours.serial)) == (gtin.zfill(14), serial) for ours, (gtin, serial) in pairs
    )
    print(f"{right} of {len(pairs)} SGTINs agree with the reader")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
