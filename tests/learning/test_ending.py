import numpy as np
import pytest

import tagrover
from tagrover.learning.ending import Ending
from tagrover.learning.senses import Senses
from tagrover.learning.settings import LearningSettings
from tagrover.navigation.settings import NavigationSettings
from tagrover.sim import Faults, Goods, Outage, Simulator, SimulatorSettings, Store, drive_route, round_rack, walls
from tagrover.sim.fixtures import rectangle
from tagrover.world import Estimate


def circle_the_first_rack(racks, faults=None):
    """When and why the count ends, and the gaps, for a robot that goes round and round."""
    goods = Goods.at(np.array([[4.5, 4.0, 1.0], [3.5, 4.0, 1.0]]), np.random.default_rng(0))
    fixtures = [walls(rectangle(0, 0, 14, 8)), *(round_rack(x, 4.0, 0.5) for x in racks)]
    store = Store(fixtures, goods, np.array([5.3, 4.0, np.pi / 2]))
    settings, navigation = LearningSettings(quiet_s=10, patience_s=40), NavigationSettings(reader_wait_s=60)
    senses = Senses(store.robot)
    ending = Ending(senses, navigation, settings)
    angles = np.arange(0.3, 50, 0.3)
    simulator = Simulator(store, 0, faults, SimulatorSettings(step_s=0.1))
    for frame, truth in drive_route(simulator, 4 + 1.3 * np.c_[np.cos(angles), np.sin(angles)], 0.5):
        senses.take_in(frame, Estimate(frame.time, truth.map_from_base, np.eye(3)), 1.0)
        if why := ending.reason(frame):
            return truth.step / 10, why, ending.gaps()
    pytest.fail("the count never ended")


def test_it_ends_soon_once_the_fixtures_are_swept():
    seconds, why, _ = circle_the_first_rack([4.0])
    assert "are swept" in why
    assert 10 <= seconds < 35


def test_an_unswept_fixture_holds_it_until_its_patience_ends_and_is_reported():
    seconds, why, gaps = circle_the_first_rack([4.0, 11.0])
    assert "not all swept" in why
    assert seconds >= 40
    assert any(np.hypot(gap.x - 11, gap.y - 4) < 2 for gap in gaps)


def test_a_dead_reader_is_not_taken_for_a_finished_count():
    seconds, why, _ = circle_the_first_rack([4.0], Faults(outages=(Outage(step=10, steps=10_000),)))
    assert why == "the reader stayed down"
    assert seconds > 60


def test_the_rule_ends_simulate_and_not_evaluate(policy, tiny, tmp_path):
    config = tiny(1).overridden(learning=LearningSettings(patience_s=0.3))
    options = {"policy": policy.folder, "step_limit": 150, "config": config}
    assert tagrover.simulate(out=tmp_path / "drive", **options).summary["done"]
    assert tagrover.evaluate(out=tmp_path / "drives", episodes=1, **options).summary["steps_total"] == 150
