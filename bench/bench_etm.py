"""CoreSight decoding, on the lab's `mixed` capture, against perf and OpenCSD."""
import json
import os
import shutil
import signal
import statistics
import struct
import subprocess
import time
import unittest
import urllib.request
from pathlib import Path

import measure

AUX, AUXTRACE_INFO, AUXTRACE = 11, 70, 71
COPIES, CPUS = 10, 2
ROW_FIELDS = 7


def against_peers() -> None:
    capture = measure.lab_capture("arm64", "mixed")
    megabytes = (capture / "perf.data/data").stat().st_size / 1e6
    report: measure.Command = [measure.HWTRACE, "report", "-j1", "perf.data"]
    boundaries = measure.cost_of(report, cwd=capture).cpu_s
    calls = measure.cost_of([*report, "--calls", "--symfs", "symfs"], cwd=capture).cpu_s
    packets = measure.cost_of([measure.SCRATCH / "etm_packets", "perf.data/data"],
                              runs=3, cwd=capture).cpu_s
    measure.show("arm64 report -j1", megabytes / boundaries, "MB/s")
    measure.show("arm64 report --calls -j1", megabytes / calls, "MB/s")
    measure.show("arm64 report against OpenCSD's packet pass", packets / boundaries, "times",
                 at_least=3, detail=f"{boundaries:.3f} s and {packets:.2f} s of CPU")
    if not shutil.which("perf"):
        raise unittest.SkipTest("perf is not installed")
    perf = measure.cost_of(["perf", "script", "-f", "-i", "perf.data", "--symfs", "symfs",
                            "--itrace=i100000000i", "-F", "ip"], runs=1, cwd=capture).cpu_s
    measure.show("arm64 report against perf", perf / boundaries, "times", at_least=60,
                 detail=f"{boundaries:.3f} s and {perf:.1f} s of CPU")
    measure.show("arm64 report --calls against perf", perf / calls, "times", at_least=12,
                 detail=f"{calls:.3f} s and {perf:.1f} s of CPU")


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


def enlarged(capture: Path) -> Path:
    """The recording as if COPIES times as many CPUs had run the same."""
    folder = measure.SCRATCH / "etm-large"
    folder.mkdir(exist_ok=True)
    if not (folder / "kcore_dir").exists():
        (folder / "kcore_dir").symlink_to(capture / "perf.data/kcore_dir")
    data = (capture / "perf.data/data").read_bytes()
    begin, size = struct.unpack_from("<QQ", data, 40)
    with open(folder / "data", "wb") as large:
        at = large.write(data[:begin])
        while at < begin + size:
            kind, _, length = struct.unpack_from("<IHH", data, at)
            length += struct.unpack_from("<Q", data, at + 8)[0] if kind == AUXTRACE else 0
            large.write(copies_of(kind, data[at:at + length]))
            at += length
        total = large.tell() - begin
        large.seek(48)
        large.write(struct.pack("<Q", total) + bytes(48))
    return folder


def window_times(folder: Path, symfs: Path) -> tuple[list[float], int]:
    """How long `hwtrace view` takes over each of several windows, and how many rows it gives."""
    times, rows = [], 0
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen([measure.HWTRACE, "view", folder, "--symfs", symfs, "--no-open"],
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True,
                          env={**os.environ, "XDG_CACHE_HOME": str(folder)}) as server:
        try:
            url = (server.stdout.readline().strip() if server.stdout else "")
            for start in range(100_000_000, 3_000_000_000, 200_000_000):
                began = time.monotonic()
                with direct.open(url.replace("/?", f"/api/calls?from={start}&to={start + 10**6}"
                                                   "&grain=1000&")) as answer:
                    body = answer.read()
                times.append(time.monotonic() - began)
                rows += len(json.loads(body)["rows"]) // ROW_FIELDS
        finally:
            server.send_signal(signal.SIGINT)
    return times, rows


def at_scale() -> None:
    capture = measure.lab_capture("arm64", "mixed")
    folder = enlarged(capture)
    report: measure.Command = [measure.HWTRACE, "report", folder, "--symfs", capture / "symfs"]
    one, two = (measure.cost_of([*report, f"-j{jobs}"], runs=3) for jobs in (1, 2))
    measure.show("arm64 report on ten times mixed, two threads against one",
                 one.wall_s / two.wall_s, "times", detail=f"{one.wall_s:.2f} s on one")
    measure.show("its anonymous memory", measure.peak_anonymous_bytes(report) / 2**20, "MiB")
    times, calls = window_times(folder, capture / "symfs")
    measure.show("its slowest 1 ms of calls, on all 20 CPUs", max(times) * 1e3, "ms", at_most=100,
                 detail=f"median {statistics.median(times) * 1e3:.0f} ms, {calls} rows in all")
    shutil.rmtree(folder)


if __name__ == "__main__":
    measure.main(against_peers, at_scale)
