"""What every command has in common: help, exit status, and outputs that are whole or absent."""
import os
import re
import resource
import signal
import subprocess

import support
from timelines import Timeline


class Usage(support.TestCase):
    def setUp(self):
        super().setUp()
        timeline = Timeline(worker=5)
        for op in range(20000):
            timeline.span(0, 10, 5, "syscall", "read", op=op)
        self.path = timeline.save(self.folder / "in.json")

    def test_every_command_has_help_with_examples(self):
        commands = re.findall(r"^  (\w+) {2,}\w", support.run("--help").stdout, re.M)
        self.assertLessEqual({"record", "decode", "render", "report", "doctor"}, set(commands))
        for command in commands:
            text = support.run(command, "--help").stdout
            self.assertRegex(text, rf"(?s)^Usage: hwtrace {command} .*Examples:.*hwtrace {command}")
        self.assertRegex(support.run("--version").stdout, r"^hwtrace \d+\.\d+\.\d+\n$")

    def test_wrong_usage_exits_with_2_and_names_the_fault(self):
        for args, cause in (
                (["frobnicate"], "unknown command"), (["decode", "--bogus"], "--bogus"),
                (["decode", "-j"], "needs a value"), (["decode", "-j0"], "whole number"),
                (["decode", "--time", "2ms,1ms"], "does not end after"),
                (["decode", self.path, "--time", "1,2"], "needs a unit"),
                (["decode", "-C", "x"], "list of CPUs"), (["decode", "a", "b"], "only one INPUT"),
                (["decode", "--engine", "fast"], "auto|tuned|reference"),
                (["decode", "--format", "pdf"], "not one of"), (["render", self.path], "-o FILE"),
                (["decode", self.path, "-o", self.path], "is the input"),
                (["report", self.path, "-o", self.path], "is the input")):
            with self.subTest(args):
                done = support.run(*args, status=2)
                self.assertIn(cause, done.stderr)
                self.assertEqual(done.stdout, "")

    def test_a_missing_input_points_at_record(self):
        done = support.run("report", status=1, cwd=self.folder)
        self.assertRegex(done.stderr, "hwtrace.data: No such file.*hwtrace record")

    def test_a_failed_write_keeps_the_earlier_file(self):
        def limit_file_size():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

        out = self.folder / "out.json"
        out.write_text("earlier")
        done = support.run("decode", self.path, "-o", out, status=1, preexec_fn=limit_file_size)
        self.assertIn("cannot write", done.stderr)
        support.run("decode", self.folder / "absent", "-o", out, status=1)
        self.assertEqual(out.read_text(), "earlier")
        self.assertEqual(sorted(os.listdir(self.folder)), ["in.json", "out.json"])

    def test_a_full_disk_is_an_error(self):
        for command in "decode", "report", "explain":
            with open("/dev/full", "w") as full:
                done = support.run(command, self.path, status=1, capture_output=False, stdout=full,
                                   stderr=subprocess.PIPE)
            self.assertIn("No space left", done.stderr)

    def test_a_closed_pipe_is_quiet(self):
        for restore_signals in True, False:
            with subprocess.Popen([support.HWTRACE, "decode", self.path], stdout=subprocess.PIPE,
                                  stderr=subprocess.PIPE, restore_signals=restore_signals) as child:
                child.stdout.read(10)
                child.stdout.close()
                self.assertEqual(child.stderr.read(), b"")

    def test_a_fifo_inside_a_recording_does_not_block(self):
        os.mkfifo(self.folder / "data")
        done = support.run("decode", self.folder, status=1, timeout=60)
        self.assertIn("not a regular file", done.stderr)
