"""The simulated episodes of `train --dagger`, in which the planner advises the policy that is being trained."""

import math
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from safetensors.numpy import load_file, save

from tagrover.errors import InputError
from tagrover.evaluation.parallel import check_runner, parallel_map
from tagrover.jobs.config import AnyPath, Config
from tagrover.jobs.scenario import Scenario
from tagrover.learning.agenda import Agenda
from tagrover.learning.cache import Arrays, digest, is_kept, keep
from tagrover.learning.ending import Ending
from tagrover.learning.polar.lessons import Tutorial, lesson
from tagrover.learning.polar.steering import PolarSteering, network_chooser
from tagrover.learning.polar.tutor import Tutor
from tagrover.learning.policy import LearnedPolicy
from tagrover.learning.senses import Senses
from tagrover.learning.weights import Trained
from tagrover.progress import Progress
from tagrover.world import OccupancyGrid, Robot

STEPS_MIN, STEPS_MAX = 2000, 20_000_000
_SEEDS_APART = 1_000_000  # and so far from those of the stores that a policy is evaluated in
# The episodes' steps, and whether the map is known. With a map, the walls are due at once; without, late.
_PATTERN = 3 * [(1000, False), (1000, False), (1000, False), (1500, True)] + [(2500, False)]


class Outing(NamedTuple):
    seed: int
    steps: int
    known_map: bool


@dataclass(frozen=True)
class Dagger:
    scenario: Scenario
    outings: list[Outing]
    seed: int
    workers: int | None
    cluster: str | None

    @classmethod
    def of(
        cls,
        steps: int,
        store: AnyPath,
        robot: AnyPath | None,
        seed: int,
        workers: int | None,
        cluster: str | None,
        config: Config,
    ) -> Self:
        """Episodes of exactly so many steps in all. The safety layer is off, so that a pupil's faults show."""
        if config.learning.model.network != "polar":
            raise InputError("goes only with --preset polar", place="--dagger")
        if not STEPS_MIN <= steps <= STEPS_MAX:
            raise InputError(f"needs {STEPS_MIN:,} to {STEPS_MAX:,} steps, not {steps:,}", place="--dagger")
        scenario = Scenario.of(store, "planner", robot, safety=False, config=config)
        scenario.simulator(seed)  # a bad store is refused before any work starts
        check_runner(workers, cluster)
        outings: list[Outing] = []
        while steps:
            length, known_map = _PATTERN[len(outings) % len(_PATTERN)]
            outings.append(Outing(_SEEDS_APART * (seed + 1) + len(outings), min(steps, length), known_map))
            steps -= outings[-1].steps
        return cls(scenario, outings, seed, workers, cluster)

    def run(self, lessons: dict[str, Arrays], cache: Path, progress: Progress) -> dict[str, Arrays]:
        """These lessons and those of all rounds. Each round's pupil learns from all lessons before it."""
        from tagrover.learning.polar.samples import PolarSamples
        from tagrover.learning.training import Trainer

        learning = self.scenario.config.learning
        size = math.ceil(len(self.outings) / learning.training.dagger_rounds)
        rounds = [self.outings[first : first + size] for first in range(0, len(self.outings), size)]
        for number, outings in enumerate(rounds, 1):
            task, pupil = f"Round {number} of {len(rounds)}", None
            if len(lessons) > 1:
                trainer = Trainer(PolarSamples(lessons, learning.model), learning.training, self.seed)
                pupil = trainer.run(cache, progress, f"{task}: training")
            lessons = lessons | self._advised(outings, pupil, cache, progress, f"{task}: driving")
        return lessons

    def _advised(
        self, outings: list[Outing], pupil: Trained | None, cache: Path, progress: Progress, task: str
    ) -> dict[str, Arrays]:
        """Lessons by their names in the cache. Only those that are not there are driven."""
        scenario, files = self.scenario.portable()
        driver = scenario.config.learning.model if pupil is None else save(pupil.weights)
        about = digest(*files, scenario.record(0), scenario.robot, driver)
        paths = {outing: cache / f"{digest(about, outing)}.lesson.safetensors" for outing in outings}
        due, drive = [outing for outing in outings if not is_kept(paths[outing])], partial(_drive, scenario, pupil)
        with closing(parallel_map(drive, due, self.workers, progress, task, cluster=self.cluster, files=files)) as made:
            for outing, arrays in zip(due, made, strict=True):
                keep(paths[outing], arrays)
        return {path.name: load_file(path) for path in paths.values()}


def _drive(scenario: Scenario, pupil: Trained | None, outing: Outing) -> Arrays:
    navigation, learning = scenario.config.navigation, scenario.config.learning
    tutorials: list[Tutorial] = []

    def policy(robot: Robot, grid: OccupancyGrid | None, seed: int) -> LearnedPolicy:
        senses = Senses(robot, grid)
        agenda = Agenda(senses, navigation.required_dose)
        tutor = Tutor(senses, agenda, navigation.least_room(robot.radius), seed)
        tutorials.append(Tutorial(tutor, None if pupil is None else network_chooser(pupil)))
        steering = PolarSteering(tutorials[0], senses, agenda, learning.model.decide_s)
        return LearnedPolicy(steering, Ending(senses, navigation, learning, agenda), endless=True)

    simulator = scenario.simulator(outing.seed)
    episode, _ = replace(scenario, policy=policy, step_limit=outing.steps, known_map=outing.known_map).drive(
        simulator, outing.seed
    )
    return lesson(tutorials[0].maps, tutorials[0].bearings, simulator.store.robot, episode.steps_total)
