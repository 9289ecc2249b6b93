"""LLRP 1.0.1 as an inventory robot speaks it, on llrpkit's codec: the inventory to ask for, and its reports."""

import math
import socket
from collections.abc import Sequence
from typing import NamedTuple

from llrpkit import IMPINJ_PEN, MESSAGE_HEADER_LEN, MessageDecodeError, ReaderCapabilities, TagReport
from llrpkit.client import MAX_MESSAGE_BYTES
from llrpkit.inventory import build_rospec
from llrpkit.protocol import LLRPMessage, decode_message, impinj, params
from llrpkit.protocol.codec import UnknownCustomParameter

from tagrover.live.settings import ReaderSettings

ZEBRA_PEN = 161
ZEBRA_REPORT_CONTENT, ZEBRA_PHASE = 708, 709
_ZEBRA_ANTENNA_CONFIG, _ZEBRA_QUERY_CONFIG = 703, 710
_ZEBRA_WITH_PHASE, _ZEBRA_FLIP_TARGET = b"\x10\0\0\0", b"\x40\0"


class Report(NamedTuple):
    """One row of `Reads`, still on the reader's clock."""

    epc: str
    time: float
    port: int
    rssi_dbm: float
    phase: float
    frequency_mhz: float
    reads: int


class Wire:
    """Whole messages over a TCP connection."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.connection = connection
        self._buffer = bytearray()

    def send(self, message: LLRPMessage, message_id: int = 0) -> None:
        self.connection.sendall(message.to_bytes(message_id=message_id))

    def receive(self) -> LLRPMessage | None:
        """The next message, or None if it is not whole within the connection's timeout."""
        if (message := self._cut()) is not None:
            return message
        try:
            data = self.connection.recv(1 << 16)
        except TimeoutError:
            return None
        if not data:
            raise ConnectionError("the connection was closed")
        self._buffer += data
        return self._cut()

    def _cut(self) -> LLRPMessage | None:
        buffer = self._buffer
        if len(buffer) < MESSAGE_HEADER_LEN:
            return None
        version, length = buffer[0] >> 2, int.from_bytes(buffer[2:6])
        if version not in (1, 2) or not MESSAGE_HEADER_LEN <= length <= MAX_MESSAGE_BYTES:
            raise MessageDecodeError("no message starts like this")
        if len(buffer) < length:
            return None
        data = bytes(buffer[:length])
        del buffer[:length]
        return decode_message(data)


def channel_table(capabilities: ReaderCapabilities) -> tuple[int, list[float]]:
    """The number of the hop table to use, and each channel's frequency in MHz."""
    rules = capabilities.raw.regulatory_capabilities
    band = rules.uhf_band_capabilities if rules else None
    if band and band.frequency_information.frequency_hop_tables:
        table = band.frequency_information.frequency_hop_tables[0]
        return table.hop_table_id, [khz / 1000 for khz in table.frequency]
    return 1, [khz / 1000 for khz in capabilities.fixed_frequencies]


def power_steps(capabilities: ReaderCapabilities, power_dbm: float | None) -> list[int | None]:
    """The entries of the reader's power table to try, strongest first, as a reader may refuse some of its own."""
    table = capabilities.transmit_powers
    if not table:
        return [None]
    top = table[capabilities.power_index_for_dbm(math.inf if power_dbm is None else power_dbm)]
    levels = [level for drop in (0, 1, 1.5, 2.5, 4, 6) if (level := top - drop) >= min(table.values())]
    return list(dict.fromkeys(capabilities.power_index_for_dbm(level) for level in levels))


def inventory(
    capabilities: ReaderCapabilities, ports: Sequence[int], power: int | None, settings: ReaderSettings, extended: bool
) -> params.ROSpec:
    """An endless inventory that reports each read at once. `extended` adds the vendor's phase and dual target."""
    is_impinj = extended and capabilities.manufacturer == IMPINJ_PEN
    spec = build_rospec(
        antennas=ports,
        session=settings.session,
        search_mode=impinj.ImpinjInventorySearchType.Dual_Target if is_impinj else None,
        mode_index=settings.mode,
        transmit_power_index=power,
        hop_table_id=channel_table(capabilities)[0],
        tag_population=settings.tag_population,
        enable_impinj_reports=is_impinj,
        include_phase=True,
    )
    (antennas,) = spec.spec_parameters
    if extended and capabilities.manufacturer == ZEBRA_PEN and isinstance(antennas, params.AISpec):
        assert spec.ro_report_spec is not None
        spec.ro_report_spec.custom.append(zebra(ZEBRA_REPORT_CONTENT, _ZEBRA_WITH_PHASE))
        (configuration,) = antennas.inventory_parameter_specs[0].antenna_configurations
        flip = zebra(_ZEBRA_ANTENNA_CONFIG, zebra(_ZEBRA_QUERY_CONFIG, _ZEBRA_FLIP_TARGET).encode())
        configuration.air_protocol_inventory_command_settings[0].custom.append(flip)
    return spec


def zebra(subtype: int, payload: bytes) -> UnknownCustomParameter:
    return UnknownCustomParameter(vendor_id=ZEBRA_PEN, subtype=subtype, payload=payload)


def read_report(data: params.TagReportData, channels_mhz: Sequence[float]) -> Report:
    tag = TagReport.from_param(data)
    phase = math.nan if tag.phase_deg is None else math.radians(tag.phase_deg)
    for extra in data.custom:
        if isinstance(extra, UnknownCustomParameter) and (extra.vendor_id, extra.subtype) == (ZEBRA_PEN, ZEBRA_PHASE):
            phase = int.from_bytes(extra.payload[:2], signed=True) * math.pi / 0x8000
    # A reader without a calendar clock counts from its start.
    uptime = data.first_seen_timestamp_uptime or data.last_seen_timestamp_uptime
    microseconds = tag.first_seen_us or tag.last_seen_us or (uptime.microseconds if uptime else math.nan)
    channel, port = tag.channel_index or 0, tag.antenna or 0
    return Report(
        tag.epc.hex().upper(),
        microseconds / 1e6,
        port if port < 0x8000 else 0,
        math.nan if tag.rssi_dbm is None else tag.rssi_dbm,
        phase % math.tau,
        channels_mhz[channel - 1] if 0 < channel <= len(channels_mhz) else math.nan,
        tag.seen_count or 1,
    )
