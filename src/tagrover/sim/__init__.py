"""A simulated shop: stores, a robot's body and sensors, and faults."""

from tagrover.sim.body import NoiseSettings
from tagrover.sim.catalogue import STORE_NAMES, make_store
from tagrover.sim.changes import Restocking, block_aisle, move_fixtures, restock
from tagrover.sim.faults import FAULT_NAMES, Faults, Kidnapping, Outage
from tagrover.sim.fixtures import Fixture, rack, rectangle, round_rack, walls
from tagrover.sim.floor_plan import stock_floor_plan
from tagrover.sim.goods import Goods
from tagrover.sim.radio import RadioSettings
from tagrover.sim.route import drive_route, route_through, survey_route
from tagrover.sim.simulator import Simulator, SimulatorSettings, Truth
from tagrover.sim.store import Store, side_reading_robot

__all__ = [
    "FAULT_NAMES",
    "STORE_NAMES",
    "Faults",
    "Fixture",
    "Goods",
    "Kidnapping",
    "NoiseSettings",
    "Outage",
    "RadioSettings",
    "Restocking",
    "Simulator",
    "SimulatorSettings",
    "Store",
    "Truth",
    "block_aisle",
    "drive_route",
    "make_store",
    "move_fixtures",
    "rack",
    "rectangle",
    "restock",
    "round_rack",
    "route_through",
    "side_reading_robot",
    "stock_floor_plan",
    "survey_route",
    "walls",
]
