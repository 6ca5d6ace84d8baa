"""A user with no rights at all records through `hwtrace helper`."""
import suite
from suite import in_guest


def with_helper(options, commands):
    return in_guest(f"""
        hwtrace helper --user user {options} /tmp/socket 2>/dev/null &
        helper=$!
        while [ ! -S /tmp/socket ]; do sleep 0.02; done
        record="hwtrace record --helper /tmp/socket"
        {commands}
        kill $helper; wait""")


class Helper(suite.Suite):
    arch = "x86"

    @with_helper("", """
        capture command as-user $record -- known
        capture soft as-user $record --source soft -- known
        capture not-cpus as-user $record -a -- true
        capture not-init as-user $record -p 1 -- true
        capture not-root $record -- true""")
    def test_by_default_it_serves_one_users_commands(self):
        self.assert_known("command", follows_tasks=True)
        self.assertEqual(suite.system_calls(self.timeline("soft"), "known"),
                         suite.system_calls(self.timeline("command"), "known"))
        self.assertIn("local_timer", {span["name"] for span in self.timeline("soft")["spans"]})
        self.assert_refused("not-cpus", "does not serve whole CPUs")
        self.assert_refused("not-init", "does not serve that process")
        self.assert_refused("not-root", "does not serve user 0")

    @with_helper("-a", "capture machine as-user $record -a -- known")
    def test_the_whole_machine(self):
        self.assertTrue(self.assert_known("machine")["wakeups"])

    @with_helper("-C 0", """
        capture cpu as-user $record -C 0 -- known
        capture not-other as-user $record -C 1 -- true""")
    def test_one_cpu(self):
        self.assert_known("cpu")
        self.assert_refused("not-other", "does not serve that CPU")

    @in_guest("""
        mkfifo -m 666 /tmp/go
        sh -c 'read pid </tmp/go; exec known' &
        target=$!
        hwtrace helper --user 1000 -p $target /tmp/socket 2>/dev/null &
        while [ ! -S /tmp/socket ]; do sleep 0.02; done
        capture not-own as-user hwtrace record --helper /tmp/socket -- true
        capture process as-user hwtrace record --helper /tmp/socket -p $target --ready /tmp/go
        kill $target; wait""")
    def test_a_process_of_another_user(self):
        self.assert_known("process", follows_tasks=True)
        self.assert_refused("not-own", "does not serve that process")

    @with_helper("", """
        capture inside as-user unshare -Urpf --mount-proc $record -- known""")
    def test_a_recorder_in_a_container(self):
        calls = suite.system_calls(self.timeline("inside"), "known")
        self.assertEqual(calls, suite.system_calls(self.timeline("command"), "known"))
        self.assertLess(max(thread["tid"] for thread in self.timeline("inside")["threads"]), 10)

    @with_helper("--scope user", "capture user as-user $record -- known")
    def test_user_scope(self):
        timeline = self.assert_known("user", scope="user", follows_tasks=True)
        self.assertEqual(timeline["meta"]["scope"], "user")
        self.assertFalse((self.job["user"].recording / "kcore_dir").exists())
