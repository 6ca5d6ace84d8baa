"""The check for real hardware passes on the emulated unit, and fails on a faulty one."""
import re

import lab
import suite
from suite import in_guest

MODES = ["all", "kernel", "user", "edges", "ring", "soft"]


class Hwcheck(suite.Suite):
    arch = "x86"
    options = {"files": {"bin/hwcheck": lab.machine.LAB / "hwcheck"}}

    @in_guest("capture good hwcheck 20 # Runs known and paces.")
    def test_every_mode_is_checked_and_measured(self):
        capture = self.job["good"]
        self.assertEqual(capture.status, 0, capture.stdout)
        self.assertEqual(re.findall(r"^(\w+) .* ok$", capture.stdout, re.M), MODES)
        self.assertEqual(re.findall(r"^(\w+) .*%\)", capture.stdout, re.M), MODES)

    @in_guest("paranoid 2; OVERFLOW=2000 capture faulty as-user hwcheck 1")
    def test_loss_fails_it(self):
        capture = self.job["faulty"]
        self.assertEqual(capture.status, 1, capture.stdout)
        self.assertRegex(capture.stdout, r"\nuser .* gaps \d+ \(WRONG.* FAILED")
        self.assertRegex(capture.stdout, r"\nkernel +not checked: it needs root")
