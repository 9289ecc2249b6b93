"""Supervised training that can be interrupted, for any of the networks."""

import json
import math
import time
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from tagrover.errors import InputError
from tagrover.geometry import Ints
from tagrover.learning.cache import digest, is_kept, whole_file
from tagrover.learning.device import best_device, fast_dtype
from tagrover.learning.settings import ModelSettings, TrainingSettings
from tagrover.learning.weights import Trained
from tagrover.progress import Progress, silent

_CHECKS, _CHECK_EVERY_S = 20, 120.0  # a run is validated and saved at least so many times, and so often
_VALIDATION_MAX = 2048  # samples
_WARM_UP = 0.05


class Samples(Protocol):
    """Rows of what a teacher saw and did, for one kind of network."""

    model: ModelSettings
    key: str  # names the content and the model
    steps: int  # of the robot, in all
    episode: Ints  # of each row
    usable: Ints  # the rows that have an action
    loss_name: str

    def untrained(self, rows: Ints) -> nn.Module:
        """A network to train on these rows."""

    def loss(self, network: Any, rows: Ints, rng: np.random.Generator, device: torch.device) -> Tensor: ...

    def constant_loss(self, training: Ints, validation: Ints) -> float:
        """Of the best network that ignores its input."""


class Point(NamedTuple):
    """Of the learning curves."""

    updates: int
    seconds: float
    training: float
    validation: float


@dataclass
class Trainer:
    """Keeps a running mean of the weights, and of that the state that did best on episodes that it never trains on."""

    samples: Samples
    settings: TrainingSettings
    seed: int = 0
    curve: list[Point] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        self._device, rows = best_device(), self.samples.usable
        episodes = np.random.default_rng(self.seed).permutation(np.unique(self.samples.episode[rows]))
        if len(episodes) < 2:
            raise InputError("training needs two episodes in which the teacher drives, as one is kept to validate on")
        held = min(max(round(self.settings.validation_share * len(episodes)), 1), len(episodes) - 1)
        self.validation_episodes = np.sort(episodes[:held])
        held_out = np.isin(self.samples.episode[rows], self.validation_episodes)
        self.training_rows = rows[~held_out]
        self._validation_rows = rows[held_out][:: math.ceil(held_out.sum() / _VALIDATION_MAX)]
        with torch.random.fork_rng():
            torch.manual_seed(self.seed)
            network = self.samples.untrained(self.training_rows)
        self._live, self._mean, self.best = (deepcopy(network).to(self._device).eval() for _ in range(3))
        self._networks = nn.ModuleDict({"live": self._live, "mean": self._mean, "best": self.best})
        self._optimizer = torch.optim.AdamW(
            self._live.parameters(), weight_decay=self.settings.weight_decay, fused=True
        )

    @property
    def constant_loss(self) -> float:
        return self.samples.constant_loss(self.training_rows, self._validation_rows)

    def checkpoint(self, folder: Path) -> Path:
        return folder / f"{digest(self.samples.key, self.settings, self.seed)}.checkpoint.safetensors"

    def run(self, folder: Path, progress: Progress = silent, task: str = "Training") -> Trained:
        """Train for what is left of the budget, going on from a checkpoint of the same work in `folder`.

        Time is this thread's processor time: a busy machine makes a run last longer, and no worse. A GPU's work does
        not show in that, so there it is the clock's.
        """
        clock = time.thread_time if self._device.type == "cpu" else time.perf_counter
        if is_kept(checkpoint := self.checkpoint(folder)):
            self._restore(checkpoint)
        updates, seconds = self.curve[-1][:2] if self.curve else (0, 0.0)
        while (first := self._share(updates, seconds)) < 1:
            losses, share, until_s = [], first, seconds + _CHECK_EVERY_S
            with torch.random.fork_rng():
                while share < min(first + 1 / _CHECKS, 1) and seconds < until_s:
                    progress(task, share)
                    began = clock()
                    losses.append(self._update(updates, share))
                    updates, seconds = updates + 1, seconds + clock() - began
                    share = self._share(updates, seconds)
            self._validate(Point(updates, seconds, float(np.mean(losses)), self._validation_loss()))
            self._save(checkpoint)
        progress(task, 1.0)
        weights = {name: each.contiguous().cpu().numpy() for name, each in self.best.state_dict().items()}
        return Trained(self.samples.model, weights)

    def _share(self, updates: int, seconds: float) -> float:
        settings = self.settings
        if settings.updates:
            return updates / settings.updates
        if settings.passes:
            return updates * settings.batch / len(self.training_rows) / settings.passes
        return seconds / 60 / settings.minutes

    def _update(self, number: int, share: float) -> float:
        rng = np.random.default_rng([self.seed, number])
        torch.manual_seed(rng.integers(1 << 62))
        rate = min(0.05 + share / _WARM_UP, 1) * (1 + math.cos(math.pi * share)) / 2
        self._optimizer.param_groups[0]["lr"] = rate * self.settings.learning_rate
        rows = rng.choice(self.training_rows, self.settings.batch)
        loss = self._loss(self._live.train(), rows, rng)
        self._optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self._live.parameters(), 1.0, foreach=True)
        self._optimizer.step()
        blend = get_ema_multi_avg_fn(min(number / (number + 10), 0.995))
        blend(list(self._mean.parameters()), list(self._live.parameters()), number)
        return loss.item()

    def _loss(self, network: nn.Module, rows: Ints, rng: np.random.Generator) -> Tensor:
        with torch.autocast(self._device.type, torch.bfloat16, enabled=fast_dtype(self._device) == torch.bfloat16):
            return self.samples.loss(network, rows, rng, self._device)

    @torch.no_grad()
    def _validation_loss(self) -> float:
        rows, rng = self._validation_rows, np.random.default_rng(0)
        batches = np.array_split(rows, math.ceil(len(rows) / self.settings.batch))
        return sum(len(each) * self._loss(self._mean, each, rng).item() for each in batches) / len(rows)

    def _validate(self, point: Point) -> None:
        if not math.isfinite(point.validation):
            raise InputError("training diverged; lower `learning_rate` under [learning.training]")
        if all(point.validation < earlier.validation for earlier in self.curve):
            self.best.load_state_dict(self._mean.state_dict())
        self.curve.append(point)

    def _save(self, path: Path) -> None:
        states = self._optimizer.state_dict()["state"].items()
        moments = {f"{number}.{name}": value for number, state in states for name, value in state.items()}
        tensors = {name: value.contiguous() for name, value in (self._networks.state_dict() | moments).items()}
        with whole_file(path) as draft:
            draft.write_bytes(save(tensors, {"curve": json.dumps(self.curve)}))

    def _restore(self, path: Path) -> None:
        with safe_open(path, "pt") as file:
            self.curve = [Point(*point) for point in json.loads(file.metadata()["curve"])]
            tensors = {name: file.get_tensor(name).clone() for name in file.offset_keys()}
        self._networks.load_state_dict({name: tensors.pop(name) for name in self._networks.state_dict()})
        state = self._optimizer.state_dict()
        for number, _, name in (key.partition(".") for key in tensors):
            state["state"].setdefault(int(number), {})[name] = tensors[f"{number}.{name}"]
        self._optimizer.load_state_dict(state)
