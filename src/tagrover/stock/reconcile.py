"""What was read, against what should be there: an expected list, the previous count, or both."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from tagrover.geometry import Mask
from tagrover.stock.absence import doubt_of_unplaced, doubts_of_placed, has_moved, overheard
from tagrover.stock.coverage import Coverage, Exposure
from tagrover.stock.listing import Reason, Status, StockList
from tagrover.stock.settings import ReconcileSettings
from tagrover.world import EpcIndex


@dataclass(frozen=True)
class Expected:
    """Items by EPC, and further items by GTIN."""

    epcs: Sequence[str] = ()
    quantities: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Effort:
    """What the drives did to find the goods."""

    exposure: Exposure | None = None  # None if no read can be given a place
    coverage: Coverage | None = None
    fault: Reason | None = None  # the first thing that went wrong on the way


def reconcile(
    read: StockList,
    expected: Expected | None,
    previous: StockList | None,
    effort: Effort,
    references: Collection[str] = (),
    settings: ReconcileSettings | None = None,
) -> StockList:
    """The tags that were `read`, then the items that were not, each with its status.

    `expected` says what should be there; without it, `previous` does. What `previous` has and `expected` has not is
    taken as sold. `previous` must be in this count's frame. Reference tags are never unexpected.
    """
    settings, known = settings or ReconcileSettings(), previous or StockList.blank([])
    listed = list(known.epc[(known.epc != "") & ~known.having(Status.MISSING)]) if expected is None else expected.epcs
    quantities = expected.quantities if expected else {}
    # A product that falls short is looked for where the previous count had its items.
    candidates = known.epc[_among(known.gtin, quantities) & (known.epc != "") & ~known.having(Status.MISSING)]
    epcs = EpcIndex([*read.epc, *listed, *candidates])
    stock = StockList.join(read, StockList.of_epcs(epcs.names[len(read) :]))
    was_read, before = np.arange(len(stock)) < len(read), epcs.find(known.epc)
    known, before = known[before >= 0], before[before >= 0]

    stock.previous[before] = known.place
    stock.previous_sigma_m[before] = np.where(np.isnan(known.sigma_m), known.previous_sigma_m, known.sigma_m)
    views_before, seen_before = np.zeros(len(stock), int), np.full((len(stock), 2), np.nan)
    views_before[before], seen_before[before] = known.views, known.seen_from

    moved = has_moved(stock, settings.moved_m)
    if effort.exposure is not None:
        misplaced = np.flatnonzero(moved)[overheard(stock[moved], seen_before[moved], effort.exposure)]
        moved[misplaced], stock.method[misplaced] = False, ""
        stock.position[misplaced] = stock.sigma_m[misplaced] = np.nan
    unplaced = before[np.isnan(stock.position[before, 0])]
    stock.views[unplaced], stock.seen_from[unplaced] = views_before[unplaced], seen_before[unplaced]
    stock.status[was_read], stock.status[moved] = Status.FOUND.value, Status.MOVED.value
    stock.reason[moved] = [f"by {way:.1f} m" for way in np.hypot(*(stock.position - stock.previous)[moved, :2].T)]
    returned = before[known.having(Status.MISSING) & was_read[before] & ~moved[before]]
    stock.reason[returned] = "missing in the previous count"

    sought = ~was_read & np.isfinite(stock.previous[:, 0])
    stock.reason[sought] = Reason.NO_POSES.value
    if effort.exposure is not None:
        stayed = np.isfinite(stock.position[:, 0] + stock.previous[:, 0]) & ~moved & (views_before > 0)
        stock.reason[sought] = doubts_of_placed(stock[sought], stock[stayed], views_before[stayed], effort.exposure)
    stock.status[sought] = np.where(stock.reason[sought] == "", Status.MISSING.value, Status.UNCHECKED.value)

    if expected is None and previous is None:
        return stock
    wanted = _among(stock.epc, {*listed, *references})
    if expected is None:
        wanted[before] = True
    nameless = _fill_quantities(stock, wanted, quantities)
    stock.status[was_read & ~wanted] = Status.UNEXPECTED.value
    stock.reason[was_read & ~wanted & _among(stock.gtin, quantities)] = "more of this product than expected"
    stock = StockList.join(stock[was_read | wanted], nameless)

    anywhere = stock.status == ""
    doubt = doubt_of_unplaced(int(anywhere.sum()), read.views, effort.coverage, effort.fault)
    stock.status[anywhere], stock.reason[anywhere] = (Status.UNCHECKED if doubt else Status.MISSING).value, doubt
    return stock


def _fill_quantities(stock: StockList, wanted: Mask, quantities: Mapping[str, int]) -> StockList:
    """Mark as `wanted` the items that make up each quantity, and return rows for those that no EPC is known for.

    Where it is open which items are meant, the kindest reading holds: the read first, and the missing last.
    """
    rows_of: dict[str, list[int]] = defaultdict(list)
    rows = np.flatnonzero(~wanted & _among(stock.gtin, quantities))
    newcomer = np.isnan(stock.previous[rows, 0])
    for row in rows[
        np.lexsort((-stock.reads[rows], newcomer, stock.having(Status.MISSING)[rows], stock.reads[rows] == 0))
    ]:
        rows_of[stock.gtin[row]].append(row)
    short = []
    for gtin, quantity in quantities.items():
        wanted[rows_of[gtin][:quantity]] = True
        short += [gtin] * (quantity - len(rows_of[gtin]))
    nameless = StockList.blank([""] * len(short))
    nameless.gtin[:] = short
    return nameless


def _among(texts: np.ndarray, members: Collection[str]) -> Mask:
    return np.fromiter(map(members.__contains__, texts), bool, len(texts))
