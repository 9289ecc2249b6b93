"""Tagged goods."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tagrover.geometry import Floats, Ints, Mask

# SGTIN-96 up to the item reference: header, point-of-sale filter, partition 5, and the prefix of GS1's own examples.
_SGTIN_HEAD = ((0x30 << 6 | 1 << 3 | 5) << 24 | 614141) << 58
_ITEMS_PER_PRODUCT = 12
_DETUNING_SIGMA_DB = 1.5


@dataclass(frozen=True, eq=False)
class Goods:
    """One row for each tag."""

    epc: NDArray[np.str_]
    position: Floats  # (n, 3)
    yaw: Floats  # the way that the label faces
    roll: Floats  # of its dipole in the label's plane; 0 is level
    detuning_db: Floats  # what the item and its neighbours take from the signal, each way
    fixture: Ints  # the one that carries it, or −1

    @classmethod
    def at(
        cls,
        position: ArrayLike,
        rng: np.random.Generator,
        yaw: ArrayLike | None = None,
        fixture: ArrayLike = -1,
        packing_db: float = 0.0,
    ) -> Self:
        """New goods at (n, 3) positions. Neighbours in the list tend to be the same product.

        Labels face any way unless `yaw` is given. `packing_db` is the mean loss to tags that lie close together.
        """
        position = np.array(position, float).reshape(-1, 3)
        count = len(position)
        product = np.cumsum(rng.random(count) < 1 / _ITEMS_PER_PRODUCT)
        item = rng.permutation(100_000)[product % 100_000]
        serial = rng.choice(2**38, count, replace=False)
        epcs = [f"{_SGTIN_HEAD | a << 38 | b:024X}" for a, b in zip(item.tolist(), serial.tolist(), strict=True)]
        return cls(
            np.array(epcs, "U24"),
            position,
            rng.uniform(-np.pi, np.pi, count) if yaw is None else np.full(count, yaw, float),
            rng.uniform(0, np.pi, count),
            rng.normal(packing_db, _DETUNING_SIGMA_DB, count),
            np.full(count, fixture, int),
        )

    @classmethod
    def join(cls, parts: Sequence["Goods"]) -> Self:
        return cls(*(np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(cls)))

    def __len__(self) -> int:
        return len(self.epc)

    def __getitem__(self, rows: slice | Ints | Mask) -> Self:
        return type(self)(*(getattr(self, column.name)[rows] for column in fields(self)))
