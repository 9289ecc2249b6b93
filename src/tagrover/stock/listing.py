"""The stock list."""

from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tagrover.geometry import Floats, Ints, Mask
from tagrover.stock.epc import decode_sgtin
from tagrover.world import EpcIndex, TagMap

Texts = NDArray[np.object_]  # of `str`; an unknown value is empty


class Status(StrEnum):
    FOUND = "found"
    MOVED = "moved"  # read, and clearly not where the previous count had it
    UNEXPECTED = "unexpected"  # read, and on no list
    MISSING = "missing"  # not read, where the drive would very likely have read it
    UNCHECKED = "unchecked"  # not read, and the drive cannot vouch for its absence


class Reason(StrEnum):
    """Why an item is unchecked."""

    NOT_COVERED = "not covered"
    READER_DOWN = "reader down"
    ROBOT_LOST = "robot lost"
    NO_POSES = "no poses"
    INTERRUPTED = "interrupted"


@dataclass(frozen=True, eq=False)
class StockList:
    """One row per item, as columns. An unknown number is NaN."""

    epc: Texts  # empty for an unread item that was expected by its GTIN alone
    gtin: Texts  # 14 digits
    serial: Texts
    product: Texts  # the catalogue's name
    status: Texts  # values of Status
    reason: Texts  # for an unchecked item, a value of Reason; otherwise a short phrase or nothing
    position: Floats  # (n, 3) in the map frame, where this count placed the item
    sigma_m: Floats  # the root-mean-square horizontal error to expect
    method: Texts  # how it was placed: "phase", "rssi" or "survey"
    previous: Floats  # (n, 3), where it was last known to be
    previous_sigma_m: Floats
    seen_from: Floats  # (n, 2), where the antenna read it best, in this count or else the last that read it
    views: Ints  # from how many places that count read it
    zone: Texts  # the shelf or other zone that holds `place`
    department: Texts
    outside: Mask  # it lies outside the mapped shop
    reads: Ints
    rssi_dbm: Floats  # of the strongest read
    last_seen: Floats  # the time of the last read
    check: Texts  # what a person should do about it; empty for most

    @classmethod
    def blank(cls, epcs: list[str]) -> Self:
        """Rows that hold nothing but their EPC, to be filled in."""
        rows = len(epcs)
        texts = "gtin", "serial", "product", "status", "reason", "method", "zone", "department", "check"
        return cls(
            epc=np.array(epcs, object),
            position=np.full((rows, 3), np.nan),
            previous=np.full((rows, 3), np.nan),
            seen_from=np.full((rows, 2), np.nan),
            views=np.zeros(rows, np.int64),
            outside=np.zeros(rows, bool),
            reads=np.zeros(rows, np.int64),
            **{name: np.full(rows, "", object) for name in texts},
            **{name: np.full(rows, np.nan) for name in ("sigma_m", "previous_sigma_m", "rssi_dbm", "last_seen")},
        )

    @classmethod
    def of_epcs(cls, epcs: list[str]) -> Self:
        """Blank rows, with the GTIN and serial of each EPC that is an SGTIN-96."""
        stock = cls.blank(epcs)
        for row, sgtin in enumerate(map(decode_sgtin, epcs)):
            if sgtin:
                stock.gtin[row], stock.serial[row] = sgtin.gtin, str(sgtin.serial)
        return stock

    @classmethod
    def join(cls, *parts: Self) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.epc)

    def __getitem__(self, rows: slice | Ints | Mask) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def place(self) -> Floats:
        """Where to look for each item, (n, 3): its position, or else its previous one."""
        return np.where(np.isnan(self.position[:, :1]), self.previous, self.position)

    def having(self, *statuses: Status) -> Mask:
        return np.isin(self.status, np.array(statuses, object))

    def counts(self) -> dict[str, int]:
        """The number of items of each status."""
        return {status.value: int(self.having(status).sum()) for status in Status}

    def tag_map(self) -> TagMap:
        """The items that this count placed, as landmarks."""
        placed = self[np.isfinite(self.position[:, 0])]
        return TagMap(EpcIndex(placed.epc), placed.position, placed.sigma_m, np.full(len(placed), np.nan))
