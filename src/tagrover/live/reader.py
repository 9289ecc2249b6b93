"""The link to an LLRP reader, kept up by a thread of its own.

llrpkit's own client hides keep-alives and the times at which reports arrive. Both are needed here, to know when the
reader listened and to align its clock, so only its codec is used.
"""

import logging
import math
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Self
from urllib.parse import urlsplit

from llrpkit import LLRP_PORT, CapabilityError, LLRPError, LLRPStatusError, MessageDecodeError, ReaderCapabilities
from llrpkit.client import check_status
from llrpkit.inventory import DEFAULT_ROSPEC_ID
from llrpkit.protocol import LLRPMessage, enums, impinj, messages, params

from tagrover.errors import InputError
from tagrover.live import llrp
from tagrover.live.reader_clock import ReaderClock
from tagrover.live.settings import ReaderSettings
from tagrover.world import NO_READS, EpcIndex, Reads

_log = logging.getLogger(__name__)
_IN_DOUBT, _DEAD = 1.5, 4.0  # keep-alive periods of silence
_ANSWER_S, _FAREWELL_S, _LOOK_UP_S = 5.0, 1.5, 0.1
_RETRY_S, _RETRY_MAX_S = 0.25, 2.0
_EVENTS = enums.NotificationEventType


def parse_address(text: str) -> tuple[str, int]:
    with suppress(ValueError):
        parts = urlsplit(text if "//" in text else f"//{text}")
        if parts.hostname and parts.hostname.encode("idna") and parts.scheme in ("", "llrp") and not parts.path:
            return parts.hostname, parts.port or LLRP_PORT
    raise InputError(f"needs HOST or HOST:PORT, not {text!r}", place="--reader")


class Reader:
    """Reads for as long as it is entered, reconnecting by itself, and leaves the reader idle.

    With no `ports` it uses all that have an antenna. `clock` gives the robot's time, from any thread.
    """

    def __init__(
        self,
        address: tuple[str, int],
        ports: Sequence[int] = (),
        settings: ReaderSettings | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.clock, self.alignment = clock, ReaderClock()
        self.fault = "not connected yet"  # empty while the link is up
        self.last_fault = ""
        self.power_dbm, self.total = math.nan, 0
        self._address, self._wanted, self._settings = address, tuple(ports), settings or ReaderSettings()
        self._epcs, self._arrived = EpcIndex(), deque[llrp.Report]()
        self._ports: tuple[int, ...] = ()
        self._unplugged: frozenset[int] = frozenset()
        self._channels: list[float] = []
        self._heard = self._heard_at = self._latest = -math.inf
        self._stop, self._requests = threading.Event(), 0
        self._thread: threading.Thread | None = None

    def __enter__(self) -> Self:
        if self._thread:  # it may still be trying to connect, and must not take up its work again
            self._thread.join()
        self._stop.clear()
        self._thread = threading.Thread(target=self._keep_up, name="reader", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        if self._thread:
            self._thread.join(_ANSWER_S)

    @property
    def polled(self) -> tuple[int, ...]:
        """The ports that are known to be listening now."""
        if self.fault or self.clock() - self._heard > _IN_DOUBT * self._settings.keepalive_s:
            return ()
        return tuple(port for port in self._ports if port not in self._unplugged)

    def take(self) -> Reads:
        """The reads that have arrived since the last call."""
        if not self._arrived:
            return NO_READS
        epcs, *columns = zip(*(self._arrived.popleft() for _ in range(len(self._arrived))), strict=True)
        return Reads.of(self._epcs, self._epcs.add(epcs), *columns)

    def _keep_up(self) -> None:
        wait_s = _RETRY_S
        while not self._stop.is_set():
            try:
                with socket.create_connection(self._address, _ANSWER_S) as connection:
                    connection.settimeout(_LOOK_UP_S)
                    self._converse(llrp.Wire(connection))
                fault = "stopped"
            except MessageDecodeError as error:
                fault = f"it sent something that is not LLRP ({error})"
            except Exception as error:  # whatever a reader does, the count goes on without it
                fault = getattr(error, "strerror", None) or str(error) or repr(error)
            wait_s = min(2 * wait_s, _RETRY_MAX_S) if self.fault else _RETRY_S
            if fault != self.fault and not self._stop.is_set():
                self.last_fault = fault
                _log.warning("Reader %s:%d is down: %s", *self._address, fault)
            self.fault = fault
            self._stop.wait(wait_s)

    def _converse(self, wire: llrp.Wire) -> None:
        greeting = self._await(wire, lambda message: isinstance(message, messages.READER_EVENT_NOTIFICATION))
        attempt = greeting.reader_event_notification_data.connection_attempt_event
        if attempt is None or attempt.status != enums.ConnectionAttemptStatusType.Success:
            raise ConnectionError("it refused the connection; another program may be using it")
        try:
            self._begin(wire)
            self.fault = ""
            _log.info("Reader %s:%d reads on ports %s at %.1f dBm", *self._address, self._ports, self.power_dbm)
            while not self._stop.is_set():
                if self._receive(wire) is None and time.monotonic() - self._heard_at > self._dead_s:
                    raise TimeoutError(f"it has been silent for {self._dead_s:g} s")
        except Exception:
            self._ports = ()
            with suppress(OSError):  # in case it still listens
                wire.send(messages.DELETE_ROSPEC(ro_spec_id=DEFAULT_ROSPEC_ID))
            raise
        self._ports = ()
        for request in messages.STOP_ROSPEC, messages.DELETE_ROSPEC:
            with suppress(LLRPError, TimeoutError):
                self._ask(wire, request(ro_spec_id=DEFAULT_ROSPEC_ID))
        self._ask(wire, messages.CLOSE_CONNECTION())

    @property
    def _dead_s(self) -> float:
        return _DEAD * self._settings.keepalive_s

    def _begin(self, wire: llrp.Wire) -> None:
        capabilities = ReaderCapabilities(self._ask(wire, messages.GET_READER_CAPABILITIES()))
        self._channels, self.alignment = llrp.channel_table(capabilities)[1], ReaderClock()
        if (last := max(self._wanted, default=0)) > capabilities.max_antennas:
            raise CapabilityError(f"it has {capabilities.max_antennas} ports, and the robot file names port {last}")
        for leftover in 0, DEFAULT_ROSPEC_ID:  # 0 stands for all, where the reader knows that
            with suppress(LLRPStatusError):
                self._ask(wire, messages.DELETE_ROSPEC(ro_spec_id=leftover))
        if capabilities.is_impinj:
            self._ask(wire, impinj.IMPINJ_ENABLE_EXTENSIONS())
        self._ask(wire, self._configuration())
        if capabilities.is_impinj:  # so that it gives up a dead link too, and lets us back in
            monitor = impinj.ImpinjLinkMonitorConfiguration(link_monitor_mode=1, link_down_threshold=round(_DEAD))
            with suppress(LLRPStatusError):
                self._ask(wire, messages.SET_READER_CONFIG(custom=[monitor]))
        antennas = messages.GET_READER_CONFIG(requested_data=enums.GetReaderConfigRequestedData.AntennaProperties)
        found = self._ask(wire, antennas).antenna_properties
        self._unplugged = frozenset(each.antenna_id for each in found if not each.antenna_connected)
        ports = self._wanted or tuple(range(1, capabilities.max_antennas + 1))
        self._add_inventory(wire, capabilities)
        if self._stop.is_set():  # the process may be gone before it could stop the inventory again
            return
        self._ask(wire, messages.ENABLE_ROSPEC(ro_spec_id=DEFAULT_ROSPEC_ID))
        self._ask(wire, messages.START_ROSPEC(ro_spec_id=DEFAULT_ROSPEC_ID))
        self._ports = ports

    def _configuration(self) -> LLRPMessage:
        wanted = _EVENTS.ROSpec_Event, _EVENTS.Reader_Exception_Event, _EVENTS.Antenna_Event
        states = [params.EventNotificationState(event_type=event, notification_state=True) for event in wanted]
        return messages.SET_READER_CONFIG(
            reader_event_notification_spec=params.ReaderEventNotificationSpec(event_notification_states=states),
            keepalive_spec=params.KeepaliveSpec(
                keepalive_trigger_type=enums.KeepaliveTriggerType.Periodic,
                periodic_trigger_value=round(1000 * self._settings.keepalive_s),
            ),
            events_and_reports=params.EventsAndReports(hold_events_and_reports_upon_reconnect=False),
        )

    def _add_inventory(self, wire: llrp.Wire, capabilities: ReaderCapabilities) -> None:
        """At the greatest power that is accepted, with the vendor's extensions if they are."""
        refusals = []
        for power in llrp.power_steps(capabilities, self._settings.power_dbm):
            for extended in True, False:
                spec = llrp.inventory(capabilities, self._wanted, power, self._settings, extended)
                try:
                    self._ask(wire, messages.ADD_ROSPEC(ro_spec=spec))
                except LLRPStatusError as refusal:
                    refusals.append(refusal)
                    continue
                self.power_dbm = capabilities.transmit_powers.get(power or 0, math.nan)
                if not extended:
                    _log.warning("The reader refused its vendor's extensions, so reads have no phase: %s", refusals[-1])
                return
        raise refusals[0]

    def _ask(self, wire: llrp.Wire, request: LLRPMessage) -> Any:
        self._requests += 1
        wire.send(request, self._requests)

        def answers(message: LLRPMessage) -> bool:
            return message.message_id == self._requests and hasattr(message, "llrp_status")

        return check_status(self._await(wire, answers))

    def _await(self, wire: llrp.Wire, wanted: Callable[[LLRPMessage], bool]) -> Any:
        began = time.monotonic()
        while time.monotonic() - began < (patience_s := _FAREWELL_S if self._stop.is_set() else _ANSWER_S):
            if (message := self._receive(wire)) is not None and wanted(message):
                return message
        raise TimeoutError(f"it did not answer within {patience_s:g} s")

    def _receive(self, wire: llrp.Wire) -> LLRPMessage | None:
        if (message := wire.receive()) is None:
            return None
        self._heard, self._heard_at = self.clock(), time.monotonic()
        if isinstance(message, messages.RO_ACCESS_REPORT):
            self._keep([llrp.read_report(data, self._channels) for data in message.tag_report_datas])
        elif isinstance(message, messages.KEEPALIVE):
            wire.send(messages.KEEPALIVE_ACK(), message.message_id)
        elif isinstance(message, messages.READER_EVENT_NOTIFICATION):
            self._notice(message.reader_event_notification_data)
        return message

    def _keep(self, reports: list[llrp.Report]) -> None:
        arrival = self._heard
        for report in reports:
            self.alignment.observe(report.time, arrival)
        for report in sorted(reports, key=lambda report: report.time):
            self._latest = min(max(self.alignment.time_of(report.time, arrival), self._latest), arrival)
            if report.epc:
                self._arrived.append(report._replace(time=self._latest))
                self.total += 1
            if report.port in self._unplugged:  # some antennas escape the reader's detection
                self._unplugged -= {report.port}

    def _notice(self, events: params.ReaderEventNotificationData) -> None:
        if antenna := events.antenna_event:
            plugged = antenna.event_type == enums.AntennaEventType.Antenna_Connected
            port = {antenna.antenna_id}
            self._unplugged = self._unplugged - port if plugged else self._unplugged | port
            _log.warning("The antenna on port %d is %s", antenna.antenna_id, "back" if plugged else "disconnected")
        if events.reader_exception_event:
            _log.warning("The reader reports: %s", events.reader_exception_event.message)
        if self._ports and events.report_buffer_overflow_error_event:
            raise ConnectionError("its buffer overflowed, and reads were lost")
        inventory = events.ro_spec_event
        if self._ports and inventory and inventory.event_type != enums.ROSpecEventType.Start_Of_ROSpec:
            raise ConnectionError("it ended the inventory")
