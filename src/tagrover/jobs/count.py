"""`count`: from drives to a stock list."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from tagrover.errors import InputError
from tagrover.formats.map_server import read_map
from tagrover.formats.model import read_model
from tagrover.formats.run import Run, new_run, open_run
from tagrover.formats.shop import read_catalogue, read_expected, read_zones
from tagrover.formats.stock import read_stock
from tagrover.formats.tags import read_tags
from tagrover.geometry import invert
from tagrover.interruption import is_partial
from tagrover.jobs.batch import distinct
from tagrover.jobs.config import AnyPath, Config, load_config
from tagrover.jobs.count_drives import OWN_FRAME, Driven, Setting, drive_through_all, into_one_frame
from tagrover.jobs.count_results import summarize, write_count
from tagrover.progress import Progress, silent
from tagrover.sensors.reader import ReaderModel
from tagrover.stock.coverage import Exposure, outside_shop
from tagrover.stock.labels import Zone, assign_zones, list_checks, name_products
from tagrover.stock.listing import Reason, Status, StockList
from tagrover.stock.locating import locate
from tagrover.stock.reconcile import Effort, Expected, reconcile
from tagrover.stock.registration import find_stock_frame, moved_stock
from tagrover.world import EpcIndex, OccupancyGrid, TagMap

_NOWHERE = np.full(3, np.nan)
_NOT_COMPARED = "Positions are not compared with the previous count: too few goods tie its frame to this one."
_FITTED = "The previous count has another frame, and was fitted to this one by the goods in both."
_AFTER_PARTIAL = (
    "The previous count is partial, so nothing is called moved or unexpected on its account; a whole one tells more."
)
_NO_ZONES = "No zones are given: scan matching without --start, --tags or --previous has its own frame."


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
    partial: bool = False,
    clock_offset: float | None = None,
    scan_topics: Sequence[str] | None = None,
    odom_topic: str | None = None,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
    config: AnyPath | Config | None = None,
    progress: Progress = silent,
) -> Run:
    """List and place the tags that one or more drives read, or list those in a reader's export alone.

    A drive's own poses are used; without them it is localized on the `map`, else by scan matching, else on known tags.
    `tags` are surveyed references. Each item gets a status against the `expected` list and the `previous` count.
    If the drives are `partial`, having been broken off, nothing is called missing.
    """
    paths = distinct(drives)
    if reads is not None and len(paths) > 1:
        raise InputError("goes with one drive; put each drive's reads in its folder as reads.csv", place="--reads")
    lists = {"tags": tags, "expected": expected, "previous": previous, "catalogue": catalogue, "zones": zones}
    settings, shop = load_config(config), _Shop.read(map, **lists)
    calibrated = None if model is None else read_model(Path(model))
    options: dict[str, Any] = {"clock_offset": clock_offset, "scan_topics": scan_topics, "odom_topic": odom_topic}
    options |= {"robot": robot, "reads": reads}

    # `previous` may be the run in `out`: it has been read, and is kept beside the new one.
    inputs = *paths, reads, robot, map, model, tags, expected, catalogue, zones, config
    with new_run(out, *inputs, partial=partial) as folder:
        setting, epcs = Setting(shop.grid, shop.landmarks(), shop.survey, calibrated, settings, seed), EpcIndex()
        driven = drive_through_all(paths, options, start, setting, epcs, workers, cluster, progress)
        reader = calibrated or ReaderModel.generic([antenna for each in driven for antenna in each.robot.antennas])
        reader = replace(reader, time_offset_s=0.0, mounts=())  # the journals and robots have them now

        placed = _place(into_one_frame(driven, reader, len(epcs)), epcs, reader, shop, phase, progress)
        placed, before = _beside_previous(placed, shop)
        if shop.zones and placed.adrift and start is None:
            placed.notes.append(_NO_ZONES)
            shop = replace(shop, zones=[])

        effort = _effort(placed.driven, reader, shop.grid)
        references = shop.survey.epcs.names if shop.survey else ()
        if before is not None and shop.previous_is_partial:
            # It lacks goods, and has others on the wrong shelf, as it heard them only from the next aisle.
            before = moved_stock(_NOWHERE, before)
            references = references if shop.expected else placed.stock.epc.tolist()
            placed.notes.append(_AFTER_PARTIAL)
        stock = reconcile(placed.stock, shop.expected, before, effort, references, settings.reconcile)
        if is_partial():  # the rest of the drive may have read any of them
            unread = stock.having(Status.MISSING)
            stock.status[unread], stock.reason[unread] = Status.UNCHECKED.value, Reason.INTERRUPTED.value
        _label(stock, shop)

        progress("Writing the stock list", 0.0)
        summary = summarize(stock, placed.driven, effort.coverage) | {
            "reference_error_m": placed.reference_error_m,
            "map_id": _map_id(shop.grid) if shop.grid is not None and placed.on_map else None,
            "inputs": {"drives": paths, "reads": reads, "robot": robot, "map": map, "model": model} | lists,
            "settings": settings.model_dump(include={"localization", "ledger", "reconcile"})
            | {"phase": phase, "start": None if start is None else list(start), "seed": seed},
            "problems": placed.notes,
        }
        write_count(folder, stock, placed.driven, shop.grid or _built(placed.driven), effort.coverage, summary)
        progress("Writing the stock list", 1.0)
    return open_run(out)


@dataclass(frozen=True)
class _Shop:
    """What the shop's own files say."""

    grid: OccupancyGrid | None
    survey: TagMap | None
    expected: Expected | None
    previous: StockList | None
    previous_is_partial: bool
    same_map: bool  # the previous count was localized on `grid`
    names: dict[str, str]
    zones: list[Zone]

    @classmethod
    def read(cls, map: AnyPath | None, **lists: AnyPath | None) -> Self:
        def given(path: AnyPath | None, read: Callable[[Path], Any]) -> Any:
            return None if path is None else read(Path(path))

        grid, earlier = given(map, read_map), given(lists["previous"], open_run)
        return cls(
            grid=grid,
            survey=given(lists["tags"], read_tags),
            expected=given(lists["expected"], read_expected),
            previous=given(lists["previous"], read_stock),
            previous_is_partial=earlier is not None and earlier.partial,
            same_map=grid is not None and earlier is not None and earlier.summary.get("map_id") == _map_id(grid),
            names=given(lists["catalogue"], read_catalogue) or {},
            zones=given(lists["zones"], read_zones) or [],
        )

    def landmarks(self) -> TagMap | None:
        """The reference tags and the goods of the previous count, unless those may be in another frame than the map."""
        usable = self.same_map or self.grid is None
        goods = (self.previous.tag_map() or None) if self.previous is not None and usable else None
        return self.survey.joined(goods) if self.survey and goods else self.survey or goods


@dataclass(frozen=True)
class _Placed:
    """The tags that were read, and the drives in the same frame."""

    stock: StockList
    driven: list[Driven]
    on_map: bool  # localized there; a drive's own poses may be of any frame
    adrift: bool  # nothing ties the frame to the shop
    reference_error_m: float
    notes: list[str]


def _place(
    driven: list[Driven], epcs: EpcIndex, reader: ReaderModel, shop: _Shop, phase: bool, progress: Progress
) -> _Placed:
    journeys, grid = [(each.journal, each.robot) for each in driven], shop.grid or _built(driven)
    located = locate(journeys, epcs, reader, shop.survey, grid, phase, shop.grid is not None, progress)
    sources = {each.poses_from for each in driven}
    return _Placed(
        located.stock,
        [each.moved(located.stock_from_map) for each in driven],
        on_map="the drive" not in sources and bool(np.isfinite(located.stock.position).any()),
        adrift=sources == {OWN_FRAME} and not located.surveyed,
        reference_error_m=located.reference_error_m,
        notes=[*dict.fromkeys(note for each in driven for note in each.notes), *located.notes],
    )


def _beside_previous(placed: _Placed, shop: _Shop) -> tuple[_Placed, StockList | None]:
    """Both counts in one frame, by the goods in both. A count that is adrift takes the earlier one's frame."""
    before = shop.previous
    if before is None or (shop.same_map and placed.on_map):
        return placed, before
    if not (np.isfinite(before.place).any() and np.isfinite(placed.stock.position).any()):
        return placed, before
    before_from_now = find_stock_frame(placed.stock, before)
    if before_from_now is None:
        return replace(placed, notes=[*placed.notes, _NOT_COMPARED]), moved_stock(_NOWHERE, before)
    if placed.adrift:
        driven = [each.moved(before_from_now) for each in placed.driven]
        return replace(placed, stock=moved_stock(before_from_now, placed.stock), driven=driven, adrift=False), before
    if before_from_now.any():
        placed = replace(placed, notes=[*placed.notes, _FITTED])
    return placed, moved_stock(invert(before_from_now), before)


def _label(stock: StockList, shop: _Shop) -> None:
    name_products(stock, shop.names)
    assign_zones(stock, shop.zones)
    if shop.grid is not None:
        stock.outside[:] = outside_shop(shop.grid, stock.position, stock.sigma_m)
    list_checks(stock)


def _map_id(grid: OccupancyGrid) -> str:
    """Two counts on the same map have the same frame."""
    placing = np.array([*grid.cells.shape, grid.resolution, *grid.map_from_grid], float)
    return f"{zlib.crc32(grid.cells.tobytes() + placing.tobytes()):08x}"


def _built(driven: Sequence[Driven]) -> OccupancyGrid | None:
    return next((each.grid for each in driven if each.grid is not None), None)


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
