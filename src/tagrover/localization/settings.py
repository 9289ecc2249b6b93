"""The localizer's settings."""

from typing import Literal

from pydantic import Field

from tagrover.settings import Settings


class LocalizationSettings(Settings):
    particles: int | None = Field(None, ge=10, le=1_000_000)  # None lets KLD sampling choose
    beams: int = Field(60, ge=1, le=5_000)  # how many of a scan's weigh each particle
    lidar_model: Literal["field", "beam"] = "field"
    detector: str = "default"
    threshold: float | None = None  # the detector's
