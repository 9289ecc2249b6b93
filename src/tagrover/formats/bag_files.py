"""The messages in ROS 1, MCAP and sqlite3 bag files, in the order they were written.

The files are walked record by record and their indexes are not used, as a recorder that loses power writes none.
"""

import bz2
import re
import shutil
import sqlite3
import struct
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from io import BytesIO
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, NamedTuple

import lz4.frame  # type: ignore[import-untyped]

from tagrover.errors import InputError
from tagrover.formats.text import check_expansion

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_CHUNK = 256 << 20  # recorders write chunks of about 1 MB
_PIECE = 8 << 20
_ROS1_MAGIC, _MCAP_MAGIC, _SQLITE_MAGIC = b"#ROSBAG V2.0\n", b"\x89MCAP0\r\n", b"SQLite format 3\0"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_DECOMPRESSORS = {"bz2": bz2.BZ2Decompressor, "lz4": lz4.frame.LZ4FrameDecompressor, "zstd": zstd.ZstdDecompressor}
_DAMAGE = (EOFError, KeyError, struct.error, UnicodeDecodeError, sqlite3.DatabaseError)


class Topic(NamedTuple):
    name: str
    kind: str  # as in ROS 2: sensor_msgs/msg/LaserScan
    encoding: str  # ros1 or cdr


Message = tuple[Topic, float, bytes]  # with the time at which it was recorded
Wanted = Callable[[Topic], bool]


class BagFiles:
    """The files of one bag. `topics` and `damaged` fill as the messages are gone through."""

    def __init__(self, path: Path, files: list[Path]) -> None:
        parts = sorted((_part(file), file) for file in files)
        names, numbers = zip(*(part for part, _ in parts), strict=True)
        if len(parts) > 1 and (len(set(names)) > 1 or numbers != tuple(range(len(parts)))):
            raise InputError(f"holds several bags; name one of: {', '.join(file.name for file in files)}", path)
        self.path, self.files = path, [file for _, file in parts]
        self.topics: set[Topic] = set()
        self.damaged: set[str] = set()
        self.size, self._done = sum(file.stat().st_size for file in files), 0
        self._stream: BinaryIO | None = None

    @property
    def share_read(self) -> float:
        at = self._stream.tell() if self._stream and not self._stream.closed else 0
        return min((self._done + at) / max(self.size, 1), 1.0)

    def messages(self, wanted: Wanted) -> Iterator[Message]:
        self._done = 0
        for file in self.files:
            try:
                for topic, time, data in self._walk(file, wanted):
                    packed = topic.encoding == "cdr" and data.startswith(_ZSTD_MAGIC)
                    yield topic, time, _unpack(data, "zstd", file) if packed else data
            except _DAMAGE:
                self.damaged.add(file.name)
            self._done += file.stat().st_size

    def _walk(self, file: Path, wanted: Wanted) -> Iterator[Message]:
        with file.open("rb") as stream:
            self._stream, magic = stream, stream.read(16)
            if magic.startswith(_ROS1_MAGIC):
                stream.seek(len(_ROS1_MAGIC))
                yield from self._ros1(stream, file, wanted, {})
            elif magic.startswith(_MCAP_MAGIC):
                stream.seek(len(_MCAP_MAGIC))
                yield from self._mcap(stream, file, wanted, {}, {})
            elif magic == _SQLITE_MAGIC:
                yield from self._sqlite(file, wanted)
            elif magic.startswith(_ZSTD_MAGIC) and file.suffix == ".zstd":
                with TemporaryDirectory() as folder:
                    yield from self._walk(_unpack_file(file, Path(folder) / f"{file.stem}.bag"), wanted)
            elif magic or len(self.files) == 1:
                raise InputError("not a ROS bag: it starts like no ROS 1 (version 2.0), MCAP or sqlite3 file", file)

    def _note(self, name: str, kind: str, encoding: str, wanted: Wanted) -> Topic | None:
        kind = re.sub(r"^(\w+)/(\w+)$", r"\1/msg/\2", kind).replace("tf/msg/tfMessage", "tf2_msgs/msg/TFMessage")
        topic = Topic("/" + name.lstrip("/"), kind, encoding)
        self.topics.add(topic)
        return topic if encoding in ("ros1", "cdr") and wanted(topic) else None

    def _ros1(
        self, stream: BinaryIO, file: Path, wanted: Wanted, topics: dict[bytes, Topic | None], nested: bool = False
    ) -> Iterator[Message]:
        while start := stream.read(4):
            header = _ros1_fields(_read(stream, int.from_bytes(start, "little")))
            operation, size = header["op"], int.from_bytes(_read(stream, 4), "little")
            if operation == b"\x02" and (topic := topics.get(header["conn"])):
                seconds, nanoseconds = struct.unpack("<II", header["time"])
                yield topic, seconds + nanoseconds / 1e9, _read(stream, size)
            elif operation == b"\x07":
                kind = _ros1_fields(_read(stream, size))["type"].decode()
                topics[header["conn"]] = self._note(header["topic"].decode(), kind, "ros1", wanted)
            elif operation == b"\x05" and not nested:
                if header["compression"] != b"none":  # a plain chunk's records simply follow
                    data = stream.read(min(size or MAX_CHUNK, MAX_CHUNK))
                    length = int.from_bytes(header["size"], "little")
                    content = _unpack(data, header["compression"].decode(), file, length)
                    yield from self._chunk(self._ros1(BytesIO(content), file, wanted, topics, True), file)
            else:
                if operation == b"\x03" and header.get("encryptor", b"rosbag/NoEncryptor") != b"rosbag/NoEncryptor":
                    raise InputError("is encrypted; run `rosbag decrypt` on it", file)
                if (
                    operation == b"\x03"
                    and not 0 < int.from_bytes(header["index_pos"], "little") <= file.stat().st_size
                ):
                    self.damaged.add(file.name)
                stream.seek(size, 1)

    def _mcap(
        self,
        stream: BinaryIO,
        file: Path,
        wanted: Wanted,
        kinds: dict[int, str],
        topics: dict[int, Topic | None],
        nested: bool = False,
    ) -> Iterator[Message]:
        while (start := stream.read(9)) or not nested:
            operation, size = struct.unpack("<BQ", start)
            if operation == 0x05 and 22 <= size <= MAX_CHUNK:  # a message
                channel, _, time, _ = struct.unpack("<HIQQ", stream.read(22))
                if topic := topics.get(channel):
                    yield topic, time / 1e9, _read(stream, size - 22)
                else:
                    stream.seek(size - 22, 1)
            elif operation == 0x03:  # a schema
                record = BytesIO(_read(stream, size))
                (key,) = struct.unpack("<H", record.read(2))
                kinds[key] = _mcap_text(record)
            elif operation == 0x04:  # a channel
                record = BytesIO(_read(stream, size))
                key, schema = struct.unpack("<HH", record.read(4))
                name, encoding = _mcap_text(record), _mcap_text(record)
                topics[key] = self._note(name, kinds.get(schema, ""), encoding, wanted)
            elif operation == 0x06 and not nested:  # a chunk
                _, _, length, checksum = struct.unpack("<QQQI", stream.read(28))
                compression, (packed,) = _mcap_text(stream), struct.unpack("<Q", stream.read(8))
                data = stream.read(min(packed, MAX_CHUNK))
                content = _unpack(data, compression, file, length) if compression else data
                if len(data) < packed or (len(content) == length and checksum in (0, zlib.crc32(content))):
                    yield from self._chunk(self._mcap(BytesIO(content), file, wanted, kinds, topics, True), file)
                else:
                    self.damaged.add(file.name)
            elif operation == 0x0F:  # the end of the data
                return
            elif operation == 0 or size > 1 << 40:
                raise EOFError
            else:
                stream.seek(size, 1)

    def _chunk(self, messages: Iterator[Message], file: Path) -> Iterator[Message]:
        """Damage inside a chunk costs only the rest of that chunk."""
        try:
            yield from messages
        except _DAMAGE:
            self.damaged.add(file.name)

    def _sqlite(self, file: Path, wanted: Wanted) -> Iterator[Message]:
        with TemporaryDirectory() as folder:
            address = f"{file.resolve().as_uri()}?immutable=1"
            log = file.with_name(f"{file.name}-wal")
            if log.is_file() and log.stat().st_size:  # replaying the log changes the files, so it is done on copies
                shutil.copyfile(log, Path(folder, "bag-wal"))
                address = shutil.copyfile(file, Path(folder, "bag")).as_uri()
            with closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as database:
                # Without this, a file that is shorter than its header says is refused whole.
                database.execute("PRAGMA writable_schema = ON")
                rows = database.execute("SELECT id, name, type, serialization_format FROM topics").fetchall()
                topics = {
                    key: self._note(str(name), str(kind), str(encoding), wanted)
                    for key, name, kind, encoding in rows
                    if type(key) is int
                }
                keys = ",".join(str(key) for key, topic in topics.items() if topic)
                query = f"SELECT topic_id, timestamp, data FROM messages WHERE +topic_id IN ({keys}) ORDER BY id"
                for key, time, data in database.execute(query):
                    if (topic := topics.get(key)) and type(time) is int and type(data) is bytes:
                        yield topic, time / 1e9, data


def _part(file: Path) -> tuple[str, int]:
    """The name that the files of a split bag share, and this one's place among them."""
    match = re.fullmatch(r"(.*?)(_?\d{4}(-\d\d){5})?_(\d+)(\.[a-z]\w+)+", file.name)
    return (match[1], int(match[4])) if match else (file.name, 0)


def _read(stream: BinaryIO, size: int) -> bytes:
    if size > MAX_CHUNK or len(data := stream.read(size)) < size:
        raise EOFError
    return data


def _mcap_text(stream: BinaryIO) -> str:
    return _read(stream, int.from_bytes(_read(stream, 4), "little")).decode()


def _ros1_fields(header: bytes) -> dict[str, bytes]:
    fields, at = {}, 0
    while at < len(header):
        end = at + 4 + int.from_bytes(header[at : at + 4], "little")
        name, equals, value = header[at + 4 : end].partition(b"=")
        if not equals:
            raise EOFError
        fields[name.decode()], at = value, end
    return fields


def _unpack(data: bytes, compression: str, file: Path, stated_size: int = 0) -> bytes:
    """As much as can be decompressed. Damaged data gives one byte, which is no record and no message."""

    def pieces() -> Iterator[bytes]:
        decompressor: Any = _DECOMPRESSORS[compression]()
        yield decompressor.decompress(data, max_length=_PIECE)
        while not (decompressor.eof or decompressor.needs_input):
            yield decompressor.decompress(b"", max_length=_PIECE)

    try:
        if len(content := next(pieces())) < _PIECE:
            return content
        # A large one is measured before it is kept.
        if stated_size > MAX_CHUNK or any(size > MAX_CHUNK for size in accumulate(map(len, pieces()))):
            raise InputError(f"a compressed chunk expands past the limit of {MAX_CHUNK >> 20} MB", file)
        return b"".join(pieces())
    except (OSError, RuntimeError, zstd.ZstdError):
        return b"\0"


def _unpack_file(file: Path, target: Path) -> Path:
    with (
        file.open("rb") as raw,
        zstd.open(raw) as source,
        target.open("wb") as copy,
        suppress(EOFError, zstd.ZstdError),
    ):
        while block := source.read1(1 << 20):
            copy.write(block)
            check_expansion(copy.tell(), raw.tell(), file)
    return target
