"""How much the tags in range have changed: a witness of kidnapping that needs no map and no model."""

import numpy as np

from tagrover.geometry import Floats
from tagrover.sensors.reader_inquiries import Inquiries

MEMORY = 0.7  # the share of earlier rounds that each round keeps
_FORGOTTEN = 0.03


def amplitude(rssi_dbm: Floats) -> Floats:
    """Relative to −60 dBm, which also stands in where there is no RSSI."""
    return 10 ** (np.nan_to_num(rssi_dbm.astype(float) + 60).clip(-60, 80) / 20)


class TagChange:
    """Compares each round's tags, weighted by amplitude, with a running mean of the rounds before."""

    def __init__(self) -> None:
        self._mean: dict[int, float] = {}

    def add(self, inquiries: Inquiries) -> float | None:
        """From 0 for the same tags to 1 for none in common; None if either side is empty."""
        tags, which = np.unique(inquiries.tag, return_inverse=True)
        now = np.bincount(which, amplitude(inquiries.rssi_dbm)) / np.maximum(np.bincount(which), 1)
        before, change = np.fromiter(self._mean.values(), float), None
        if len(now) and len(before):
            common = now @ [self._mean.get(tag, 0.0) for tag in tags.tolist()]
            change = 1 - float(common / np.sqrt((now @ now) * (before @ before)))
        self._mean = {tag: MEMORY * value for tag, value in self._mean.items() if value > _FORGOTTEN}
        for tag, value in zip(tags.tolist(), now.tolist(), strict=True):
            self._mean[tag] = self._mean.get(tag, 0.0) + (1 - MEMORY) * value
        return change
