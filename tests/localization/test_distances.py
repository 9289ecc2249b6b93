import numpy as np
import pytest
import similaritymeasures
from hypothesis import given
from hypothesis import strategies as st
from scipy import spatial, stats

from tagrover.geometry import transform_points
from tagrover.localization import distances

seeds, sizes = st.integers(0, 2**32 - 1), st.integers(2, 70)
OF_POINTS = [distances.euclidean, distances.procrustes, distances.hausdorff, distances.frechet, distances.dtw_2d]


def walks(seed, *lengths):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=(length, 2)).cumsum(axis=0) for length in lengths]


@given(seeds, sizes)
def test_euclidean_is_scipys_over_the_count(seed, n):
    p, q = walks(seed, n, n)
    assert distances.euclidean(p, q) == pytest.approx(spatial.distance.euclidean(p.ravel(), q.ravel()) / n)


@given(seeds, sizes)
def test_procrustes_is_scipys_once_mirroring_is_allowed(seed, n):
    p, q = walks(seed, n, n)
    ours = min(distances.procrustes(p, q), distances.procrustes(p, q * [1, -1]))
    assert (ours / np.linalg.norm(p - p.mean(axis=0))) ** 2 == pytest.approx(spatial.procrustes(p, q)[2], abs=1e-12)


@given(seeds, st.integers(3, 70))
def test_procrustes_forgives_shift_turn_and_scale_but_not_mirroring(seed, n):
    (p,) = walks(seed, n)
    assert distances.procrustes(p, 3 * transform_points(np.array([4, -2, 1.0]), p)) == pytest.approx(0, abs=1e-9)
    assert distances.procrustes(p, p * [1, -1]) > 1e-6


@given(seeds, st.integers(1, 300), st.integers(1, 300))
def test_hausdorff_is_scipys(seed, n, m):
    p, q = walks(seed, n, m)
    expected = max(spatial.distance.directed_hausdorff(*pair)[0] for pair in [(p, q), (q, p)])
    assert distances.hausdorff(p, q) == pytest.approx(expected)


@given(seeds, sizes, sizes)
def test_alignments_are_those_of_similaritymeasures(seed, n, m):
    p, q = walks(seed, n, m)
    assert distances.frechet(p, q) == pytest.approx(similaritymeasures.frechet_dist(p, q))
    assert distances.dtw_1d(p[:, 0], q[:, 0]) == pytest.approx(similaritymeasures.dtw(p[:, :1], q[:, :1])[0])
    expected, _ = similaritymeasures.dtw(stats.zscore(p), stats.zscore(q), metric="cityblock")
    assert distances.dtw_2d(p, q) == pytest.approx(expected, abs=1e-9)


def test_one_point_aligns_with_all_of_the_other():
    assert distances.dtw_1d([1], [0, 2, 4]) == distances.dtw_1d([0, 2, 4], [1]) == 5
    assert distances.frechet([[0, 0]], [[1, 0], [3, 4]]) == 5


def test_a_flat_wall_has_no_spread_to_divide_by():
    wall = np.column_stack([np.full(7, 0.1), np.arange(7.0)])
    assert distances.dtw_2d(wall, wall + 2.3) == pytest.approx(0, abs=1e-9)
    assert distances.procrustes(wall, np.ones((7, 2))) == pytest.approx(np.sqrt(28))


@pytest.mark.parametrize("distance", OF_POINTS)
def test_bad_points_are_refused(distance):
    good = np.ones((3, 2))
    for bad in np.nan, np.inf:
        with pytest.raises(ValueError, match="finite"):
            distance(good, [[0, 0], [1, bad], [2, 2]])
    for shape in (0, 2), (3, 3), (3,):
        with pytest.raises(ValueError, match="shapes"):
            distance(np.ones(shape), good)


@pytest.mark.parametrize("distance", [distances.euclidean, distances.procrustes])
def test_paired_distances_need_equal_counts(distance):
    with pytest.raises(ValueError, match="3 and 4"):
        distance(np.ones((3, 2)), np.ones((4, 2)))
