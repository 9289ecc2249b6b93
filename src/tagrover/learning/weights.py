"""A trained policy on disk: `policy.json` says what the network is, and `policy.safetensors` holds its weights."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from tagrover.errors import InputError
from tagrover.learning.device import best_device
from tagrover.learning.network import Network, make_network
from tagrover.learning.settings import CONFIG_FILE, WEIGHTS_FILE, ModelSettings

VERSION = 1


@dataclass(frozen=True, eq=False)
class Trained:
    settings: ModelSettings
    network: Network

    def write(self, folder: Path) -> None:
        config = {"format_version": VERSION, "model": self.settings.model_dump()}
        (folder / CONFIG_FILE).write_text(json.dumps(config, indent=2) + "\n", encoding="utf-8")
        save_file(
            {name: value.contiguous() for name, value in self.network.state_dict().items()}, folder / WEIGHTS_FILE
        )

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            config = json.loads((folder / CONFIG_FILE).read_bytes())
            newer, values = config["format_version"] > VERSION, config.get("model")
        except (ValueError, KeyError, TypeError):
            raise InputError("is damaged, or no policy from tagrover", folder / CONFIG_FILE) from None
        if newer:
            raise InputError(f"format version {config['format_version']} needs a newer tagrover", folder / CONFIG_FILE)
        settings = ModelSettings.parse(values, folder / CONFIG_FILE)
        with torch.device("meta"):
            network = make_network(settings)
        try:
            network.load_state_dict(load_file(folder / WEIGHTS_FILE), assign=True)
        except (FileNotFoundError, SafetensorError, RuntimeError):
            raise InputError(f"is missing or damaged, or does not fit {CONFIG_FILE}", folder / WEIGHTS_FILE) from None
        return cls(settings, network.to(best_device(), torch.float32).eval())
