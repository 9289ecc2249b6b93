from dataclasses import replace

import numpy as np
import pytest
from calibration.room import ROBOT, recording, store, with_reads

from tagrover.geometry import invert, transform_points
from tagrover.sensors.reader import ReaderModel
from tagrover.stock import sightings
from tagrover.stock._placement import compact, sum_evidence
from tagrover.stock.ledger import Ledger
from tagrover.stock.placement import place_tags

MODEL = ReaderModel.generic(ROBOT.antennas)


def errors(journal, shift=0.0):
    epcs, tags = journal.reads.epcs, store().tags
    placed = place_tags([(journal, ROBOT)], MODEL, len(epcs))
    return np.hypot(*(placed.position - shift - tags.position[tags.epcs.find(epcs.names)])[:, :2].T), placed.sigma_m


def test_the_kernel_sums_what_the_tables_say():
    rng = np.random.default_rng(0)
    poses, candidates = rng.normal(size=(9, 3)), rng.normal(size=(1, 3, 50)).astype(np.float32)
    views = np.c_[poses[:, :2], np.ones(9), np.cos(poses[:, 2]), np.sin(poses[:, 2]), np.zeros(9), np.ones(9)]
    hit_view, share, rssi = np.array([1, 4, 6], np.int32), np.float32([1, 0.5, 1]), np.float32([-50, -60, np.nan])
    table, loudest = compact(MODEL.packed)
    hits, near = (np.array([[0, 3]]), hit_view, share, rssi - loudest), np.array([[[0, 5], [5, 9]]])
    sums = sum_evidence(candidates, table.ravel(), table.shape, views.astype(np.float32), *hits, near, 100)[0]

    points = [np.c_[transform_points(invert(pose), candidates[0, :2].T), candidates[0, 2] - 1] for pose in poses]
    read, miss, mean = (MODEL.look_up(MODEL.packed[..., n], ROBOT.antennas[0], np.array(points)) for n in range(3))
    seen, residual = np.bincount(hit_view, share, 9), rssi[:2, None] - mean[hit_view[:2]]
    expected = seen @ read, (1 - seen) @ miss, np.full(50, 1.5), share[:2] @ residual, share[:2] @ residual**2
    # The table is rounded to 1/128 and 1/1000 of the logarithms, and to 1/8 dB.
    for ours, plain, within in zip(sums, expected, (0.01, 0.004, 1e-6, 0.1, 4), strict=True):
        assert ours == pytest.approx(plain, abs=within)


def test_tags_are_placed_with_an_honest_sigma():
    error, sigma = errors(recording().journal)
    assert np.median(error) < 0.3
    assert 0.5 < np.sqrt(np.mean((error / sigma) ** 2)) < 1.4


def test_the_readers_level_and_the_maps_origin_do_not_matter():
    usual, _ = errors(recording().journal)
    louder = with_reads(recording(), rssi_dbm=lambda rssi: rssi + 12).journal
    far = np.array([5e5, 6e6, 0])
    assert (
        np.median(errors(replace(louder, map_from_base=louder.map_from_base + far), far)[0]) < np.median(usual) + 0.04
    )


def test_without_signal_strength_it_is_rougher_and_says_so():
    error, sigma = errors(with_reads(recording(), rssi_dbm=lambda rssi: rssi * np.nan).journal)
    assert np.median(error) < 2
    assert np.mean(error < 2 * sigma) > 0.9
    assert np.median(sigma) > np.median(errors(recording().journal)[1])


def test_cutting_in_parts_changes_nothing(monkeypatch):
    whole, _ = errors(recording().journal)
    monkeypatch.setattr(sightings, "_READS_AT_ONCE", 700)
    assert errors(recording().journal)[0] == pytest.approx(whole, abs=0.01)


def test_reads_without_a_trusted_pose_place_nothing():
    journal = recording().journal
    for each in replace(journal, trusted=journal.trusted & False), Ledger().journal():
        assert np.isnan(place_tags([(each, ROBOT)], MODEL, 40).position).all()
