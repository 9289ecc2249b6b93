"""The node over real DDS and TCP. `.ci/ros-env` builds the environment that these tests need."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tagrover.formats.run import open_run

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.skipif(not (ROOT / ".venv-ros/built").exists(), reason="run .ci/ros-env first")


def ros_python(folder, *arguments):
    """Nothing that it starts outlives it."""
    command, environment = [ROOT / ".ci/ros-python", *arguments], os.environ | {"ROS_LOG_DIR": str(folder / "log")}
    with (folder / "output.txt").open("w+") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=environment, start_new_session=True)
        try:
            with suppress(subprocess.TimeoutExpired):
                process.wait(1800)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        output.seek(0)
        assert process.wait() == 0, output.read()


@pytest.mark.parametrize("scenario", ["count_with_kidnapping", "in_place_of_amcl", "tour_for_nav2", "faults"])
def test_scenario(scenario, tmp_path):
    ros_python(tmp_path, Path(__file__).with_name("scenarios.py"), scenario, tmp_path)


def test_a_real_bag_gives_the_poses_of_localize(tmp_path, data):
    ros_python(tmp_path, Path(__file__).with_name("scenarios.py"), "olin", tmp_path)


def test_one_command_rehearses_a_count(tmp_path):
    launch = "from tagrover.cli.app import main; main()"
    flags = "--out", tmp_path / "run", "--speed", "1000", "--fault", "kidnapping"
    ros_python(tmp_path, "-c", launch, "rehearse", *flags)
    summary = open_run(tmp_path / "run").summary
    assert summary["found"] >= 0.99 * summary["truth"]["tags"] and summary["kidnappings"] == 1
