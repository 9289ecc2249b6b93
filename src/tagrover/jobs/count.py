"""`count`: from drives to a stock list."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tagrover.errors import InputError
from tagrover.formats.drive import open_drive
from tagrover.formats.epcis import write_epcis
from tagrover.formats.map_server import read_map
from tagrover.formats.model import read_model
from tagrover.formats.robot import read_robot
from tagrover.formats.run import Run, new_run, open_run, write_summary
from tagrover.formats.shop import read_catalogue, read_expected, read_zones
from tagrover.formats.stock import read_stock, write_stock
from tagrover.formats.tags import read_tags
from tagrover.geometry import invert
from tagrover.jobs.config import AnyPath, Config, load_config
from tagrover.jobs.count_drives import OWN_FRAME, Driven, Setting, drive_through, end_to_end, into_one_frame
from tagrover.progress import Progress, silent
from tagrover.report.run import write_report
from tagrover.sensors.reader import ReaderModel
from tagrover.stock.coverage import Coverage, Exposure, outside_shop
from tagrover.stock.labels import assign_zones, list_checks, name_products
from tagrover.stock.listing import Reason, StockList
from tagrover.stock.locating import locate
from tagrover.stock.reconcile import Effort, reconcile
from tagrover.stock.registration import find_stock_frame, moved_stock
from tagrover.world import EpcIndex, OccupancyGrid, TagMap


def count(
    drives: AnyPath | Sequence[AnyPath] | None = None,
    *,
    out: AnyPath,
    reads: AnyPath | None = None,
    robot: AnyPath | None = None,
    map: AnyPath | None = None,
    start: Sequence[float] | None = None,
    model: AnyPath | None = None,
    tags: AnyPath | None = None,
    expected: AnyPath | None = None,
    previous: AnyPath | None = None,
    catalogue: AnyPath | None = None,
    zones: AnyPath | None = None,
    phase: bool = True,
    clock_offset: float | None = None,
    scan_topics: Sequence[str] | None = None,
    odom_topic: str | None = None,
    seed: int = 0,
    config: AnyPath | Config | None = None,
    progress: Progress = silent,
) -> Run:
    """List and place the tags that one or more drives read, or list those in a reader's export alone.

    A drive's own poses are used; without them it is localized on the `map`, else by scan matching, else on known tags.
    `tags` are surveyed references. Each item gets a status against the `expected` list and the `previous` count.
    """
    paths = (
        [drives] if isinstance(drives, str | PathLike) else list({Path(p).resolve(): p for p in drives or ()}.values())
    )
    if reads is not None and len(paths) > 1:
        raise InputError("goes with one drive; put each drive's reads in its folder as reads.csv", place="--reads")
    inputs = {"drives": paths, "reads": reads, "robot": robot, "map": map, "model": model, "tags": tags}
    inputs |= {"expected": expected, "previous": previous, "catalogue": catalogue, "zones": zones}
    settings = load_config(config)
    grid = None if map is None else read_map(Path(map))
    survey = None if tags is None else read_tags(tags)
    wanted = None if expected is None else read_expected(expected)
    names = {} if catalogue is None else read_catalogue(catalogue)
    boxes = [] if zones is None else read_zones(zones)
    before = None if previous is None else read_stock(previous)
    same_map = grid is not None and previous is not None and open_run(previous).summary.get("map_id") == _map_id(grid)
    body = None if robot is None else read_robot(Path(robot))
    calibrated = None if model is None else read_model(Path(model))

    with new_run(out) as folder:
        options: dict[str, Any] = {"clock_offset": clock_offset, "scan_topics": scan_topics, "odom_topic": odom_topic}
        options |= {"robot": body, "reads": reads, "progress": progress}
        sources = [open_drive(path, **options) for path in paths] or [open_drive(None, **options)]
        reader = calibrated or ReaderModel.generic([antenna for each in sources for antenna in each.robot.antennas])
        landmarks = _landmarks(survey, before if same_map or grid is None else None)
        setting, epcs, driven = Setting(grid, landmarks, survey, reader, settings, seed), EpcIndex(), list[Driven]()
        for path in paths or [reads or ""]:
            driven.append(drive_through(sources.pop(0), path, None if driven else start, setting, epcs, progress))
        reader = replace(reader, time_offset_s=0.0, mounts=())  # the journals and robots have them now
        driven = into_one_frame(driven, reader, len(epcs))

        journeys = [(each.journal, each.robot) for each in driven]
        located = locate(journeys, epcs, reader, survey, grid or _built(driven), phase, grid is not None, progress)
        stock, driven = located.stock, [each.moved(located.stock_from_map) for each in driven]
        notes = [*dict.fromkeys(note for each in driven for note in each.notes), *located.notes]
        adrift = all(each.poses_from == OWN_FRAME for each in driven) and not located.surveyed
        if before is not None and not same_map and np.isfinite(stock.position).any():
            stock, before, driven, adrift = _compare_frames(stock, before, driven, adrift, notes)
        if boxes and adrift and start is None:
            notes.append("No zones are given: scan matching without --start, --tags or --previous has its own frame.")
            boxes = []

        effort = _effort(driven, reader, grid)
        stock = reconcile(stock, wanted, before, effort, survey.epcs.names if survey else (), settings.reconcile)
        name_products(stock, names)
        assign_zones(stock, boxes)
        if grid is not None:
            stock.outside[:] = outside_shop(grid, stock.position, stock.sigma_m)
        list_checks(stock)

        progress("Writing the stock list", 0.0)
        summary = _summary(stock, driven, effort.coverage) | {
            "reference_error_m": located.reference_error_m,
            "map_id": _map_id(grid) if grid is not None and np.isfinite(stock.position).any() else None,
            "inputs": inputs,
            "settings": settings.model_dump(include={"localization", "ledger", "reconcile"})
            | {"phase": phase, "start": None if start is None else list(start), "seed": seed},
            "problems": notes,
        }
        _write(folder, stock, driven, grid or _built(driven), effort.coverage, summary)
        progress("Writing the stock list", 1.0)
    return open_run(out)


def _map_id(grid: OccupancyGrid) -> str:
    """Two counts on the same map have the same frame."""
    placing = np.array([*grid.cells.shape, grid.resolution, *grid.map_from_grid], float)
    return f"{zlib.crc32(grid.cells.tobytes() + placing.tobytes()):08x}"


def _landmarks(survey: TagMap | None, before: StockList | None) -> TagMap | None:
    goods = (before.tag_map() or None) if before is not None else None
    return survey.joined(goods) if survey and goods else survey or goods


def _built(driven: Sequence[Driven]) -> OccupancyGrid | None:
    return next((each.grid for each in driven if each.grid is not None), None)


def _compare_frames(
    stock: StockList, before: StockList, driven: list[Driven], adrift: bool, notes: list[str]
) -> tuple[StockList, StockList, list[Driven], bool]:
    """Bring two counts into one frame by the goods in both. A count that is `adrift` takes the earlier one's frame."""
    if not np.isfinite(before.place).any():
        return stock, before, driven, adrift
    before_from_now = find_stock_frame(stock, before)
    if before_from_now is None:
        notes.append("Positions are not compared with the previous count: too few goods tie its frame to this one.")
        return stock, moved_stock(np.full(3, np.nan), before), driven, adrift
    if adrift:
        return moved_stock(before_from_now, stock), before, [each.moved(before_from_now) for each in driven], False
    if before_from_now.any():
        notes.append("The previous count has another frame, and was fitted to this one by the goods in both.")
    return stock, moved_stock(invert(before_from_now), before), driven, adrift


def _effort(driven: Sequence[Driven], reader: ReaderModel, grid: OccupancyGrid | None) -> Effort:
    posed = [(each.journal, each.robot) for each in driven if each.robot.antennas and len(each.journal.time)]
    if not posed:
        return Effort()
    exposure = Exposure(posed, reader, grid or _built(driven))
    coverage = exposure.coverage()
    kinds = {event.kind for each in driven for event in each.replay.events}
    deaf = "reader_down" in kinds or not any(len(journal.reads) for journal, _ in posed)
    fault = Reason.READER_DOWN if deaf else Reason.ROBOT_LOST if kinds & {"lost", "kidnapped"} else None
    # A map that the drive built says nothing of what the drive left out.
    return Effort(exposure, coverage if grid is not None else replace(coverage, share=np.nan), fault)


def _summary(stock: StockList, driven: Sequence[Driven], coverage: Coverage | None) -> dict[str, Any]:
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


def _write(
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
