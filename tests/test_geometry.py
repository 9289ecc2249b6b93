import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tagrover.geometry import align, between, compose, interpolate_poses, invert, transform_points, wrap_angle

poses = st.tuples(st.floats(-100, 100), st.floats(-100, 100), st.floats(-10, 10)).map(np.array)


def assert_same(a, b):
    np.testing.assert_allclose(between(a, b), 0, atol=1e-8)


@given(poses, poses, poses)
def test_composition_is_associative(a, b, c):
    assert_same(compose(compose(a, b), c), compose(a, compose(b, c)))


@given(poses, poses)
def test_between_and_invert_undo_composition(a, b):
    assert_same(between(a, compose(a, b)), b)
    assert_same(compose(a, invert(a)), np.zeros(3))


@given(poses, st.lists(poses, min_size=1, max_size=4))
def test_one_pose_broadcasts_against_many(a, many):
    many = np.array(many)
    np.testing.assert_allclose(compose(a, many), [compose(a, each) for each in many], atol=1e-9)
    np.testing.assert_allclose(transform_points(a, many[:, :2]), compose(a, many)[:, :2], atol=1e-9)


@given(poses, st.lists(poses, min_size=1, max_size=5))
def test_align_finds_the_transform_between_two_paths(a_from_b, path):
    assert_same(align(compose(a_from_b, np.array(path)), np.array(path)), a_from_b)


def test_a_quarter_turn_takes_forward_to_left():
    np.testing.assert_allclose(transform_points(np.array([1, 2, np.pi / 2]), np.array([1.0, 0])), [1, 3])


def test_interpolation_turns_the_short_way():
    pose = interpolate_poses(0.5, np.array([0.0, 1]), np.array([[0, 0, 3.0], [2, 0, -3.0]]))
    np.testing.assert_allclose([pose[0], wrap_angle(pose[2] - np.pi)], [1, 0], atol=1e-9)


@given(st.lists(poses, min_size=1, max_size=5), st.lists(st.floats(-2, 7), max_size=5))
def test_interpolation_is_linear_and_holds_still_beyond_the_ends(known, times):
    known, stamps = np.array(known) * [1, 1, 0.1] + [0, 0, 3], np.arange(len(known), dtype=float)
    plain = np.array([np.interp(times, stamps, column) for column in known.T]).T
    known[:, 2] = wrap_angle(known[:, 2])
    assert_same(interpolate_poses(times, stamps, known), plain)
