"""The localizer's settings."""

from typing import Literal

from pydantic import Field

from tagrover.settings import Settings


class LocalizationSettings(Settings):
    particles: int | None = Field(default=None, ge=10, le=1_000_000)  # None lets KLD sampling choose
    beams: int = Field(default=60, ge=1, le=5_000)  # how many of a scan's weigh each particle
    lidar_model: Literal["field", "beam"] = "field"
    detector: str = "default"
    threshold: float | None = None  # the detector's


class MappingSettings(Settings):
    resolution: float = Field(default=0.05, ge=0.01, le=0.5)  # metres a cell
    ignore_poses: bool = False  # match scans even where the drive has poses
