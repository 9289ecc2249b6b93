import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tagrover.localization import _particles
from tagrover.localization.particles import Particles


def cloud(centres, sigma, count=None):
    particles = Particles(np.random.default_rng(0), count)
    particles.scatter(np.array(centres, float), np.full(3, sigma))
    return particles


@given(st.lists(st.integers(0, 50), min_size=1, max_size=30).filter(any), st.integers(1, 200))
def test_resampling_copies_each_particle_as_often_as_its_weight_says(weights, count):
    weights = np.array(weights, np.float32)
    drawn = _particles.resample(np.arange(len(weights), dtype=float)[None], weights, count, 0.3712)
    teeth = (np.arange(count) + 1 - 0.3712) / count * weights.sum(dtype=float)
    np.testing.assert_array_equal(drawn[0], np.searchsorted(weights.cumsum(), teeth))


def test_only_uneven_weights_are_resampled():
    particles = cloud([[0, 0, 0]], 1.0, count=1000)
    particles.reweight(0.1 * particles.state[0])
    particles.resample()
    assert len(np.unique(particles.state[0])) == 1000
    particles.reweight(-50 * (particles.state[0] - 1) ** 2)
    particles.resample()
    assert len(particles) == 1000
    assert particles.state[0].mean() == pytest.approx(1, abs=0.05)


def test_a_wider_cloud_gets_more_particles():
    tight, wide = cloud([[0, 0, 0]], 0.01), cloud([[0, 0, 0]], 0.3)
    for particles in tight, wide:
        particles.resample()
    assert (len(tight), len(wide)) == (300, 5000)


def test_bins_are_counted():
    state = cloud([[-3, 2, 0]], 0.1, count=2000).state
    bins = np.unique(np.floor(state.T / (0.1, 0.1, 0.05)), axis=0)
    assert _particles.occupied_bins(state, 0.1, 0.05) == pytest.approx(len(bins), rel=0.02)


def test_the_best_cluster_is_the_heaviest_and_not_that_of_the_heaviest_particle():
    particles = cloud([[0, 0, 0], [5, 5, np.pi], [5, 5, np.pi], [9, 0, 1]], 0.05, count=4000)
    particles.reweight(np.eye(1, 4000)[0] * 3)
    cluster, members = particles.best_cluster(), particles.state[:, 1000:3000]
    np.testing.assert_allclose(abs(cluster.mean), [5, 5, np.pi], atol=0.005)
    np.testing.assert_allclose(cluster.covariance, np.cov(members, bias=True), atol=1e-6)
    assert cluster.share == pytest.approx(0.5, abs=0.01)
