import pytest

import tagrover
from tagrover.jobs.config import Config

LONG_STEPS = {"simulator": {"step_s": 0.2}}


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    pytest.importorskip("torch").set_num_threads(1)


@pytest.fixture(scope="session")
def demos(tmp_path_factory):
    out = tmp_path_factory.mktemp("learning") / "demos"
    return tagrover.demonstrate(
        out=out, episodes=16, seed=1000, step_limit=600, workers=1, config=Config.parse(LONG_STEPS)
    )


@pytest.fixture(scope="session")
def tiny():
    """Settings for a small model and so many updates."""

    def config(updates, **model):
        learning = {"model": {"network": "fcn", "pixels": 32} | model, "training": {"updates": updates}}
        return Config.parse(LONG_STEPS | {"learning": learning})

    return config


@pytest.fixture(scope="session")
def policy(demos, tiny):
    return tagrover.train(demos.folder, out=demos.folder.with_name("policy"), config=tiny(500, pixels=64))
