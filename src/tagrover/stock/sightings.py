"""Inquiries with the place that each was made from: what tags are placed by, and what the reader is learned from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tagrover.geometry import Floats, Ints, Pose, compose, wrap_angle
from tagrover.sensors.reader import INQUIRY_S
from tagrover.sensors.reader_inquiries import Inquiries, cut_inquiries, mean_by
from tagrover.stock.ledger import Journal
from tagrover.world import Antenna, Robot

_READS_AT_ONCE = 500_000  # bounds the memory that sorting takes
_SAME_PLACE = np.array([0.15, 0.15, np.radians(12)])  # about half a wavelength: fading is alike within it


@dataclass(frozen=True, eq=False)
class Sightings:
    inquiries: Inquiries
    map_from_base: Pose  # (m, 3), at each inquiry
    antennas: tuple[Antenna, ...]

    @classmethod
    def of(cls, journal: Journal, robot: Robot, inquiry_s: float = INQUIRY_S, time_offset_s: float = 0.0) -> Self:
        """The inquiries of a drive that have a trusted pose. `time_offset_s` is added to the reads' times."""
        ports = [antenna.port for antenna in robot.antennas]
        if not journal.trusted.any():
            return cls(cut_inquiries(journal.reads, np.empty(0), ports), np.empty((0, 3)), robot.antennas)
        # Spans only where the path has them, so that a jump of the clock costs nothing.
        ends = journal.time[journal.trusted] - journal.time[0]
        starts = journal.time[np.flatnonzero(journal.trusted) - 1] - journal.time[0]
        within = np.linspace(starts, ends, int((ends - starts).max() / inquiry_s) + 2)
        steps = np.unique(within // inquiry_s)
        edges = journal.time[0] + np.union1d(steps, steps + 1) * inquiry_s
        listened = None
        if journal.listening:
            rows, never = journal.rows((edges[:-1] + edges[1:]) / 2), np.zeros(len(journal.time), bool)
            listened = np.array([journal.listening.get(port, never)[rows] for port in ports]).T
        parts, edges = [], edges - time_offset_s
        for spans in np.array_split(
            np.arange(len(edges) - 1), min(len(journal.reads) // _READS_AT_ONCE + 1, len(edges) - 1)
        ):
            own = edges[spans[0] : spans[-1] + 2]
            reads = journal.reads[np.flatnonzero((journal.reads.time > own[0]) & (journal.reads.time <= own[-1]))]
            inquiries = cut_inquiries(reads, own, ports, None if listened is None else listened[spans])
            inquiries = inquiries.where(journal.has_pose(inquiries.time + time_offset_s))
            parts.append(cls(inquiries, journal.pose_at(inquiries.time + time_offset_s), robot.antennas))
        return cls.join(parts)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Drives whose tags are numbered alike, as one."""
        if len(parts) == 1:
            return parts[0]
        antennas = list(dict.fromkeys(antenna for part in parts for antenna in part.antennas))
        columns, first = [], 0
        for part in parts:
            each, number = part.inquiries, np.array([antennas.index(antenna) for antenna in part.antennas], int)
            rows = each.inquiry + first
            columns.append((part.map_from_base, each.time, number[each.antenna], rows, each.tag, each.rssi_dbm))
            first += len(each)
        map_from_base, *inquiries = map(np.concatenate, zip(*columns, strict=True))
        return cls(Inquiries(*inquiries), map_from_base, tuple(antennas))

    @property
    def map_from_antenna(self) -> Pose:
        mounts = np.array([antenna.base_from_sensor for antenna in self.antennas]).reshape(-1, 3)
        return compose(self.map_from_base, mounts[self.inquiries.antenna])

    def views(self) -> "Views":
        """Inquiries from one place tell little more than one of them does, so they are merged."""
        poses, each = self.map_from_antenna, self.inquiries
        keys = np.column_stack([np.floor(poses / _SAME_PLACE), each.antenna])
        _, first, view, count = np.unique(keys, axis=0, return_index=True, return_inverse=True, return_counts=True)
        mean = np.column_stack([np.bincount(view, column, len(count)) for column in poses.T]) / count[:, None]
        mean[:, 2] = wrap_angle(mean[:, 2])
        groups = len(each.tag) // _READS_AT_ONCE + 1
        group = (each.tag * (groups / (each.tag.max(initial=0) + 1))).astype(np.int16)
        hits = [_hits(each, np.flatnonzero(group == number), view, count) for number in range(groups)]
        return Views(mean, each.antenna[first], view, *map(np.concatenate, zip(*hits, strict=True)))


def _hits(inquiries: Inquiries, rows: Ints, view: Ints, count: Ints) -> tuple[Ints, Ints, Floats, Floats]:
    """The columns of `Views` for these detections."""
    keys, rssi = inquiries.tag[rows] << 32 | view[inquiries.inquiry[rows]], inquiries.rssi_dbm[rows]
    pairs, hit, hits = np.unique(keys, return_inverse=True, return_counts=True)
    tag, seen_from = (pairs >> 32).astype(np.int32), pairs.astype(np.int32)
    return tag, seen_from, (hits / count[seen_from]).astype(np.float32), mean_by(hit, rssi)


@dataclass(frozen=True, eq=False)
class Views:
    """Places that an antenna listened from, and the hits: each tag with each view that ever detected it."""

    map_from_antenna: Pose  # (v, 3)
    antenna: Ints  # (v,)
    of_inquiry: Ints  # (m,) the view that each inquiry went into
    tag: Ints  # (h,) in rising order
    view: Ints  # (h,)
    share: Floats  # (h,) of the view's inquiries that detected the tag
    rssi_dbm: Floats  # (h,)
