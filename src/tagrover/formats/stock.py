"""A count's tables: `stock.csv` and the totals, as CSV files and as one workbook; and `stock.csv` read back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from os import PathLike
from pathlib import Path

import numpy as np
import xlsxwriter

from tagrover.errors import InputError
from tagrover.formats.cells import guard_text
from tagrover.formats.run import open_run
from tagrover.formats.spool import CHUNK
from tagrover.formats.table import read_table, write_table
from tagrover.geometry import Floats
from tagrover.stock.labels import totals
from tagrover.stock.listing import Status, StockList
from tagrover.world import TagMap

STOCK_FILE = "stock.csv"
_USERS_TEXT = "product", "zone", "department"
_SHEET_ROWS = 1_048_575  # Excel's limit, less the header
_WIDTHS = {"epc": 28, "gtin": 16, "serial": 14, "product": 30, "reason": 18, "zone": 16, "department": 16, "check": 26}
_POSITION, _PREVIOUS = ("x", "y", "z"), ("previous_x", "previous_y", "previous_z")
_SEEN_FROM = "seen_from_x", "seen_from_y"

Cell = str | int | float | None


@dataclass(frozen=True)
class _Items:
    """A stock list's rows, which are made a few at a time: a million at once would take 600 MB."""

    stock: StockList

    def __len__(self) -> int:
        return len(self.stock)

    def __iter__(self) -> Iterator[Sequence[Cell]]:
        for start in range(0, len(self), CHUNK):
            columns = _columns(self.stock[start : start + CHUNK]).values()
            yield from zip(*(column.tolist() for column in columns), strict=True)


Rows = _Items | list[Sequence[Cell]]
Sheet = tuple[list[str], Rows]


def write_stock(folder: Path, stock: StockList) -> None:
    """`stock.csv`, `products.csv`, `zones.csv`, and all three as `stock.xlsx`."""
    counts = ["read", *(status.value for status in Status)]
    sheets: dict[str, Sheet] = {
        "stock": (list(_columns(stock[:0])), _Items(stock)),
        "products": (["gtin", "product", *counts], [*totals(stock, stock.gtin, stock.product)]),
        "zones": (["department", "zone", *counts], [*totals(stock, stock.department, stock.zone)]),
    }
    for name, (header, rows) in sheets.items():
        write_table(folder / f"{name}.csv", header, _guarded(header, rows))
    _write_workbook(folder / "stock.xlsx", sheets)


def read_stock(run: str | PathLike[str]) -> StockList:
    """An earlier count, as far as the next one needs it: each item's status and place."""
    path = open_run(run).folder / STOCK_FILE
    if not path.is_file():
        raise InputError(f"is not the run folder of a count: it has no {STOCK_FILE}", run)
    names = "epc", "status", *_POSITION, "sigma", *_PREVIOUS, "previous_sigma", *_SEEN_FROM, "views"
    table = read_table(path, dict.fromkeys(names, ()), required=names)
    stock = StockList.of_epcs(table.epcs())
    stock.status[:] = table.parsed("status", lambda text: Status(text.strip().lower()).value)
    stock.sigma_m[:], stock.previous_sigma_m[:] = table.numbers("sigma"), table.numbers("previous_sigma")
    stock.views[:] = np.nan_to_num(table.numbers("views"))
    for column, headings in (stock.position, _POSITION), (stock.previous, _PREVIOUS), (stock.seen_from, _SEEN_FROM):
        column[:] = np.column_stack([table.numbers(heading) for heading in headings])
        if (halved := np.isnan(column[:, 0]) != np.isnan(column[:, 1])).any():
            raise table.fault(halved.argmax(), f"needs both {headings[0]} and {headings[1]}")
    _, first = np.unique(stock.epc.astype(str), return_index=True)
    return stock[np.sort(first[stock.epc[first] != ""])]


def read_tag_map(run: str | PathLike[str]) -> TagMap:
    """The goods that an earlier count placed, as landmarks."""
    tags = read_stock(run).tag_map()
    if not len(tags):
        raise InputError("placed no tags, so there is nothing to localize by", run)
    return tags


def _columns(stock: StockList) -> dict[str, np.ndarray]:
    def numbers(names: Sequence[str], columns: Floats, digits: int = 3) -> dict[str, np.ndarray]:
        cells = np.where(np.isnan(columns), None, columns.round(digits) + 0.0)  # type: ignore[call-overload]
        return dict(zip(names, cells.reshape(len(stock), len(names)).T, strict=True))

    return {
        **{"epc": stock.epc, "gtin": stock.gtin, "serial": stock.serial, "status": stock.status},
        **numbers(_POSITION, stock.position),
        **numbers(["sigma_m"], stock.sigma_m),
        **{"reads": stock.reads, "reason": stock.reason, "product": stock.product, "zone": stock.zone},
        **{"department": stock.department, "outside": np.where(stock.outside, "yes", ""), "check": stock.check},
        **{"method": stock.method},
        **numbers(["rssi_dbm"], stock.rssi_dbm, 1),
        **numbers(["last_seen"], stock.last_seen),
        **numbers(_PREVIOUS, stock.previous),
        **numbers(["previous_sigma_m"], stock.previous_sigma_m),
        **numbers(_SEEN_FROM, stock.seen_from, 2),
        **{"views": stock.views},
    }


def _guarded(header: list[str], rows: Rows) -> Iterator[list[Cell]]:
    places, guard = [at for at, heading in enumerate(header) if heading in _USERS_TEXT], cache(guard_text)
    for row in map(list, rows):
        for at in places:
            row[at] = guard(row[at])
        yield row


def _write_workbook(path: Path, sheets: dict[str, Sheet]) -> None:
    with xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True}) as workbook:
        bold, text = workbook.add_format({"bold": True}), workbook.add_format({"num_format": "@"})
        for name, (header, rows) in sheets.items():
            remaining = iter(rows)
            for first in range(0, max(len(rows), 1), _SHEET_ROWS):
                sheet = workbook.add_worksheet(f"{name} {first // _SHEET_ROWS + 1}" if first else name)
                sheet.freeze_panes(1, 0)
                sheet.autofilter(0, 0, min(len(rows) - first, _SHEET_ROWS), len(header) - 1)
                for column, heading in enumerate(header):
                    sheet.set_column(column, column, _WIDTHS.get(heading, len(heading) + 6))
                    sheet.write_string(0, column, heading, bold)
                for number, row in enumerate(islice(remaining, _SHEET_ROWS), 1):
                    for column, cell in enumerate(row):
                        if isinstance(cell, str):
                            if cell:
                                sheet.write_string(number, column, cell, text)
                        elif cell is not None:
                            sheet.write_number(number, column, cell)
