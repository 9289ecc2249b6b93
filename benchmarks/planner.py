"""The planner and its baselines in simulated stores, each robot on its own estimated pose.

python benchmarks/planner.py --results results.jsonl [--suites stores,plans] [--share 0.2] [--picture planner.png]

Finished episodes are kept in the results file, so an interrupted run goes on where it stopped. The floor plans are
found by TAGROVER_DATA.
"""

import argparse
import json
import math
import os
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tagrover.evaluation.episode import run_episode
from tagrover.evaluation.figures import episode_row, mean_and_interval
from tagrover.evaluation.parallel import parallel_map
from tagrover.formats.map_server import read_map
from tagrover.jobs.config import Config
from tagrover.jobs.policies import make_pilot
from tagrover.navigation.settings import NavigationSettings
from tagrover.navigation.spatial_map import view_points
from tagrover.sim import Faults, Simulator, make_store

FIRST_SEED = 5000  # the planner was tuned on seeds below 20
PLANS = {
    "supermarket": "supermarket/supermarket.yaml",
    "bookstore": "aws-bookstore/map.yaml",
    "depot": "nav2/depot.yaml",
}


class Case(NamedTuple):
    suite: str
    store: str
    episodes: int
    policy: str = "planner"
    fault: str = ""
    spacing: float | None = None
    masks: bool = False

    @property
    def label(self):
        extras = self.fault, self.spacing and f"lanes {self.spacing} m apart", self.masks and "masks"
        return ", ".join([self.policy, self.store, *filter(None, extras)])


CASES = [
    *(Case("stores", store, 50) for store in ("concept", "concept-wide", "corners", "lab", "aisles")),
    *(Case("plans", store, 5) for store in PLANS),
    Case("plans", "depot", 2, masks=True),
    *(Case("people", store, 6, fault="people") for store in ("concept", "corners", "aisles", "lab")),
    *(Case("learned", store, 5, "cmrm") for store in (*PLANS, "aisles")),
    Case("baselines", "concept", 20, "lawnmower"),
    Case("baselines", "concept-wide", 50, "lawnmower"),
    Case("baselines", "concept-wide", 20, "random"),
    *(Case("spacing", "concept-wide", 20, "lawnmower", spacing=spacing) for spacing in (3.25, 3.75)),
]


def drive(case, seed):
    maps, on_plan = Path(os.environ.get("TAGROVER_DATA", "")) / "maps", case.store in PLANS
    keep_out, speed = (
        read_map(maps / f"nav2/depot_{each}.yaml") if case.masks else None for each in ("keepout", "speed")
    )
    tags = 50_000 if case.store == "supermarket" else None
    store = make_store(maps / PLANS[case.store] if on_plan else case.store, seed, tags=tags, keep_out=keep_out)
    simulator = Simulator(store, seed, Faults().with_named(filter(None, [case.fault])))
    pilot = make_pilot(
        case.policy,
        store.robot,
        Config(navigation=NavigationSettings(lane_spacing_m=case.spacing)),
        grid=store.grid if on_plan else None,
        keep_out=keep_out,
        speed_mask=speed,
        seed=seed,
    )
    until_99 = {"step_limit": math.inf, "stop_at": 0.99} if case.policy == "lawnmower" else {}
    return run_episode(simulator, lambda *_, **__: pilot, seed=seed, known_map=on_plan, keep_out=keep_out, **until_99)


def measure(job):
    case, seed = job
    episode = drive(case, seed)
    times = {"decision_ms_mean": float(episode.decision_ms.mean()), "decision_ms_max": float(episode.decision_ms.max())}
    return {"case": case.label} | episode_row(episode) | times


def print_table(rows):
    def column(name):
        return np.array([row[name] for row in own], float)

    def mean(name, style, scale=1):
        value, interval = mean_and_interval(scale * column(name))
        return "" if value is None else format(value, style) + (f" ± {interval[1] - value:{style}}" if interval else "")

    header = "Case,Episodes,Scanned %,Least %,Of readable %,Steps,Steps in all,Metres to 99%,Reached 99%,Collisions"
    header += ",People hit,Done,Furthest from start when done,Worst pose error,Mean ms,Worst p99 ms"
    print("|", " | ".join(header.split(",")), "|\n" + "|---" * len(header.split(",")) + "|")
    for case in CASES:
        if own := [row for row in rows if row["case"] == case.label]:
            cells = (
                *(case.label, len(own), mean("scanned", ".2f", 100), f"{100 * column('scanned').min():.2f}"),
                *(mean("scanned_of_readable", ".2f", 100), mean("steps", ".0f"), mean("steps_total", ".0f")),
                *(mean("metres_to_99", ".1f"), np.isfinite(column("metres_to_99")).sum()),
                *(int(column(name).sum()) for name in ("collisions", "people_hit", "done")),
                f"{(column('from_start_m') * column('done')).max():.2f}",
                f"{column('pose_error_max_m').max():.3f}",
                *(f"{column('decision_ms_mean').mean():.2f}", f"{column('decision_ms_p99').max():.1f}"),
            )
            print("|", " | ".join(map(str, cells)), "|")


def draw(path):
    """The two maps and the plan, part of the way through a store that the robot has no map of."""
    import matplotlib.pyplot as plt

    store = make_store("corners", FIRST_SEED)
    pilot = make_pilot("planner", store.robot, Config())
    run_episode(Simulator(store, FIRST_SEED), lambda *_, **__: pilot, step_limit=1100)
    points = view_points(np.array([12.5, 12.5, 0]), 270, 0.1)
    _, (left, right) = plt.subplots(1, 2, figsize=(9, 4.2), layout="constrained")
    show = partial(plt.Axes.imshow, origin="lower", extent=(-1, 26, -1, 26), vmin=0, vmax=1)
    show(left, pilot.policy.spatial.grey_at(points).reshape(270, 270), cmap="gray")
    left.plot(*pilot.path.T, color="tab:blue", linewidth=1)
    plt.colorbar(show(right, pilot.policy.rf.chance_at(points).reshape(270, 270), cmap="magma"))
    left.set(title="Spatial map, trail and plan", xlabel="m")
    right.set(title="RF map: chance of a read by now", xlabel="m")
    plt.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path)
    parser.add_argument("--suites", default="stores,plans,people,learned,baselines,spacing")
    parser.add_argument("--share", type=float, default=1.0, help="of each case's episodes")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--picture", type=Path)
    options = parser.parse_args()
    if options.picture:
        draw(options.picture)
    if not options.results:
        return
    options.results.touch()
    rows = [json.loads(line) for line in options.results.read_text().splitlines()]
    done = {(row["case"], row["seed"]) for row in rows}
    jobs = [
        (case, FIRST_SEED + number)
        for case in CASES
        for number in range(math.ceil(options.share * case.episodes))
        if case.suite in options.suites.split(",") and (case.label, FIRST_SEED + number) not in done
    ]
    jobs.sort(key=lambda job: (job[1] - FIRST_SEED) / job[0].episodes)  # so that a part of the run is a fair sample
    with options.results.open("a") as file:
        for row in parallel_map(measure, jobs, options.workers):
            rows.append(row)
            print(json.dumps(row), file=file, flush=True)
    print_table(rows)


if __name__ == "__main__":
    main()
