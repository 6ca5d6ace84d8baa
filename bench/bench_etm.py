"""CoreSight decoding, on the lab's `mixed` capture, against perf and OpenCSD."""
import json
import os
import shutil
import signal
import statistics
import subprocess
import time
import unittest
import urllib.request
from pathlib import Path

import measure
from enlarge import on_more_cpus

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
    folder = on_more_cpus(capture)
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
