import dataclasses
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from tagrover.errors import InputError
from tagrover.localization import distances
from tagrover.localization.detectors import DETECTORS, ScoreRecorder, fit_threshold, make_detector
from tagrover.localization.kidnapping import Evidence
from tagrover.world import Scan

ANGLES = np.linspace(-1, 1, 60)
HERE, ELSEWHERE = 3 + np.sin(3 * ANGLES), 4 + 3 * np.sign(np.sin(11 * ANGLES))


def scan(ranges, lidar="lidar"):
    return Scan(np.array(ranges, np.float32), -1.0, 2 / max(len(ranges) - 1, 1), 10.0, lidar=lidar)


def step(seed=0, kidnapped=False, **changes):
    """An ordinary step, or one after which no particle fits and another place does."""
    rng = np.random.default_rng(seed)
    evidence = Evidence(
        previous_scans=(scan(rng.normal(HERE, 0.02)),),
        scans=(scan(rng.normal(ELSEWHERE if kidnapped else HERE, 0.02)),),
        previous_from_base=np.zeros(3),
        log_likelihood=rng.normal(-60, 0.01, 200) if kidnapped else -rng.chisquare(6, 200),
        agreement=rng.normal(0.05 if kidnapped else 0.9, 0.01),
        range_sigma=0.02,
        sag=0.85 if kidnapped else 0.0,
        rival_lead=lambda: 0.85 if kidnapped else -0.2,
    )
    return dataclasses.replace(evidence, **changes)


def score(name, before, after):
    return make_detector(name, 1.0).score(step(previous_scans=before, scans=after))


@pytest.mark.parametrize("name", DETECTORS)
class TestEveryDetector:
    def test_fitted_on_a_clean_drive_it_is_quiet_until_a_kidnapping(self, name):
        recorder = ScoreRecorder(make_detector(name))
        assert not any(recorder.score(step(seed)) > recorder.threshold for seed in range(1000))
        detector = make_detector(name, fit_threshold(recorder.scores, 0.01))
        assert sum(detector.score(step(seed)) > detector.threshold for seed in range(1000, 1500)) <= 15
        assert detector.score(step(kidnapped=True)) > detector.threshold
        assert detector.reason

    def test_it_works_with_no_threshold_given(self, name):
        detector = make_detector(name)
        assert sum(detector.score(step(seed)) > detector.threshold for seed in range(300)) <= 10
        assert detector.score(step(kidnapped=True)) > detector.threshold

    def test_it_repeats_itself_and_leaves_the_evidence_alone(self, name):
        evidence = step(kidnapped=True)
        evidence.log_likelihood.flags.writeable = evidence.scans[0].ranges.flags.writeable = False
        assert make_detector(name).score(evidence) == make_detector(name).score(evidence)

    @given(st.lists(st.lists(st.sampled_from([0.5, 2.0, np.inf, np.nan]), max_size=9), min_size=2, max_size=2))
    def test_any_scans_give_a_finite_score(self, name, ranges):
        before, after = ((scan(each),) for each in ranges)
        assert math.isfinite(score(name, before, after))


def test_the_particle_detectors_follow_their_equations():
    log_likelihood = np.array([-2000.0, -2001, -2003, -9000])
    evidence = step(log_likelihood=log_likelihood)
    assert make_detector("max-weight").score(evidence) == 2000
    assert make_detector("entropy").score(evidence) == pytest.approx(stats.entropy(special.softmax(log_likelihood)))


@pytest.mark.parametrize("name", ["euclidean", "procrustes", "hausdorff", "frechet", "dtw-1d", "dtw-2d"])
def test_a_scan_detector_scores_the_distance_of_its_name(name):
    before, after = scan(HERE), scan(ELSEWHERE)
    shapes = (each.ranges if name == "dtw-1d" else each.points() for each in (before, after))
    assert score(name, (before,), (after,)) == pytest.approx(getattr(distances, name.replace("-", "_"))(*shapes))


def test_scans_are_compared_by_lidar_and_by_angle():
    front, back = scan([1, 2, 3], "front"), scan([10, 10, 10], "back")
    again = scan([np.inf] * 3, "back"), scan([1, 1.5, np.nan, 2.5, 3], "front")
    assert score("euclidean", (front, back), again) == pytest.approx(0, abs=1e-9)


def test_a_fitted_threshold_keeps_its_rate_on_new_steps():
    rng = np.random.default_rng(0)
    rates = [1 - fit_threshold(rng.random(299), 0.01) for _ in range(500)]
    assert np.mean(rates) == pytest.approx(0.01, rel=0.1)


def test_what_cannot_work_is_refused_by_name():
    with pytest.raises(InputError, match=r"at least 199 .* has 198"):
        fit_threshold(np.arange(198), 0.005)
    with pytest.raises(InputError, match="between 0 and 1"):
        fit_threshold(np.arange(198), 5)
    with pytest.raises(InputError, match="dtw-2d"):
        make_detector("dtw")
