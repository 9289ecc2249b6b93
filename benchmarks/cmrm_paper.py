"""Tables I to III of Wu et al., "CMRM", on one core. Whatever is finished in --out is not done again.

python benchmarks/cmrm_paper.py --out runs/cmrm
"""

import argparse
import csv
import os
from concurrent.futures import Future
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from threading import Lock
from unittest.mock import patch

import joblib
import numpy as np
import torch

import tagrover
from tagrover.cli.console import show_progress
from tagrover.evaluation.figures import mean_and_interval
from tagrover.formats.run import open_run
from tagrover.jobs.config import Config
from tagrover.learning.paper import steering
from tagrover.learning.paper.encoders import load_encoder
from tagrover.learning.weights import Trained

DEMONSTRATION_SEED, EVALUATION_SEED = 1000, 0
EPISODES_AT_ONCE = 10
DEMONSTRATION_STEPS_MAX = 2000  # by then the planner has left the racks to check the walls

# Each policy's episodes, and how it differs from the preset `compact`.
POLICIES = {
    "cmrm": (103, {}),
    "cmrm-40": (40, {}),
    "cmrm-60": (60, {}),
    "cmrm-80": (80, {}),
    "resnet": (103, {"encoder": "resnet18"}),
    "attention": (103, {"network": "attention", "stride": 1}),  # it has nothing else to steer by
    "rirl": (103, {"network": "rirl", "stride": 1, "steps": 16}),
    "fcn": (103, {"network": "fcn"}),
    "velocity": (103, {"action": "velocity"}),
}
# A row's label, policy, store and episodes, and the paper's figures.
TABLES = {
    "Table I": [
        ("Teacher", "planner", "concept", 30, "100%, 2,408, 0.8"),
        ("40 episodes", "cmrm-40", "concept", 30, "76.1%, 4,088, 1.9"),
        ("60 episodes", "cmrm-60", "concept", 30, "82.2%, 4,029, 0.3"),
        ("80 episodes", "cmrm-80", "concept", 30, "85.2%, 3,485, 1.44"),
        ("103 episodes", "cmrm", "concept", 30, "93.6%, 3,289, 1.21"),
    ],
    "Table II": [
        ("`concept-wide`", "cmrm", "concept-wide", 50, "87.9%, 3,417, 2.7"),
        ("`corners`", "cmrm", "corners", 50, "83.8%, 4,002, 3.8"),
        ("`lab`", "cmrm", "lab", 10, "96.3%, 1,363, 0.75 (a real robot)"),
    ],
    "Table III": [
        ("CMRM, with CLIP", "cmrm", "concept", 30, "93.6%, 3,289, 1.21"),
        ("ResNet-18 in place of CLIP", "resnet", "concept", 30, "84.2%, 3,993, 1.18"),
        ("No FCNs", "attention", "concept", 30, "90.8%, 3,305, 1.05"),
        ("RIRL baseline", "rirl", "concept", 30, "56.2%, 4,640, 3.25"),
        ("FCNs alone", "fcn", "concept", 30, ""),
        ("CMRM, with velocities as its action", "velocity", "concept", 30, ""),
        ("Random walk", "random", "concept", 30, ""),
    ],
}


@cache
class SharedEncoder:
    """Encodes the pictures of all waiting episodes in one batch, which takes a third of the time."""

    def __init__(self, name, folder):
        self._encoder, self._waiting, self._turn = load_encoder(name, folder), SimpleQueue(), Lock()

    def __call__(self, pictures):
        self._waiting.put((pictures, result := Future()))
        with self._turn:
            if not result.done():
                batch, results = zip(*(self._waiting.get() for _ in range(self._waiting.qsize())), strict=True)
                for each, features in zip(results, self._encoder(np.stack(batch)), strict=True):
                    each.set_result(features)
        return result.result()


def once(job, out, *inputs, **options):
    if (out / "summary.json").exists():
        return open_run(out)
    with show_progress() as progress:
        return job(*inputs, out=out, progress=progress, **options)


def trained(name, folder, minutes):
    options = {"episodes": 103, "seed": DEMONSTRATION_SEED, "step_limit": DEMONSTRATION_STEPS_MAX, "workers": 1}
    demos = once(tagrover.demonstrate, folder / "demos", **options)
    episodes, model = POLICIES[name]
    config = Config.parse({"learning": {"model": model}})
    return once(tagrover.train, folder / name, demos.folder, minutes=minutes, episodes=episodes, config=config)


def measured(policy, store, episodes, folder):
    """The rows of so many episodes, driven a few at a time."""
    rows, workers = [], 1
    while len(rows) < episodes:
        out = folder / str(len(rows))
        if not out.exists() and isinstance(policy, Path) and (model := Trained.read(policy).settings).uses_encoder:
            SharedEncoder(model.encoder, None)  # before the threads race to load it
            workers = EPISODES_AT_ONCE
        options = {"episodes": EPISODES_AT_ONCE, "seed": EVALUATION_SEED + len(rows), "workers": workers}
        with joblib.parallel_config(backend="threading"), patch.object(steering, "load_encoder", SharedEncoder):
            once(tagrover.evaluate, out, policy=policy, store=store, safety=False, **options)
        rows += csv.DictReader((out / "episodes.csv").read_text().splitlines())
    return rows


def cells(rows):
    """The number of episodes, and scanned, steps and collisions with their 95% intervals."""
    yield str(len(rows))
    for key, style, highest in ("scanned", ".1%", 1), ("steps", ",.0f", 5000), ("collisions", ".2f", np.inf):
        mean, (low, high) = mean_and_interval([float(row[key]) for row in rows], highest)
        yield f"{mean:{style}} ({low:{style}} to {high:{style}})"


def print_row(*texts):
    print("|", " | ".join(texts), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--minutes", type=float, default=2.0, help="of training, for each policy")
    parser.add_argument("--only", nargs="+", metavar="POLICY[:STORE]")
    parser.add_argument("--episodes-max", type=int, default=50, help="for a first look")
    given = parser.parse_args()
    torch.set_num_threads(1)
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    for title, rows in TABLES.items():
        print(f"\n{title}\n")
        print_row("", "Episodes", "Scanned", "Steps", "Collisions", "The paper", "Validation loss")
        print_row(*["---"] * 7)
        for label, name, store, episodes, paper in rows:
            if given.only and not {name, f"{name}:{store}"} & set(given.only):
                continue
            run = trained(name, given.out, given.minutes) if name in POLICIES else None
            folder, count = given.out / f"{name}-in-{store}", min(episodes, given.episodes_max)
            drives = measured(run.folder if run else name, store, count, folder)
            loss = f"{run.summary['validation_loss'] / run.summary['constant_loss']:.2f}" if run else ""
            print_row(label, *cells(drives), paper, loss)


if __name__ == "__main__":
    main()
