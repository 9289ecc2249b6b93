"""Draws docs/images/localization.png: a simulated drive with a kidnapping, and the state and fit over time."""

from itertools import islice
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from tagrover.localization.monte_carlo import MonteCarloLocalizer
from tagrover.sim import Faults, Kidnapping, Simulator, drive_route, make_store, survey_route
from tagrover.world import Track

store = make_store("corners", seed=3)
simulator = Simulator(store, 3, Faults(people=10, kidnappings=(Kidnapping(step=500, distance_m=(8, 12)),)))
localizer = MonteCarloLocalizer(store.grid, store.robot, store.start)
frames, truths = zip(*islice(drive_route(simulator, survey_route(store)), 900), strict=True)
track = Track.of([localizer.update(frame) for frame in frames])
true = store.grid.to_cells(np.array([truth.map_from_base[:2] for truth in truths]))
found, seconds = store.grid.to_cells(track.map_from_base[:, :2]), track.time - track.time[0]

figure, (floor, timeline) = plt.subplots(1, 2, figsize=(10, 4), width_ratios=(1, 1.4), layout="constrained")
floor.imshow(store.grid.occupied, origin="lower", cmap="gray_r")
floor.plot(*true[499:501].T, ":", color="tab:red", label="kidnapping")
floor.plot(*found[track.tracking].T, ".", markersize=2, label="tracking")
floor.plot(*found[~track.tracking].T, "x", color="tab:red", label="lost or uncertain")
floor.set(xticks=[], yticks=[])
floor.legend(fontsize=8)
timeline.plot(seconds, track.fit, linewidth=1, label="fit to the map")
timeline.plot(seconds, np.hypot(*(found - true).T) * store.grid.resolution, linewidth=1, label="error, m")
timeline.vlines(seconds[~track.tracking], 0, 1, color="tab:red", alpha=0.5, label="lost or uncertain")
timeline.set(xlabel="seconds", ylim=(0, 1))
timeline.legend(fontsize=8, loc="center left")
figure.savefig(Path(__file__).parents[1] / "docs/images/localization.png", dpi=80)
