"""Each known tag as a positive or negative sample of each inquiry (Vorst and Zell, section 3.2, step 1)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from tagrover.geometry import Floats, Ints, Mask, Pose, invert, transform_points
from tagrover.sensors.reader import REACH_M
from tagrover.stock.sightings import Sightings

_PAIRS_MAX = 4_000_000


@dataclass(frozen=True, eq=False)
class Samples:
    inquiry: Ints
    tag: Ints
    detected: Mask
    rssi_dbm: Floats  # NaN for a miss

    @classmethod
    def of(cls, sightings: Sightings, position: Floats, limit: int, chance: Floats | None = None) -> Self:
        """At most `limit` of the tags at finite (n, 3) positions and the inquiries within reach of them.

        `chance` thins the inquiries. Whether a tag was detected has no say in the choice.
        """
        rng, each = np.random.default_rng(0), sightings.inquiries
        known = np.flatnonzero(np.isfinite(position[:, :2]).all(axis=1))
        tags, places = KDTree(position[known, :2]), sightings.map_from_base[:, :2]
        chance = np.ones(len(each)) if chance is None else chance
        crowd = np.array(tags.query_ball_point(places[:: len(places) // 200 + 1], REACH_M, return_length=True))
        expected = chance.sum() * crowd.sum() / max(len(crowd), 1)
        rows = np.flatnonzero(rng.random(len(each)) * max(expected / _PAIRS_MAX, 1) < chance)
        pairs = KDTree(places[rows]).sparse_distance_matrix(tags, REACH_M, output_type="ndarray")
        keys = np.sort(rows[pairs["i"]] << 32 | known[pairs["j"]])
        keys = keys[rng.random(len(keys)) * len(keys) < limit]

        hits = np.append(each.inquiry << 32 | each.tag, np.iinfo(np.int64).max)
        order = np.argsort(hits)
        found = order[np.searchsorted(hits, keys, sorter=order)]
        detected = hits[found] == keys
        rssi = np.where(detected, np.append(each.rssi_dbm, np.nan)[found], np.nan)
        return cls(keys >> 32, keys & 0xFFFFFFFF, detected, rssi)

    def __len__(self) -> int:
        return len(self.tag)

    def __getitem__(self, rows: Mask) -> Self:
        return type(self)(self.inquiry[rows], self.tag[rows], self.detected[rows], self.rssi_dbm[rows])

    def points(self, sightings: Sightings, position: Floats) -> Floats:
        """Where each tag was: ahead of the antenna, to its left and above it (0 if its height is unknown)."""
        height = np.array([antenna.z for antenna in sightings.antennas])[sightings.inquiries.antenna]
        antenna_from_map: Pose = invert(sightings.map_from_antenna)[self.inquiry]
        plane = transform_points(antenna_from_map, position[self.tag, :2])
        return np.column_stack([plane, np.nan_to_num(position[self.tag, 2] - height[self.inquiry])])
