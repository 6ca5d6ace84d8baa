#include "cli/write.h"

static int run(void *settings, char **operands, struct error *err)
{
	return write_timeline(settings, operands, NULL, err);
}

const struct command cmd_render = {
	.name = "render",
	.summary = "Draw a trace as an SVG, or as a page that works offline",
	.operands = "[INPUT] -o FILE.svg|FILE.html",
	.description =
		"Draws INPUT, hwtrace.data by default. An SVG has one row for each core. An HTML\n"
		"file holds the whole viewer, and needs no network.\n",
	.examples = "# A picture for a bug report\n"
		    "hwtrace render -o timeline.svg\n"
		    "# A page with the calls of one millisecond\n"
		    "hwtrace render -o slow.html --calls --time 20ms,21ms\n"
		    "# A flame graph\n"
		    "hwtrace render --format flamegraph -o flames.html\n",
	.groups = write_groups,
	.settings_size = sizeof(struct write_settings),
	.run = run,
};
