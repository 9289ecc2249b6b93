import numpy as np
import pytest
from floorplans import office

from tagrover.errors import InputError
from tagrover.world import FREE, OCCUPIED, UNKNOWN, EpcIndex, Reads, Robot, TagMap


def test_an_index_translates_another_as_both_grow():
    ours, theirs = EpcIndex(["AA", "BB"]), EpcIndex(["BB"])
    assert ours.translate(np.array([0]), theirs).tolist() == [1]
    theirs.add(["CC", "AA"])
    assert ours.translate(np.arange(3), theirs).tolist() == [1, -1, 0]
    ours.add(["CC"])
    assert ours.translate(np.arange(3), theirs).tolist() == [1, 2, 0]


def test_reads_split_and_join():
    reads = Reads.of(EpcIndex(["AA", "BB"]), [0, 1, 0], time=[1, 2, 3], port=2)
    joined = Reads.join([reads[:1], reads[:0], reads[1:]])
    assert (joined.tag.tolist(), joined.time.tolist(), joined.port.tolist()) == ([0, 1, 0], [1, 2, 3], [2, 2, 2])


def test_of_a_tag_in_two_maps_the_first_is_kept():
    first = TagMap(EpcIndex(["AA"]), np.ones((1, 3)), np.zeros(1), np.zeros(1))
    both = first.joined(TagMap(EpcIndex(["BB", "AA"]), np.full((2, 3), 5.0), np.ones(2), np.zeros(2)))
    assert dict(zip(both.epcs.names, both.position[:, 0], strict=True)) == {"AA": 1, "BB": 5}


def test_a_turned_grid_is_looked_up_in_the_map_frame():
    grid = office(origin=(10, 0, np.pi / 2))
    assert grid.at(np.array([[9.5, 1], [7, 3], [11, 1]])).tolist() == [OCCUPIED, FREE, UNKNOWN]


@pytest.mark.parametrize(
    ("values", "message"),
    [({"radious": 1}, "radious: unknown key"), ({"antenna": [{"port": 1}, {"port": 1}]}, "same port")],
)
def test_a_wrong_robot_is_refused_by_name(values, message):
    with pytest.raises(InputError, match=message):
        Robot.parse(values)
