import numpy as np
import pytest
from calibration.room import ROBOT, recording, store
from scipy.linalg import block_diag

from tagrover.calibration import field
from tagrover.calibration.equations import NormalEquations
from tagrover.calibration.estimators import grid_models, knn_models
from tagrover.calibration.recording import sight
from tagrover.calibration.replay import Runs
from tagrover.calibration.samples import Samples

RNG = np.random.default_rng(0)
POINTS = RNG.uniform(-3, 3, (5000, 2))
DETECTED = RNG.random(5000) < np.exp(-np.hypot(POINTS[:, 0] - 1, POINTS[:, 1] - 0.5))
PLACE = np.array([1.2, 0.4, 0.0])


def test_the_grid_counts_the_samples_of_a_bin():
    (model,) = grid_models(POINTS, DETECTED, [0.4])
    inside = (np.abs(POINTS - PLACE[:2]) < 0.2).all(axis=1)
    assert model.chance_at(ROBOT.antennas[0], PLACE) == pytest.approx(DETECTED[inside].mean())
    assert model.chance_at(ROBOT.antennas[0], np.array([6.0, 0, 0])) == 0


def test_knn_counts_the_nearest_samples():
    nearest = np.argsort(np.hypot(*(POINTS - PLACE[:2]).T))
    for k, model in zip((5, 25), knn_models(POINTS, DETECTED, (5, 25)), strict=True):
        assert model.chance_at(ROBOT.antennas[0], PLACE) == pytest.approx(DETECTED[nearest[:k]].mean())


def test_every_tag_in_reach_is_a_sample_of_every_inquiry():
    tags = store().tags
    sightings, _ = sight([recording().numbered(tags.epcs)], ROBOT)
    samples, each = Samples.of(sightings, tags.position, 10**6), sightings.inquiries
    within = np.linalg.norm(sightings.map_from_base[:, None, :2] - tags.position[:, :2], axis=2) <= 8
    assert len(samples) == within.sum()
    assert np.array_equal(samples.rssi_dbm[samples.detected], each.rssi_dbm[within[each.inquiry, each.tag]])
    assert np.median(samples.points(sightings, tags.position)[samples.rssi_dbm > -55], axis=0) == pytest.approx(
        [0.8, 0, 0], abs=0.25
    )


def test_eliminating_the_blocks_solves_the_whole_system():
    rng = np.random.default_rng(1)
    unknowns = np.sort([rng.choice(5, 2, replace=False) for _ in range(40)]).T
    unknowns = np.vstack([unknowns, 5 + 4 * rng.integers(3, size=40) + rng.integers(3, size=40) + [[0], [1]]])
    slopes, (weight, residual), jacobian = rng.normal(size=(4, 40)), rng.random((2, 40)), np.zeros((40, 17))
    jacobian[np.arange(40), unknowns] = slopes
    precision, roots, to_prior = rng.random(5), rng.normal(size=(3, 4, 4)), rng.normal(size=17)
    equations = NormalEquations(5, roots @ roots.mT)
    equations.start(precision, to_prior)
    equations.add(unknowns.astype(np.int32), slopes, weight, residual)

    prior = block_diag(np.diag(precision), *(roots @ roots.mT))
    covariance = np.linalg.inv(prior + jacobian.T * weight @ jacobian)
    assert equations.solve() == pytest.approx(covariance @ (prior @ to_prior + jacobian.T * weight @ residual))
    assert equations.covariance(np.array([1, 4])) == pytest.approx(covariance[np.ix_([1, 4], [1, 4])])


def test_the_field_is_the_weighted_sum_of_its_knots():
    rng = np.random.default_rng(1)
    values, points, pattern = rng.random((2, 3, field.KNOTS)), rng.normal(0, 9, (99, 3)), rng.integers(3, size=99)
    knots, weights = field.interpolation(points)
    assert weights.sum(axis=0) == pytest.approx(1)
    assert field.evaluate(values, pattern, points) == pytest.approx((values[:, pattern, knots] * weights).sum(axis=1))


def test_runs_side_by_side_do_not_mix():
    runs = Runs(np.random.default_rng(0), 2, 2000, calibrating=False)
    runs.scatter(np.zeros((1, 3)), np.ones(3))
    runs.reweight(np.r_[-50 * (runs.poses[:2000, 0] - 1) ** 2, np.full(2000, -1000.0)])
    runs.resample()
    error, variance = runs.errors(np.zeros(3))
    assert error == pytest.approx([1, 0], abs=0.1)
    assert variance == pytest.approx([0.5, 1], abs=0.15)
