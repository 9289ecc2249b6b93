"""The words on a stock list: product names, zones, what to check by hand, and totals."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tagrover.geometry import Floats
from tagrover.stock.listing import Status, StockList, Texts

_NEAR_ZONE_M = 0.5  # a position is not exact, and shelves are thin


@dataclass(frozen=True, eq=False)
class Zone:
    """A box along the map's axes. Several may share a name, and a small one may lie in a large one."""

    name: str
    department: str
    low: Floats  # (3,); −inf where the zone has no floor
    high: Floats


def name_products(stock: StockList, catalogue: Mapping[str, str]) -> None:
    """From names by EPC or by GTIN."""
    stock.product[:] = [
        catalogue.get(epc) or catalogue.get(gtin, "") for epc, gtin in zip(stock.epc, stock.gtin, strict=True)
    ]


def assign_zones(stock: StockList, zones: Sequence[Zone]) -> None:
    """An item's zone is the smallest that holds its place, or else the nearest within half a metre.

    A zone without a department gives way, in that column, to a larger one that has.
    """
    order = np.argsort(stock.place[:, 0])
    place = stock.place[order]
    across = np.ascontiguousarray(place[:, 0])
    nearest = np.full((2, len(stock)), _NEAR_ZONE_M)
    for zone in sorted(zones, key=lambda zone: -np.minimum(zone.high - zone.low, [np.inf, np.inf, 100]).prod()):
        rows = np.arange(*np.searchsorted(across, [zone.low[0] - _NEAR_ZONE_M, zone.high[0] + _NEAR_ZONE_M]))
        distance = np.linalg.norm(np.nan_to_num(place[rows] - place[rows].clip(zone.low, zone.high)), axis=1)
        for best, column, text in zip(
            nearest, (stock.zone, stock.department), (zone.name, zone.department), strict=True
        ):
            if text:
                nearer = distance <= best[rows]
                best[rows[nearer]], column[order[rows[nearer]]] = distance[nearer], text


def list_checks(stock: StockList) -> None:
    """Say what a person should do about each item that is not simply there."""
    stock.check[stock.having(Status.MOVED)] = "put it back"
    stock.check[stock.having(Status.MISSING)] = "confirm that it is gone"
    stock.check[stock.having(Status.UNCHECKED)] = "count it by hand"
    stock.check[stock.outside & (stock.reads > 0) & ~stock.having(Status.UNEXPECTED)] = "look for it outside the shop"


def totals(stock: StockList, *columns: Texts) -> list[list[str | int]]:
    """A sorted row for each distinct value of `columns`: the value, the items read, and the items of each status."""
    counts = Counter(zip(zip(*columns, strict=True), stock.status, strict=True))
    present = Status.FOUND, Status.MOVED, Status.UNEXPECTED
    return [
        [*key, sum(counts[key, each] for each in present), *(counts[key, each] for each in Status)]
        for key in sorted({key for key, _ in counts})
    ]
