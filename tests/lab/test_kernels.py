"""Other kernels, other mitigations, and recordings by stock perf."""
import lab
import suite
from suite import in_guest


class Hardened:
    """A later kernel, with page-table isolation and, on x86, retpolines and return thunks."""
    options = {"kernel": "6.12", "boot_args": lab.MITIGATED_BOOT}

    @in_guest("capture all hwtrace record -a -- sh -c 'known; odd'")
    def test_all(self):
        _, result = self.assert_true_to_life("all")
        self.assertGreaterEqual(result.count("syscall", "getpid"), 1000)

    @in_guest("capture edges hwtrace record -a --scope edges -- known")
    def test_edges(self):
        self.assert_known("edges", scope="edges")


class HardenedX86(Hardened, suite.Suite):
    arch = "x86"


class HardenedArm64(Hardened, suite.Suite):
    arch = "arm64"

    def test_an_older_perf_gets_the_trace_ids_that_this_kernel_chose(self):
        lines, _ = suite.perf_script(self.job["all"], "--itrace=i10000i", "-F", "cpu,event")
        self.assertEqual({line.split()[0] for line in lines if "instructions" in line},
                         {"[000]", "[001]"})


class PerfOnX86(suite.Suite):
    arch = "x86"

    @in_guest("capture thread perf-record -e intel_pt/cyc/ --per-thread -m,16M -- known")
    def test_buffers_for_each_thread(self):
        self.assert_known("thread", follows_tasks=True)


class PerfOnArm64(suite.Suite):
    arch = "arm64"

    @in_guest("capture shared perf-record -e cs_etm// -a -m 256,16M -- known")
    def test_a_shared_sink(self):
        self.assert_known("shared")

    def test_the_lab_agrees_with_opencsd(self):
        capture = self.job["shared"]
        flags, _ = suite.perf_script(capture, "--itrace=b", "-F", "cpu,flags")
        self.assertEqual(sum(line.split()[1:] == ["syscall"] for line in flags),
                         capture.truth.read_text().count("\tsyscall\t"))
