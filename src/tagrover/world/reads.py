"""What an RFID reader reports."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tagrover.geometry import Ints, Mask


class EpcIndex:
    """Numbers EPCs (upper-case hex) in order of first sight, so that a read costs four bytes and no string."""

    def __init__(self, epcs: Iterable[str] = ()) -> None:
        self.names: list[str] = []
        self._numbers: dict[str, int] = {}
        self._translations: WeakKeyDictionary[EpcIndex, tuple[int, NDArray[np.int32]]] = WeakKeyDictionary()
        self.add(epcs)

    def __len__(self) -> int:
        return len(self.names)

    def __reduce__(self) -> tuple[type[Self], tuple[list[str]]]:
        return type(self), (self.names,)

    def add(self, epcs: Iterable[str]) -> NDArray[np.int32]:
        """The number of each EPC; a new one gets the next."""
        return np.fromiter(map(self.number, epcs), np.int32)

    def number(self, epc: str) -> int:
        if (number := self._numbers.setdefault(epc, len(self.names))) == len(self.names):
            self.names.append(epc)
        return number

    def find(self, epcs: Iterable[str]) -> NDArray[np.int32]:
        """The number of each EPC, or −1."""
        return np.fromiter((self._numbers.get(epc, -1) for epc in epcs), np.int32)

    def translate(self, numbers: Ints, source: "EpcIndex") -> NDArray[np.int32]:
        """Our numbers (or −1) for those of `source`. While this index stays as it is, each EPC is looked up once."""
        size, table = self._translations.get(source, (-1, np.empty(0, np.int32)))
        if size != len(self):
            table = table[:0]
        if len(table) < len(source):
            table = np.concatenate([table, self.find(source.names[len(table) :])])
            self._translations[source] = len(self), table
        return table[numbers]


@dataclass(frozen=True, slots=True, eq=False)
class Reads:
    """Reads in time order, as columns. A value that the reader did not give is NaN."""

    epcs: EpcIndex  # shared by all the reads of one source
    tag: NDArray[np.int32]  # numbers in `epcs`
    time: NDArray[np.float64]  # on the robot's clock
    port: NDArray[np.int16]  # the antenna's; 0 where unknown
    rssi_dbm: NDArray[np.float32]
    phase: NDArray[np.float32]  # in [0, 2π), with the reader's own sign
    frequency_mhz: NDArray[np.float32]
    count: NDArray[np.int32]  # how many reads the report stands for

    @classmethod
    def of(
        cls,
        epcs: EpcIndex,
        tag: ArrayLike,
        time: ArrayLike = np.nan,
        port: ArrayLike = 0,
        rssi_dbm: ArrayLike = np.nan,
        phase: ArrayLike = np.nan,
        frequency_mhz: ArrayLike = np.nan,
        count: ArrayLike = 1,
    ) -> Self:
        """From columns of any numeric type; a single value fills its column."""
        tag = np.asarray(tag, np.int32)
        given = time, port, rssi_dbm, phase, frequency_mhz, count
        types = np.float64, np.int16, np.float32, np.float32, np.float32, np.int32
        return cls(epcs, tag, *(np.full(len(tag), column, kind) for column, kind in zip(given, types, strict=True)))

    @classmethod
    def join(cls, parts: Sequence["Reads"]) -> "Reads":
        """Consecutive reads of one source, as one."""
        parts = [part for part in parts if len(part)]
        if len(parts) < 2:
            return parts[0] if parts else NO_READS
        return cls(parts[0].epcs, *map(np.concatenate, zip(*(part._columns() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.tag)

    def __getitem__(self, rows: slice | Ints | Mask) -> Self:
        return type(self)(self.epcs, *(column[rows] for column in self._columns()))

    def _columns(self) -> tuple[np.ndarray, ...]:
        return self.tag, self.time, self.port, self.rssi_dbm, self.phase, self.frequency_mhz, self.count


NO_READS = Reads.of(EpcIndex(), [])
