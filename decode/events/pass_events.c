/* Reads all that a recording holds in the way of kernel events and marks. */
#include "decode/events/perf_events.h"

/* hwtrace's own `data` is known by this event even when it was copied out of its folder. */
static bool is_from_hwtrace(const struct perf_file *file)
{
	VEC_EACH(event, file->events)
		if (event->name && !strcmp(event->name, "switches"))
			return true;
	return false;
}

static int run(struct input *input, struct edges *edges, struct timeline *timeline,
	       struct error *err)
{
	struct recording_info info = recording_info_read(input, edges, timeline);
	struct meta *meta = &timeline->meta;

	(void)err;
	if (perf_events_read(input, &info, edges, timeline)) {
		meta->source = names_intern(timeline->names,
					    is_from_hwtrace(input->perf) ? "soft" : "import");
		meta->clock = CLOCK_NS;
		meta->resolution = 1;
	}
	if (!input->decoder && info.source) {
		meta->source = info.source;
		meta->scope = info.scope;
	}
	if (info.wakers_known)
		meta->wakers_known = info.wakers_known == ANSWER_YES;
	return 0;
}

const struct perf_pass pass_events = { run };
