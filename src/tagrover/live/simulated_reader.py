"""An LLRP reader on the loopback interface, which reports the reads that it is handed."""

import math
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal, Self

from llrpkit import IMPINJ_PEN, LLRPError
from llrpkit.protocol import BitStr, LLRPMessage, enums, impinj, messages, params

from tagrover.live import llrp
from tagrover.world import Reads

Fault = Literal["", "dropped", "silent", "refusing", "garbage"]
_YEAR_2000 = 946_684_800.0
_POWERS_DBM = range(10, 34)
_STATUS = enums.ConnectionAttemptStatusType


class SimulatedReader:
    """It has a real one's awkward habits: one client at a time, an unset clock, and more power listed than allowed.

    `fault` may be set at any time. Like a real reader, it goes on reading when a client vanishes.
    """

    def __init__(
        self, ports: int, channels_mhz: Sequence[float], vendor: int = IMPINJ_PEN, power_max_dbm: float = 31.5
    ) -> None:
        self.fault: Fault = ""
        self.reading, self.reported = False, 0
        self.inventory: params.ROSpec | None = None
        self._ports, self._vendor, self._power_max_dbm = ports, vendor, power_max_dbm
        self._channels = {round(1000 * mhz): index for index, mhz in enumerate(channels_mhz, 1)}
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address: tuple[str, int] = self._listener.getsockname()
        self._wire: llrp.Wire | None = None
        self._sending, self._acknowledged, self._closed = threading.Lock(), threading.Event(), False
        self._keepalive_s, self._clock_offset = math.inf, math.nan

    def __enter__(self) -> Self:
        self._listener.settimeout(0.05)
        self._thread = threading.Thread(target=self._accept, name="simulated reader", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        self._thread.join()
        self._listener.close()

    def report(self, reads: Reads) -> None:
        """One message for each read, as a reader sends them."""
        if not (self.reading and len(reads)):
            return
        if math.isnan(self._clock_offset):
            self._clock_offset = _YEAR_2000 - reads.time[0]
        columns = reads.tag, reads.time, reads.port, reads.rssi_dbm, reads.phase, reads.frequency_mhz
        rows = zip(*(column.tolist() for column in columns), strict=True)
        tags = (self._tag_data(reads.epcs.names[tag], *rest) for tag, *rest in rows)
        if self._send(*(messages.RO_ACCESS_REPORT(tag_report_datas=[tag]) for tag in tags)):
            self.reported += len(reads)

    def wait_for_client(self, timeout_s: float) -> bool:
        """Until it has taken in all that was reported, for a simulation that outruns the wall clock."""
        self._acknowledged.clear()
        return self.reading and self._send(messages.KEEPALIVE(), message_id=1) and self._acknowledged.wait(timeout_s)

    def _accept(self) -> None:
        while not self._closed:
            try:
                wire = llrp.Wire(self._listener.accept()[0])
            except TimeoutError:
                continue
            if self.fault == "refusing" or self._wire is not None:
                with wire.connection, suppress(OSError):
                    wire.send(_greeting(_STATUS.Failed_A_Client_Initiated_Connection_Already_Exists))
            else:
                self._wire = wire
                threading.Thread(target=self._serve, args=[wire], daemon=True).start()

    def _serve(self, wire: llrp.Wire) -> None:
        self._keepalive_s, beat = math.inf, time.monotonic()
        with wire.connection, suppress(OSError, LLRPError):
            wire.connection.settimeout(0.02)
            self._send(_greeting(_STATUS.Success))
            while not self._closed and self.fault not in ("dropped", "refusing"):
                if time.monotonic() - beat >= self._keepalive_s:
                    beat = time.monotonic()
                    self._send(messages.KEEPALIVE())
                request = wire.receive()
                if isinstance(request, messages.KEEPALIVE_ACK):
                    if request.message_id:
                        self._acknowledged.set()
                elif request is not None and not self.fault:
                    self._send(self._answer(request), message_id=request.message_id)
        self._wire = None
        self._acknowledged.set()

    def _send(self, *sent: LLRPMessage, message_id: int = 0) -> bool:
        if (wire := self._wire) is None or self.fault not in ("", "garbage"):
            return False
        data = b"".join(message.to_bytes(message_id=message_id) for message in sent)
        try:
            with self._sending:
                wire.connection.sendall(data[::-1] + b"\xff" * 16 if self.fault else data)
        except OSError:
            return False
        return not self.fault

    def _answer(self, request: Any) -> LLRPMessage:
        name, status, content = type(request).__name__, params.LLRPStatus(), {}
        match name:
            case "GET_READER_CAPABILITIES":
                content = self._capabilities()
            case "SET_READER_CONFIG" if request.keepalive_spec:
                self._keepalive_s = request.keepalive_spec.periodic_trigger_value / 1000 or math.inf
            case "ADD_ROSPEC":
                (antenna,) = request.ro_spec.spec_parameters[0].inventory_parameter_specs[0].antenna_configurations
                if _POWERS_DBM[antenna.rf_transmitter.transmit_power - 1] > self._power_max_dbm:
                    status = params.LLRPStatus(status_code=enums.StatusCode.A_OutOfRange, error_description="power")
                else:
                    self.inventory = request.ro_spec
            case "START_ROSPEC":
                self.reading = self.inventory is not None
            case "STOP_ROSPEC":
                self.reading = False
            case "DELETE_ROSPEC":
                self.reading, self.inventory = False, None
        kind: Any = getattr(
            impinj if name.startswith("IMPINJ") else messages, f"{name}_RESPONSE", messages.ERROR_MESSAGE
        )
        answer: LLRPMessage = kind(llrp_status=status, **content)
        return answer

    def _capabilities(self) -> dict[str, Any]:
        device = params.GeneralDeviceCapabilities(
            max_number_of_antenna_supported=self._ports,
            device_manufacturer_name=self._vendor,
            reader_firmware_version="simulated",
            receive_sensitivity_table_entrys=[params.ReceiveSensitivityTableEntry(index=1)],
            gpio_capabilities=params.GPIOCapabilities(),
            per_antenna_air_protocols=[params.PerAntennaAirProtocol(antenna_id=1, protocol_id=b"\1")],
        )
        hops = params.FrequencyHopTable(hop_table_id=1, frequency=list(self._channels))
        modes = params.C1G2UHFRFModeTable(c1_g2_uhfrf_mode_table_entrys=[params.C1G2UHFRFModeTableEntry()])
        band = params.UHFBandCapabilities(
            transmit_power_level_table_entrys=[
                params.TransmitPowerLevelTableEntry(index=index, transmit_power_value=100 * dbm)
                for index, dbm in enumerate(_POWERS_DBM, 1)
            ],
            frequency_information=params.FrequencyInformation(hopping=True, frequency_hop_tables=[hops]),
            air_protocol_uhfrf_mode_tables=[modes],
        )
        rules = params.RegulatoryCapabilities(uhf_band_capabilities=band)
        return {"general_device_capabilities": device, "regulatory_capabilities": rules}

    def _tag_data(
        self, epc: str, time: float, port: int, rssi_dbm: float, phase: float, frequency_mhz: float
    ) -> params.TagReportData:
        code = bytes.fromhex(epc)
        data = params.TagReportData(
            epc_parameter=params.EPC_96(epc=code) if len(code) == 12 else params.EPCData(epc=BitStr.from_bytes(code)),
            antenna_id=params.AntennaID(antenna_id=port),
            peak_rssi=params.PeakRSSI(peak_rssi=round(rssi_dbm)),
            channel_index=params.ChannelIndex(channel_index=self._channels[round(1000 * frequency_mhz)]),
            first_seen_timestamp_utc=params.FirstSeenTimestampUTC(
                microseconds=round(1e6 * (time + self._clock_offset))
            ),
        )
        spec = self.inventory
        if spec is None or spec.ro_report_spec is None or not spec.ro_report_spec.custom:
            return data
        if self._vendor == IMPINJ_PEN:
            data.custom.append(impinj.ImpinjRFPhaseAngle(phase_angle=round(phase / math.tau * 4096) % 4096))
            data.custom.append(impinj.ImpinjPeakRSSI(rssi=round(100 * rssi_dbm)))
        else:
            data.custom.append(llrp.zebra(llrp.ZEBRA_PHASE, (round(phase / math.tau * 65536) % 65536).to_bytes(2)))
        return data


def _greeting(status: int) -> LLRPMessage:
    data = params.ReaderEventNotificationData(
        timestamp=params.UTCTimestamp(microseconds=round(1e6 * _YEAR_2000)),
        connection_attempt_event=params.ConnectionAttemptEvent(status=status),
    )
    return messages.READER_EVENT_NOTIFICATION(reader_event_notification_data=data)
