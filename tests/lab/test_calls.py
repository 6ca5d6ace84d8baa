"""Call stacks through every non-local jump, against what the programs' sources say."""
import functools
import os
import subprocess

import calls
import lab
import suite
import support
from suite import in_guest

SOURCES = lab.WORKLOADS.parent / "stacks"
ROUNDS = 20
TOOLS = {"x86": ("g++", "amd64"), "arm64": ("aarch64-linux-gnu-g++", "arm64")}


def build(arch):
    compiler, go_arch = TOOLS[arch]
    folder = support.BUILD / f"lab-stacks-{arch}"
    folder.mkdir(exist_ok=True)
    subprocess.run([compiler, "-O2", "-static", "-o", folder / "throws", SOURCES / "throws.cc"],
                   check=True)
    subprocess.run(["go", "build", "-o", folder / "goroutines", SOURCES / "goroutines.go"],
                   check=True, env={**os.environ, "GOARCH": go_arch, "CGO_ENABLED": "0",
                                    "GOCACHE": str(folder / "cache"), "GO111MODULE": "off"})
    plugin = [SOURCES / "plugin.c", "-O2", "-shared", "-fPIC"]
    return {"files": {f"/bin/{name}": folder / name for name in ("throws", "goroutines")},
            "programs": {"jumps": [SOURCES / "jumps.c", "-O2", "-Wl,-z,lazy"],
                         "first.so": [*plugin, "-DPROBE=in_first_library"],
                         "second.so": [*plugin, "-DPROBE=in_second_library"],
                         "sampled": [SOURCES / "sampled.c", "-O2", "-fomit-frame-pointer"]}}


@functools.cache
def calls_in(recording, *options):
    return calls.with_stacks(support.decode("--calls", recording, *options))


class Stacks:
    @classmethod
    def setUpClass(cls):
        cls.options = build(cls.arch)
        super().setUpClass()

    def assert_stacks(self, capture, expected, root="main", steady=True):
        """`expected` counts whole stacks. If `steady`, each must also stay at one depth."""
        found = calls_in(self.job[capture].recording)
        for probe in {stack.rpartition(";")[2] for stack in expected}:
            wanted = {stack: count for stack, count in expected.items()
                      if stack.endswith(f";{probe}")}
            with self.subTest(capture=capture, probe=probe):
                self.assertEqual(dict(calls.stacks_of(found, probe, root)), wanted)
                depths = calls.depths_of(found, probe)
                if steady:
                    self.assertEqual(len(depths), len(wanted))
                else:
                    self.assertLessEqual(max(depths) - min(depths), 3)

    def assert_jumps(self, expected, root="main"):
        for capture in "all", "user":
            self.assert_stacks(capture, expected, root)

    @in_guest("""
        capture all hwtrace record -a -- /bin/jumps
        capture user hwtrace record --scope user -- /bin/jumps""")
    def test_longjmp(self):
        self.assert_jumps({"main;dive;after_longjmp": ROUNDS})

    def test_signals(self):
        self.assert_jumps({"main;signals;after_signal": ROUNDS,
                           "main;signals;after_siglongjmp": ROUNDS})
        self.assert_jumps({"on_signal;in_handler": ROUNDS}, root="on_signal")
        (stack, count), = calls.stacks_of(calls_in(self.job["all"].recording),
                                          "in_nested_handler", "main").items()
        self.assertRegex(stack, "^main;signals;raise;.*on_signal;raise;.*on_signal;in_nested")
        self.assertEqual(count, ROUNDS)

    def test_tail_calls(self):
        self.assert_jumps({"main;after_tail_calls": ROUNDS, "main;odd": 50 * ROUNDS})

    def test_plt_stubs_and_callbacks(self):
        self.assert_jumps({"main;through_the_plt;getppid": ROUNDS,
                           "main;through_the_plt;bsearch;compare;in_callback": ROUNDS})

    def test_libraries_that_share_an_address(self):
        self.assert_jumps({"main;plug_in;entry;in_first_library": 2,
                           "main;plug_in;entry;in_second_library": 2})

    def test_swapcontext(self):
        self.assert_jumps({"main;coroutines;after_coroutines": ROUNDS,
                           "shallow;in_shallow_coroutine": 2 * ROUNDS,
                           "deep;deep_step;in_deep_coroutine": ROUNDS - 1})

    def test_fork_exec_threads_and_migration(self):
        self.assert_jumps({"main;spawn;in_child": 2, "main;after_exec": 2,
                           "main;migrate;after_migration": ROUNDS})
        self.assert_jumps({"thread_main;in_thread": 2}, root="thread_main")

    def test_jitdump(self):
        self.assert_jumps({"main;jit;jitted": ROUNDS})

    def test_no_code_is_missing(self):
        for capture in "all", "user":
            self.assertEqual(calls.holes(calls_in(self.job[capture].recording)), set())

    def test_the_reference_engine_agrees(self):
        def shape(*options):
            return [(call["tid"], call["depth"], call["name"])
                    for call in sorted(calls_in(self.job["all"].recording, *options),
                                       key=lambda call: call["tid"]) if call["tid"] > 0]
        self.assertTrue(shape() == shape("--engine", "reference"))

    @in_guest("capture throws hwtrace record --scope user -- throws")
    def test_exceptions(self):
        self.assert_stacks("throws", {
            "main;probes::in_catch()": ROUNDS,
            "main;pass_on();probes::before_rethrow()": ROUNDS,
            **{f"main;pass_on();{'descend(int);' * depth}probes::in_cleanup(int)": ROUNDS
               for depth in (1, 2, 3)}})

    @in_guest("capture go hwtrace record --scope user -- goroutines")
    def test_goroutines(self):
        # A switch at the very end of a piece picks its stack late, and depth is off until the next.
        self.assert_stacks("go", {"main.main;main.inPinger": ROUNDS,
                                  "main.main;main.afterPanic": ROUNDS,
                                  f"main.main;{'main.grow;' * 51}main.atBottom": ROUNDS},
                           root="main.main", steady=False)
        self.assert_stacks("go", {"main.ponger;main.answer;main.inPonger": ROUNDS},
                           root="main.ponger", steady=False)

    @in_guest("capture sampled hwtrace record --source soft --sample 1000 -- sampled")
    def test_samples_without_frame_pointers(self):
        folded = support.run("decode", self.job["sampled"].recording, "--format", "folded").stdout
        stacks = [line.rpartition(" ") for line in folded.splitlines() if ";inner" in line]
        self.assertGreater(sum(int(weight) for _, _, weight in stacks), 20)
        for stack, _, _ in stacks:
            self.assertRegex(stack, r"^sampled[^;]*;_start;.*;main;outer;middle;inner\b")


class StacksOnX86(Stacks, suite.Suite):
    arch = "x86"

    @in_guest("""
        toggle='for on in 1 0; do echo $on >/proc/sys/kernel/sched_schedstats; sleep 0.01; done'
        capture pokes hwtrace record -a -- sh -c "$toggle"
        """)
    def test_text_pokes(self):
        found = calls_in(self.job["pokes"].recording)
        self.assertEqual(calls.holes(found), set())
        self.assertTrue(calls.stacks_of(found, "__update_stats_wait_start"))


class StacksOnArm64(Stacks, suite.Suite):
    arch = "arm64"
