"""What a shop brings to a count: the expected stock, a catalogue of names, and its zones."""

import re
import unicodedata
from collections import Counter
from os import PathLike

import numpy as np

from tagrover.errors import InputError
from tagrover.formats.cells import may_be_thousands, parse_number, unguard_text
from tagrover.formats.layout import Columns
from tagrover.formats.table import EPC_HEADINGS, TOTAL, Table, read_table
from tagrover.formats.tags import read_metres
from tagrover.stock.epc import check_digit
from tagrover.stock.labels import Zone
from tagrover.stock.reconcile import Expected

MAX_QUANTITY = 2_000_000  # of all products together
_GTIN_HEADINGS = "gtin", "gtin 14", "gtin 13", "ean", "ean 13", "upc", "barcode"
_EXPECTED = {
    "epc": EPC_HEADINGS,
    "gtin": _GTIN_HEADINGS,
    "quantity": ("quantity", "qty", "expected", "expected quantity", "on hand", "count", "units", "pieces", "stock"),
}
_CATALOGUE = {
    "epc": EPC_HEADINGS,
    "gtin": _GTIN_HEADINGS,
    "product": ("product name", "name", "description", "product", "title", "item", "article"),
}
_ZONES = {
    "zone": ("zone", "zone name", "shelf", "name"),
    "department": ("dept",),
    **{f"{axis}_min": (f"min {axis}", f"{axis}0") for axis in "xyz"},
    **{f"{axis}_max": (f"max {axis}",) for axis in "xyz"},
}


def read_expected(path: str | PathLike[str]) -> Expected:
    """A row is an EPC, or a GTIN with a quantity. An EPC counts once, and quantities add up."""
    table = _read_items(path, _EXPECTED)
    epcs, quantities = table.epcs(), Counter[str]()
    by_gtin = [row for row, epc in enumerate(epcs) if not epc]
    gtins = table.parsed("gtin", clean_gtin) if by_gtin else []
    amounts = table.parsed("quantity", _quantity)
    if any(gtins) and "quantity" not in table:
        raise InputError(f"has GTINs, but no column headed any of: {', '.join(_EXPECTED['quantity'])}", path)
    for row in by_gtin:
        gtin, amount = gtins[row], amounts[row]
        if not gtin or amount is None:
            raise table.fault(row, "needs an EPC, or a GTIN and its quantity")
        if gtin[-1] != check_digit(gtin[:-1]):
            raise table.fault(row, f"{gtin} is no GTIN: its check digit would be {check_digit(gtin[:-1])}")
        quantities[gtin] += amount
    if quantities.total() > MAX_QUANTITY:
        raise InputError(f"the quantities add up to more than the limit of {MAX_QUANTITY:,}", path)
    return Expected(
        list(dict.fromkeys(epc for epc, amount in zip(epcs, amounts, strict=True) if epc and amount != 0)), quantities
    )


def read_catalogue(path: str | PathLike[str]) -> dict[str, str]:
    """Product names by GTIN, and by EPC for tags that hold no GTIN. The first name given for each stands."""
    table = _read_items(path, _CATALOGUE, "product")
    names: dict[str, str] = {}
    for epc, gtin, product in zip(
        table.epcs(), table.parsed("gtin", clean_gtin), table.parsed("product", _name), strict=True
    ):
        for key in (epc, gtin):
            if key and product:
                names.setdefault(key, product)
    if not names:
        raise InputError("names no product", path)
    return names


def read_zones(path: str | PathLike[str]) -> list[Zone]:
    """Boxes on the map: `zone,x_min,y_min,x_max,y_max`, and optionally `department`, `z_min` and `z_max`."""
    table = read_table(path, _ZONES, required=["zone", "x_min", "y_min", "x_max", "y_max"])
    low, high = (np.column_stack([read_metres(table, f"{axis}_{end}") for axis in "xyz"]) for end in ("min", "max"))
    if (open_ended := np.isnan(low + high)[:, :2].any(axis=1)).any():
        raise table.fault(open_ended.argmax(), "needs all of x_min, y_min, x_max and y_max")
    corners = np.hstack([low[:, :2], high[:, :2]])
    low, high = np.sort([np.nan_to_num(low, nan=-np.inf), np.nan_to_num(high, nan=np.inf)], axis=0)
    names, departments = table.parsed("zone", _name), table.parsed("department", _name)
    if not any(names + departments):
        raise InputError("names no zone", path)
    zones = list(map(Zone, names, departments, low, high))
    ends_in_sums = TOTAL.fullmatch(names[-1]) and np.allclose(corners[-1], corners[:-1].sum(axis=0))
    return zones[:-1] if ends_in_sums else zones


def clean_gtin(text: str) -> str:
    """14 digits, also where a spreadsheet dropped the leading zeros. Empty stays empty."""
    digits = re.sub(r"""^=|['"\s-]|[.,]0$""", "", text.strip())
    if re.fullmatch(r"\d([.,]\d+)?E\+?\d+", digits, re.IGNORECASE):
        raise ValueError(f"a spreadsheet turned this GTIN into the number {digits}; export it again as text")
    if digits and not re.fullmatch(r"[0-9]{1,14}", digits):
        raise ValueError(f"{text[:60]!r} is not a GTIN, which is up to 14 digits")
    return digits and digits.zfill(14)


def _read_items(path: str | PathLike[str], columns: Columns, *required: str) -> Table:
    table = read_table(path, columns, required)
    if "epc" not in table and "gtin" not in table:
        raise InputError(f"has no epc column, and no column headed any of: {', '.join(_GTIN_HEADINGS)}", path)
    if not len(table):
        raise InputError("lists no items", path)
    return table


def _name(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", unicodedata.normalize("NFC", unguard_text(text))).strip()


def _quantity(text: str) -> int | None:
    if may_be_thousands(text):
        raise ValueError(f"{text.strip()} may have a decimal mark or a thousands separator; write it without either")
    number = parse_number(text)
    if np.isnan(number):
        return None
    if not (number.is_integer() and number >= 0):
        raise ValueError(f"{text[:60]!r} is not a number of items")
    return int(number)
