"""The LLRP client, over TCP on loopback."""

import asyncio
import base64
import json
import math
import socket
import threading
import time
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from llrpkit import IMPINJ_PEN, MessageDecodeError, ReaderCapabilities
from llrpkit.emulator import LLRPEmulator
from llrpkit.protocol import decode_message, messages, params
from llrpkit.protocol.codec import UnknownMessage

from tagrover.errors import InputError
from tagrover.formats.drive import open_drive
from tagrover.formats.run import open_run
from tagrover.jobs.run import run
from tagrover.live import llrp
from tagrover.live.reader import Reader, parse_address
from tagrover.live.reader_clock import ReaderClock
from tagrover.live.settings import ReaderSettings
from tagrover.live.simulated_reader import SimulatedReader
from tagrover.world import EpcIndex, Reads

CHANNELS = 865.7, 866.3
EPCS = EpcIndex(["3074257BF7194E4000001A85", "E28011700000020F1234ABCD5678"])


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return result


def two_reads():
    return Reads.of(EPCS, [0, 1], time.time() - np.array([0.25, 0.0]), [1, 2], [-51.25, -60.5], [1.0, 5.0], CHANNELS)


@contextmanager
def emulator():
    loop, emulated = asyncio.new_event_loop(), LLRPEmulator(host="127.0.0.1", reads_per_sec=300)
    (thread := threading.Thread(target=loop.run_forever, daemon=True)).start()

    def do(work):
        asyncio.run_coroutine_threadsafe(work, loop).result(60)

    do(emulated.start())
    try:
        yield emulated, do
    finally:
        do(emulated.stop())
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def test_it_reads_from_the_emulator_of_llrpkit():
    settings = ReaderSettings(power_dbm=27.5, keepalive_s=0.5)
    with emulator() as (emulated, do), Reader(("127.0.0.1", emulated.port), [1, 3], settings) as reader:
        eventually(lambda: reader.total > 100 and emulated.keepalive_acks and reader.polled == (1, 3))
        reads = reader.take()
        # A report that was already under way would show the antenna to be there.
        eventually(lambda: do(emulated.set_antenna_connected(3, False)) or reader.polled == (1,))
    assert reader.power_dbm == 27
    assert set(reads.epcs.names) == {tag.epc.hex().upper() for tag in emulated.tags if tag.antennas[0] in (1, 3)}
    assert len(reads) > 10 * len(reads.epcs)  # tags answer again and again
    assert (np.diff(reads.time) >= 0).all() and abs(reads.time - time.time()).max() < 120
    assert ((reads.frequency_mhz > 902) & (reads.frequency_mhz < 928)).all() and np.ptp(reads.phase) > 5
    assert (reads.rssi_dbm % 1).any()


@pytest.mark.parametrize(("vendor", "rssi"), [(IMPINJ_PEN, [-51.25, -60.5]), (llrp.ZEBRA_PEN, [-51, -60])])
def test_each_vendors_reads_come_back_on_the_robots_clock(vendor, rssi):
    sent = two_reads()
    with SimulatedReader(2, CHANNELS, vendor) as device:
        with Reader(device.address, clock=lambda: sent.time[-1] + 0.002) as reader:
            eventually(lambda: reader.polled == (1, 2))
            device.report(sent[1:])  # the promptest report sets the clock
            device.report(sent)
            eventually(lambda: reader.total == 3)
            reads, spec = reader.take()[1:], device.inventory.encode()
        assert not device.reading and device.inventory is None
    assert reader.power_dbm == 31  # it lists 33 and refuses more than 31.5
    assert [reads.epcs.names[tag] for tag in reads.tag] == EPCS.names and reads.port.tolist() == [1, 2]
    assert reads.rssi_dbm.tolist() == rssi and np.allclose(reads.frequency_mhz, CHANNELS)
    assert np.allclose(reads.phase, sent.phase, atol=0.002) and abs(reads.time[1] - sent.time[1]) < 0.003
    assert (bytes.fromhex("03FF0010000000A1000002C410000000") in spec) == (vendor == llrp.ZEBRA_PEN)


def test_a_captured_zebra_phase():
    tag = params.TagReportData(epc_parameter=params.EPC_96(epc=bytes(12))).encode()[4:]
    tag += bytes.fromhex("03FF000E000000A1000002C5A0D4")
    message = decode_message(framed(61, b"\0\xf0" + (4 + len(tag)).to_bytes(2) + tag))
    assert llrp.read_report(message.tag_report_datas[0], ()).phase == pytest.approx(math.tau - 24364 / 32768 * math.pi)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("dropped", ""), ("silent", "silent"), ("refusing", "another program"), ("garbage", "not LLRP")],
)
def test_it_names_a_fault_and_comes_back(fault, cause, caplog):
    settings = ReaderSettings(keepalive_s=0.25)
    with SimulatedReader(2, CHANNELS) as device, Reader(device.address, settings=settings) as reader:
        eventually(lambda: reader.polled)
        device.fault = fault
        eventually(lambda: reader.fault and cause in caplog.text and reader.polled == ())
        device.fault = ""
        eventually(lambda: reader.polled)
        eventually(lambda: device.report(two_reads()) or reader.total)


def test_a_silent_reader_is_not_taken_to_listen():
    now = [0.0]
    settings = ReaderSettings(keepalive_s=10)
    with SimulatedReader(2, CHANNELS) as device, Reader(device.address, (), settings, lambda: now[0]) as reader:
        eventually(lambda: reader.polled)
        now[0] = 16.0
        assert reader.polled == () and not reader.fault
        assert device.wait_for_client(60) and reader.polled


def test_a_reader_that_is_left_while_it_hangs_is_not_served_twice(monkeypatch):
    monkeypatch.setattr("tagrover.live.reader._ANSWER_S", 0.05)
    with SimulatedReader(2, CHANNELS) as device:
        connect, trying, freed = socket.create_connection, threading.Event(), threading.Event()
        monkeypatch.setattr(socket, "create_connection", lambda *to: (trying.set(), freed.wait()) and connect(*to))
        with Reader(device.address) as reader:
            assert trying.wait(60)
            first = reader._thread
        threading.Timer(0.1, freed.set).start()
        with reader:
            assert not first.is_alive()


def test_a_reader_that_is_left_while_it_is_set_up_is_never_started():
    asked = []
    with SimulatedReader(2, CHANNELS) as device:
        reader, answer = Reader(device.address), device._answer

        def answer_as_it_leaves(request):
            asked.append(type(request))
            if isinstance(request, messages.ADD_ROSPEC):
                reader._stop.set()
            return answer(request)

        device._answer = answer_as_it_leaves
        with reader:
            eventually(lambda: not reader._thread.is_alive())
    assert messages.ADD_ROSPEC in asked and messages.START_ROSPEC not in asked


def test_a_port_that_the_reader_lacks_is_named():
    with SimulatedReader(2, CHANNELS) as device, Reader(device.address, [1, 3]) as reader:
        eventually(lambda: "it has 2 ports, and the robot file names port 3" in reader.fault)


@given(st.floats(-2e9, 2e9), st.floats(-1e-4, 1e-4), st.floats(-1e9, 1e9).filter(lambda step: abs(step) > 6))
def test_the_clock_follows_any_offset_drift_and_step(offset, drift, step):
    clock, rng = ReaderClock(), np.random.default_rng(0)
    for read in np.arange(0, 60, 0.05):
        stamp = offset + read * (1 + drift) + step * (read >= 30)
        clock.observe(stamp, arrival := read + rng.uniform(0, 0.3))
        assert abs(clock.time_of(stamp, arrival) - read) < (0.03 if read % 30 > 5 else 0.31)


def framed(kind, body):
    return (0x400 | kind).to_bytes(2) + (10 + len(body)).to_bytes(4) + bytes(4) + body


def through_the_wire(data):
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as ours:
        with server.accept()[0] as theirs:
            theirs.sendall(data)
        wire, found = llrp.Wire(ours), []
        with pytest.raises(ConnectionError):
            while True:
                found += filter(None, [wire.receive()])
    return found


@given(st.integers(0, 10_000), st.integers(0, 255), st.integers(0, 200))
def test_a_damaged_report_is_refused_or_read(place, value, length):
    device = SimulatedReader(2, CHANNELS)
    with device:
        device._clock_offset = 0
        tag = device._tag_data(EPCS.names[1], 5.0, 1, -50.0, 1.0, CHANNELS[0])
    data = bytearray(messages.RO_ACCESS_REPORT(tag_report_datas=[tag] * 2).to_bytes(message_id=1))
    data[place % len(data)] = value
    try:
        found = through_the_wire(bytes(data[:length]))
    except MessageDecodeError:
        return
    reports = [llrp.read_report(tag, CHANNELS) for each in found for tag in getattr(each, "tag_report_datas", ())]
    assert len(reports) <= 2 and all(0 <= report.port < 2**15 for report in reports)


def test_every_recorded_message_is_decoded(data):
    folder = data / "rfid/llrp"
    kinds = {"CloseConnectionResponse": 4, "GetAccessSpecsResponse": 54, "GetROSpecsResponse": 36, "ROAccessReport": 61}
    kinds |= {"GetReaderCapabilitiesResponse": 11, "GetReaderConfigResponse": 12, "ReaderEventNotification": 63}
    bodies = sorted(folder.rglob("*.bytes"))
    stream = b"".join(framed(kinds[path.name.partition("-")[0]], path.read_bytes()) for path in bodies)
    found = through_the_wire(
        stream + (folder / "caps.dat").read_bytes() + (folder / "ro_access_reports.bin").read_bytes()
    )
    assert len(found) == 61 and not any(isinstance(message, UnknownMessage) for message in found)
    for path, message in zip(bodies, found, strict=False):
        for tag, theirs in zip(
            getattr(message, "tag_report_datas", ()),
            json.loads(path.with_suffix(".json").read_text()).get("TagReportData", ()),
            strict=True,
        ):
            epc = base64.b64decode(theirs["EPC96"]["EPC"] or theirs["EPCData"]["EPC"]).hex().upper()
            assert llrp.read_report(tag, ())[:4] == (
                epc,
                theirs["FirstSeenUTC"] / 1e6,
                theirs["AntennaID"],
                theirs["PeakRSSI"],
            )
    for message in found:
        if isinstance(message, messages.GET_READER_CAPABILITIES_RESPONSE):
            capabilities = ReaderCapabilities(message)
            power = llrp.power_steps(capabilities, None)[0]
            assert capabilities.transmit_powers[power] >= 30 and 865 < min(llrp.channel_table(capabilities)[1]) < 928
            assert llrp.inventory(capabilities, [1], power, ReaderSettings(), True).encode()
        assert all(llrp.read_report(tag, ()).epc for tag in getattr(message, "tag_report_datas", ()))


def test_a_trolley_counts_without_ros(tmp_path):
    stop = threading.Event()

    def is_recorded(epc):
        with suppress(InputError, OSError):  # it is being written
            return any(epc in frame.reads.epcs.names for frame in open_drive(tmp_path / "run/drive").frames())

    def stop_once_it_is_recorded(epc):
        try:
            eventually(lambda: time.sleep(0.2) or is_recorded(epc))
        finally:
            stop.set()

    with emulator() as (emulated, _):
        (tmp_path / "expected.csv").write_text("epc\n" + "\n".join([emulated.tags[0].epc.hex(), EPCS.names[0]]))
        threading.Thread(
            target=stop_once_it_is_recorded, args=[emulated.tags[0].epc.hex().upper()], daemon=True
        ).start()
        address = f"127.0.0.1:{emulated.port}"
        result = run(out=tmp_path / "run", reader=address, ros=False, expected=tmp_path / "expected.csv", stop=stop)
    assert [result.summary[status] for status in ("found", "missing", "unchecked", "partial")] == [1, 0, 1, False]
    assert sum(len(frame.reads) for frame in open_drive(result.folder / "drive").frames()) == result.summary["reads"]


def test_a_second_node_is_kept_out_of_the_folder(tmp_path, monkeypatch):
    flags = {"out": tmp_path / "run", "reader": "127.0.0.1:1", "ros": False}

    def second(*_):
        with pytest.raises(InputError, match="another `tagrover run` is using it"):
            run(**flags)
        return (tmp_path / "run").is_dir()

    monkeypatch.setattr("tagrover.jobs.run.run_trolley", second)
    assert run(**flags) and run(**flags) and not (tmp_path / "run").exists()


def test_a_trolley_without_a_reader_says_why(tmp_path, cli):
    with SimulatedReader(2, CHANNELS) as device:
        device.fault = "refusing"
        address = "{}:{}".format(*device.address)
        done = cli("run", "--no-ros", "--reader", address, "--out", tmp_path / "run", "--minutes", 0.03, status=2)
    assert "nothing was read: it refused the connection" in done.stderr.splitlines()[-1]
    assert open_run(tmp_path / "run").summary["partial"]


@pytest.mark.parametrize("text", ["", ":5084", "reader:port", "reader:70000", "http://reader", "a/b", "a..b"])
def test_a_wrong_address_is_refused(text):
    with pytest.raises(InputError, match="HOST:PORT"):
        parse_address(text)


def test_addresses():
    assert [parse_address(text) for text in ("localhost", "[::1]:7")] == [("localhost", 5084), ("::1", 7)]
