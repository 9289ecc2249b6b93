"""Half of the first `demo` is compiling, so a second process compiles what its later stages need."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import joblib
from numba.core import event

from tagrover.live.small_shop import small_shop
from tagrover.localization.localizer import TrustedPoses
from tagrover.localization.search import MapSearch
from tagrover.navigation.pilot import make_policy
from tagrover.rover import Rover
from tagrover.sensors.beams import Beams
from tagrover.sensors.reader import ReaderModel
from tagrover.sensors.tags import TagSensor
from tagrover.sim import Simulator
from tagrover.stock.ledger import Ledger
from tagrover.stock.locating import locate

_STEPS = 150


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """The process starts with the first compilation, if there is a core for it and a cache to hand its work over by."""

    class Starter(event.Listener):
        due = joblib.cpu_count() > 1

        def on_start(self, started: Any) -> None:
            if self.due and started.data["dispatcher"].stats.cache_path:
                self.due = False
                process = stack.enter_context(
                    subprocess.Popen([sys.executable, "-P", "-m", __name__], stderr=subprocess.DEVNULL)
                )
                stack.callback(process.kill)

        def on_end(self, _: Any) -> None:
            pass

    with ExitStack() as stack, event.install_listener("numba:compile", Starter()):
        yield


def count_at_true_poses() -> None:
    """This leaves out the lidar's filter, which the demo compiles meanwhile."""
    store, ledger = small_shop(), Ledger()
    simulator, model = Simulator(store), ReaderModel.generic(store.robot.antennas)
    rover = Rover(TrustedPoses(), ledger, make_policy("planner", store.robot, grid=store.grid))
    frames = []
    for _ in range(_STEPS):
        frames.append(replace(simulator.frame, map_from_base=simulator.truth.map_from_base))
        simulator.step(rover.step(frames[-1]).command)
    journal, tags = ledger.journal(), TagSensor(model, store.tags, store.robot)
    locate([(journal, store.robot)], journal.reads.epcs, model)
    for _ in filter(tags.observe, frames):
        tags.evidence(store.start[None])
    MapSearch(store.grid).candidates(Beams.of(simulator.frame.scans).hits, 1)


if __name__ == "__main__":
    count_at_true_poses()
