"""Synthetic apertures: each tag's phases, with the places along the antenna's path that they were measured from."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from scipy.constants import speed_of_light

from tagrover.geometry import Floats, Ints, Mask
from tagrover.stock.ledger import Journal
from tagrover.stock.viewpoints import antenna_numbers, antenna_poses, placeable
from tagrover.world import Robot

_USUAL_MHZ = 900.0  # within 4% of every region's band
_CHANNEL_MHZ = 0.1
_BELOW_LOUDEST_DB = 18.0
_READS_MAX = 200  # the product of their likelihoods must fit a double
_SPACING_M = 0.06  # reads closer together share their reflections, as do all those of a robot that stands
_PASS_GAP_S = 10.0  # the path is not good to a centimetre across a longer gap


@dataclass(frozen=True, eq=False)
class Apertures:
    """Reads in order of tag, antenna and time."""

    tag: Ints  # an index into the tags that were asked for
    antenna: Ints  # each drive's antennas have numbers of their own
    channel: Ints
    time: Floats
    origin: Floats  # (n, 3), the antenna on the map
    turns: Floats  # twice the phase, which hides the reader's 180° jumps
    below_loudest_db: Floats

    def __len__(self) -> int:
        return len(self.tag)

    def __getitem__(self, rows: Ints | Mask) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def turns_per_m(self) -> Floats:
        """Of range: the wave goes there and back, and the phase is doubled."""
        return 4e6 * _CHANNEL_MHZ * self.channel / speed_of_light

    def steps_m(self, lag: int = 1) -> Floats:
        """How far the antenna has come since `lag` reads before; inf if that one is of another aperture."""
        now, before = np.s_[lag:], np.s_[:-lag]
        same = (self.tag[now] == self.tag[before]) & (self.antenna[now] == self.antenna[before])
        same &= np.abs(self.time[now] - self.time[before]) <= _PASS_GAP_S
        steps = np.full(len(self), np.inf)
        steps[now] = np.where(same, np.linalg.norm(self.origin[now] - self.origin[before], axis=1), np.inf)
        return steps


class ApertureIndex:
    """Cuts apertures for a few tags at a time, so that a large count needs little memory."""

    def __init__(self, drives: Sequence[tuple[Journal, Robot]], position: Floats) -> None:
        self._drives, self._position = drives, position
        self._by_tag = []
        self.reads = np.zeros(len(position), int)  # with a phase and a pose
        for journal, robot in drives:
            reads = journal.reads
            rows = np.flatnonzero(np.isfinite(reads.phase) & placeable(journal, robot)).astype(np.int32)
            counts = np.bincount(reads.tag[rows], minlength=len(position))
            self._by_tag.append((rows[np.argsort(reads.tag[rows], kind="stable")], np.cumsum(counts) - counts, counts))
            self.reads += counts

    def cut(self, tags: Ints) -> Apertures:
        """Each tag's reads from close by: the far and faint ones have mostly come by reflection."""
        tag, antenna, mhz, time, origin, phase, rssi = map(
            np.concatenate, zip(*(self._columns(drive, tags) for drive in range(len(self._drives))), strict=True)
        )
        loudest = np.full(len(tags), -np.inf, rssi.dtype)
        np.maximum.at(loudest, tag, rssi)
        channel = np.rint(np.where((mhz > 800) & (mhz < 1000), mhz, _USUAL_MHZ) / _CHANNEL_MHZ).astype(int)
        every = Apertures(tag, antenna, channel, time, origin, phase / np.pi, loudest[tag] - rssi)
        loud = np.flatnonzero(every.below_loudest_db <= _BELOW_LOUDEST_DB)
        every = every[loud[np.lexsort((antenna[loud], tag[loud]))]]
        cell = np.floor(every.origin[:, :2] / _SPACING_M)
        every = every[np.diff(cell, axis=0, prepend=np.nan).any(axis=1) | np.isinf(every.steps_m())]
        every = every[every.steps_m() > _SPACING_M / 2]  # those that straddle the edge of a cell
        distance = np.hypot(*(self._position[tags][every.tag] - every.origin)[:, :2].T)
        nearest_first = np.argsort(every.tag + distance / (1 + distance))
        rank = np.arange(len(every)) - np.searchsorted(every.tag, every.tag)
        return every[np.sort(nearest_first[rank < _READS_MAX])]

    def _columns(self, drive: int, tags: Ints) -> tuple[np.ndarray, ...]:
        (journal, robot), (order, first, counts) = self._drives[drive], self._by_tag[drive]
        tag = np.repeat(np.arange(len(tags)), counts[tags])
        reads = journal.reads[order[first[tags][tag] + np.arange(len(tag)) - np.searchsorted(tag, tag)]]
        antenna = antenna_numbers(robot, reads.port)
        poses, heights = antenna_poses(robot, antenna, journal.pose_at(reads.time) if len(reads) else np.empty((0, 3)))
        antenna = antenna + sum(len(earlier.antennas) for _, earlier in self._drives[:drive])
        origin = np.column_stack([poses[:, :2], heights])
        return tag, antenna, reads.frequency_mhz, reads.time, origin, reads.phase, np.nan_to_num(reads.rssi_dbm)
