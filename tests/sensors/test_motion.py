import numpy as np
import pytest

from tagrover.geometry import between, compose
from tagrover.sensors.motion import OdometryModel
from tagrover.world import Robot

START = np.array([2.0, -1.0, 2.5])


def errors_after(step, drive="differential"):
    state = np.tile(START[:, None], 20_000)
    OdometryModel(Robot(drive=drive), np.random.default_rng(0)).propagate(state, np.array(step, float))
    return between(START, state.T) - step


@pytest.mark.parametrize("step", [(0.5, 0, 0.1), (-0.5, 0, 0), (-0.01, 0, 0.6), (0, 0.4, 0)])
def test_particles_follow_any_kind_of_step_with_a_like_spread(step):
    errors = errors_after(step)
    np.testing.assert_allclose(errors.mean(axis=0), 0, atol=0.004)
    assert (errors.std(axis=0) > 0.02).all()
    assert (errors.std(axis=0) < 0.12).all()


def test_only_a_differential_drive_swings_with_its_heading():
    swings = [np.corrcoef(errors_after((1, 0, 0), drive).T)[1, 2] for drive in ("differential", "omnidirectional")]
    assert swings[0] > 0.5
    assert abs(swings[1]) < 0.05


def test_calibrating_particles_apply_their_own_scale():
    state = np.array([[*START, 0.1, 0, 0]]).T.copy()
    OdometryModel(Robot(), np.random.default_rng(0)).propagate(state, np.array([1.0, 0, 0]), np.zeros(3))
    np.testing.assert_allclose(state[:3, 0], compose(START, np.array([1.1, 0, 0])), atol=1e-6)


@pytest.mark.parametrize("sigma", [0.02, 0.08])
def test_the_noise_adapts_to_the_drive(sigma):
    rng, step = np.random.default_rng(0), np.array([0.5, 0, 0])
    model = OdometryModel(Robot(), rng)
    for _ in range(300):
        model.learn(step, rng.normal(step, sigma))
    np.testing.assert_allclose(np.sqrt(model.variance(step))[[0, 2]], sigma, rtol=0.4)
