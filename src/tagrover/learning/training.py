"""Behavioural cloning (Wu et al., section III-D)."""

import json
import math
import time
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from tagrover.errors import InputError
from tagrover.geometry import Ints
from tagrover.learning.cache import digest, whole_file
from tagrover.learning.device import best_device, fast_dtype
from tagrover.learning.network import Cmrm, Network, make_network
from tagrover.learning.samples import Samples
from tagrover.learning.settings import ModelSettings, TrainingSettings
from tagrover.progress import Progress, silent

_CHECKS, _CHECK_EVERY_S = 20, 120.0  # a run is validated and saved at least so many times, and so often
_VALIDATION_MAX = 2048  # samples
_WARM_UP = 0.05


class Point(NamedTuple):
    """Of the learning curves. Both losses are mean squared errors."""

    updates: int
    seconds: float
    training: float
    validation: float


@dataclass
class Trainer:
    """Keeps a running mean of the weights, and of that the state that did best on episodes that it never trains on."""

    samples: Samples
    model: ModelSettings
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
            network = make_network(self.model)
        if isinstance(network, Cmrm) and network.reasoner is not None:
            deviation, network.reasoner.mean = torch.std_mean(self.samples.memory[self.training_rows].float(), 0)
            network.reasoner.deviation = deviation + 1e-3 + 0.1 * deviation.mean()
        self._live, self._mean, self.best = (deepcopy(network).to(self._device).eval() for _ in range(3))
        self._networks = nn.ModuleDict({"live": self._live, "mean": self._mean, "best": self.best})
        self._optimizer = torch.optim.AdamW(
            self._live.parameters(), weight_decay=self.settings.weight_decay, fused=True
        )

    @property
    def constant_loss(self) -> float:
        """The validation loss of always giving the mean action."""
        actions = self.samples.actions
        return float((actions[self._validation_rows] - actions[self.training_rows].mean(0)).square().mean())

    def checkpoint(self, folder: Path) -> Path:
        return folder / f"{digest(self.samples.key, self.model, self.settings, self.seed)}.checkpoint.safetensors"

    def run(self, folder: Path, progress: Progress = silent) -> Network:
        """Train for what is left of the budget, going on from a checkpoint of the same work in `folder`.

        Time is this thread's processor time: a busy machine makes a run last longer, and no worse.
        """
        if (checkpoint := self.checkpoint(folder)).exists():
            self._restore(checkpoint)
        updates, seconds = self.curve[-1][:2] if self.curve else (0, 0.0)
        while (first := self._share(updates, seconds)) < 1:
            losses, share, until_s = [], first, seconds + _CHECK_EVERY_S
            with torch.random.fork_rng():
                while share < min(first + 1 / _CHECKS, 1) and seconds < until_s:
                    progress("Training", share)
                    began = time.thread_time()
                    losses.append(self._update(updates, share))
                    updates, seconds = updates + 1, seconds + time.thread_time() - began
                    share = self._share(updates, seconds)
            self._validate(Point(updates, seconds, float(np.mean(losses)), self._validation_loss()))
            self._save(checkpoint)
        progress("Training", 1.0)
        return self.best

    def _share(self, updates: int, seconds: float) -> float:
        return updates / self.settings.updates if self.settings.updates else seconds / 60 / self.settings.minutes

    def _update(self, number: int, share: float) -> float:
        rng = np.random.default_rng([self.seed, number])
        torch.manual_seed(rng.integers(1 << 62))
        rate = min(0.05 + share / _WARM_UP, 1) * (1 + math.cos(math.pi * share)) / 2
        self._optimizer.param_groups[0]["lr"] = rate * self.settings.learning_rate
        rows = rng.choice(self.training_rows, self.settings.batch)
        loss = self._loss(self._live.train(), rows, rng.integers(self.model.stride, size=len(rows)))
        self._optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self._live.parameters(), 1.0, foreach=True)
        self._optimizer.step()
        blend = get_ema_multi_avg_fn(min(number / (number + 10), 0.995))
        blend(list(self._mean.parameters()), list(self._live.parameters()), number)
        return loss.item()

    def _loss(self, network: Network, rows: Ints, lags: Ints) -> Tensor:
        """Equation 5."""
        pictures, history, actions = (each.to(self._device) for each in self.samples.batch(rows, self.model, lags))
        with torch.autocast(self._device.type, torch.bfloat16, enabled=fast_dtype(self._device) == torch.bfloat16):
            predicted = network(pictures, network.recall(history))
        return nn.functional.mse_loss(predicted.float(), actions)

    @torch.no_grad()
    def _validation_loss(self) -> float:
        rows = self._validation_rows
        batches = np.array_split(rows, math.ceil(len(rows) / self.settings.batch))
        return sum(len(each) * self._loss(self._mean, each, each % self.model.stride).item() for each in batches) / len(
            rows
        )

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
            save_file(tensors, draft, {"curve": json.dumps(self.curve)})

    def _restore(self, path: Path) -> None:
        with safe_open(path, "pt") as file:
            self.curve = [Point(*point) for point in json.loads(file.metadata()["curve"])]
            tensors = {name: file.get_tensor(name).clone() for name in file.offset_keys()}
        self._networks.load_state_dict({name: tensors.pop(name) for name in self._networks.state_dict()})
        state = self._optimizer.state_dict()
        for number, _, name in (key.partition(".") for key in tensors):
            state["state"].setdefault(int(number), {})[name] = tensors[f"{number}.{name}"]
        self._optimizer.load_state_dict(state)
