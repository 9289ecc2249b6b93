"""Driving by the paper's network."""

from collections import deque
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from tagrover.geometry import Floats, Pose
from tagrover.learning.actions import carry_out
from tagrover.learning.device import best_device
from tagrover.learning.paper.encoders import load_encoder
from tagrover.learning.paper.network import restore
from tagrover.learning.paper.observer import Observation, Observer
from tagrover.learning.senses import Senses
from tagrover.learning.weights import Trained
from tagrover.world import STOP, Command, Estimate, Frame


class PaperSteering:
    def __init__(self, trained: Trained, senses: Senses, encoder_folder: Path | None = None) -> None:
        self._robot, self._model, self._device = senses.robot, trained.settings, best_device()
        self._network, self._observer = restore(trained).to(self._device), Observer(senses, self._model)
        self._encoder = load_encoder(self._model.encoder, encoder_folder) if self._model.uses_encoder else None
        self._history: deque[Tensor] = deque(maxlen=self._model.steps)
        self._recalled: Tensor | None = None
        self._action: tuple[Floats, Pose] | None = None
        self._decisions = 0

    def steer(self, frame: Frame, estimate: Estimate) -> Command:
        if (observation := self._observer.observe(frame, estimate)) is not None:
            self._action = self.act(observation), estimate.map_from_base
        if self._action is None:
            return STOP
        return carry_out(*self._action, estimate.map_from_base, self._robot, self._model)

    @torch.no_grad()
    def act(self, observation: Observation) -> Floats:
        """The network's action for the next observation."""
        if self._decisions % self._model.stride == 0:
            kept = self._encoder(observation.pictures[:, -1]) if self._encoder else torch.from_numpy(observation.raw)
            self._history.extend([kept.to(self._device)] * (1 if self._history else self._model.steps))
            self._recalled = self._network.recall(torch.stack(list(self._history))[None])
        self._decisions += 1
        pictures = torch.from_numpy(observation.pictures[np.newaxis]).to(self._device)
        return self._network(pictures, self._recalled)[0].cpu().numpy()
