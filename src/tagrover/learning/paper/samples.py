"""Demonstrations as the observation-action pairs of Wu et al., section III-D. What is slow to make is cached."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from tagrover.geometry import Ints
from tagrover.learning.actions import teacher_actions
from tagrover.learning.cache import Arrays, cached, digest
from tagrover.learning.demonstration import Demonstration
from tagrover.learning.paper.encoders import load_encoder
from tagrover.learning.paper.network import Cmrm, Network, make_network
from tagrover.learning.paper.observer import Observer
from tagrover.learning.senses import Senses
from tagrover.learning.settings import LearningSettings, ModelSettings
from tagrover.progress import Progress, silent

_PIXELS_A_BATCH = 300_000


class PaperSamples:
    """A row for each decision of each episode."""

    loss_name = "Mean squared error"

    def __init__(
        self, files: Sequence[Path], settings: LearningSettings, folder: Path, progress: Progress = silent
    ) -> None:
        """From demonstration files, with `folder` as the cache."""
        self.model, self.steps = settings.model, 0
        pictures, memory, actions, keys = [], [], [], []
        for number, file in enumerate(files):
            progress("Drawing and encoding the maps", number / len(files))
            demonstration = Demonstration.read(file)
            keys.append(digest(file, self.model.pixels, self.model.views_m, self.model.decide_s))
            seen = _observations(demonstration, settings, folder / keys[-1])
            pictures.append(seen["pictures"])
            memory.append(seen["features" if self.model.uses_encoder else "raw"])
            actions.append(teacher_actions(demonstration, seen["steps"], self.model))
            self.steps += len(demonstration)
        progress("Drawing and encoding the maps", 1.0)
        self._pictures, self._memory, self._actions = (
            torch.from_numpy(np.concatenate(column)) for column in (pictures, memory, actions)
        )
        self.episode: Ints = np.repeat(np.arange(len(files)), [len(each) for each in actions])
        self._episode_start = self.episode.searchsorted(self.episode)
        self.usable: Ints = np.flatnonzero(self._actions.isfinite().all(1))
        self.key = digest(keys, self.model)

    def untrained(self, rows: Ints) -> Network:
        network = make_network(self.model)
        if isinstance(network, Cmrm) and network.reasoner is not None:
            deviation, network.reasoner.mean = torch.std_mean(self._memory[rows].float(), 0)
            network.reasoner.deviation = deviation + 1e-3 + 0.1 * deviation.mean()
        return network

    def batch(self, rows: Ints, lags: Ints) -> tuple[Tensor, Tensor, Tensor]:
        """Pictures, history and actions. A history ends `lags` decisions back, and is padded with its first step."""
        back = (rows - lags)[:, None] - self.model.stride * np.arange(self.model.steps)[::-1]
        history = self._memory[np.maximum(back, self._episode_start[rows, None])]
        return self._pictures[rows], history.float(), self._actions[rows]

    def loss(self, network: Network, rows: Ints, rng: np.random.Generator, device: torch.device) -> Tensor:
        """Equation 5."""
        lags = rng.integers(self.model.stride, size=len(rows))
        pictures, history, actions = (each.to(device) for each in self.batch(rows, lags))
        return nn.functional.mse_loss(network(pictures, network.recall(history)).float(), actions)

    def constant_loss(self, training: Ints, validation: Ints) -> float:
        return float((self._actions[validation] - self._actions[training].mean(0)).square().mean())


def _observations(demonstration: Demonstration, settings: LearningSettings, stem: Path) -> Arrays:
    model = settings.model
    seen = cached(stem.with_suffix(".maps.safetensors"), lambda: _observe(demonstration, model))

    def encode() -> Arrays:
        encoder, widest = load_encoder(model.encoder, settings.encoder_folder), seen["pictures"][:, :, -1]
        size = max(_PIXELS_A_BATCH // (2 * model.pixels**2), 1)
        features = [encoder(widest[first : first + size]) for first in range(0, len(widest), size)]
        return {"features": torch.cat(features).half().cpu().numpy()}

    return seen | (cached(stem.with_suffix(f".{model.encoder}.safetensors"), encode) if model.uses_encoder else {})


def _observe(demonstration: Demonstration, settings: ModelSettings) -> Arrays:
    observer = Observer(Senses(demonstration.robot), settings)
    observations = (observer.observe(*step) for step in demonstration.replay())
    rows = [(step, *observation) for step, observation in enumerate(observations) if observation is not None]
    return dict(zip(("steps", "pictures", "raw"), map(np.array, zip(*rows, strict=True)), strict=True))
