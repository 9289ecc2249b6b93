"""The settings file: one table for each part of tagrover."""

from os import PathLike
from pathlib import Path

from tagrover.settings import Settings

AnyPath = str | PathLike[str]


class Config(Settings):
    pass


def load_config(config: AnyPath | Config | None) -> Config:
    from tagrover.formats.toml import read_toml

    if config is None or isinstance(config, Config):
        return config or Config()
    return Config.parse(read_toml(Path(config)), config)
