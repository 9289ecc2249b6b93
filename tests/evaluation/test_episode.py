import math

import numpy as np
import pytest
from scipy import stats

from tagrover.evaluation.episode import run_episode
from tagrover.evaluation.figures import mean_and_interval
from tagrover.localization.localizer import TrustedPoses
from tagrover.navigation.pilot import make_policy
from tagrover.sim import Simulator, make_store
from tagrover.world import Command


class Circling:
    done = False

    def __init__(self, robot, grid, seed):
        pass

    def decide(self, frame, estimate):
        assert frame.map_from_base is None
        return Command(0.2, 0.5)


@pytest.mark.parametrize("known_map", [False, True])
def test_an_unfinished_episode_counts_the_limit_and_runs_on_its_own_pose(known_map):
    simulator = Simulator(make_store("concept", 1))
    episode = run_episode(simulator, Circling, known_map=known_map, step_limit=80)
    assert episode.steps == episode.steps_total == 80
    assert episode.scanned == simulator.truth.tags_read / episode.tags < 0.99
    assert 0 < episode.pose_error_mean_m < episode.pose_error_max_m < 0.15
    assert math.isnan(episode.metres_to_99)
    assert len(episode.decision_ms) == 81


def test_steps_and_metres_end_at_the_last_tag():
    truths = []
    episode = run_episode(
        Simulator(make_store("lab")),
        lambda robot, **known: make_policy("planner", robot, **known),
        localizer=TrustedPoses(),
        step_limit=math.inf,
        stop_at=1.0,
        watch=lambda frame, truth, step: truths.append(truth),
    )
    assert truths[-2].tags_read < truths[-1].tags_read == 51
    assert (episode.steps, episode.metres_to_99, episode.pose_error_max_m) == (truths[-1].step, truths[-1].metres, 0)


def test_intervals_are_students():
    values = np.random.default_rng(0).normal(10, 1, 7)
    mean, interval = mean_and_interval([*values, np.nan])
    assert interval == pytest.approx(stats.t.interval(0.95, 6, mean, stats.sem(values)))
    assert mean_and_interval([0.2, 1], highest=1) == (0.6, [0, 1])
    assert mean_and_interval([3]) == (3, None)
    assert mean_and_interval([np.nan]) == (None, None)
