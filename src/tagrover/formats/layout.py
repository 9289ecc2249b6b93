"""Where a table starts, what separates its cells, and which column is which."""

import csv
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

from tagrover.errors import InputError
from tagrover.formats.cells import looks_like_epc
from tagrover.formats.text import NOT_UTF8

COMMENTS = ("//", "# ")
_SEPARATORS = ",;\t| "
_UNIT = re.compile(r"(.+?)(?:\s*[(\[](.*)[)\]]|[\s_/-]+(m|cm|mm|ft|in|s|ms|us|ns|deg|rad|dbm|hz|khz|mhz|utc))")
_NUMERIC = re.compile(r"[-+.,:/ T]*\d[-+.,:/ TZ\d]*")

Columns = Mapping[str, Sequence[str]]
"""Our name for each column, and the headings that it may have, best first. Case, spaces and a unit do not count."""
Guess = Callable[[list[Sequence[str]], int], dict[str, int]]
"""Names the columns of a table without a header, given its first cells by column and the place of its EPCs."""


@dataclass(frozen=True)
class Layout:
    separator: str
    skipped: int  # the lines above the first row
    header: list[str]
    width: int
    places: dict[str, int]

    @property
    def units(self) -> dict[str, str]:
        return {name: _heading(self.header[at])[1] for name, at in self.places.items() if at < len(self.header)}


def find_layout(
    head: list[str], columns: Columns, required: Collection[str], guess: Guess | None, path: Path
) -> Layout:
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


def _with_header(head: list[str], names: Columns, required: Collection[str], path: Path) -> Layout | None:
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
    body = [line for line in head[number + 1 :] if line.strip() and not line.startswith(COMMENTS)][:1]
    if (
        body and len(header) > 1 and separator != " "
    ):  # ItemTest's header has commas even where its rows have semicolons
        widths = {each: len(_cells(body[0], each)) for each in separator + _SEPARATORS[:-1]}
        separator = next((each for each, width in widths.items() if width == len(header)), separator)
    return Layout(separator, number + 1, header, len(header), places)


def _without_header(head: list[str], names: Columns, guess: Guess | None, path: Path) -> Layout | None:
    """The table starts at its first EPC. A line of the same width above that is a header in words of its own."""
    for start, line in enumerate(head if "epc" in names else ()):
        if line.startswith(COMMENTS):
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
            return Layout(separator, start, header, len(by_column), _match(header, names) | {"epc": epc})
        return Layout(separator, start, [], len(by_column), (guess(by_column, epc) if guess else {}) | {"epc": epc})
    return None


def _is_row(cells: list[str], sound: list[str], epc: int) -> bool:
    """Whether a line is a row with a mistyped or empty EPC, which must not pass for a title or a header."""
    if len(cells) != len(sound) or cells[0].startswith(COMMENTS):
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
        return next(split_rows([line[: 1 << 13]], separator), [])
    except csv.Error:
        return []


def split_rows(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    """A csv reader."""
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
