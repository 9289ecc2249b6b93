"""The settings file: one table for each part of tagrover."""

from os import PathLike
from pathlib import Path

from tagrover.calibration.settings import CalibrationSettings
from tagrover.formats.toml import read_toml
from tagrover.learning.settings import LearningSettings
from tagrover.live.settings import LiveSettings, ReaderSettings
from tagrover.localization.settings import LocalizationSettings, MappingSettings
from tagrover.navigation.settings import NavigationSettings
from tagrover.settings import Settings
from tagrover.sim import SimulatorSettings
from tagrover.stock.settings import LedgerSettings, ReconcileSettings

AnyPath = str | PathLike[str]


class Config(Settings):
    calibration: CalibrationSettings = CalibrationSettings()
    learning: LearningSettings = LearningSettings()
    live: LiveSettings = LiveSettings()
    localization: LocalizationSettings = LocalizationSettings()
    mapping: MappingSettings = MappingSettings()
    navigation: NavigationSettings = NavigationSettings()
    ledger: LedgerSettings = LedgerSettings()
    reader: ReaderSettings = ReaderSettings()
    reconcile: ReconcileSettings = ReconcileSettings()
    simulator: SimulatorSettings = SimulatorSettings()


def load_config(config: AnyPath | Config | None) -> Config:
    if config is None or isinstance(config, Config):
        return config or Config()
    return Config.parse(read_toml(Path(config)), config)
