import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from tagrover.sim.environment import ENVIRONMENT_ID


@pytest.mark.filterwarnings("error")
def test_it_passes_gymnasiums_checks():
    check_env(gymnasium.make(ENVIRONMENT_ID, store="lab", faults=["people"], render_mode="rgb_array").unwrapped)


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_it_vectorizes(mode):
    many = gymnasium.make_vec(ENVIRONMENT_ID, 2, vectorization_mode=mode, store="lab", step_limit=5)
    one = gymnasium.make(ENVIRONMENT_ID, store="lab")
    many.reset(seed=3)
    one.reset(seed=4)
    for _ in range(5):
        together, _, _, truncated, _ = many.step(np.ones((2, 2), np.float32))
        np.testing.assert_array_equal(together["ranges"][1], one.step(np.ones(2, np.float32))[0]["ranges"])
    many.close()
    assert truncated.all()


def test_rewards_add_up_to_the_share_read_less_collisions():
    environment = gymnasium.make(ENVIRONMENT_ID, store="lab")
    environment.reset(seed=0)
    steps = [environment.step(np.array([1, 0], np.float32)) for _ in range(200)]
    info = steps[-1][4]
    assert info["collisions"] > 0
    assert sum(step[1] for step in steps) == pytest.approx(info["scanned"] - 0.01 * info["collisions"])
    assert all(step[0] in environment.observation_space for step in steps)


def test_importing_the_simulator_registers_nothing():
    code = "import sys, tagrover.sim; assert 'gymnasium' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
