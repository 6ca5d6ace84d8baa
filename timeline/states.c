#include "timeline/states.h"

#include "base/heap.h"
#include "base/idmap.h"

const char *const state_names[STATE_COUNT] = { "running", "runnable", "blocked", "unknown" };

/* What is known of a thread since its last run began. */
struct history {
	int32_t tid;
	bool has_run, switched_out;
	int64_t off_since, last_span_ts;
	op_ref op;
	enum off_reason reason;
	const struct wakeup *wakeup;
};

struct walk {
	const struct timeline *timeline;
	stint_visitor *visit;
	void *context;
	VEC(struct history) threads;
	struct idmap thread_of;
	size_t next_wakeup, next_switch_out;
};

static struct history *history_of(struct walk *walk, int32_t tid)
{
	uint64_t place = idmap_get(&walk->thread_of, (uint32_t)tid);

	if (!place) {
		VEC_PUSH(walk->threads, (struct history){ .tid = tid });
		place = walk->threads.count;
		idmap_put(&walk->thread_of, (uint32_t)tid, place);
	}
	return &walk->threads.items[place - 1];
}

/* A wake-up can catch a thread on its way to sleep; one after it has left says more. */
static void note_wakeup(struct walk *walk, const struct wakeup *wakeup)
{
	struct history *thread = history_of(walk, wakeup->target);

	if (wakeup->ts >= thread->last_span_ts &&
	    (!thread->wakeup || thread->wakeup->ts < thread->off_since))
		thread->wakeup = wakeup;
}

static void catch_up(struct walk *walk, int64_t ts)
{
	const struct timeline *timeline = walk->timeline;

	for (; walk->next_wakeup < timeline->wakeups.count &&
	       timeline->wakeups.items[walk->next_wakeup].ts <= ts;
	     walk->next_wakeup++)
		note_wakeup(walk, &timeline->wakeups.items[walk->next_wakeup]);
	for (; walk->next_switch_out < timeline->switch_outs.count &&
	       timeline->switch_outs.items[walk->next_switch_out].ts <= ts;
	     walk->next_switch_out++) {
		const struct switch_out *out = &timeline->switch_outs.items[walk->next_switch_out];
		struct history *thread = history_of(walk, out->tid);

		if (!thread->switched_out)
			thread->reason = out->reason;
		thread->switched_out = true;
	}
}

static void visit_wait(struct walk *walk, const struct history *thread, enum thread_state state,
		       int64_t from, int64_t to)
{
	struct stint stint = { .ts = from,
			       .dur = to - from,
			       .tid = thread->tid,
			       .state = state,
			       .op = thread->op,
			       .reason = thread->reason,
			       .wakeup = thread->reason == OFF_PREEMPTED ? NULL : thread->wakeup };

	if (to > from && thread->tid > TID_IDLE)
		walk->visit(walk->context, &stint);
}

static void visit_time_off(struct walk *walk, const struct history *thread, int64_t until)
{
	int64_t since = thread->off_since;
	int64_t woken = thread->wakeup ? MIN(MAX(thread->wakeup->ts, since), until) : until;

	if (!thread->has_run || thread->reason == OFF_EXITED) {
		visit_wait(walk, thread, STATE_RUNNABLE, woken, until);
	} else if (thread->reason == OFF_PREEMPTED) {
		visit_wait(walk, thread, STATE_RUNNABLE, since, until);
	} else if (thread->reason != OFF_UNKNOWN || (thread->switched_out && thread->wakeup)) {
		visit_wait(walk, thread, STATE_BLOCKED, since, woken);
		visit_wait(walk, thread, STATE_RUNNABLE, woken, until);
	} else {
		visit_wait(walk, thread, STATE_UNKNOWN, since, until);
	}
}

static bool runs_a_thread(const struct packed_span *span)
{
	return span->tid > TID_IDLE && span->what != PACKED_HOLE && span->what != KIND_LOST &&
	       span->what != KIND_UNTRACED;
}

/* Visits the run at `first`, and returns the position after it. */
static size_t visit_run(struct walk *walk, uint32_t track_index, size_t first)
{
	const struct packed_span *spans = walk->timeline->tracks.items[track_index].spans.items;
	size_t end = first + 1;

	while (runs_a_thread(&spans[end]) && spans[end].tid == spans[first].tid)
		end++;
	catch_up(walk, spans[first].ts);

	struct history *thread = history_of(walk, spans[first].tid);
	/* Clocks that disagree a little between CPUs can make two runs overlap. */
	int64_t from = MAX(spans[first].ts, thread->off_since), to = MAX(spans[end].ts, from);
	const struct packed_span *last = &spans[end - 1];

	visit_time_off(walk, thread, from);
	walk->visit(walk->context, &(struct stint){ .ts = from,
						    .dur = to - from,
						    .tid = thread->tid,
						    .state = STATE_RUNNING,
						    .track = track_index,
						    .first = first,
						    .length = end - first });
	*thread = (struct history){ .tid = thread->tid,
				    .has_run = true,
				    .off_since = to,
				    .last_span_ts = last->ts,
				    .op = last->what == PACKED_OP ? last->ref : 0 };
	return end;
}

static bool seek_run(const struct track *track, size_t *position)
{
	while (*position < track_length(track) && !runs_a_thread(&track->spans.items[*position]))
		++*position;
	return *position < track_length(track);
}

void timeline_each_stint(const struct timeline *timeline, stint_visitor *visit, void *context)
{
	struct walk walk = { .timeline = timeline, .visit = visit, .context = context };
	const struct track *tracks = timeline->tracks.items;
	size_t *positions = xcalloc(timeline->tracks.count, sizeof *positions);
	struct heap heap = { 0 };

	for (size_t i = 0; i < timeline->tracks.count; i++)
		if (seek_run(&tracks[i], &positions[i]))
			heap_push(&heap, tracks[i].spans.items[positions[i]].ts, i);
	while (heap.entries.count) {
		size_t i = heap.entries.items[0].source;

		positions[i] = visit_run(&walk, (uint32_t)i, positions[i]);
		if (seek_run(&tracks[i], &positions[i]))
			heap_advance(&heap, tracks[i].spans.items[positions[i]].ts);
		else
			heap_pop(&heap);
	}
	catch_up(&walk, timeline->end);
	VEC_EACH(thread, walk.threads) {
		if (thread->has_run && thread->switched_out)
			visit_time_off(&walk, thread, timeline->end);
	}
	VEC_FREE(heap.entries);
	VEC_FREE(walk.threads);
	idmap_free(&walk.thread_of);
	free(positions);
}
