"""Demonstrations as the observation-action pairs of Wu et al., section III-D. What is slow to make is cached."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from hashlib import file_digest
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from tagrover.geometry import Ints
from tagrover.learning.actions import teacher_actions
from tagrover.learning.cache import digest, whole_file
from tagrover.learning.demonstration import Demonstration
from tagrover.learning.encoders import load_encoder
from tagrover.learning.observer import Observer
from tagrover.learning.settings import LearningSettings, ModelSettings
from tagrover.progress import Progress, silent
from tagrover.sensors.reader import ReaderModel

_CACHE_VERSION = 1  # raise it when the observer or the map builders change
_PIXELS_A_BATCH = 300_000
_generic_model = cache(ReaderModel.generic)


@dataclass(frozen=True, eq=False)
class Samples:
    """A row for each decision of each episode."""

    pictures: Tensor
    memory: Tensor  # what the network keeps of a decision: the encoder's features, or else the raw senses
    actions: Tensor
    episode: Ints
    episode_start: Ints  # the first row of the row's episode
    steps: int  # of the robot, in all
    key: str  # names the content

    @classmethod
    def of(cls, files: Sequence[Path], settings: LearningSettings, folder: Path, progress: Progress = silent) -> Self:
        """From demonstration files, with `folder` as the cache."""
        pictures, memory, actions, keys, steps = [], [], [], [], 0
        for number, file in enumerate(files):
            progress("Drawing and encoding the maps", number / len(files))
            demonstration = Demonstration.read(file)
            key, seen = _observations(demonstration, file, settings, folder)
            pictures.append(seen["pictures"])
            memory.append(seen["features" if settings.model.uses_encoder else "raw"])
            actions.append(torch.from_numpy(teacher_actions(demonstration, seen["steps"].numpy(), settings.model)))
            keys.append(key)
            steps += len(demonstration)
        progress("Drawing and encoding the maps", 1.0)
        episode = np.repeat(np.arange(len(files)), [len(each) for each in actions])
        columns = torch.cat(pictures), torch.cat(memory), torch.cat(actions)
        return cls(*columns, episode, episode.searchsorted(episode), steps, digest(keys))

    @property
    def usable(self) -> Ints:
        """The rows that have an action."""
        return np.flatnonzero(self.actions.isfinite().all(1))

    def batch(self, rows: Ints, settings: ModelSettings, lags: Ints | int = 0) -> tuple[Tensor, Tensor, Tensor]:
        """Pictures, history and actions. A history ends `lags` decisions back, and is padded with its first step."""
        back = (rows - lags)[:, None] - settings.stride * np.arange(settings.steps)[::-1]
        history = self.memory[np.maximum(back, self.episode_start[rows, None])]
        return self.pictures[rows], history.float(), self.actions[rows]


def _observations(
    demonstration: Demonstration, file: Path, settings: LearningSettings, folder: Path
) -> tuple[str, dict[str, Tensor]]:
    model = settings.model
    with file.open("rb") as content:
        key = digest(
            _CACHE_VERSION, file_digest(content, "sha256").digest(), model.pixels, model.views_m, model.decide_s
        )
    seen = _cached(folder / f"{key}.maps.safetensors", lambda: _observe(demonstration, model))

    def encode() -> dict[str, Tensor]:
        encoder = load_encoder(model.encoder, settings.encoder_folder)
        batches = seen["pictures"][:, :, -1].split(max(_PIXELS_A_BATCH // (2 * model.pixels**2), 1))
        return {"features": torch.cat([encoder(batch.numpy()) for batch in batches]).half().cpu()}

    return key, seen | (_cached(folder / f"{key}.{model.encoder}.safetensors", encode) if model.uses_encoder else {})


def _observe(demonstration: Demonstration, settings: ModelSettings) -> dict[str, Tensor]:
    observer = Observer(demonstration.robot, settings, model=_generic_model(demonstration.robot.antennas))
    observations = (observer.observe(*step) for step in demonstration.replay())
    rows = [(step, *observation) for step, observation in enumerate(observations) if observation is not None]
    columns = (torch.from_numpy(np.array(column)) for column in zip(*rows, strict=True))
    return dict(zip(("steps", "pictures", "raw"), columns, strict=True))


def _cached(path: Path, make: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
    if not path.exists():
        with whole_file(path) as draft:
            save_file(make(), draft)
    return load_file(path)
