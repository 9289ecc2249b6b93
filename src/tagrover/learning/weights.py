"""A trained policy on disk: `policy.json` says what the network is, and `policy.safetensors` holds its weights."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from tagrover.errors import InputError
from tagrover.formats.text import read_versioned_json
from tagrover.learning.settings import ModelSettings

VERSION = 1
CONFIG_FILE, WEIGHTS_FILE = "policy.json", "policy.safetensors"
SHIPPED = Path(__file__).with_name("shipped")


@dataclass(frozen=True, eq=False)
class Trained:
    settings: ModelSettings
    weights: dict[str, np.ndarray]
    folder: Path = Path()  # that it was read from

    def write(self, folder: Path) -> None:
        config = {"format_version": VERSION, "model": self.settings.in_use()}
        (folder / CONFIG_FILE).write_text(json.dumps(config, indent=2) + "\n", encoding="utf-8")
        (folder / WEIGHTS_FILE).write_bytes(save(self.weights))

    @classmethod
    def read(cls, folder: Path) -> Self:
        config = read_versioned_json(folder / CONFIG_FILE, VERSION, "a policy")
        settings = ModelSettings.parse(config.get("model", {}), folder / CONFIG_FILE)
        try:
            weights = {name: each.astype(np.float32) for name, each in load_file(folder / WEIGHTS_FILE).items()}
        except (FileNotFoundError, SafetensorError, TypeError):
            raise InputError("is missing or damaged", folder / WEIGHTS_FILE) from None
        if not all(np.isfinite(each).all() for each in weights.values()):
            raise InputError("is damaged: some weights are not numbers", folder / WEIGHTS_FILE)
        return cls(settings, weights, folder)

    def fitting(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, np.ndarray]:
        """The weights, which must have these names and shapes."""
        if shapes != {name: each.shape for name, each in self.weights.items()}:
            raise InputError(f"does not fit {CONFIG_FILE}", self.folder / WEIGHTS_FILE)
        return self.weights
