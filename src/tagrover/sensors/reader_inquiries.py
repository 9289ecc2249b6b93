"""Cutting a stream of reads into inquiries: spans in which one antenna either detects a tag or misses it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tagrover.geometry import Floats, Ints, Mask
from tagrover.world import Reads

_CROWD = 4  # this many tags do not all vanish from one inquiry to the next


@dataclass(frozen=True, eq=False)
class Inquiries:
    """One row for each span and antenna that listened, and one for each detection. Any other tag was missed."""

    time: Floats  # (m,) the mean of its reads' times, else the middle of the span
    antenna: Ints  # (m,) the index among the robot's antennas
    inquiry: Ints  # (d,) the row that a detection belongs to, in rising order
    tag: Ints  # (d,)
    rssi_dbm: Floats  # (d,) the mean over its reads, or NaN

    def __len__(self) -> int:
        return len(self.time)

    def where(self, kept: Mask) -> Self:
        """Only these inquiries, with their detections."""
        hits = kept[self.inquiry]
        rows = (np.cumsum(kept) - 1)[self.inquiry[hits]]
        return type(self)(self.time[kept], self.antenna[kept], rows, self.tag[hits], self.rssi_dbm[hits])

    def renumbered(self, tag: Ints) -> Self:
        """With a new tag number for each detection; −1 drops it."""
        hits = tag >= 0
        return type(self)(self.time, self.antenna, self.inquiry[hits], tag[hits], self.rssi_dbm[hits])


def silence_is_a_miss(tags_last_read: Ints) -> Mask:
    """Whether an antenna that reports nothing was listening, judged by how many tags it read when it last read any.

    Exports log only reads. An antenna that never read, or has just read a crowd, is dead or waiting for its turn.
    """
    return (tags_last_read > 0) & (tags_last_read < _CROWD)


def mean_by(group: Ints, values: Floats) -> Floats:
    """The mean of each group's finite values, or NaN."""
    finite = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        return (np.bincount(group, np.where(finite, values, 0)) / np.bincount(group, finite)).astype(np.float32)


def cut_inquiries(reads: Reads, edges: Floats, ports: Sequence[int], listened: Mask | None = None) -> Inquiries:
    """Span i runs from `edges[i]` to `edges[i + 1]`. Reads outside all spans, or on other ports, are left out.

    `listened[span, antenna]` says where silence is a miss; without it, that is judged from the reads.
    """
    spans, antennas = max(len(edges) - 1, 0), len(ports)
    antenna = np.full(len(reads), -1)
    for index, port in enumerate(ports):
        antenna[(reads.port == port) | ((reads.port == 0) & (antennas == 1))] = index
    if not spans or not antennas:
        return Inquiries(np.empty(0), antenna[:0], antenna[:0], antenna[:0], np.empty(0, np.float32))
    used = np.flatnonzero((antenna >= 0) & (reads.time >= edges[0]) & (reads.time <= edges[-1]))
    since, rssi = reads.time[used] - edges[0], reads.rssi_dbm[used]
    slot = np.searchsorted(edges[1:-1], reads.time[used]) * antennas + antenna[used]

    keys, detection = np.unique(slot << 32 | reads.tag[used], return_inverse=True)
    crowd = np.bincount(keys >> 32, minlength=spans * antennas).reshape(spans, antennas)
    if listened is None:
        last_heard = np.maximum.accumulate(np.arange(spans)[:, None] * (crowd > 0))
        listened = silence_is_a_miss(np.take_along_axis(crowd, last_heard, axis=0))
    with np.errstate(invalid="ignore"):
        mean_time = edges[0] + np.bincount(slot, since, crowd.size) / np.bincount(slot, minlength=crowd.size)
    time = np.where(crowd.ravel() > 0, mean_time, np.repeat((edges[:-1] + edges[1:]) / 2, antennas))
    every = Inquiries(
        time, np.tile(np.arange(antennas), spans), keys >> 32, keys & 0xFFFFFFFF, mean_by(detection, rssi)
    )
    return every.where((listened | (crowd > 0)).ravel())
