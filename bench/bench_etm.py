"""CoreSight decoding, on the lab's `mixed` capture, against perf and OpenCSD."""
import shutil
import unittest

import measure


def against_peers() -> None:
    capture = measure.lab_capture("arm64", "mixed")
    megabytes = (capture / "perf.data/data").stat().st_size / 1e6
    report: measure.Command = [measure.HWTRACE, "report", "-j1", "perf.data"]
    boundaries = measure.cost_of(report, cwd=capture).cpu_s
    calls = measure.cost_of([*report, "--calls", "--symfs", "symfs"], cwd=capture).cpu_s
    packets = measure.cost_of([measure.support.BUILD / "bench/etm_packets", "perf.data/data"],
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


if __name__ == "__main__":
    measure.main(against_peers)
