"""Where the robot was when it read each tag best."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tagrover.geometry import Floats, Ints, Mask, Pose, compose
from tagrover.stock.ledger import Journal
from tagrover.world import Robot

_CHUNK = 500_000
_DB_PER_M = 3.0  # of reads that are as loud, the nearer is the better
_AS_GOOD_DB = 6.0
_SAME_PASS_M = 1.5
_VIEW_M = 0.25  # places this far apart fade differently


@dataclass(frozen=True, eq=False)
class Viewpoints:
    """Means over each tag's best reads, all of shape (n, 2) on the map, and NaN for a tag that has no place."""

    antenna: Floats
    heading: Floats  # the cosine and sine of the robot's yaw
    velocity: Floats
    views: Ints  # (n,) from how many places the tag was read at all

    @classmethod
    def of(cls, drives: Sequence[tuple[Journal, Robot]], position: Floats) -> Self:
        tags = len(position)
        best, anchor = np.full(tags, -np.inf), np.full((tags, 2), np.nan)
        places: list[Ints] = [np.empty(0, np.int64)]
        for tag, quality, state in _rated_reads(drives, position):
            np.fmax.at(best, tag, quality)
            leads = quality == best[tag]
            anchor[tag[leads]] = state[leads, :2]
            column, row = (np.floor(state[:, :2] / _VIEW_M).astype(np.int64) & 0xFFFF).T
            places.append(_distinct(tag.astype(np.int64) << 32 | column << 16 | row))
        sums = np.zeros((7, tags))
        for tag, quality, state in _rated_reads(drives, position):
            good = (quality > best[tag] - _AS_GOOD_DB) & (np.hypot(*(state[:, :2] - anchor[tag]).T) < _SAME_PASS_M)
            sums += [np.bincount(tag[good], column, tags) for column in (*state[good].T, None)]
        means = (sums[:6] / np.where(sums[6], sums[6], np.nan)).T
        views = np.bincount(_distinct(np.concatenate(places)) >> 32, minlength=tags)
        return cls(means[:, :2], means[:, 2:4], means[:, 4:], views)


def line_of_sight(seen_from: Floats, position: Floats) -> Floats:
    """Unit vectors in the plane, (n, 2), from each viewpoint to its tag."""
    offset = position[:, :2] - seen_from
    return offset / np.maximum(np.hypot(*offset.T), 1e-9)[:, None]


def antenna_numbers(robot: Robot, ports: Ints) -> Ints:
    """The index among the robot's antennas of each read's port, or −1. A lone antenna needs no port."""
    numbers = np.full(len(ports), -1, np.int16)
    for number, antenna in enumerate(robot.antennas):
        numbers[(ports == antenna.port) | ((ports == 0) & (len(robot.antennas) == 1))] = number
    return numbers


def antenna_poses(robot: Robot, numbers: Ints, map_from_base: Pose) -> tuple[Pose, Floats]:
    """The pose on the map, and the height, of antenna `numbers[i]` at base pose i."""
    mounts = np.array([[*each.base_from_sensor, each.z] for each in robot.antennas]).reshape(-1, 4)[numbers]
    return compose(map_from_base, mounts[:, :3]), mounts[:, 3]


def placeable(journal: Journal, robot: Robot) -> Mask:
    """The reads that a known antenna made from a trusted pose."""
    return journal.has_pose(journal.reads.time) & (antenna_numbers(robot, journal.reads.port) >= 0)


def _rated_reads(drives: Sequence[tuple[Journal, Robot]], position: Floats) -> Iterator[tuple[Ints, Floats, Floats]]:
    """Chunks of tag numbers, the reads' quality in dB, and rows of antenna position, heading and velocity."""
    for journal, robot in drives:
        usable, path = placeable(journal, robot), journal.map_from_base
        if not usable.any():
            continue
        velocity = (journal.pose_at(journal.time + 0.5) - journal.pose_at(journal.time - 0.5))[:, :2]
        states = np.empty((len(robot.antennas), len(path), 6))
        for state, antenna in zip(states, robot.antennas, strict=True):
            places = compose(path, antenna.base_from_sensor)[:, :2]
            state[:] = np.column_stack([places, np.cos(path[:, 2]), np.sin(path[:, 2]), velocity])
        for first in range(0, len(usable), _CHUNK):
            reads = journal.reads[first + np.flatnonzero(usable[first : first + _CHUNK])]
            state = states[antenna_numbers(robot, reads.port), journal.rows(reads.time)]
            distance = np.hypot(*(position[reads.tag, :2] - state[:, :2]).T)
            yield reads.tag, np.nan_to_num(reads.rssi_dbm) - _DB_PER_M * distance, state


def _distinct(keys: Ints) -> Ints:
    keys = np.sort(keys)  # several times as fast as np.unique, which hashes
    return keys[np.diff(keys, prepend=-1) != 0]
