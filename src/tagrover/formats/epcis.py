"""A count as a GS1 EPCIS 2.0 document in JSON-LD."""

import json
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

import numpy as np

from tagrover.stock.epc import decode_sgtin
from tagrover.stock.listing import StockList

_CONTEXT = "https://ref.gs1.org/standards/epcis/2.0.0/epcis-context.jsonld"
_REAL_DATES = 1.1e9, 1e10  # a clock outside 2004 to 2286 was never set, or counts from the start of the drive


def write_epcis(path: Path, stock: StockList, created: datetime) -> None:
    """One observation for each zone, of the items that were read there. What was not read was not observed."""
    rows_of = defaultdict(list)
    for row in np.flatnonzero(stock.reads).tolist():
        rows_of[stock.zone[row]].append(row)
    events = []
    for zone, rows in sorted(rows_of.items()):
        last = np.fmax.reduce(stock.last_seen[rows])
        moment = datetime.fromtimestamp(last, UTC) if _REAL_DATES[0] < last < _REAL_DATES[1] else created
        event = {
            "type": "ObjectEvent",
            "eventTime": _stamp(moment),
            "eventTimeZoneOffset": "+00:00",
            "action": "OBSERVE",
            "bizStep": "stock_taking",
            "epcList": list(dict.fromkeys(map(_uri, stock.epc[rows]))),  # tags may differ in their filter bits alone
        }
        events.append(event | ({"bizLocation": {"id": f"urn:tagrover:zone:{quote(zone, safe='')}"}} if zone else {}))
    document = {
        "@context": [_CONTEXT],
        "type": "EPCISDocument",
        "schemaVersion": "2.0",
        "creationDate": _stamp(created),
        "epcisBody": {"eventList": events},
    }
    path.write_text(json.dumps(document) + "\n", encoding="utf-8")


def _uri(epc: str) -> str:
    sgtin = decode_sgtin(epc)
    return sgtin.uri if sgtin else f"urn:epc:raw:{4 * len(epc)}.x{epc}"


def _stamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
