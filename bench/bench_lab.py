"""What recording costs in the emulated lab, in trace bytes and guest instructions.

These are counts, which the host's speed does not change. They say nothing of time on silicon.
"""
import functools
import os
import subprocess
import sys
import unittest

import measure

sys.path.append(str(measure.support.ROOT / "tests" / "lab"))
import lab  # noqa: E402
import truth  # noqa: E402

SCRIPT = """
printf '#!/bin/sh\\nexec mixed >/dev/null' >/bin/work; chmod +x /bin/work
mixed prepare; work
capture bare work
capture all hwtrace-static record -a --buffer-size {size} -- work
capture edges hwtrace-static record -a --buffer-size {size} --scope edges -- work
capture perf perf record --kcore -e {event} -a -m,{size} -o perf.data -- work
"""
SETTINGS = {"x86": {"event": "intel_pt/cyc/", "size": "8M"},
            "arm64": {"event": "cs_etm//", "size": "64M"}}


@functools.cache
def job_for(arch: str) -> lab.Job:
    # Make's dependency files name objects by the path that it was given, which is usually relative.
    build = os.path.relpath(measure.support.BUILD, measure.support.ROOT)
    if subprocess.call(["make", "-s", "lab", f"BUILD={build}"], cwd=measure.support.ROOT):
        raise unittest.SkipTest("'make lab' fails")
    return lab.run(arch, SCRIPT.format(**SETTINGS[arch]), "bench", timeout=1800)


def edges_against_all() -> None:
    for arch in lab.ARCHES:
        job = job_for(arch)
        full, sparse = (job[name].counts["trace_bytes"] for name in ("all", "edges"))
        measure.show(f"{arch} mixed: trace bytes of all / edges", full / sparse, "x", at_least=20,
                     detail=f"{full:,} and {sparse:,}")
        result = truth.compare(measure.support.decode(job["edges"].recording), job["edges"].truth,
                               scope="edges")
        measure.show(f"{arch} mixed: farthest boundary of edges from the truth",
                     max(result.worst_start, result.worst_end), "ns", at_most=100,
                     detail=f"{len(result.matched):,} entries")
        measure.show(f"{arch} mixed: differences of edges from the truth", len(result.problems),
                     "entries", at_most=0, detail="; ".join(result.problems[:2]))


def recorder_against_perf() -> None:
    for arch in lab.ARCHES:
        job = job_for(arch)
        bare, ours, perfs = (job[name].counts["instructions"] for name in ("bare", "all", "perf"))
        measure.show(f"{arch} mixed: guest instructions added by hwtrace / by perf record",
                     (ours - bare) / (perfs - bare), "x", at_most=1,
                     detail=f"{ours - bare:,} and {perfs - bare:,}, on top of {bare:,}")


if __name__ == "__main__":
    measure.main(edges_against_all, recorder_against_perf)
