"""A trained network at the wheel."""

from collections import deque

import numpy as np
import torch
from torch import Tensor

from tagrover.geometry import Floats, Pose
from tagrover.learning.actions import carry_out
from tagrover.learning.device import best_device
from tagrover.learning.encoders import load_encoder
from tagrover.learning.ending import Ending
from tagrover.learning.observer import Observation, Observer
from tagrover.learning.settings import LearningSettings
from tagrover.learning.weights import Trained
from tagrover.navigation.gaps import Gap
from tagrover.navigation.masks import Masks
from tagrover.navigation.settings import NavigationSettings
from tagrover.sensors.reader import ReaderModel
from tagrover.world import STOP, Command, Estimate, Frame, OccupancyGrid, Robot


class LearnedPolicy:
    """It plans nothing, and so it ends its count where it stands. An `endless` one is stopped by its caller."""

    def __init__(
        self,
        trained: Trained,
        robot: Robot,
        *,
        grid: OccupancyGrid | None = None,
        masks: Masks | None = None,
        model: ReaderModel | None = None,
        navigation: NavigationSettings | None = None,
        settings: LearningSettings | None = None,
        endless: bool = False,
    ) -> None:
        navigation, settings = navigation or NavigationSettings(), settings or LearningSettings()
        masks = masks or Masks(robot, navigation)
        self.done, self.outcome = False, "still counting"
        self._robot, self._model, self._network, self._endless = robot, trained.settings, trained.network, endless
        self._observer = Observer(robot, self._model, grid, masks.keep_out, model)
        self.spatial, self.rf = self._observer.spatial, self._observer.rf
        self._ending = Ending(self._observer, robot, masks, navigation, settings)
        self._encoder = load_encoder(self._model.encoder, settings.encoder_folder) if self._model.uses_encoder else None
        self._device, self._decisions = best_device(), 0
        self._history: deque[Tensor] = deque(maxlen=self._model.steps)
        self._recalled: Tensor | None = None
        self._action: tuple[Floats, Pose] | None = None
        self._pose: Pose | None = None

    @property
    def unreached(self) -> list[Gap]:
        return [] if self._pose is None else self._ending.gaps(self._pose[:2])

    def go_home(self, why: str) -> None:
        """End the count now."""
        if not self.done:
            self.done, self.outcome = True, why

    def decide(self, frame: Frame, estimate: Estimate) -> Command:
        self._pose = pose = estimate.map_from_base
        if (observation := self._observer.observe(frame, estimate)) is not None:
            self._action = self.act(observation), pose
        if not self._endless and (why := self._ending.reason(frame, pose[:2])):
            self.go_home(why)
        if self.done or frame.polled == () or self._action is None:
            return STOP
        return carry_out(*self._action, pose, self._robot, self._model)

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
