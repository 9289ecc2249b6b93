"""Tags whose places are known."""

from dataclasses import dataclass

import numpy as np

from tagrover.geometry import Floats
from tagrover.world.reads import EpcIndex


@dataclass(frozen=True, eq=False)
class TagMap:
    """Tags from a survey or an earlier count. Row i belongs to `epcs.names[i]`."""

    epcs: EpcIndex
    position: Floats  # (n, 3) in the map frame; z is NaN where unknown
    sigma_m: Floats  # the root-mean-square horizontal error to expect
    yaw: Floats  # the way that the tag faces; NaN where unknown

    def __len__(self) -> int:
        return len(self.position)

    def joined(self, other: "TagMap") -> "TagMap":
        """These tags, and those of `other` that are not among them."""
        new = np.flatnonzero(self.epcs.find(other.epcs.names) < 0)
        pairs = (self.position, other.position), (self.sigma_m, other.sigma_m), (self.yaw, other.yaw)
        epcs = EpcIndex([*self.epcs.names, *(other.epcs.names[row] for row in new)])
        return TagMap(epcs, *(np.concatenate([ours, theirs[new]]) for ours, theirs in pairs))
