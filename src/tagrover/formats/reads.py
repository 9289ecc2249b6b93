"""An RFID reader's export, or a drive's `reads.csv`."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from os import PathLike
from pathlib import Path

import numpy as np

from tagrover.errors import InputError
from tagrover.formats.cells import clean_epc, is_date, parse_date, parse_iso_dates, parse_number
from tagrover.formats.spool import in_time_order
from tagrover.formats.table import EPC_HEADINGS, Table, read_chunks
from tagrover.formats.timeline import MAX_TIME
from tagrover.geometry import Floats
from tagrover.world import EpcIndex, Reads

_COLUMNS = {
    "epc": EPC_HEADINGS,
    "time": ("timestamp", "date time", "read time", "first seen timestamp", "first seen time", "first seen", "time",
             "last seen timestamp", "last seen time", "last seen", "stamp", "ts", "t"),
    "date": (),
    "antenna": ("antenna", "antenna port", "antenna id", "antenna port number", "antenna number", "port", "ant"),
    "rssi": ("rssi", "peak rssi", "impinj peak rssi", "peak rssi cdbm", "rssi cdbm", "rss", "signal strength"),
    "phase": ("phase", "phase angle", "rf phase angle", "impinj rf phase angle", "rf phase", "phase degrees"),
    "frequency": ("frequency", "freq", "channel frequency"),
    "count": ("count", "read count", "tag seen count", "seen count", "reads"),
}  # fmt: skip
_NUMERIC = "time", "antenna", "rssi", "phase", "frequency"
_FIELDS = {"tag": "i4", "time": "f8", "port": "i2", "rssi": "f4", "phase": "f4", "frequency": "f4", "count": "i4"}
_TURNS = {"deg": 360, "degree": 360, "degrees": 360, "°": 360, "rad": math.tau, "radian": math.tau, "radians": math.tau}
_NOT_DIGITS = re.compile(r"^\s*(ant|port)\D*|[.,](?=(?!000)\d{3}\b)|,(?=000\b)", re.IGNORECASE)
_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "µs": 1e6, "ns": 1e9}


class ReadFile:
    """An export, parsed once into a temporary file, so that memory does not grow with its length."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path, self.epcs = Path(path), EpcIndex()
        self.problems: list[str] = []
        self.span: tuple[float, float] | None = None  # the first and last reads' times
        self.whole_minutes = True  # whether every time is one, as after a spreadsheet has saved it
        self._numbers, self._phases, self._unnamed = _EpcNumbers(self.epcs), _PhaseRange(), 0
        tables = read_chunks(path, _COLUMNS, ["epc"], _guess_columns, self.problems, _NUMERIC)
        self._rows = in_time_order(map(self._parse, chain([table := next(tables)], tables)))
        self._numbers.clear()
        first, last = self.span or (0, 0)
        if 36_000 < first <= last < min(first + 2, 60_000) and not table.units.get("time"):
            cause = f"the time {first:g} may be a spreadsheet's day number; save it as a date, or head it time_s"
            raise InputError(cause, path)
        self._turn = self._phases.full_turn(table.units.get("phase", ""))
        if lacking := [name for name in ("time", "antenna", "rssi") if name not in table]:
            self.problems.append(f"Found no {' or '.join(lacking)} column in {self.path.name}.")
        if self._unnamed:
            self.problems.append(f"Skipped {self._unnamed:,} row(s) of {self.path.name} without an EPC.")
        if self._turn is None:
            self.problems.append(
                f"The phase in {self.path.name} is not used, as its unit is unclear; head it phase_deg or phase_rad."
            )

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Reads]:
        """In time order, in chunks that share one EpcIndex; reads without a time come last."""
        for rows in self._rows:
            turns = rows["phase"].astype(float) / (self._turn or np.nan)
            rows["phase"] = (turns - np.floor(turns)) * math.tau
            rows["phase"][rows["phase"] >= np.float32(math.tau)] = 0
            yield Reads(self.epcs, *(rows[name].copy() for name in _FIELDS))

    def _parse(self, table: Table) -> np.ndarray:
        rows = np.empty(len(table), list(_FIELDS.items()))
        try:
            rows["tag"] = tags = np.fromiter(map(self._numbers.__getitem__, table.cells["epc"]), np.int32, len(table))
        except ValueError:
            table.epcs()  # names the row
            raise
        rows["time"] = times = _times(table)
        rows["port"] = _whole(table, "antenna", 0, 1024)
        rows["count"] = _whole(table, "count", 1, 10**9).clip(1)
        with np.errstate(over="ignore"):
            rows["rssi"], rows["phase"], rows["frequency"] = _dbm(table), table.numbers("phase"), _mhz(table)
        if len(times := times[(tags >= 0) & ~np.isnan(times)]):
            first, last = self.span or (math.inf, -math.inf)
            self.span = min(first, float(times.min())), max(last, float(times.max()))
            self.whole_minutes = self.whole_minutes and bool((times % 60 == 0).all())
        if unnamed := np.count_nonzero(tags < 0):
            rows, self._unnamed = rows[tags >= 0], self._unnamed + int(unnamed)
        self._phases.add(rows["phase"])
        return rows


class _EpcNumbers(dict[str, int]):
    """The number of the EPC in each cell seen so far; −1 for an empty one."""

    def __init__(self, epcs: EpcIndex) -> None:
        self._epcs = epcs

    def __missing__(self, cell: str) -> int:
        epc = clean_epc(cell)
        number = self[cell] = self._epcs.number(epc) if epc else -1
        return number


class _PhaseRange:
    """Tells the phase's unit from its values, which spread over a turn once the robot or the channel moves."""

    def __init__(self) -> None:
        self.low, self.high, self.count = math.inf, -math.inf, 0
        self.whole = self.fours = True

    def add(self, phases: Floats) -> None:
        if len(phases := phases[~np.isnan(phases)]):
            self.low, self.high = min(self.low, float(phases.min())), max(self.high, float(phases.max()))
            self.whole = self.whole and bool(np.isfinite(phases).all() and (phases % 1 == 0).all())
            self.fours = self.fours and self.whole and bool((phases % 4 == 0).all())
            self.count += len(phases)

    def full_turn(self, unit: str) -> float | None:
        """The value that stands for 2π: NaN if there is no phase, None if it cannot be told."""
        size = max(-self.low, self.high)
        if not self.count or (size == 0 and unit not in _TURNS):
            return math.nan
        if unit in _TURNS:
            return _TURNS[unit] if size <= 2 * _TURNS[unit] else None
        if size <= 6.3:
            return None if self.whole else math.tau
        if size <= 360:
            return None if self.fours else 360  # Impinj's steps are multiples of four
        if self.whole and self.low >= 0 and size <= 4096:
            return 4096
        return 65536 if self.whole and self.low < 0 and size <= 32768 else None  # Zebra's signed steps


def _times(table: Table) -> Floats:
    if "date" in table and not table.is_numeric("time"):
        dates, clocks = table.text("date"), table.text("time")
        if "time" not in table or any(re.match(r"\d\d?:", clock) for clock in clocks[:10]):
            joined = [f"{date} {clock}".strip() for date, clock in zip(dates, clocks, strict=True)]
            table = Table(table.path, {"time": joined}, {}, table.rows)
    texts = () if table.is_numeric("time") else table.cells.get("time", ())
    sample = next((cell for cell in texts if any(map(str.isdigit, cell))), "")
    if ":" in sample or re.search(r"\d[-/]\d", sample):
        return np.array(parse_iso_dates(texts) or table.parsed("time", parse_date), float)
    if re.fullmatch(r"\s*\d[.,]\d{1,7}E\+(09|1\d)\s*", sample, re.IGNORECASE):
        raise table.fault(texts.index(sample), f"a spreadsheet rounded the time to {sample}; export it again")
    times = table.numbers("time")
    if per_second := _PER_SECOND.get(table.units.get("time", "")):
        times = times / per_second
    else:  # dates since 1973 fall in separate ranges in s, ms, µs and ns
        times = times / np.select([times > 1e17, times > 1e14, times > 1e11], [1e9, 1e6, 1e3], 1.0)
    if (np.abs(times) > MAX_TIME).any():
        raise table.fault((np.abs(times) > MAX_TIME).argmax(), "time: not a time in seconds since 1970")
    return times


def _whole(table: Table, name: str, default: int, most: int) -> Floats:
    """Whole numbers, which may follow a word (`Antenna 2`) or have their thousands marked."""
    if name not in table or table.is_numeric(name):
        values = table.numbers(name)
    else:
        values = np.array(table.parsed(name, lambda cell: parse_number(_NOT_DIGITS.sub("", cell))), float)
    values = np.where(np.isnan(values), default, values)
    if (wrong := (values != np.rint(values)) | (values < 0) | (values > most)).any():
        raise table.fault(wrong.argmax(), f"{name}: {values[wrong][0]:g} is not a whole number from 0 to {most:,}")
    return values


def _dbm(table: Table) -> Floats:
    """Tags answer between −130 and 0 dBm, so tenths, hundredths and an unsigned byte give themselves away."""
    values = table.numbers("rssi")
    ranges = [values < -1300, values < -130, values < 0, (values > 128) & (values < 256) & (values == np.rint(values))]
    dbm = np.select(ranges, [values / 100, values / 10, values, values - 256], np.nan)
    if (wrong := (dbm < -130) | (np.isnan(dbm) & (values > 0))).any():
        raise table.fault(wrong.argmax(), f"rssi: {values[wrong][0]:g} is not in dBm; rename the column to ignore it")
    return dbm


def _mhz(table: Table) -> Floats:
    """A value outside the UHF RFID bands in MHz, kHz and Hz alike is a channel number, which tells no frequency."""
    values = table.numbers("frequency")
    mhz = values / np.select([values > 1e8, values > 1e5], [1e6, 1e3], 1.0)
    return np.where((mhz > 800) & (mhz < 1000), mhz, np.nan)


def _guess_columns(columns: list[Sequence[str]], epc: int) -> dict[str, int]:
    """In a file without a header, a column is taken only if no other could be the same thing."""

    def number(cell: str) -> float:
        try:
            return parse_number(cell)
        except ValueError:
            return math.nan

    tests: dict[str, Callable[[str], bool]] = {
        "time": lambda cell: is_date(cell) or any(0.9 < number(cell) / scale < 4 for scale in (1e9, 1e12, 1e15, 1e18)),
        "antenna": lambda cell: number(cell) in range(1, 33),
        "rssi": lambda cell: -130 < number(cell) < -10 or -13000 < number(cell) < -1300,
        "frequency": lambda cell: 840 < number(cell) < 960 or 840e3 < number(cell) < 960e3,
    }
    places: dict[str, int] = {}
    for name, test in tests.items():
        fits = [
            at
            for at, cells in enumerate(columns)
            if at != epc and sum(map(test, cells)) > 0.9 * len(cells) - 1 and any(map(test, cells))
        ]
        places |= {name: fits[0]} if len(fits) == 1 else {}
    return places
