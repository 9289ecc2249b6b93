from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from calibration.room import ROBOT, calibration, recording, store, with_reads

from tagrover.calibration import procedure
from tagrover.calibration.checks import find_clock_offset
from tagrover.calibration.procedure import calibrate_reader
from tagrover.calibration.recording import Recording
from tagrover.calibration.search import cross_validate
from tagrover.calibration.settings import CalibrationSettings
from tagrover.errors import InputError
from tagrover.evaluation.episode import run_episode
from tagrover.live.small_shop import small_shop
from tagrover.localization.localizer import TrustedPoses
from tagrover.navigation.pilot import make_policy
from tagrover.sim import Simulator
from tagrover.stock.ledger import Ledger
from tagrover.world import Antenna, EpcIndex

TAGS = store().tags


@pytest.fixture
def untuned(monkeypatch):
    """The checks do not depend on the replays, which take most of the time."""
    monkeypatch.setattr(procedure, "tune_trust", lambda model, *_: (model, None))


def kinds(result):
    return [finding.kind for finding in result.findings if finding.kind != "advice"]


def test_a_sound_robot_gets_a_reliable_model_and_no_findings():
    result = calibration()
    assert not result.findings
    assert not result.model.mounts
    assert result.search.error_m < 0.12
    for low in 0.1, 0.4, 0.7:
        rows = (result.chance > low) & (result.chance < low + 0.3)
        assert result.learned.samples.detected[rows].mean() == pytest.approx(result.chance[rows].mean(), abs=0.06)


def test_the_tables_serve_tags_that_the_model_has_not_met():
    learned = calibration().learned
    said = calibration().model.chance_at(ROBOT.antennas[0], learned.points)
    assert learned.samples.detected[said > 0.4].mean() == pytest.approx(said[said > 0.4].mean(), abs=0.1)


def test_without_a_survey_it_places_the_tags(untuned):
    result = calibrate_reader([recording()], ROBOT)
    placed = result.model.site.tags
    assert np.median(np.hypot(*(placed.position - TAGS.position[TAGS.epcs.find(placed.epcs.names)])[:, :2].T)) < 0.2
    assert not result.findings


@pytest.mark.parametrize("survey", [TAGS, None])
def test_swapped_ports(untuned, survey):
    result = calibrate_reader([with_reads(recording(), port=lambda port: 3 - port)], ROBOT, survey)
    assert kinds(result) == ["swapped"]
    assert [each.yaw_deg for each in result.model.refine(ROBOT).antennas] == [-90, 90]


@pytest.mark.parametrize("seed", [0, 2])
def test_one_lap_with_no_survey_gives_the_true_clock(seed):
    shop, ledger = small_shop(seed), Ledger()
    planner = partial(make_policy, "planner")
    run_episode(Simulator(shop, seed), planner, seed=seed, known_map=True, localizer=TrustedPoses(), ledger=ledger)
    for late_s in 0, 4.3, 25:
        late = with_reads(Recording(ledger.journal()), time=partial(np.add, late_s))
        assert find_clock_offset([late], shop.robot, None) == pytest.approx(-late_s, abs=1)


def test_a_turned_mount_a_late_clock_and_a_dead_antenna_together(untuned):
    left, right = ROBOT.antennas
    robot = ROBOT.model_copy(update={"antennas": (left.overridden(yaw_deg=110), right, Antenna(port=3))})
    result = calibrate_reader([with_reads(recording(), time=lambda time: time + 4.3)], robot, TAGS)
    assert kinds(result) == ["dead", "mount", "clock"]
    assert result.model.refine(robot).antennas[0].yaw_deg == pytest.approx(90, abs=5)
    assert result.model.time_offset_s == pytest.approx(-4.3, abs=0.12)


def test_a_shifted_survey_with_one_wrong_tag(untuned):
    position = TAGS.position + np.array([0.25, 0, 0])
    position[7, 0] += 1.2
    result = calibrate_reader([recording()], ROBOT, replace(TAGS, position=position))
    assert kinds(result) == ["survey", "survey"]
    assert TAGS.epcs.names[7] in result.findings[1].text
    assert np.abs(result.model.site.tags.position - TAGS.position)[:, :2].max() < 0.35


def test_a_reader_without_signal_strength_and_a_drive_without_odometry():
    journal = with_reads(recording(), rssi_dbm=lambda rssi: rssi * np.nan).journal
    result = calibrate_reader(
        [Recording(replace(journal, odom_from_base=journal.odom_from_base * np.nan))], ROBOT, TAGS
    )
    assert np.isinf(result.model.loud_spread_db)
    assert result.search.error_m < 0.3


def test_the_papers_method_is_cross_validated():
    result = calibrate_reader([recording()], ROBOT, TAGS, CalibrationSettings(method="grid"))
    assert result.model.chance.shape == (1, 1, 161, 161)
    assert result.search.chosen == result.search.values[np.argmin(sum(result.search.errors_m.values()))]
    assert calibration().search.error_m < result.search.error_m < 0.7


def test_a_drive_too_short_to_halve_is_not_cross_validated():
    journal = recording().numbered(TAGS.epcs).journal
    short = Recording(replace(journal, trusted=journal.trusted & (journal.time < journal.time[0] + 18)))
    with pytest.raises(InputError, match="too short to choose k"):
        cross_validate("knn", [short], TAGS, ROBOT)


def test_drives_that_cannot_teach_are_refused():
    journal = recording().journal
    short = Recording(replace(journal, trusted=journal.trusted & (journal.time < journal.time[0] + 4)))
    shuffled = replace(TAGS, position=np.random.default_rng(0).permutation(TAGS.position))
    for drive, tags, cause in [
        (short, TAGS, "too poor to learn from"),
        (recording(), shuffled, "do not depend on where the robot was"),
        (recording(), replace(TAGS, epcs=EpcIndex(f"{n:04X}" for n in range(40))), "none of its EPCs was read"),
        (with_reads(recording(), port=lambda port: port + 4), TAGS, "come from ports 5, 6"),
    ]:
        with pytest.raises(InputError, match=cause):
            calibrate_reader([drive], ROBOT, tags)
