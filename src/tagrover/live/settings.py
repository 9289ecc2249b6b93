"""The `[reader]` and `[live]` tables of the settings file, and the node's ROS parameters."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat

from tagrover.settings import Settings


class ReaderSettings(Settings):
    power_dbm: float | None = Field(default=None, ge=0, le=40)  # by default, the most that the reader allows
    session: int = Field(default=0, ge=0, le=3)  # Gen2's; in session 0 a tag forgets at once that it has answered
    tag_population: int = Field(default=64, ge=1, le=65_535)  # about how many tags are in view at a time
    mode: int | None = Field(default=None, ge=0, le=65_535)  # from the reader's table of RF modes, else its own choice
    keepalive_s: float = Field(default=1.0, ge=0.05, le=10)


class LiveSettings(Settings):
    battery_low: float = Field(default=0.2, ge=0, le=1)  # the charge at which the robot heads home
    resume_hours: NonNegativeFloat = 6.0  # a count that was broken off longer ago is set aside


class NodeParameters(Settings):
    """Those of nav2_amcl that still mean something, with its defaults, and then tagrover's own."""

    base_frame_id: str = "base_footprint"
    odom_frame_id: str = "odom"
    global_frame_id: str = "map"
    scan_topic: str = "scan"
    map_topic: str = "map"
    first_map_only: bool = False
    tf_broadcast: bool = True
    transform_tolerance: float = Field(default=1.0, ge=0, le=3600)
    set_initial_pose: bool = False
    always_reset_initial_pose: bool = False
    initial_x: float = Field(default=0.0, alias="initial_pose.x")
    initial_y: float = Field(default=0.0, alias="initial_pose.y")
    initial_yaw: float = Field(default=0.0, alias="initial_pose.yaw")
    robot_model_type: str = ""
    laser_min_range: float = -1.0  # 0 or less leaves it to the scan
    laser_max_range: float = 100.0
    use_sim_time: bool = False

    more_scan_topics: tuple[str, ...] = ()
    enable_stamped_cmd_vel: bool = False
    bond_heartbeat_period: NonNegativeFloat = 0.1  # 0 for no bond
    markers_period: PositiveFloat = 2.0

    @classmethod
    def pick(cls, given: Mapping[str, Any]) -> tuple[Self, list[str]]:
        """The parameters, and the names of those that are not needed."""
        known = {field.alias or name for name, field in cls.model_fields.items()}
        values = {name: value for name, value in given.items() if name in known and value is not None}
        return cls.parse(values, "ROS parameters"), sorted(given.keys() - known)

    @property
    def omnidirectional(self) -> bool:
        return "omni" in self.robot_model_type.lower()
