"""What every sensor model must do."""

from itertools import islice

import numpy as np
import pytest

from tagrover.sensors.lidar import BeamModel, LikelihoodField
from tagrover.sensors.raycast import RayCaster
from tagrover.sensors.reader import ReaderModel
from tagrover.sensors.surfaces import Surfaces
from tagrover.sensors.tags import TagSensor
from tagrover.sim import Simulator, drive_route, make_store, survey_route

MODELS = {
    "field": lambda store: LikelihoodField(Surfaces.of(store.grid)),
    "beam": lambda store: BeamModel(RayCaster(store.grid)),
    "tags": lambda store: TagSensor(ReaderModel.generic(store.robot.antennas), store.tags, store.robot),
}
OFFSETS = np.array([[0, 0, 0], [2, 1, 0], [-2, 1, 2], [0, -3, 1], [1e6, -1e6, 100]])


@pytest.fixture(scope="module")
def store():
    return make_store("lab", seed=0)


def weigh(name, store, order=slice(None)):
    model, recording = MODELS[name](store), islice(drive_route(Simulator(store, 0), survey_route(store)), 100)
    return np.array(
        [
            model.log_likelihood(truth.map_from_base + OFFSETS[order])
            for frame, truth in recording
            if model.observe(frame)
        ]
    )


@pytest.mark.parametrize("name", MODELS)
def test_the_true_pose_is_the_likeliest_and_every_pose_gets_a_number(name, store):
    log_likelihoods = weigh(name, store)
    assert np.isfinite(log_likelihoods).all()
    assert log_likelihoods.sum(axis=0).argmax() == 0


@pytest.mark.parametrize("name", MODELS)
def test_a_pose_gets_the_same_number_in_any_run_and_order(name, store):
    np.testing.assert_allclose(weigh(name, store, slice(None, None, -1))[:, ::-1], weigh(name, store), rtol=1e-5)
