"""Tables as people and readers save them: any separator, title lines, and a header or none."""

import csv
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress, islice, zip_longest
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tagrover.errors import InputError
from tagrover.formats.cells import clean_epc, looks_like_epc, parse_number
from tagrover.formats.layout import COMMENTS, Columns, Guess, Layout, find_layout, split_rows
from tagrover.formats.spool import CHUNK
from tagrover.formats.text import read_lines
from tagrover.geometry import Floats, Ints

EPC_HEADINGS = ("epc", "epc hex", "hex epc", "epc 96", "epc id", "epc code", "tag epc", "tag id", "rfid", "tag")
_HEAD = 200  # the lines in which the header is looked for
_NUMBER = re.compile(r"\s*-?\d+([.,]\d*)?\s*")
TOTAL = re.compile(r"\W*(grand )?(total|sum)s?\W*(\d+( \w+)?)?", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    """Rows of a file, by column. A column that the file lacks reads as empty cells."""

    path: Path
    cells: dict[str, Any]  # each a sequence of texts, or an array of numbers
    units: dict[str, str]  # as the headings give them, in lower case: "mm" for "X (mm)" or "x_mm"
    rows: Ints  # each row's number in the file

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, name: str) -> bool:
        return name in self.cells

    def is_numeric(self, name: str) -> bool:
        return isinstance(self.cells.get(name), np.ndarray)

    def fault(self, row: int | np.integer, cause: str) -> InputError:
        """The error to raise for our row `row`."""
        return InputError(cause, self.path, f"row {self.rows[row]}")

    def text(self, name: str) -> list[str]:
        return self.parsed(name, str.strip)

    def epcs(self, name: str = "epc") -> list[str]:
        """Upper-case hex; empty where the cell is."""
        return self.parsed(name, clean_epc)

    def numbers(self, name: str) -> Floats:
        """NaN where the cell is empty."""
        if name not in self:
            return np.full(len(self), np.nan)
        try:
            numbers = self.cells[name] if self.is_numeric(name) else np.fromiter(map(float, self.cells[name]), float)
        except ValueError:
            numbers = np.array(self.parsed(name, parse_number), float)
        if np.isinf(numbers).any():
            raise self.fault(np.isinf(numbers).argmax(), f"{name}: not a finite number")
        return numbers

    def parsed[Value](self, name: str, parse: Callable[[str], Value]) -> list[Value]:
        """`parse` of each cell, called once for each distinct one. Its ValueError is reported with the row."""
        cells, values = self.cells.get(name, [""] * len(self)), {}
        for cell in dict.fromkeys(cells):
            try:
                values[cell] = parse(cell)
            except ValueError as error:
                raise self.fault(cells.index(cell), f"{name}: {error}") from None
        return list(map(values.__getitem__, cells))


def read_table(
    path: str | PathLike[str], columns: Columns, required: Collection[str] = (), guess: Guess | None = None
) -> Table:
    """A whole table. A column that we call `epc` is also found by its content, with any heading or none."""
    parts = list(read_chunks(path, columns, required, guess))
    cells = {name: list(chain.from_iterable(part.cells[name] for part in parts)) for name in parts[0].cells}
    return Table(Path(path), dict(cells), parts[0].units, np.concatenate([part.rows for part in parts]))


def read_chunks(
    path: str | PathLike[str],
    columns: Columns,
    required: Collection[str] = (),
    guess: Guess | None = None,
    problems: list[str] | None = None,
    numeric: Collection[str] = (),
) -> Iterator[Table]:
    """A table as one or more runs of rows. With `problems`, it is a log, whose end may be cut off.

    Where the rows are regular, the `numeric` columns come as numbers, several times as fast.
    """
    path = Path(path)
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError("is a workbook; save the sheet as 'CSV UTF-8'", path)
    lines = read_lines(path, problems)
    ahead = list(islice(lines, _HEAD))
    layout = find_layout(ahead, columns, required, guess, path)
    first, ahead = layout.skipped + 1, ahead[layout.skipped :]
    while True:
        # Some lines are kept ahead, so that the last run has the table's last rows.
        batch, ahead = [*ahead, *islice(lines, CHUNK)], list(islice(lines, _HEAD))
        if len(ahead) < _HEAD:
            batch, ahead = batch + ahead, []
        if ahead and numeric and (cells := _regular_cells(batch, layout, numeric)):
            yield Table(path, cells, layout.units, first + np.arange(len(batch)))
            first += len(batch)
            continue
        reader, rows = split_rows((line + "\n" for line in chain(batch, ahead)), layout.separator, strict=True), []
        try:
            while reader.line_num < len(batch):  # a quoted cell may run on into the lines ahead
                rows.append(next(reader))
        except csv.Error as error:
            raise InputError(
                f"a quote is misplaced or never closed ({error})", path, f"row {first + len(rows)}"
            ) from None
        keep = [row != [] and (row[0][:1].isalnum() or _has_data(row)) for row in rows]
        if not ahead:
            _drop_ending(rows, keep, layout, path, problems)
        yield _tabulate(rows, keep, first, layout, path)
        if not ahead:
            return
        first, ahead = first + len(rows), ahead[reader.line_num - len(batch) :]


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(chain([header], rows))


def _regular_cells(lines: list[str], layout: Layout, numeric: Collection[str]) -> dict[str, Any] | None:
    """The columns by NumPy's parser, or None unless every line is a row with numbers where the first has them."""
    cells = [cell.strip('"') for cell in lines[0].split(layout.separator)]
    places = {name: at for name, at in layout.places.items() if at < len(cells)}
    numbers = {at for name, at in places.items() if name in numeric and _NUMBER.fullmatch(cells[at])}
    if not numbers or layout.separator == " " or len(cells) > layout.width or lines[-1].count('"') % 2:
        return None
    if 0 not in numbers and any(line.startswith(COMMENTS) for line in lines):
        return None
    if layout.separator != "," and any("," in line for line in lines):  # a decimal comma
        lines = [line.replace(",", ".") for line in lines]
    kinds = [(str(at), "f8" if at in numbers else "O" if at in places.values() else "U1") for at in range(len(cells))]
    try:
        rows = np.loadtxt(lines, kinds, comments=None, delimiter=layout.separator, quotechar='"', ndmin=1)
    except ValueError:
        return None
    found = {name: rows[str(at)].copy() if at in numbers else rows[str(at)].tolist() for name, at in places.items()}
    return found if len(rows) == len(lines) else None


def _has_data(row: list[str]) -> bool:
    return bool("".join(row).strip()) and not row[0].startswith(COMMENTS)


def _tabulate(rows: list[list[str]], keep: list[bool], first: int, layout: Layout, path: Path) -> Table:
    if layout.header in rows:  # files were joined
        keep = [kept and row != layout.header for kept, row in zip(keep, rows, strict=True)]
    numbers, rows = first + np.flatnonzero(keep), list(compress(rows, keep))
    if max(map(len, rows), default=0) > layout.width:
        for number, row in zip(numbers, rows, strict=True):
            if "".join(row[layout.width :]).strip():
                cause = f"has more than the table's {layout.width} cells; a cell that holds the separator needs quotes"
                raise InputError(cause, path, f"row {number}")
            del row[layout.width :]
    by_column: list[Sequence[str]] = list(zip_longest(*rows, fillvalue=""))
    by_column += [("",) * len(rows)] * (layout.width - len(by_column))
    return Table(path, {name: by_column[at] for name, at in layout.places.items()}, layout.units, numbers)


def _drop_ending(
    rows: list[list[str]], keep: list[bool], layout: Layout, path: Path, problems: list[str] | None
) -> None:
    """Leave out a closing line of totals, or the stump of a log's last row. A list with a stump is refused."""
    *before, last = [-1, *np.flatnonzero(keep)[-2:]]
    if last < 0:
        return
    filled = [cell for cell in rows[last] if cell.strip()]
    is_item = any(map(looks_like_epc, filled)) if "epc" in layout.places else len(filled) == layout.width
    if TOTAL.fullmatch(filled[0]) and (not is_item or layout.places.get("gtin") == 0):
        keep[last] = False
    elif problems is not None and before[-1] >= 0 and _is_stump(rows[last], rows[before[-1]], rows[-1] != [], layout):
        keep[last] = False
        problems.append(f"The last row of {path.name} is incomplete and is left out.")
    elif problems is None and last == len(rows) - 1 and _ends_in_a_short_epc(list(compress(rows, keep)), layout):
        cause = "seems cut off, as it ends in an EPC shorter than all others; if that is whole, add a line break"
        raise InputError(cause, path)


def _ends_in_a_short_epc(rows: list[list[str]], layout: Layout) -> bool:
    if layout.places.get("epc") != (at := len(rows[-1]) - 1):
        return False
    *others, last = (_epc_digits("".join(row[at : at + 1])) for row in rows)
    return 0 < last < min(filter(None, others), default=0)


def _epc_digits(cell: str) -> int:
    try:
        return len(clean_epc(cell))
    except ValueError:
        return 0


def _is_stump(row: list[str], sound: list[str], unended: bool, layout: Layout) -> bool:
    """Part of an EPC would pass for another tag, so one that ends the file must be as long as the one before it."""
    ends_in_epc = unended and layout.places.get("epc") == len(row) - 1 and layout.width > 1
    return len(row) < min(len(sound), layout.width) or (ends_in_epc and len(row[-1]) < len(sound[-1]))
