#include "render/labels.h"

const char *span_label(const struct timeline *timeline, const struct span *span)
{
	return span->name ? timeline_name(timeline, span->name) : kind_names[span->kind];
}

const char *mark_label(const struct timeline *timeline, const struct mark *mark)
{
	return mark->name ? timeline_name(timeline, mark->name) : mark_type_names[mark->type];
}

const char *thread_label(const struct timeline *timeline, int32_t tid, int64_t ts)
{
	if (tid == TID_IDLE)
		return "idle";

	const struct thread *thread = timeline_thread(timeline, tid, ts);

	return thread && thread->name ? timeline_name(timeline, thread->name) : "unknown";
}

char *track_label(const struct timeline *timeline, const struct track *track)
{
	if (track->cpu != CPU_UNKNOWN)
		return xasprintf("CPU %d", track->cpu);
	return xasprintf("%s %d", thread_label(timeline, track->tid, timeline->end), track->tid);
}

const char *clock_unit_label(enum clock_unit clock)
{
	return clock == CLOCK_NS ? "ns" : clock == CLOCK_TICKS ? "ticks" : "steps";
}
