/* Reads all that a recording holds in the way of kernel events and marks. */
#include "base/file.h"
#include "decode/events/marks_file.h"
#include "decode/events/perf_events.h"
#include "perfdata/marks_format.h"

/* hwtrace's own `data` is known by this event even when it was copied out of its folder. */
static bool is_from_hwtrace(const struct perf_file *file)
{
	VEC_EACH(event, file->events)
		if (event->name && !strcmp(event->name, "switches"))
			return true;
	return false;
}

/* A ring of marks may reach much further back than the trace does. */
static int64_t first_instant(const struct edges *edges)
{
	int64_t first = MAX_TIME;

	VEC_EACH(track, edges->tracks) {
		struct edge_reader reader = { .queue = &(*track)->queue };
		struct edge edge;

		if (edge_next(&reader, &edge))
			first = MIN(first, edge.ts);
	}
	return first == MAX_TIME ? 0 : first;
}

static void read_marks(const struct input *input, const struct recording_info *info,
		       struct edges *edges, struct timeline *timeline)
{
	struct bytes contents = recording_file(input, MARKS_FILE);
	bool was_overwritten = info->is_dump && (info->complete_since || input->decoder);

	marks_file_read(contents, was_overwritten ? first_instant(edges) : 0, edges, timeline);
	file_unmap(&contents);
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
	read_marks(input, &info, edges, timeline);
	if (!input->decoder && info.source) {
		meta->source = info.source;
		meta->scope = info.scope;
	}
	if (info.wakers_known)
		meta->wakers_known = info.wakers_known == ANSWER_YES;
	return 0;
}

const struct perf_pass pass_events = { run };
