"""The robot's body and sensors, as its robot file gives them."""

import math
from typing import Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from tagrover.geometry import Pose
from tagrover.settings import Settings


class Mount(Settings):
    """A sensor's place in the base frame."""

    x: float = Field(default=0.0, ge=-10, le=10)
    y: float = Field(default=0.0, ge=-10, le=10)
    yaw_deg: float = 0.0

    @property
    def base_from_sensor(self) -> Pose:
        return np.array([self.x, self.y, math.radians(self.yaw_deg)])


class Antenna(Mount):
    port: int = Field(ge=1, le=1024)
    z: float = Field(default=1.0, ge=0, le=20)
    beam_deg: float = Field(default=70.0, gt=0, le=360)  # the half-power width; 360 is isotropic


class Lidar(Mount):
    name: str = "lidar"  # in a bag, the scan's frame or topic
    upside_down: bool = False
    # A recorded scan states these itself; the simulator takes them from here.
    beams: int = Field(default=360, ge=1, le=20_000)
    field_deg: float = Field(default=360.0, gt=0, le=360)
    range_max: PositiveFloat = 12.0


class Robot(Settings):
    drive: Literal["differential", "omnidirectional"] = "differential"
    radius: PositiveFloat = 0.25  # of the footprint: a circle about the base frame that holds the whole robot
    speed_max: PositiveFloat = 0.5
    turn_rate_max: PositiveFloat = 1.2
    acceleration_max: PositiveFloat = 1.0
    turn_acceleration_max: PositiveFloat = 3.0
    lidars: tuple[Lidar, ...] = Field(default=(), validation_alias="lidar", serialization_alias="lidar")
    antennas: tuple[Antenna, ...] = Field(default=(), validation_alias="antenna", serialization_alias="antenna")

    model_config = Settings.model_config | {"populate_by_name": True}

    @model_validator(mode="after")
    def _ports_are_distinct(self) -> Self:
        if len({antenna.port for antenna in self.antennas}) < len(self.antennas):
            raise ValueError("two antennas have the same port")
        return self
