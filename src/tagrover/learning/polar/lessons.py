"""A lesson is an episode's polar maps, each with the bearing that the teacher chose there."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from tagrover.learning.actions import teacher_actions
from tagrover.learning.agenda import Agenda
from tagrover.learning.cache import Arrays, cached, digest
from tagrover.learning.demonstration import Demonstration
from tagrover.learning.polar.maps import BEARINGS, CHANNELS, Maps
from tagrover.learning.polar.steering import Chooser, PolarSteering
from tagrover.learning.polar.tutor import Tutor
from tagrover.learning.senses import Senses
from tagrover.learning.settings import ModelSettings
from tagrover.navigation.settings import NavigationSettings
from tagrover.progress import Progress
from tagrover.world import Estimate, Robot

_ADVISE_EVERY = 2  # decisions; advice costs five times what the steps between them do
_LOOK_ROUND_RAD = 1.2
_STANDING = 0.1  # a waypoint within this share of the way that the robot could have gone has no bearing


class Tutorial:
    """DAgger: the pupil drives, or else the tutor, and the tutor's advice is noted."""

    def __init__(self, tutor: Tutor, pupil: Chooser | None) -> None:
        self._tutor, self._pupil, self._decisions = tutor, pupil, 0
        self.maps: list[Maps] = []
        self.bearings: list[float] = []

    def __call__(self, maps: Maps, estimate: Estimate) -> float | None:
        course, self._decisions = None, self._decisions + 1
        if self._decisions % _ADVISE_EVERY == 1:
            advice = self._tutor.advise(estimate.time, estimate.map_from_base)
            course = _LOOK_ROUND_RAD if advice is None else advice
            if advice is not None:
                self.maps.append(maps)
                self.bearings.append(advice)
        return course if self._pupil is None else self._pupil(maps, estimate)


def lesson(maps: list[Maps], bearings: list[float] | np.ndarray, robot: Robot, steps: int) -> Arrays:
    return {
        "maps": np.array(maps, np.uint8).reshape(-1, BEARINGS, CHANNELS),
        "bearings": np.array(bearings, np.float32),
        "mirrors": np.full(len(maps), _reads_alike_on_both_sides(robot)),
        "steps": np.array([steps]),
    }


def demonstrated_lessons(
    files: Sequence[Path], settings: ModelSettings, navigation: NavigationSettings, cache: Path, progress: Progress
) -> dict[str, Arrays]:
    """By their names in the cache."""
    lessons = {}
    for number, file in enumerate(files, 1):
        name = f"{digest(file, settings.in_use(), navigation.thoroughness)}.lesson.safetensors"
        lessons[name] = cached(cache / name, partial(_demonstrated, file, settings, navigation))
        progress("Drawing the maps", number / len(files))
    return lessons


def _demonstrated(file: Path, settings: ModelSettings, navigation: NavigationSettings) -> Arrays:
    """The bearing is that of the place where the teacher was `horizon_s` later; NaN where it gave no example."""
    episode = Demonstration.read(file)
    senses = Senses(episode.robot)
    seen: dict[float, Maps] = {}
    steering = PolarSteering(
        lambda maps, estimate: seen.update({estimate.time: maps}),
        senses,
        Agenda(senses, navigation.required_dose),
        settings.decide_s,
    )
    for step in episode.replay():
        steering.steer(*step)
    ahead, left = teacher_actions(episode, episode.time.searchsorted(list(seen)), settings).T
    bearings = np.where(np.hypot(ahead, left) > _STANDING, np.arctan2(left, ahead), math.nan)
    return lesson(list(seen.values()), bearings, episode.robot, len(episode))


def _reads_alike_on_both_sides(robot: Robot) -> bool:
    """Only then is a lesson true in the mirror too."""
    sides = [
        sorted((each.x, side * each.y, each.z, side * each.yaw_deg % 360, each.beam_deg) for each in robot.antennas)
        for side in (1, -1)
    ]
    return sides[0] == sides[1]
