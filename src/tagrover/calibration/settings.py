"""The `[calibration]` table of the settings file."""

from typing import Literal

from tagrover.settings import Settings


class CalibrationSettings(Settings):
    method: Literal["default", "grid", "knn"] = "default"
