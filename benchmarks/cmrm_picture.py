"""What the paper's network and the shipped one see midway through a drive of the shipped policy, and that drive.

python benchmarks/cmrm_picture.py docs/images
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from tagrover.evaluation.episode import run_episode
from tagrover.jobs.config import Config
from tagrover.jobs.policies import make_pilot
from tagrover.learning.agenda import Agenda
from tagrover.learning.paper.observer import Observer
from tagrover.learning.polar.maps import BEARINGS, NEED_EDGES_M, ROOM_RINGS_M, polar_maps
from tagrover.learning.polar.network import scores
from tagrover.learning.senses import Senses
from tagrover.learning.settings import ModelSettings
from tagrover.learning.weights import SHIPPED, Trained
from tagrover.sim import Simulator, make_store

MOMENT = 45  # decisions of the paper's network


def main():
    store, settings, config, seen = make_store("corners", 0), ModelSettings(), Config(), []
    senses = Senses(store.robot)
    observer, agenda = Observer(senses, settings), Agenda(senses, config.navigation.required_dose)

    def watch(frame, truth, step):
        if observation := observer.observe(frame, step.estimate):
            pose = step.estimate.map_from_base
            agenda.update(frame.time, pose[:2])
            seen.append((truth.map_from_base, observation.pictures, polar_maps(senses, agenda, pose)))

    def policy(robot, **known):
        return make_pilot("cmrm", robot, config, **known)

    run_episode(Simulator(store, 0), policy, stop_at=1.0, watch=watch)
    pose, pictures, maps = seen[MOMENT]
    draw_pictures(pictures, settings).savefig(Path(sys.argv[1]) / "cmrm-paper.png", dpi=80)
    figure = draw_polar(maps)
    path, axes = np.array([each[0] for each in seen]), figure.add_subplot(1, 3, 3)
    axes.plot(*store.goods.position[:, :2].T, ".", markersize=2, color="C1", label="Tags")
    axes.plot(*path[:, :2].T, label="Path")
    axes.plot(*pose[:2], "o", color="C3", label="The maps' moment")
    axes.set(title="A simulated drive in corners, m", aspect="equal", xlim=(0, 25), ylim=(0, 25))
    axes.legend(fontsize="small")
    figure.savefig(Path(sys.argv[1]) / "learned-policy.png", dpi=80)


def draw_pictures(pictures, settings):
    figure, row = plt.subplots(1, 4, figsize=(10, 2.8), layout="constrained")
    for axes, (kind, view) in zip(row, np.ndindex(2, 2), strict=True):
        axes.imshow(pictures[kind, view].T[::-1, ::-1], cmap="gray", vmin=0, vmax=255)
        axes.plot(*[(settings.pixels - 1) / 2] * 2, "^", color="C3")
        axes.set(title=f"{('Spatial', 'RF')[kind]} map, {settings.views_m[view]:g} m", xticks=[], yticks=[])
    return figure


def draw_polar(maps):
    figure = plt.figure(figsize=(12, 4.2), layout="constrained")
    angles = np.arange(BEARINGS) * 2 * np.pi / BEARINGS
    chances = np.exp(scores(Trained.read(SHIPPED).weights, maps))
    tightness, need = np.hsplit(maps, [len(ROOM_RINGS_M)])
    room_edges = np.r_[0, (ROOM_RINGS_M[1:] + ROOM_RINGS_M[:-1]) / 2, 3.6]
    panels = ("Tightness", tightness, room_edges, "Greys"), ("Need", need, np.r_[0, NEED_EDGES_M, 14], "Oranges")
    for number, (title, values, edges, colours) in enumerate(panels, 1):
        axes = figure.add_subplot(1, 3, number, polar=True, theta_offset=np.pi / 2, xticks=[])
        axes.pcolormesh(np.r_[angles, 2 * np.pi] - np.pi / BEARINGS, edges, values.T, cmap=colours, vmin=0, vmax=255)
        axes.bar(angles, 0.6 * edges[-1] * chances / chances.max(), 2 * np.pi / BEARINGS, color="C0", alpha=0.6)
        axes.set_title(f"{title}, m; blue: the network's choice")
    return figure


if __name__ == "__main__":
    main()
