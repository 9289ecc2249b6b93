"""The last part of `count`: its summary, and the files of its run folder."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from tagrover.formats.epcis import write_epcis
from tagrover.formats.run import write_summary
from tagrover.formats.stock import write_stock
from tagrover.jobs.count_drives import Driven, end_to_end
from tagrover.report.run import write_report
from tagrover.stock.coverage import Coverage
from tagrover.stock.listing import StockList
from tagrover.world import OccupancyGrid


def summarize(stock: StockList, driven: Sequence[Driven], coverage: Coverage | None) -> dict[str, Any]:
    placed = np.isfinite(stock.position[:, 0])
    drives = [
        {"name": each.name, "poses_from": each.poses_from, "time_offset_s": each.time_offset_s} | each.replay.summary()
        for each in driven
    ]
    return {
        "items": len(stock),
        **stock.counts(),
        "reads": int(stock.reads.sum()),
        "placed": int(placed.sum()),
        "placed_by_phase": int((stock.method == "phase").sum()),
        "sigma_m_median": float(np.median(stock.sigma_m[placed])) if placed.any() else None,
        "outside": int(stock.outside.sum()),
        "covered": coverage.share if coverage else None,
        **(driven[0].replay.summary() if len(driven) == 1 else {}),
        "drives": drives,
    }


def write_count(
    folder: Path,
    stock: StockList,
    driven: Sequence[Driven],
    grid: OccupancyGrid | None,
    coverage: Coverage | None,
    summary: dict[str, Any],
) -> None:
    alone = driven[0].replay if len(driven) == 1 else None
    for number, each in enumerate(driven, 1):
        home = folder if alone else folder / f"drive-{number}"
        home.mkdir(exist_ok=True)
        each.replay.write(home)
    write_stock(folder, stock)
    write_epcis(folder / "epcis.json", stock, datetime.now(UTC))
    figures: dict[str, Any] = {status.capitalize(): number for status, number in stock.counts().items() if number}
    figures |= {
        "Reads": summary["reads"],
        "Typical error": summary["sigma_m_median"] and f"{summary['sigma_m_median']:.2f} m",
        "Covered": f"{coverage.share:.1%}" if coverage and np.isfinite(coverage.share) else None,
    }
    drive_figures = alone.headlines() if alone else {"Drives": len(driven)}
    track, events = end_to_end(driven)
    write_report(
        folder / "report.html",
        title=f"Count of {', '.join(each.name for each in driven)}",
        figures=figures
        | {name: drive_figures.get(name) or None for name in ("Drives", "Driven", "Duration", "Kidnappings")},
        grid=grid,
        track=track,
        events=events,
        stock=stock,
        coverage=coverage,
        replay=alone.moments if alone else None,
        notes=summary["problems"],
    )
    write_summary(folder, "count", summary)
