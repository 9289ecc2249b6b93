"""The files that the docs' examples name, from two days in a small simulated shop."""

import csv
from dataclasses import replace

import numpy as np
from rosbags import rosbag2

import tagrover
from tagrover.formats.drive import open_drive
from tagrover.formats.map_server import write_map
from tagrover.formats.model import write_model
from tagrover.formats.robot import write_robot
from tagrover.formats.run import write_summary
from tagrover.live.small_shop import small_shop
from tagrover.sensors.reader import ReaderModel
from tagrover.sim import restock
from tagrover.world import Reads

STORE = small_shop()
CHANGE = restock(STORE, sold=0.05, moved=0.03)


def furnish(folder):
    """`drive1` and `drive2` are our recordings. `monday` and `tuesday` are those drives as any robot has them."""
    for seed, (name, day, store) in enumerate([("drive1", "monday", STORE), ("drive2", "tuesday", CHANGE.store)]):
        drive = tagrover.simulate(out=folder / name, store=store, known_map=True, seed=seed).folder
        _copy_standard_topics(drive, folder / f"{day}.mcap")
        _export_reads(drive, folder / f"{day}.csv")
    (folder / "my_bag").symlink_to("drive1")
    (folder / "runs/today").mkdir(parents=True)
    (folder / "runs/today/drive").symlink_to("../../drive1")
    (folder / "export.csv").symlink_to("monday.csv")

    write_robot(folder / "robot.toml", STORE.robot.model_copy(update={"lidars": ()}))
    for name in "shop", "model":
        (folder / name).mkdir()
        write_summary(folder / name, "fixture", {})
    write_model(folder / "model", ReaderModel.generic(STORE.robot.antennas))
    write_map(folder / "shop/map.yaml", STORE.grid)
    for mask in "keepout", "speed":
        write_map(folder / f"{mask}.yaml", replace(STORE.grid, cells=np.zeros_like(STORE.grid.cells)))

    epcs, places = STORE.goods.epc.tolist(), STORE.goods.position.tolist()
    _write(folder / "tags.csv", "epc,x,y,z", [[epc, *place] for epc, place in zip(epcs, places, strict=True)][::4])
    _write(folder / "expected.csv", "epc", [[epc] for epc in epcs])
    _write(folder / "catalogue.csv", "epc,name", [[epc, f"Shirt {number // 8}"] for number, epc in enumerate(epcs)])
    _write(folder / "zones.csv", "zone,x_min,y_min,x_max,y_max", [["Gondola", 2, 2.2, 6, 3], ["Wall", 1, 5.5, 5, 6]])


def _copy_standard_topics(drive, file):
    bag = file.with_suffix("")
    with (
        rosbag2.Reader(drive) as reader,
        rosbag2.Writer(bag, version=9, storage_plugin=rosbag2.StoragePlugin.MCAP) as out,
    ):
        standard = [each for each in reader.connections if not each.topic.startswith("/tagrover")]
        copies = {
            each.id: out.add_connection(each.topic, each.msgtype, msgdef=each.msgdef.data, rihs01=each.digest or "-")
            for each in standard
        }
        for connection, time, data in reader.messages(standard):
            out.write(copies[connection.id], time, data)
    next(bag.glob("*.mcap")).rename(file)
    (bag / "metadata.yaml").unlink()
    bag.rmdir()


def _export_reads(drive, file):
    reads = Reads.join([frame.reads for frame in open_drive(drive).frames()])
    epcs = np.array(reads.epcs.names)[reads.tag]
    rows = zip(reads.time, epcs, reads.port, reads.rssi_dbm, reads.phase, reads.frequency_mhz, strict=True)
    _write(file, "time,epc,antenna,rssi_dbm,phase_rad,frequency_mhz", rows)


def _write(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows])
