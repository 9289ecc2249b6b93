"""Time and peak memory of every verb and its Python call, at three sizes, beside the peers. `make bench` runs it.

    python benchmarks/verbs.py [VERB...] [--sizes small usual large] [--ways command python] [--wall]

Inputs and results stay in the scratch folder, and a second call measures only what is missing for the present source.
Each measurement has a process of its own. This one imports nothing heavy, as a child starts with its parent's peak.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
import zlib
from dataclasses import dataclass, field
from pathlib import Path

from rich.console import Console

import tagrover

HERE = Path(__file__).resolve().parent
SIDES_M = {"small": 20, "usual": 63.25, "large": 200}  # each has ten times the floor, tags and drive of the last
WAYS = "command", "python"
CAPTURED = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}


@dataclass(frozen=True)
class Case:
    verb: str
    source: object = None  # the positional argument
    options: dict = field(default_factory=dict)
    peer: str | None = None  # a function of verbs_inside.py


def cases(shop, tenfolds):
    """The verbs that have no use for a larger input come only at the smallest size."""
    facts, times = json.loads((shop / "shop.json").read_text()), 10**tenfolds
    drive, reads, plan, out = shop / "drive", shop / "reads.csv", shop / "map.yaml", {"out": shop / "out"}
    on_map, alone = out | {"map": plan, "start": facts["start"]}, {"workers": 1}
    in_shop = {"store": plan, "goods": facts["tags"], "known_map": True, "step_limit": 300 * times}
    episodes = alone | {"episodes": 2 * times, "step_limit": 500}
    every = {
        "inspect-bag": Case("inspect", drive, peer="rosbags"),
        "inspect-reads": Case("inspect", reads, peer="loadtxt"),
        "map": Case("map", drive, out),
        "localize": Case("localize", drive, on_map, "mrpt"),
        "calibrate": Case("calibrate", drive, out | alone | {"map": plan, "reads": reads}),
        "count": Case("count", drive, on_map | {"reads": reads, "expected": shop / "expected.csv"}),
        "simulate": Case("simulate", None, out | in_shop),
        "evaluate": Case("evaluate", None, out | episodes, "ir_sim"),
        "demonstrate": Case("demonstrate", None, episodes | {"out": shop / "demos"}),
        "train": Case("train", shop / "demos", out | {"minutes": 0.05, "cache": shop / "cache"}),
    }
    once = {"rehearse": Case("rehearse", None, out | {"speed": 1000}), "demo": Case("demo", None, out)}
    return every if tenfolds else every | once


def as_flags(options):
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        yield flag if value is True else f"{flag}={','.join(map(str, value)) if isinstance(value, list) else value}"


def measure(command, compiled):
    """The figures of a process, updated by those that its last line gives as JSON."""
    began, variables = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": str(compiled)}
    with subprocess.Popen(list(map(str, command)), env=variables, **CAPTURED) as process:
        last = (process.stdout.read().splitlines() or [""])[-1]
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        return {"failed": last}
    used = {"wall_s": time.perf_counter() - began, "cpu_s": usage.ru_utime + usage.ru_stime}
    return used | {"mb": usage.ru_maxrss / 1024} | (json.loads(last) if last.startswith("{") else {})


def command_for(case, way, shop):
    python = HERE.parent / ".ci" / "ros-python" if case.verb == "rehearse" else sys.executable
    sources = [case.source] if case.source else []
    if way == "peer":
        return [python, HERE / "verbs_inside.py", case.peer, shop, json.dumps(case.options, default=str)]
    if way == "python":
        return [python, HERE / "verbs_inside.py", "call", case.verb, json.dumps([sources, case.options], default=str)]
    return [python, "-c", "from tagrover.cli.app import main; main()", case.verb, *sources, *as_flags(case.options)]


def describe(figures, clock="cpu_s"):
    if clock not in figures:
        return figures.get("failed", "")
    return f"{figures[clock]:,.1f} s" + (f", {figures['mb']:,.0f} MB" if figures["mb"] else "")


class Bench:
    def __init__(self, scratch):
        sources = sorted(Path(tagrover.__file__).parent.rglob("*.py"))
        self.scratch, self.console = scratch.resolve(), Console(stderr=True, markup=False, highlight=False)
        self.results = self.scratch / f"results-{zlib.crc32(b''.join(map(Path.read_bytes, sources))):08x}"
        self.results.mkdir(parents=True, exist_ok=True)

    def cases(self, size):
        shop = self.scratch / size
        if not (shop / "shop.json").exists():
            self.console.print(f"Simulating the {size} shop")
            shutil.rmtree(shop, ignore_errors=True)
            subprocess.run([sys.executable, HERE / "scale_shop.py", shop, str(SIDES_M[size])], check=True)
        return cases(shop, list(SIDES_M).index(size))

    def figures(self, name, size, way):
        """A verb's first run fills the folder of compiled code that its other runs use."""
        path, compiled, shop = self.results / f"{name}-{size}-{way}.json", self.results / name, self.scratch / size
        if path.exists():
            return json.loads(path.read_text())
        if way == "first":
            shutil.rmtree(compiled, ignore_errors=True)
        elif "failed" in (first := self.figures(name, "small", "first")):
            return first
        if name == "train":
            self.figures("demonstrate", size, "command")
        case = self.cases(size)[name]
        for leftover in case.options.keys() & {"out", "cache"}:  # some verbs would go on from there
            shutil.rmtree(case.options[leftover], ignore_errors=True)
        with self.console.status(task := f"{name}, {size}, {way}"):
            figures = measure(command_for(case, way, shop), compiled)
        self.console.print(f"{task}: {describe(figures)}")
        if "failed" not in figures:
            path.write_text(json.dumps(figures))
        return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("verbs", nargs="*")
    parser.add_argument("--sizes", nargs="+", choices=SIDES_M, default=list(SIDES_M))
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument("--scratch", type=Path, default=Path("runs/bench"))
    parser.add_argument("--wall", action="store_true", help="show elapsed time, which suits an idle machine")
    asked = parser.parse_args()
    bench, rows, notes = Bench(asked.scratch), [], []
    known, clock = bench.cases("small"), "wall_s" if asked.wall else "cpu_s"
    if unknown := set(asked.verbs) - {case.verb for case in known.values()}:
        parser.error(f"no such verb: {', '.join(unknown)}")
    for name in (name for name, case in known.items() if case.verb in asked.verbs or not asked.verbs):
        for size in (size for size in asked.sizes if name in bench.cases(size)):
            ways = ["first"] * (size == "small") + [*asked.ways] + ["peer"] * bool(known[name].peer)
            found = {way: bench.figures(name, size, way) for way in ways}
            rows.append([name, size, *(describe(found.get(way, {}), clock) for way in ("first", *WAYS, "peer"))])
            notes += [f"{name}, {size}: {each['note']}" for each in found.values() if "note" in each]
    print("\n| Verb | Size | First run | Command | Python call | Peer |\n|---|---|---|---|---|---|")
    print(*(f"| {' | '.join(row)} |" for row in rows), f"\n{clock[:-2]} time and peak memory", *notes, sep="\n")


if __name__ == "__main__":
    main()
