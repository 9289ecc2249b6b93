"""The shipped policy beside its teacher and its targets. Whatever is finished in --out is not done again.

python benchmarks/cmrm_shipped.py --out runs/shipped
"""

import argparse
import csv
from pathlib import Path

import numpy as np
from cmrm_paper import cells, once, print_row

import tagrover

FEW_STEPS = 96_000
STORES = {"concept": 30, "concept-wide": 50, "corners": 50}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--workers", type=int)
    out, workers = vars(parser.parse_args()).values()
    few = once(tagrover.train, out / "few", preset="polar", dagger=FEW_STEPS, workers=workers).folder
    rows = [("planner", "concept", True), (few, "concept", False)]
    rows += [("cmrm", store, safety) for safety in (False, True) for store in STORES]
    print_row("Policy", "Store", "Safety layer", "Episodes", "Scanned", "Steps", "Collisions", "Median steps", "p99 ms")
    print_row(*["---"] * 9)
    for policy, store, safety in rows:
        name, layer = Path(policy).name, "on" if safety else "off"
        options = {"policy": policy, "store": store, "episodes": STORES[store], "safety": safety, "workers": workers}
        run = once(tagrover.evaluate, out / f"{name}-in-{store}-{layer}", **options)
        drives = list(csv.DictReader((run.folder / "episodes.csv").read_text().splitlines()))
        median = np.median([int(row["steps"]) for row in drives])
        print_row(name, store, layer, *cells(drives), f"{median:,.0f}", f"{run.summary['decision_ms_p99']:.1f}")


if __name__ == "__main__":
    main()
