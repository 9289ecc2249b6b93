import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings."""
    if not os.environ.get("TAGROVER_DATA"):
        pytest.skip("TAGROVER_DATA is not set")
    return Path(os.environ["TAGROVER_DATA"]).resolve()


@pytest.fixture(scope="session")
def cli():
    """Runs the installed command, asserts its exit status, and returns the finished process."""

    def run(*arguments, status=0):
        command = [Path(sys.executable).with_name("tagrover"), *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run
