"""Calls: the cost of a window, and memory. bench_pt.py and bench_etm.py compare speed with perf."""
import struct
import subprocess
from pathlib import Path

import measure
from bench_pt import AUXTRACE, MIB, delayed, records_of

AUX, TIME_CONV, FIRST_TOOL_RECORD = 11, 79, 64
PERIOD_TICKS = 10**9
# Every kernel record of the capture ends with its time, its CPU and its event.
TIME_FROM_END = 24


def later(kind: int, head: bytes, ns: int) -> bytes:
    """A record of the kernel's, `ns` later. What perf made up has no time, and comes only once."""
    if kind == AUX or kind >= FIRST_TOOL_RECORD:
        return b"" if kind == AUX or ns else head
    at = len(head) - TIME_FROM_END
    time, = struct.unpack_from("<Q", head, at)
    return head[:at] + struct.pack("<Q", time + ns) + head[at + 8:] if time or not ns else b""


def repeated(capture: Path, times: int) -> Path:
    """The whole of an x86 capture, processes and all, over and over."""
    folder = measure.SCRATCH / f"calls-times-{times}"
    if (folder / "kcore_dir").exists():
        return folder
    data = (capture / "perf.data/data").read_bytes()
    records = list(records_of(data))
    shift, mult = next(struct.unpack_from("<QQ", head, 8)
                       for kind, head, _ in records if kind == TIME_CONV)
    streams: dict[int, bytes] = {}
    for kind, head, payload in records:
        if kind == AUXTRACE:
            cpu, = struct.unpack_from("<i", head, 40)
            streams[cpu] = streams.get(cpu, b"") + payload
    start, = struct.unpack_from("<Q", data, 40)
    folder.mkdir(exist_ok=True)
    with open(folder / "data", "wb") as out:
        out.write(data[:start])
        for count in range(times):
            ticks = count * PERIOD_TICKS
            out.writelines(later(kind, head, ticks * mult >> shift)
                           for kind, head, _ in records if kind != AUXTRACE)
            for cpu, stream in streams.items():
                out.write(struct.pack("<IHHQQQIiiI", AUXTRACE, 0, 48, len(stream),
                                      count * len(stream), 0, cpu, -1, cpu, 0))
                out.write(delayed(stream, ticks))
        length = out.tell() - start
        out.seek(48)
        out.write(struct.pack("<Q", length) + bytes(48))
    (folder / "kcore_dir").symlink_to(capture / "perf.data/kcore_dir")
    return folder


def show_windows(what: str, recording: Path, symfs: Path) -> None:
    lines = subprocess.run([measure.SCRATCH / "calls_windows", recording, symfs], check=True,
                           capture_output=True, text=True).stdout.splitlines()
    windows = sorted((float(ms), int(calls)) for ms, calls in map(str.split, lines))
    measure.show(f"calls of 1 ms of {what}, the slowest of {len(windows)} from cold",
                 windows[-1][0], "ms", at_most=100,
                 detail=f"median {windows[len(windows) // 2][0]:.1f} ms; up to "
                        f"{max(calls for _, calls in windows):,} calls")


def windows() -> None:
    for arch in "arm64", "x86":
        capture = measure.lab_capture(arch, "mixed")
        show_windows(f"{arch} mixed", capture / "perf.data", capture / "symfs")
    show_windows("ten times x86 mixed", repeated(capture, 10), capture / "symfs")


def memory() -> None:
    """What growth there is comes from the code that is met, not from the calls."""
    capture = measure.lab_capture("x86", "mixed")
    decode: measure.Command = [measure.HWTRACE, "decode", "--calls", "-j1", capture / "perf.data",
                               f"--symfs={capture}/symfs"]
    few = measure.peak_anonymous_bytes([*decode, "--time=0,40ms"])
    many = measure.peak_anonymous_bytes(decode)
    measure.show("memory to stream all calls of x86 mixed, beyond that for its first 40 ms",
                 (many - few) / MIB, "MiB", at_most=8,
                 detail=f"{many / MIB:.1f} and {few / MIB:.1f} MiB")


if __name__ == "__main__":
    measure.main(windows, memory)
