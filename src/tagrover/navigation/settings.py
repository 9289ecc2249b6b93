"""The `[navigation]` table of the settings file."""

import math

from pydantic import Field, NonNegativeFloat, PositiveFloat

from tagrover.settings import Settings


class NavigationSettings(Settings):
    safety: bool = True  # off only to measure what a policy does by itself
    margin_m: float = Field(default=0.12, ge=0.02, le=1)  # round the footprint, for goods that the lidar passes under
    people_margin_m: float = Field(default=0.7, ge=0, le=3)  # further room for whatever moves
    stale_s: PositiveFloat = 0.5  # the age at which a scan or odometry stops the robot
    settle_s: NonNegativeFloat = 2.0  # how long a lost robot stands before it creeps
    creep_m: NonNegativeFloat = 10.0  # how far it may creep to find itself
    creep_speed: PositiveFloat = 0.2
    creep_despite_keep_out: bool = False  # a lost robot cannot tell where a keep-out zone is, so it only turns
    reader_wait_s: NonNegativeFloat = 300.0  # how long to wait for a dead reader before going home
    thoroughness: float = Field(default=0.995, ge=0.5, le=0.999999)  # the chance to aim for that a weak tag is read
    lane_spacing_m: float | None = Field(default=None, ge=0.5)  # of the lawnmower; by default from the reader's range
    # A speed mask's value v allows `base + multiplier * v`, as in nav2: in percent of the top speed, or else in m/s.
    speed_mask_base: float = 100.0
    speed_mask_multiplier: float = -1.0
    speed_mask_percent: bool = True

    @property
    def required_dose(self) -> float:
        return -math.log1p(-self.thoroughness)

    def least_room(self, radius: float) -> float:
        """From a planned path to any obstacle: a little more than the safety layer asks for."""
        return radius + self.margin_m + 0.02
