"""`demo`: the whole job in a simulated shop."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tagrover.formats.run import SUMMARY, Run, new_run, open_run, write_summary
from tagrover.formats.stock import read_stock
from tagrover.jobs.calibrate import calibrate
from tagrover.jobs.config import AnyPath
from tagrover.jobs.count import count
from tagrover.jobs.demo_ahead import compiling_ahead
from tagrover.jobs.demo_shop import make_shop
from tagrover.jobs.simulate import simulate
from tagrover.progress import Progress, silent
from tagrover.sim import Faults, Kidnapping, Restocking, restock
from tagrover.stock.listing import Status, StockList

_KIDNAPPING = Kidnapping(step=450, distance_m=(5.0, 9.0))


def demo(*, out: AnyPath = "runs/demo", seed: int = 0, progress: Progress = silent) -> Run:
    """Calibrate the reader, count a shop, change its stock, and count again with a kidnapping on the way.

    The run folder is that of the second count. It also holds the shop's files, the three drives, the reader model and
    the first count. The summary's `truth` compares the result with what the simulator did.
    """

    def stage(name: str) -> Progress:
        return lambda task, share: progress(f"{name}: {task.lower()}", share)

    with new_run(out) as folder, compiling_ahead():
        shop, drives, model = folder / "shop", folder / "drives", folder / "model"
        store = make_shop(shop, seed)
        known: dict[str, Any] = {"map": shop / "map.yaml", "seed": seed}
        drive = partial(simulate, known_map=True)
        drive(out=drives / "calibration", policy="calibration", store=store, seed=seed, progress=stage("Calibration"))
        calibrate(drives / "calibration", out=model, workers=1, progress=stage("Calibration"), **known)

        known |= {"model": model, "catalogue": shop / "catalogue.csv", "zones": shop / "zones.csv"}
        drive(out=drives / "monday", store=store, model=model, seed=seed + 1, progress=stage("Monday"))
        first = count(drives / "monday", out=folder / "monday", progress=stage("Monday"), **known)

        change, faults = restock(store, sold=0.03, moved=0.02, seed=seed), Faults(kidnappings=(_KIDNAPPING,))
        drive(
            out=drives / "tuesday",
            store=change.store,
            model=model,
            faults=faults,
            seed=seed + 2,
            progress=stage("Tuesday"),
        )
        second = count(
            drives / "tuesday", previous=first.folder, out=folder / "last", progress=stage("Tuesday"), **known
        )

        truth = {"goods": len(store.goods), "found_at_first": first.summary["found"]}
        truth |= _score(read_stock(second.folder), change)
        for path in second.folder.iterdir():
            path.rename(folder / path.name)
        second.folder.rmdir()
        write_summary(folder, "demo", second.summary | {"verb": "demo", "truth": truth})
        _rename_in_summaries(folder, Path(out))
    return open_run(out)


def _score(stock: StockList, change: Restocking) -> dict[str, Any]:
    taken, moved = np.isin(stock.epc, change.sold), np.isin(stock.epc, change.moved)
    placed, tags = stock.tag_map(), change.store.tags
    errors = np.hypot(*(placed.position - tags.position[tags.epcs.find(placed.epcs.names)])[:, :2].T)
    return {
        "taken": len(change.sold),
        "taken_and_reported": int(np.sum(taken & stock.having(Status.MISSING))),
        "moved": len(change.moved),
        "moved_and_reported": int(np.sum(moved & stock.having(Status.MOVED))),
        "position_error_m_median": float(np.median(errors)),
    }


def _rename_in_summaries(draft: Path, out: Path) -> None:
    """The inner runs name their inputs by the draft folder, which is about to become `out`."""
    old, new = (json.dumps(str(path))[1:-1] for path in (draft, out))
    for summary in draft.rglob(SUMMARY):
        summary.write_text(summary.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
