"""What a robot does while it cannot trust its pose."""

import math

from tagrover.navigation.settings import NavigationSettings
from tagrover.world import STOP, Command, Frame

_FORGIVEN_AFTER_S = 30.0
_TURN_RATE = 0.3


class Search:
    """It stands still, then creeps ahead for a limited distance so that the localizer gets something new to see."""

    def __init__(self, settings: NavigationSettings, may_drive: bool = True) -> None:
        self._settings = settings
        self._motion = Command(settings.creep_speed, 0.0) if may_drive else Command(0.0, _TURN_RATE)
        self._since = self._latest = -math.inf
        self._place: tuple[float, float] | None = None
        self._crept_m = self._spent_s = 0.0

    @property
    def exhausted(self) -> bool:
        """Whether it has crept as far as it may, or has had thrice the time for that."""
        settings = self._settings
        allowed_s = settings.settle_s + 3 * settings.creep_m / settings.creep_speed
        return self._spent_s > allowed_s + settings.settle_s or self._crept_m >= settings.creep_m > 0

    def pause(self) -> None:
        """The robot knows where it is. If it soon loses itself again, the distance crept so far still counts."""
        self._since, self._place = -math.inf, None

    def decide(self, frame: Frame) -> Command:
        if self._since == -math.inf:
            if frame.time - self._latest > _FORGIVEN_AFTER_S:
                self._crept_m = self._spent_s = 0.0
            self._since = self._latest = frame.time
        self._spent_s += frame.time - self._latest
        self._latest = frame.time
        if frame.odom_from_base is not None:
            x, y, _ = frame.odom_from_base.tolist()
            self._crept_m += math.dist(self._place or (x, y), (x, y))
            self._place = x, y
        settled = frame.time - self._since >= self._settings.settle_s
        may_creep = self._crept_m < self._settings.creep_m and not self.exhausted
        return self._motion if settled and may_creep else STOP
