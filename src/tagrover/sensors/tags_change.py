"""How much the tags in range have changed: a witness of kidnapping that needs no map and no model."""

import numpy as np

from tagrover.sensors.reader_inquiries import Inquiries

_MEMORY = 0.5  # the share of earlier rounds that each round keeps


class TagChange:
    """Compares each round's tags, weighted by nearness, with a running mean of the rounds before."""

    def __init__(self) -> None:
        self._mean: dict[int, float] = {}

    def add(self, inquiries: Inquiries) -> float | None:
        """From 0 for the same tags to 1 for none in common; None if either side is empty."""
        tags, which = np.unique(inquiries.tag, return_inverse=True)
        # Backscatter falls with the fourth power of distance.
        nearness = 10 ** (np.nan_to_num(inquiries.rssi_dbm, nan=-60.0).clip(-120, 20) / 40)
        now = np.bincount(which, nearness) / np.maximum(np.bincount(which), 1)
        before, change = np.fromiter(self._mean.values(), float), None
        if len(now) and len(before):
            common = now @ [self._mean.get(tag, 0.0) for tag in tags.tolist()]
            change = 1 - float(common / np.sqrt((now @ now) * (before @ before)))
        self._mean = {tag: _MEMORY * value for tag, value in self._mean.items() if value > 1e-3}
        for tag, value in zip(tags.tolist(), now.tolist(), strict=True):
            self._mean[tag] = self._mean.get(tag, 0.0) + (1 - _MEMORY) * value
        return change
