"""How much the tags in range have changed: a witness of kidnapping that needs no map and no model."""

import numpy as np

from tagrover.geometry import Floats
from tagrover.sensors.reader_inquiries import Inquiries

MEMORY = 0.7  # the share of earlier rounds that each round keeps
_FORGOTTEN = 0.03
_NEPERS_PER_DB = np.log(10) / 20


def amplitude(rssi_dbm: Floats) -> Floats:
    """Relative to −60 dBm, which also stands in where there is no RSSI."""
    above_db = np.where(np.isnan(rssi_dbm), 0, np.minimum(np.maximum(rssi_dbm + 60, -60), 80))
    return np.exp(above_db * _NEPERS_PER_DB, dtype=float)


class TagChange:
    """Compares each round's tags, weighted by amplitude, with a running mean of the rounds before."""

    def __init__(self) -> None:
        self._tags, self._mean = np.empty(0, int), np.empty(0)

    def add(self, inquiries: Inquiries) -> float | None:
        """From 0 for the same tags to 1 for none in common; None if either side is empty."""
        tags, which = np.unique(np.concatenate([self._tags, inquiries.tag]), return_inverse=True)
        old, new, size = which[: len(self._tags)], which[len(self._tags) :], len(tags)
        before = np.bincount(old, self._mean, size)
        now = np.bincount(new, amplitude(inquiries.rssi_dbm), size) / np.maximum(np.bincount(new, minlength=size), 1)
        mean = MEMORY * before * (before > _FORGOTTEN) + (1 - MEMORY) * now
        self._tags, self._mean = tags[mean > 0], mean[mean > 0]
        return 1 - float(now @ before / np.sqrt((now @ now) * (before @ before))) if len(old) and len(new) else None
