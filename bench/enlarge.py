"""Makes large recordings out of the lab's captures."""
import struct
from pathlib import Path
from typing import Iterable, Iterator

import measure

AUX, FIRST_TOOL_RECORD, AUXTRACE_INFO, AUXTRACE, TIME_CONV = 11, 64, 70, 71, 79
PERIOD_TICKS = 10**9
# Every kernel record of the x86 capture ends with its time, its CPU and its event.
TIME_FROM_END = 24
COPIES, CPUS = 10, 2


def records_of(data: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """The type, the bytes and the payload of each record of a perf.data file."""
    at, size = struct.unpack_from("<QQ", data, 40)
    end = at + size
    while at < end:
        kind, _, size = struct.unpack_from("<IHH", data, at)
        payload = struct.unpack_from("<Q", data, at + 8)[0] if kind == AUXTRACE else 0
        yield kind, data[at:at + size], data[at + size:at + size + payload]
        at += size + payload


def delayed(stream: bytes, ticks: int) -> bytes:
    """The lab's stream, later by `ticks`. Each of its TSC packets has a TMA behind it."""
    result = bytearray(stream)
    at = 8
    while (at := stream.find(b"\x02\x73", at + 1)) >= 0:
        if stream[at - 8] == 0x19 and stream[at + 7:at + 9] == b"\x02\x03":
            time = int.from_bytes(stream[at - 7:at], "little") + ticks
            result[at - 7:at] = time.to_bytes(7, "little")
    return bytes(result)


def later(kind: int, head: bytes, ns: int) -> bytes:
    """A record of the kernel's, `ns` later. What perf made up has no time, and comes only once."""
    if kind == AUX or kind >= FIRST_TOOL_RECORD:
        return b"" if kind == AUX or ns else head
    at = len(head) - TIME_FROM_END
    time, = struct.unpack_from("<Q", head, at)
    return head[:at] + struct.pack("<Q", time + ns) + head[at + 8:] if time or not ns else b""


def copies_of(kind: int, record: bytes) -> bytes:
    """A record, and what says the same of each further pair of CPUs."""
    copies = [bytearray(record) for _ in range(COPIES)]
    if kind == AUXTRACE_INFO:
        head, size = copies[0][:40], (len(record) - 40) // CPUS
        units = [copy[40 + size * i:40 + size * (i + 1)] for copy in copies for i in range(CPUS)]
        for cpu, unit in enumerate(units):
            struct.pack_into("<Q", unit, 8, cpu)
        struct.pack_into("<H", head, 6, 40 + size * len(units))
        struct.pack_into("<I", head, 24, len(units))
        return bytes(head) + b"".join(units)
    if kind not in (AUX, AUXTRACE):
        return record
    field = len(record) - 16 if kind == AUX else 40
    for number, copy in enumerate(copies):
        struct.pack_into("<I", copy, field, record[field] + CPUS * number)
    return b"".join(copies)


def streams_of(data: bytes) -> dict[int, bytes]:
    """Each CPU's trace."""
    streams: dict[int, bytes] = {}
    for kind, head, payload in records_of(data):
        if kind == AUXTRACE:
            cpu, = struct.unpack_from("<i", head, 40)
            streams[cpu] = streams.get(cpu, b"") + payload
    return streams


def lap_of(stream: bytes, cpu: int, count: int) -> bytes:
    """The record of a stream's repetition number `count`."""
    return struct.pack("<IHHQQQIiiI", AUXTRACE, 0, 48, len(stream), count * len(stream), 0, cpu,
                       -1, cpu, 0) + delayed(stream, count * PERIOD_TICKS)


def saved(name: str, capture: Path, records: Iterable[bytes]) -> Path:
    """A recording with the header and the kernel of `capture`. One that exists is kept."""
    folder = measure.SCRATCH / name
    if (folder / "kcore_dir").exists():
        return folder
    data = (capture / "perf.data/data").read_bytes()
    start, = struct.unpack_from("<Q", data, 40)
    folder.mkdir(exist_ok=True)
    with open(folder / "data", "wb") as out:
        out.write(data[:start])
        out.writelines(records)
        length = out.tell() - start
        out.seek(48)
        out.write(struct.pack("<Q", length) + bytes(48))
    (folder / "kcore_dir").symlink_to(capture / "perf.data/kcore_dir")
    return folder


def one_long_stream(capture: Path, size: int) -> Path:
    """CPU 0 of an x86 capture, over and over, each time a second later."""
    def records() -> Iterator[bytes]:
        data = (capture / "perf.data/data").read_bytes()
        stream = streams_of(data)[0]
        yield next(head for kind, head, _ in records_of(data) if kind == AUXTRACE_INFO)
        yield from (lap_of(stream, 0, count) for count in range(size // len(stream) + 1))
    return saved("pt-long", capture, records())


def repeated(capture: Path, times: int) -> Path:
    """The whole of an x86 capture, processes and all, over and over."""
    def records() -> Iterator[bytes]:
        data = (capture / "perf.data/data").read_bytes()
        streams = streams_of(data)
        others = [(kind, head) for kind, head, _ in records_of(data) if kind != AUXTRACE]
        shift, mult = next(struct.unpack_from("<QQ", head, 8)
                           for kind, head in others if kind == TIME_CONV)
        for count in range(times):
            ns = count * PERIOD_TICKS * mult >> shift
            yield from (later(kind, head, ns) for kind, head in others)
            yield from (lap_of(stream, cpu, count) for cpu, stream in streams.items())
    return saved(f"calls-times-{times}", capture, records())


def on_more_cpus(capture: Path) -> Path:
    """An arm64 capture, as if COPIES times as many CPUs had run the same."""
    records = records_of((capture / "perf.data/data").read_bytes())
    return saved("etm-large", capture,
                 (copies_of(kind, head + payload) for kind, head, payload in records))
