#include "cli/write.h"

static int run(void *settings, char **operands, struct error *err)
{
	return write_timeline(settings, operands, "json", err);
}

const struct command cmd_decode = {
	.name = "decode",
	.summary = "Write a trace as JSON, or for another tool",
	.operands = "[INPUT]",
	.description =
		"Decodes INPUT and writes its timeline, as JSON on standard output unless -o or\n"
		"--format says otherwise. INPUT is hwtrace.data by default, and - is standard\n"
		"input. Its kind comes from its content.\n",
	.examples = "# Decode the last recording\n"
		    "hwtrace decode -o timeline.json\n"
		    "# Every function call in one millisecond\n"
		    "hwtrace decode perf.data --calls --time 20ms,21ms\n"
		    "# Export for Perfetto\n"
		    "hwtrace decode --format perfetto -o trace.pftrace\n"
		    "# Bare Intel PT packets from two CPUs\n"
		    "hwtrace decode --raw pt cpu0.pt cpu1.pt --pt tsc_mhz=3504\n",
	.groups = write_groups,
	.settings_size = sizeof(struct write_settings),
	.run = run,
};
