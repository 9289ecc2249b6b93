"""The shop that `demo` counts, and the files that such a shop would have."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from tagrover.formats.map_server import write_map
from tagrover.formats.table import write_table
from tagrover.geometry import Floats
from tagrover.sim import Goods, Store, rack, rectangle, round_rack, side_reading_robot, walls
from tagrover.sim.layouts import shelved_goods
from tagrover.stock.epc import check_digit, encode_sgtin

_COMPANY = "0614141"  # the prefix of GS1's own examples
_SHELVES = 0.4, 0.8, 1.2, 1.6
_PER_PRODUCT = 8
# Zone, department, left, bottom, right, top, and whether the goods face up the y axis or down it.
_SHELVING = [
    ("Back wall", "Shoes", 1.0, 9.5, 9.0, 10.0, -1),
    ("Gondola B north", "Shoes", 2.0, 6.7, 8.0, 7.2, 1),
    ("Gondola B south", "Home", 2.0, 6.2, 8.0, 6.7, -1),
    ("Gondola A north", "Home", 2.0, 3.3, 7.0, 3.8, 1),
    ("Gondola A south", "Sport", 2.0, 2.8, 7.0, 3.3, -1),
]
_RAILS = [("Rail 1", "Clothing", 11.2, 7.2, 0.7), ("Rail 2", "Clothing", 10.6, 3.4, 0.55)]  # x, y and radius
_ARTICLES = {
    "Shoes": ("trainers", "sandals", "boots", "loafers", "slippers"),
    "Home": ("towel", "cushion", "blanket", "apron", "lampshade"),
    "Sport": ("yoga mat", "rucksack", "swim cap", "water bottle"),
    "Clothing": ("shirt", "raincoat", "cardigan"),
}
_COLOURS = "Navy", "Olive", "Grey", "Red", "White", "Black", "Teal", "Ochre"


def make_shop(folder: Path, seed: int) -> Store:
    """A shop of 14 × 10 m. Its `map.yaml`, `catalogue.csv` and `zones.csv` go into `folder`."""
    rng = np.random.default_rng(seed)
    fixtures = [walls([(0, 0), (12, 0), (14, 2), (14, 10), (0, 10)])]
    stocked: list[tuple[str, Goods]] = []
    zones: list[list[object]] = []
    for zone, department, left, bottom, right, top, facing in _SHELVING:
        fixtures.append(rack(rectangle(left, bottom, right, top)))
        items = round(2 * (right - left)) * _PER_PRODUCT
        depth = facing * rng.uniform(0.03, 0.22, items)
        points = np.column_stack([np.linspace(left + 0.1, right - 0.1, items), (top if facing > 0 else bottom) - depth])
        stocked.append((department, shelved_goods(rng, points, np.tile([0, facing], (items, 1)), _SHELVES, -1)))
        zones.append([zone, department, left, bottom, right, top])
    for zone, department, x, y, radius in _RAILS:
        fixtures.append(round_rack(x, y, radius))
        outward = _circle(round(12 * radius) * _PER_PRODUCT)
        stocked.append((department, shelved_goods(rng, (radius - 0.08) * outward + [x, y], outward, (1.1,), -1)))
        zones.append([zone, department, *np.round([x - radius, y - radius, x + radius, y + radius], 2)])

    goods = Goods.join([part for _, part in stocked])
    names = {department: iter(product(_COLOURS, articles)) for department, articles in _ARTICLES.items()}
    departments = [department for department, part in stocked for _ in range(len(part) // _PER_PRODUCT)]
    catalogue = [[_gtin(number), " ".join(next(names[each]))] for number, each in enumerate(departments)]
    epcs = [encode_sgtin(catalogue[item // _PER_PRODUCT][0], 1001 + item) for item in range(len(goods))]
    store = Store(fixtures, replace(goods, epc=np.array(epcs)), np.array([1.0, 1.2, 0]), side_reading_robot([0.6, 1.4]))

    folder.mkdir()
    write_map(folder / "map.yaml", store.grid)
    write_table(folder / "catalogue.csv", ["gtin", "name"], catalogue)
    write_table(folder / "zones.csv", ["zone", "department", "x_min", "y_min", "x_max", "y_max"], zones)
    return replace(store, name="demo")


def _gtin(number: int) -> str:
    body = f"0{_COMPANY}{100 + number:05}"
    return body + check_digit(body)


def _circle(points: int) -> Floats:
    angles = np.arange(points) * 2 * np.pi / points
    return np.column_stack([np.cos(angles), np.sin(angles)])
