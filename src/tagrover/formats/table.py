"""Tables as people and readers save them: any separator, title lines, and a header or none."""

import csv
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress, islice, zip_longest
from os import PathLike
from pathlib import Path
from typing import TypeVar

import numpy as np

from tagrover.errors import InputError
from tagrover.formats.cells import clean_epc, looks_like_epc, parse_number
from tagrover.formats.text import NOT_UTF8, read_lines
from tagrover.geometry import Floats, Ints

EPC_HEADINGS = ("epc", "epc hex", "hex epc", "epc 96", "epc id", "epc code", "tag epc", "tag id", "rfid", "tag")
_SEPARATORS = ",;\t| "
_COMMENTS = ("//", "# ")
_HEAD = 200  # the lines in which the header is looked for
_CHUNK = 2048
_UNIT = re.compile(r"(.+?)(?:\s*[(\[](.*)[)\]]|[\s_/-]+(m|cm|mm|ft|in|s|ms|us|ns|deg|rad|dbm|hz|khz|mhz|utc))")
_NUMERIC = re.compile(r"[-+.,:/ T]*\d[-+.,:/ TZ\d]*")
_TOTAL = re.compile(r"\W*(grand )?(total|sum)s?\W*(\d+( \w+)?)?", re.IGNORECASE)

Value = TypeVar("Value")
Columns = Mapping[str, Sequence[str]]
"""Our name for each column, and the headings that it may have, best first. Case, spaces and a unit do not count."""
Guess = Callable[[list[Sequence[str]], int], dict[str, int]]
"""Names the columns of a table without a header, given its first cells by column and the place of its EPCs."""


@dataclass(frozen=True)
class Table:
    """Rows of a file, by column. A column that the file lacks reads as empty cells."""

    path: Path
    cells: dict[str, Sequence[str]]
    units: dict[str, str]  # as the headings give them, in lower case: "mm" for "X (mm)" or "x_mm"
    rows: Ints  # each row's number in the file

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, name: str) -> bool:
        return name in self.cells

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
            numbers = np.fromiter(map(float, self.cells[name]), float, len(self))
        except ValueError:
            numbers = np.array(self.parsed(name, parse_number), float)
        if np.isinf(numbers).any():
            raise self.fault(np.isinf(numbers).argmax(), f"{name}: not a finite number")
        return numbers

    def parsed(self, name: str, parse: Callable[[str], Value]) -> list[Value]:
        """`parse` of each cell, called once for each distinct one. Its ValueError is reported with the row."""
        cells, values = self.cells.get(name, [""] * len(self)), {}
        for cell in dict.fromkeys(cells):
            try:
                values[cell] = parse(cell)
            except ValueError as error:
                raise self.fault(cells.index(cell), f"{name}: {error}") from None
        return list(map(values.__getitem__, cells))


@dataclass(frozen=True)
class _Layout:
    separator: str
    skipped: int  # the lines above the first row
    header: list[str]
    width: int
    places: dict[str, int]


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
) -> Iterator[Table]:
    """A table as one or more runs of rows. With `problems`, it is a log, whose end may be cut off."""
    path = Path(path)
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError("is a workbook; save the sheet as 'CSV UTF-8'", path)
    lines = read_lines(path, problems)
    head = list(islice(lines, _HEAD))
    layout = _find_layout(head, columns, required, guess, path)
    units = {name: _heading(layout.header[at])[1] for name, at in layout.places.items() if at < len(layout.header)}
    reader = _split(chain(head[layout.skipped :], lines), layout.separator, strict=True)
    first = layout.skipped + 1
    try:
        rows = list(islice(reader, _CHUNK))
        while True:
            following = list(islice(reader, _CHUNK))
            if len(following) < _CHUNK:
                rows, following = rows + following, []
            keep = [row != [] and (row[0][:1].isalnum() or _has_data(row)) for row in rows]
            if not following:
                _drop_ending(rows, keep, layout, path, problems)
            yield _tabulate(rows, keep, first, layout, units, path)
            if not following:
                return
            first, rows = first + len(rows), following
    except csv.Error as error:
        place = f"row {layout.skipped + reader.line_num}"  # type: ignore[attr-defined]
        raise InputError(f"a quote is misplaced or never closed ({error})", path, place) from None


def _has_data(row: list[str]) -> bool:
    return bool("".join(row).strip()) and not row[0].startswith(_COMMENTS)


def _tabulate(
    rows: list[list[str]], keep: list[bool], first: int, layout: _Layout, units: dict[str, str], path: Path
) -> Table:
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
    return Table(path, {name: by_column[at] for name, at in layout.places.items()}, units, numbers)


def _drop_ending(
    rows: list[list[str]], keep: list[bool], layout: _Layout, path: Path, problems: list[str] | None
) -> None:
    """Leave out a closing line of totals, or the stump of a log's last row."""
    *before, last = [-1, *np.flatnonzero(keep)[-2:]]
    if last < 0:
        return
    filled = [cell for cell in rows[last] if cell.strip()]
    is_item = any(map(looks_like_epc, filled)) if "epc" in layout.places else len(filled) == layout.width
    if _TOTAL.fullmatch(filled[0]) and (not is_item or layout.places.get("gtin") == 0):
        keep[last] = False
    elif problems is not None and before[-1] >= 0 and len(rows[last]) < min(len(rows[before[-1]]), layout.width):
        keep[last] = False
        problems.append(f"The last row of {path.name} is incomplete and is left out.")


def _find_layout(
    head: list[str], columns: Columns, required: Collection[str], guess: Guess | None, path: Path
) -> _Layout:
    if not "".join(head).strip():
        raise InputError("is empty", path)
    if "\0" in head[0]:
        raise InputError(NOT_UTF8, path)
    names = {name: [_heading(heading)[0] for heading in (*headings, name)] for name, headings in columns.items()}
    found = _with_header(head, names, required, path) or _without_header(head, names, guess, path)
    if missing := [name for name in required if not found or name not in found.places]:
        headings = ", ".join(dict.fromkeys([missing[0], *columns[missing[0]]]))
        raise InputError(f"has no {missing[0]} column; its heading may be any of: {headings}", path)
    if found is None:
        raise InputError(f"has no header that names any of: {', '.join(columns)}", path)
    return found


def _with_header(head: list[str], names: Columns, required: Collection[str], path: Path) -> _Layout | None:
    """The header is the line that names the most columns, above the first EPC."""
    best, most = None, 0
    for number, line in enumerate(head):
        splits = {separator: _cells(line.lstrip("/# "), separator) for separator in _SEPARATORS}
        if any(looks_like_epc(cell) for separator in _SEPARATORS[:-1] for cell in splits[separator]):
            if best:
                break
            continue
        for separator, header in splits.items():
            places = _match(header, names)
            spaced_title = separator == " " and len(places) < max(2, len(header) - 1)
            below_title = len(places) == most > 0 and best is not None and len(best[2]) == 1 < len(header)
            if (len(places) > most or below_title) and not spaced_title and ("epc" not in required or "epc" in places):
                best, most = (number, separator, header, places), len(places)
    if best is None:
        return None
    number, separator, header, places = best
    for name, at in places.items():
        if [_heading(cell) for cell in header].count(_heading(header[at])) > 1:
            raise InputError(f"has two {name} columns", path, f"row {number + 1}")
    body = [line for line in head[number + 1 :] if line.strip() and not line.startswith(_COMMENTS)][:1]
    if (
        body and len(header) > 1 and separator != " "
    ):  # ItemTest's header has commas even where its rows have semicolons
        widths = {each: len(_cells(body[0], each)) for each in separator + _SEPARATORS[:-1]}
        separator = next((each for each, width in widths.items() if width == len(header)), separator)
    return _Layout(separator, number + 1, header, len(header), places)


def _without_header(head: list[str], names: Columns, guess: Guess | None, path: Path) -> _Layout | None:
    """The table starts at its first EPC. A line of the same width above that is a header in words of its own."""
    for start, line in enumerate(head if "epc" in names else ()):
        if line.startswith(_COMMENTS):
            continue
        separators = [each for each in _SEPARATORS if any(map(looks_like_epc, _cells(line, each)))]
        if not separators:
            continue
        separator = separators[0]
        rows = [row for line in head[start:] if any(row := _cells(line, separator))]
        by_column: list[Sequence[str]] = list(zip_longest(*rows, fillvalue=""))
        epcs = [at for at, column in enumerate(by_column) if 2 * sum(map(looks_like_epc, column)) >= len(column)]
        if len(epcs) > 1:
            raise InputError(f"columns {epcs[0] + 1} and {epcs[1] + 1} both look like EPCs; head one with 'epc'", path)
        epc = epcs[0] if epcs else list(map(looks_like_epc, rows[0])).index(True)
        above = [(at, row) for at, line in enumerate(head[:start]) if any(row := _cells(line, separator))]
        while above and _is_row(above[-1][1], rows[0], epc):
            start = above.pop()[0]
        if above and len(header := above[-1][1]) == len(rows[0]) and sum(map(bool, header)) > 1:
            return _Layout(separator, start, header, len(by_column), _match(header, names) | {"epc": epc})
        return _Layout(separator, start, [], len(by_column), (guess(by_column, epc) if guess else {}) | {"epc": epc})
    return None


def _is_row(cells: list[str], sound: list[str], epc: int) -> bool:
    """Whether a line is a row with a mistyped or empty EPC, which must not pass for a title or a header."""
    if len(cells) != len(sound) or cells[0].startswith(_COMMENTS):
        return False
    numbers = [at for at, cell in enumerate(sound) if _NUMERIC.fullmatch(cell) and at != epc]
    if 2 * sum(bool(_NUMERIC.fullmatch(cells[at])) for at in numbers) > len(numbers):
        return True
    return bool(re.search(r"(?i)[0-9a-f]{12}", cells[epc]))


def _match(header: list[str], names: Columns) -> dict[str, int]:
    keys, places = [_heading(cell)[0] for cell in header], dict[str, int]()
    for name, headings in names.items():
        free = [keys.index(key) for key in headings if key in keys and keys.index(key) not in places.values()]
        places |= {name: free[0]} if free else {}
    return places


def _heading(text: str) -> tuple[str, str]:
    """A heading's letters and digits, and its unit."""
    text = text.strip().lower()[:200]
    match = _UNIT.fullmatch(text)
    name, unit = (match[1], match[2] or match[3] or "") if match else (text, "")
    return re.sub(r"[\W_]", "", name), unit.strip()


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(_split([line[: 1 << 13]], separator), [])
    except csv.Error:
        return []


def _split(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
