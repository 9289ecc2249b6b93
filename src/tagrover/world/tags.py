"""Tags whose places are known."""

from dataclasses import dataclass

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
