"""Runs the browser tests of tests/viewer/, each on inputs that are made here."""
import json
import os
import shutil
import subprocess
import unittest

import support
import viewer_inputs

SCRIPTS = support.ROOT / "tests" / "viewer"
FTRACE = """\
# tracer: nop
 reader-10 [000] .... 1.000000: sys_read(fd: 3, buf: 0, count: 1)
 reader-10 [000] .... 1.000010: sched_switch: prev_comm=reader prev_pid=10 prev_prio=120 \
prev_state=S ==> next_comm=swapper/0 next_pid=0 next_prio=120
 writer-11 [001] .... 1.000400: sys_write(fd: 4, buf: 0, count: 1)
 writer-11 [001] .... 1.000410: sched_waking: comm=reader pid=10 prio=120 target_cpu=000
 writer-11 [001] .... 1.000420: sys_write -> 0x1
 <idle>-0 [000] .... 1.000430: sched_switch: prev_comm=swapper/0 prev_pid=0 prev_prio=120 \
prev_state=R ==> next_comm=reader next_pid=10 next_prio=120
 reader-10 [000] .... 1.000440: sys_read -> 0x1
 reader-10 [000] .... 1.002000: sys_read(fd: 3, buf: 0, count: 1)
 reader-10 [000] .... 1.002005: sys_read -> 0x0
"""
unless_sanitized = unittest.skipIf(support.SANITIZED, "it runs no C that other tests do not")


class NodeTest(support.TestCase):
    def setUp(self):
        super().setUp()
        if not shutil.which("node"):
            raise unittest.SkipTest("Node.js is not installed")

    def run_script(self, name, **given):
        environment = {**os.environ, "HWTRACE_BUILD": str(support.BUILD),
                       "XDG_CACHE_HOME": str(self.folder),
                       "HWTRACE_GIVEN": json.dumps({"folder": self.folder, **given}, default=str)}
        done = subprocess.run(["node", SCRIPTS / name], env=environment, text=True, timeout=600,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.assertEqual(done.returncode, 0, done.stdout)
        self.assertRegex(done.stdout, r"pass [1-9]")


class Model(NodeTest):
    def test_times_and_queries(self):
        self.run_script("model.test.js")


class BrowserTest(NodeTest):
    def setUp(self):
        super().setUp()
        if not (shutil.which("chromium") or shutil.which("chromium-browser")):
            raise unittest.SkipTest("Chromium is not installed")
        if not (support.ROOT / "node_modules" / "playwright-core").exists():
            raise unittest.SkipTest("playwright-core is not installed; run 'make node-modules'")

    def save(self, **timelines):
        return {name: timeline.save(self.folder / f"{name}.json")
                for name, timeline in timelines.items()}


class Features(BrowserTest):
    @unless_sanitized
    def test_moving_about(self):
        self.run_script("moving.test.js", **self.save(
            story=viewer_inputs.story(), needle=viewer_inputs.needle(),
            crowd=viewer_inputs.crowd(), ticks=viewer_inputs.story("ticks"),
            order=viewer_inputs.story("order")))

    def test_asking_questions_offline_and_served(self):
        self.run_script("asking.test.js", **self.save(
            story=viewer_inputs.story(), calls=viewer_inputs.with_calls(),
            needle=viewer_inputs.needle()))

    def test_calls_from_a_branch_trace(self):
        capture = support.lab_capture("x86", "known")
        arguments = [capture / "perf.data", "--symfs", capture / "symfs"]
        getpids = [op for op in support.operations(support.decode(*arguments))
                   if op["name"] == "getpid" and len(op["pieces"]) == 1]
        op = getpids[500]
        around = support.decode(*arguments, "--calls", "--time",
                                f"{op['ts'] - 2000}ns,{op['end'] + 2000}ns")
        [span] = [span for span in around["spans"] if span.get("op") == op["op"]]
        self.run_script("calls.test.js", arguments=arguments, op={**op, **span})


@unless_sanitized
class FindTheSlowestRead(BrowserTest):
    def do_task(self, source, *arguments, name="read"):
        timeline = support.decode(*arguments)
        self.assertEqual(timeline["meta"]["source"], source)
        read = max((op for op in support.operations(timeline)
                    if op["name"] == name and not op.get("cut")),
                   key=lambda op: op["end"] - op["ts"])
        wakers = [wakeup["tid"] for wakeup in timeline["wakeups"]
                  if wakeup["target"] == read["tid"] and read["ts"] <= wakeup["ts"] <= read["end"]]
        self.run_script("task.test.js", arguments=arguments, read=read, wakers=wakers)
        return wakers

    def record(self, source):
        recording = self.folder / "hwtrace.data"
        done = support.run("record", "--source", source, "-o", recording, "--", "sh", "-c",
                           "(sleep 0.3; echo late) | cat", status=None)
        if done.returncode == 125 or support.decode(recording)["meta"].get("wakers") == "unknown":
            raise unittest.SkipTest(f"this user cannot record wake-ups with --source {source}")
        return recording

    def test_in_kernel_events(self):
        self.assertTrue(self.do_task("soft", self.record("soft")))

    def test_in_bpf_records(self):
        self.assertTrue(self.do_task("bpf", self.record("bpf")))

    def test_in_intel_pt(self):
        self.do_task("pt", support.lab_capture("x86", "known") / "perf.data")

    def test_in_coresight(self):
        # This build of the workload reads its pipes with readv.
        self.do_task("etm", support.lab_capture("arm64", "known") / "perf.data", name="readv")

    def test_in_imported_text(self):
        (self.folder / "trace.txt").write_text(FTRACE)
        self.assertEqual(self.do_task("import", self.folder / "trace.txt"), [11])
