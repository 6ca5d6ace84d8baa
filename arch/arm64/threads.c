#include "arch/arm64/threads.h"

#include "arch/switches.h"
#include "base/parallel.h"

struct job {
	struct edges *edges;
	const struct etm_system *system;
	const struct etm_clock *clock;
	/* By CPU, then time. Empty unless the clock is perf's. */
	VEC(struct perf_switch) records;
	bool by_records; /* They say who runs, and the context IDs do not. */
};

struct rewrite {
	const struct job *job;
	struct edge_queue out;
	const struct perf_switch *record, *records_end; /* The track's, from the next. */
	enum off_reason reason;				/* Of the last that left the CPU. */
	bool in_gap, hides_switches;
};

bool etm_shows_switches(const struct etm_system *system)
{
	return system->saw_thread && !etm_is_sparse(system);
}

static int by_cpu(const void *a, const void *b)
{
	return COMPARE(((const struct perf_switch *)a)->cpu, ((const struct perf_switch *)b)->cpu);
}

static void put(struct rewrite *rewrite, struct edge edge)
{
	edge_push(&rewrite->out, &edge);
}

static void use_record(struct rewrite *rewrite, const struct perf_switch *record, int64_t ts)
{
	if (record->out) {
		rewrite->reason = record->preempted ? OFF_PREEMPTED : OFF_BLOCKED;
	} else if (!rewrite->job->by_records) {
		/* Whoever ran in a gap has crossed boundaries unseen. */
		if (rewrite->hides_switches && record->tid >= 0)
			put(rewrite, (struct edge){ .ts = ts,
						    .type = EDGE_SWITCH,
						    .tid = record->tid,
						    .reason = rewrite->reason });
	} else if (rewrite->in_gap && !rewrite->hides_switches &&
		   rewrite->job->edges->follows_tasks) {
		/* A task arrives in the kernel, whether or not that is traced. */
		put(rewrite, (struct edge){ .ts = ts, .type = EDGE_KERNEL });
		rewrite->in_gap = false;
	}
}

static void use_records_before(struct rewrite *rewrite, int64_t ts)
{
	for (; rewrite->record < rewrite->records_end && rewrite->record->time < (uint64_t)ts;
	     rewrite->record++)
		use_record(rewrite, rewrite->record, (int64_t)rewrite->record->time);
}

/* The trace is silent in the code that stops it, so the kernel's record knows the time better. */
static void date_gap(const struct job *job, struct edge *edge)
{
	if (edge->type == EDGE_PAUSE && edge->cookie && job->clock->is_perf_time &&
	    etm_is_sparse(job->system))
		edge->ts = MAX(edge->ts, time_clamp((int64_t)edge->cookie));
}

static void rewrite_gap(struct rewrite *rewrite, struct edge edge)
{
	const struct job *job = rewrite->job;
	bool brief = edge.flags & EDGE_BRIEF;

	if (edge.type == EDGE_LOST && !job->records.count && !job->edges->follows_tasks)
		edge.flags |= EDGE_BLIND;
	rewrite->hides_switches = !brief || rewrite->hides_switches;
	if (brief && job->edges->follows_tasks && !job->by_records)
		rewrite->hides_switches = false;
	rewrite->in_gap = true;
	edge.cookie = 0;
	put(rewrite, edge);
}

static void rewrite_edge(struct rewrite *rewrite, struct edge edge)
{
	const struct job *job = rewrite->job;

	if (edge.type == EDGE_PAUSE || edge.type == EDGE_LOST) {
		rewrite_gap(rewrite, edge);
		return;
	}
	if (edge.type <= EDGE_ENTER)
		rewrite->in_gap = rewrite->hides_switches = false;
	if (edge.type == EDGE_SWITCH) {
		if (job->by_records || (!job->system->saw_thread && !job->edges->follows_tasks))
			return;
		edge.reason = rewrite->reason;
	}
	put(rewrite, edge);
}

static void rewrite_track(void *context, size_t index, unsigned worker __attribute__((unused)))
{
	const struct job *job = context;
	struct edge_track *track = job->edges->tracks.items[index];
	const struct perf_switch *records = job->records.items;
	struct rewrite rewrite = { .job = job, .in_gap = true };
	struct edge_reader reader = { .queue = &track->queue };
	struct edge edge;
	int64_t lost_until = 0;
	size_t first, end;

	BISECT(first, job->records.count, records[first].cpu >= track->cpu);
	BISECT(end, job->records.count, records[end].cpu > track->cpu);
	if (first < end) {
		rewrite.record = records + first;
		rewrite.records_end = records + end;
	}
	while (edge_next(&reader, &edge)) {
		edge.ts = etm_clock_time(job->clock, edge.ts - ETM_TICK_BIAS);
		date_gap(job, &edge);
		use_records_before(&rewrite, edge.ts);
		if (edge.type <= EDGE_ENTER || edge.type == EDGE_LOST)
			lost_until = edge.type == EDGE_LOST ? time_clamp((int64_t)edge.cookie) : 0;
		rewrite_edge(&rewrite, edge);
		edge_release_read(&reader);
	}
	if (lost_until && job->clock->is_perf_time) {
		use_records_before(&rewrite, lost_until);
		put(&rewrite, (struct edge){ .ts = lost_until, .type = EDGE_TICK });
	}
	edge_queue_free(&track->queue);
	track->queue = rewrite.out;
}

/* On the order clock, a thread's event comes before the first fragment that was read after it. */
static void place_thread_events(struct edges *edges, const struct etm_capture *capture)
{
	const struct etm_fragment *fragments = capture->fragments.items;
	size_t after;

	VEC_EACH(event, edges->thread_events) {
		if (event->ts == INT64_MIN)
			continue;
		BISECT(after, capture->fragments.count,
		       fragments[after].time >= (uint64_t)event->ts);
		/* A thread's exit is reported before its last trace is. */
		if (event->change == THREAD_EXIT || after == capture->fragments.count)
			event->ts = after + 1 < capture->fragments.count
					    ? (int64_t)fragments[after + 1].position
					    : MAX_TIME;
		else
			event->ts = (int64_t)fragments[after].position;
	}
	edges->threads_on_trace_clock = true;
}

void etm_settle_tracks(struct edges *edges, const struct etm_system *system,
		       const struct etm_clock *clock, const struct sideband *sideband,
		       unsigned jobs)
{
	struct job job = { .edges = edges, .system = system, .clock = clock };

	edges->follows_tasks = system->capture->follows_tasks;
	if (clock->is_perf_time) {
		VEC_EACH(record, sideband->switches) {
if (record->cpu >= 0)
VEC_PUSH(job.records, *record);
}
		VEC_SORT(job.records, by_cpu);
		job.by_records = job.records.count && !etm_shows_switches(system);
	}
	parallel_for(jobs, edges->tracks.count, rewrite_track, &job);
	if (job.by_records)
		switches_merge(edges, sideband, system->names, jobs);
	if (clock->unit == CLOCK_ORDER)
		place_thread_events(edges, system->capture);
	VEC_FREE(job.records);
}
