"""A made-up count of a shop, of any size, with something for every part of the report."""

import numpy as np

from tagrover.geometry import compose, transform_points
from tagrover.report.replay import ReplayRecorder
from tagrover.stock.coverage import Coverage
from tagrover.stock.listing import StockList
from tagrover.world import FREE, OCCUPIED, Estimate, Event, Frame, OccupancyGrid, Scan, State, Track

STATUSES = np.array(["found"] * 46 + ["missing", "moved", "unexpected", "unchecked"], object)


def floor(map_from_grid=(0.0, 0.0, 0.0)):
    cells = np.full((400, 600), OCCUPIED, np.int8)
    cells[2:-2, 2:-2] = FREE
    for row in range(70, 380, 80):
        cells[row : row + 20, 60:540] = OCCUPIED
    return OccupancyGrid(cells, 0.05, np.array(map_from_grid))


def goods(count, map_from_grid=(0.0, 0.0, 0.0)):
    rng, items = np.random.default_rng(0), np.arange(count)
    stock = StockList.blank([f"30340000{item:016X}" for item in items])
    shelf = items % 4
    places = np.column_stack([rng.uniform(3, 27, count), 4 + 4 * shelf + rng.choice([-0.55, 0.55], count)])
    places = transform_points(np.array(map_from_grid), places + rng.normal(0, 0.08, places.shape))
    stock.status[:] = STATUSES[items % len(STATUSES)]
    stock.product[:] = [f"Product {item // 10}" for item in items]
    stock.gtin[:] = [f"{4012345000000 + item // 10:014}" for item in items]
    stock.zone[:] = [f"Shelf {each + 1}" for each in shelf]
    read = ~np.isin(stock.status, ["missing", "unchecked"])
    stock.previous[:] = np.column_stack([places, np.ones(count)])
    stock.position[read], stock.sigma_m[read], stock.reads[read] = stock.previous[read], 0.1, 12
    stock.previous[stock.status == "moved", 0] += 3
    stock.check[stock.status == "missing"] = "Look for it"
    stock.check[stock.status == "unchecked"] = "Count it by hand"
    return stock


def coverage():
    chance, gaps = np.zeros((100, 150), np.float32), np.zeros((100, 150), bool)
    chance[5:95, 5:110], gaps[76:84, 110:135] = 1, True
    return Coverage(chance, gaps, 0.2, np.zeros(2))


def drive(scans, map_from_grid=(0.0, 0.0, 0.0)):
    """Laps of the shop, with a kidnapping halfway and five lost scans after it."""
    rng, replay, estimates, half = np.random.default_rng(0), ReplayRecorder(), [], scans // 2
    scan = Scan(np.linspace(1.5, 3, 360, dtype=np.float32), -np.pi, np.pi / 180, 12.0)
    happenings = {half: ("kidnapped", "another place fits better"), half + 5: ("recovered", "one place fits")}
    for step in range(scans):
        time, angle, lost = 1e9 + step / 10, 2 * np.pi * step / scans + (step >= half), half <= step < half + 5
        pose = np.array([15 + 13.5 * np.cos(angle), 10 + 8 * np.sin(angle), angle + np.pi / 2])
        pose = compose(np.array(map_from_grid), pose)
        events = (Event(time, *happenings[step]),) if step in happenings else ()
        state, fit = (State.LOST, 0.2) if lost else (State.TRACKING, rng.uniform(0.85, 0.95))
        estimates.append(Estimate(time, pose, np.eye(3) * 1e-3, state, "", fit, events))
        replay.add(Frame(time, scans=(scan,)), estimates[-1], lambda pose=pose: rng.normal(pose, 0.2, (500, 3)))
    events = [event for estimate in estimates for event in estimate.events]
    return {"track": Track.of(estimates), "events": events, "replay": replay}
