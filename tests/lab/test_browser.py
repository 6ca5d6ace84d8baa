"""The viewer on what hwtrace records from each trace unit."""
import browsing
import suite
from suite import in_guest


class Browsing:
    @in_guest("""
        capture pipe hwtrace record -- sh -c "sh -c 'sleep 0.1; echo \\$\\$' | dd bs=64"
        """)
    def test_find_the_slowest_read_and_follow_its_wakeup(self):
        capture = self.job["pipe"]
        browsing.find_the_slowest_read(self.unit, capture.recording, int(capture.stdout))


class X86(Browsing, suite.Suite):
    arch = "x86"


class Arm64(Browsing, suite.Suite):
    arch = "arm64"
