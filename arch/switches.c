#include "arch/switches.h"

#include "base/parallel.h"

/* How far a record may lie from the start or stop of the trace that belongs to it. */
enum { RECORD_SLACK_NS = 50000 };

/* Thread `tid` takes over at some time from `earliest` to `latest`, which is taken to be `ts`. */
struct change {
	int64_t earliest, ts, latest;
	int32_t tid;
	enum off_reason reason;
	bool missed; /* No record tells of it: the thread was only found running at `ts`. */
	bool searched;
};

enum sighting_type { SEEN_RUNNING, SEEN_ARRIVING, SEEN_LEAVING, SEEN_LOSS };

/* What one record says of a track. */
struct sighting {
	int64_t ts;
	int64_t until; /* Of a loss. */
	enum sighting_type type;
	int32_t tid, other_tid;
	enum off_reason reason;
};

struct history {
	VEC(struct sighting) sightings;
	VEC(struct change) changes;
	VEC(struct sighting) losses;
};

struct merge_job {
	struct edges *edges;
	struct history *histories; /* One for each track. */
	struct idmap history_of;
	struct idmap traced;
	name_id lost_records;
	bool has_switches;
	struct switch_finder finder;
};

/* ---- From records to changes of thread ---- */

static uint64_t track_key(int32_t cpu, int32_t tid)
{
	return cpu >= 0 ? (uint64_t)cpu : 1ull << 32 | (uint32_t)tid;
}

static int64_t record_time(uint64_t time)
{
	return (int64_t)MIN(time, (uint64_t)MAX_TIME);
}

static void add_sighting(struct merge_job *job, int32_t cpu, struct sighting sighting)
{
	uint64_t index = idmap_get(&job->history_of, track_key(cpu, sighting.tid));

	if (!index)
		index = idmap_get(&job->history_of, track_key(CPU_UNKNOWN, sighting.tid));
	if (index && sighting.ts)
		VEC_PUSH(job->histories[index - 1].sightings, sighting);
}

static void gather_tasks(struct merge_job *job, const struct sideband *sideband)
{
	VEC_EACH(task, sideband->tasks) {
		struct sighting sighting = { .ts = record_time(task->time), .tid = task->tid };

		if (task->type == PERF_RECORD_ITRACE_START && task->tid >= 0) {
			idmap_put(&job->traced, (uint32_t)task->tid, 1);
			add_sighting(job, task->cpu, sighting);
		} else if (task->type == PERF_RECORD_FORK &&
			   idmap_get(&job->traced, (uint32_t)task->parent_tid)) {
			idmap_put(&job->traced, (uint32_t)task->tid, 1);
		} else if (task->type == PERF_RECORD_EXIT && job->edges->follows_tasks) {
			/* A task's events are gone before it leaves its CPU for the last time. */
			sighting.type = SEEN_LEAVING;
			sighting.reason = OFF_EXITED;
			add_sighting(job, task->cpu, sighting);
		}
	}
}

static void gather_switches(struct merge_job *job, const struct sideband *sideband)
{
	bool only_traced =
		job->edges->follows_tasks && sideband->cpu_wide_switches && job->traced.used;

	VEC_EACH(record, sideband->switches) {
		if (only_traced && !idmap_get(&job->traced, (uint32_t)record->tid))
			continue;
		add_sighting(job, record->cpu,
			     (struct sighting){ .ts = record_time(record->time),
						.type = record->out ? SEEN_LEAVING : SEEN_ARRIVING,
						.tid = record->tid,
						.other_tid = record->other_tid,
						.reason = record->preempted ? OFF_PREEMPTED
									    : OFF_BLOCKED });
	}
	if (!job->has_switches)
		return;
	VEC_EACH(loss, sideband->losses) {
		add_sighting(job, loss->cpu,
			     (struct sighting){ .ts = record_time(MAX(loss->since, 1)),
						.until = record_time(loss->time),
						.type = SEEN_LOSS,
						.tid = loss->tid });
	}
}

/* On a CPU that never switched, an AUX record may be all that names its thread. */
static void gather_notices(struct merge_job *job, const struct sideband *sideband)
{
	VEC_EACH(stream, sideband->streams) {
		uint64_t index = idmap_get(&job->history_of, track_key(stream->cpu, stream->tid));

		if (index && !job->histories[index - 1].sightings.count && stream->notices.count)
			add_sighting(
				job, stream->cpu,
				(struct sighting){ .ts = record_time(stream->notices.items[0].time),
						   .tid = stream->notices.items[0].tid });
	}
}

static int compare_sightings(const void *a, const void *b)
{
	return COMPARE(((const struct sighting *)a)->ts, ((const struct sighting *)b)->ts);
}

static int32_t latest_thread(const struct history *history)
{
	return history->changes.count ? VEC_LAST(history->changes).tid : TID_UNKNOWN;
}

static void add_change(struct history *history, int64_t ts, int32_t tid, enum off_reason reason)
{
	VEC_PUSH(history->changes, (struct change){ ts, ts, ts, tid, reason, false, false });
}

/* `tid` runs at `ts`. If nobody was known to, it has run since the records began or resumed. */
static void note_running(struct history *history, int64_t ts, int32_t tid)
{
	int32_t before = latest_thread(history);

	if (tid < 0 || tid == before)
		return;
	if (before == TID_UNKNOWN)
		ts = history->changes.count ? VEC_LAST(history->changes).latest : -MAX_TIME;
	add_change(history, ts, tid, OFF_UNKNOWN);
	VEC_LAST(history->changes).missed = before >= 0;
}

static void add_task_sighting(struct history *history, const struct sighting *seen)
{
	if (seen->type == SEEN_LEAVING) {
		if (latest_thread(history) == TID_UNKNOWN)
			note_running(history, seen->ts, seen->tid);
		if (latest_thread(history) == seen->tid || seen->reason != OFF_EXITED)
			add_change(history, seen->ts, TID_NONE, seen->reason);
	} else if (seen->type == SEEN_RUNNING) {
		note_running(history, seen->ts, seen->tid);
	} else if (seen->tid >= 0 && seen->tid != latest_thread(history)) {
		add_change(history, seen->ts, seen->tid, OFF_UNKNOWN);
	}
}

/* `before` is the sighting before this one, or NULL. */
static void add_cpu_sighting(struct history *history, const struct sighting *seen,
			     const struct sighting *before)
{
	if (seen->type == SEEN_RUNNING) {
		note_running(history, seen->ts, seen->tid);
	} else if (seen->type == SEEN_LEAVING) {
		/* The record of a thread that has exited has no tid. */
		note_running(history, seen->ts, seen->tid);
		add_change(history, seen->ts, MAX(seen->other_tid, TID_UNKNOWN),
			   seen->tid < 0 ? OFF_EXITED : seen->reason);
	} else if (before && before->type == SEEN_LEAVING &&
		   (before->other_tid == seen->tid || before->other_tid < 0)) {
		struct change *change = &VEC_LAST(history->changes);

		change->latest = seen->ts;
		change->ts += (change->latest - change->earliest) / 2;
		change->tid = MAX(seen->tid, TID_UNKNOWN);
	} else {
		note_running(history, seen->ts, seen->other_tid);
		add_change(history, seen->ts, MAX(seen->tid, TID_UNKNOWN), OFF_UNKNOWN);
	}
}

static void derive_changes(struct history *history, bool follows_tasks)
{
	const struct sighting *before = NULL;

	VEC_SORT(history->sightings, compare_sightings);
	VEC_EACH(seen, history->sightings) {
		/* Between the two records of a switch, either thread may be seen. */
		if (seen->type == SEEN_RUNNING && before && before->type == SEEN_LEAVING &&
		    !follows_tasks)
			continue;
		if (seen->type == SEEN_LOSS) {
			VEC_PUSH(history->losses, *seen);
			add_change(history, seen->ts, TID_UNKNOWN, OFF_UNKNOWN);
		} else if (follows_tasks) {
			add_task_sighting(history, seen);
		} else {
			add_cpu_sighting(history, seen, before);
		}
		before = seen;
	}
	VEC_FREE(history->sightings);
}

/* ---- Merging the changes into a track ---- */

struct merge {
	const struct merge_job *job;
	struct history *history;
	int32_t cpu;
	struct edge_queue out;
	size_t next_change, next_loss;
	int32_t tid;
	struct edge state; /* The last edge that began or ended a gap, or changed the mode. */
	unsigned inside;   /* Operations that began between the two records of the next change. */
	uint64_t inside_cookie; /* Theirs. */
	bool blind;		/* Inside the next loss. */
	int64_t following_ts;	/* Of the edge after the one in hand. */
};

static const struct change *next_change(const struct merge *merge)
{
	const struct history *history = merge->history;

	return merge->next_change < history->changes.count
		       ? &history->changes.items[merge->next_change]
		       : NULL;
}

/* In a trace that follows tasks, when no record says when they leave. */
static bool pauses_are_switches(const struct merge_job *job)
{
	return job->edges->follows_tasks && !job->has_switches;
}

static bool is_gap(const struct edge *edge)
{
	return edge->type == EDGE_PAUSE || edge->type == EDGE_LOST;
}

static void put_change(struct merge *merge, int64_t ts)
{
	const struct change *change = &merge->history->changes.items[merge->next_change++];

	if (change->tid != merge->tid)
		edge_push(&merge->out, &(struct edge){ .ts = ts,
						       .type = EDGE_SWITCH,
						       .tid = change->tid,
						       .reason = change->reason });
	merge->tid = change->tid;
	merge->inside = 0;
}

/* Only the last change before a track's first edge matters. */
static void begin_track(struct merge *merge, int64_t ts)
{
	const struct history *history = merge->history;
	size_t count;

	BISECT(count, history->changes.count, history->changes.items[count].ts > ts);
	if (count) {
		merge->next_change = count - 1;
		put_change(merge, ts);
	}
	while (merge->next_loss < history->losses.count &&
	       history->losses.items[merge->next_loss].until <= ts)
		merge->next_loss++;
}

/* Whether the next change is that a task leaves, at about `ts`, and nobody has come by then. */
static bool leaves_around(const struct merge *merge, int64_t ts)
{
	const struct change *change = next_change(merge);

	return change && change->tid == TID_NONE && llabs(ts - change->latest) <= RECORD_SLACK_NS &&
	       (change == &VEC_LAST(merge->history->changes) || change[1].earliest > ts);
}

/* A task is traced for a while after the record of its leaving, and an NMI may strike there. */
static bool interrupts_leaving(const struct merge *merge, const struct edge *edge)
{
	bool nests = edge->type == EDGE_ENTER && !(edge->flags & EDGE_FROM_USER) &&
		     !is_gap(&merge->state);

	return (merge->inside || nests) && leaves_around(merge, edge->ts);
}

/* The driver's own interrupt pauses the trace too, but the task runs on after that. */
static bool leaves_at_pause(const struct merge *merge, const struct edge *edge)
{
	return edge->type == EDGE_PAUSE && !merge->inside && leaves_around(merge, edge->ts) &&
	       merge->following_ts >= next_change(merge)->latest;
}

/* Whether a change that is dated after the gap that ends at `ts` really lies inside it. */
static bool came_in_gap(const struct merge *merge, const struct change *change, int64_t ts)
{
	/* Whoever turns the trace off may turn off the records too. */
	if (change->missed)
		return !(merge->state.flags & EDGE_BRIEF);
	/* A task's trace starts before the kernel reports its arrival. */
	return merge->job->edges->follows_tasks && change->tid >= 0 && merge->tid < 0 &&
	       change->earliest - ts <= RECORD_SLACK_NS;
}

/* Puts the changes that come before `edge`, whose own time may be as late as `limit`. */
static void put_changes_before(struct merge *merge, const struct edge *edge, int64_t limit)
{
	const struct change *change;

	while ((change = next_change(merge)) && change->ts <= limit) {
		/* An NMI in the middle of a switch must end on the thread on which it began. */
		if (merge->inside && edge->ts <= change->latest)
			return;
		if (leaves_at_pause(merge, edge) || interrupts_leaving(merge, edge))
			return;
		put_change(merge, MIN(change->ts, edge->ts));
	}
	if (change && edge->type <= EDGE_ENTER && is_gap(&merge->state) &&
	    came_in_gap(merge, change, edge->ts))
		put_change(merge, edge->ts);
}

/* Opens and closes the losses of records before `ts`. */
static void put_losses_before(struct merge *merge, int64_t ts)
{
	while (merge->next_loss < merge->history->losses.count) {
		const struct sighting *loss = &merge->history->losses.items[merge->next_loss];
		struct edge edge = { .ts = loss->ts,
				     .type = EDGE_LOST,
				     .flags = EDGE_BLIND,
				     .name = merge->job->lost_records };

		if (loss->ts >= ts)
			return;
		if (!merge->blind) {
			put_changes_before(merge, &edge, loss->ts - 1);
			edge_push(&merge->out, &edge);
			merge->blind = true;
		}
		if (loss->until > ts)
			return;
		edge = merge->state;
		edge.ts = loss->until;
		put_changes_before(merge, &edge, edge.ts);
		edge_push(&merge->out, &edge);
		merge->blind = false;
		merge->next_loss++;
	}
}

static void follow_state(struct merge *merge, const struct edge *edge)
{
	const struct change *change = next_change(merge);

	if (edge->type == EDGE_ENTER)
		merge->state = (struct edge){ .type = EDGE_KERNEL };
	else if (edge->type == EDGE_USER || edge->type == EDGE_KERNEL || is_gap(edge))
		merge->state = *edge;

	if (!merge->inside)
		merge->inside_cookie = edge->cookie;
	/* Only the outermost one matters, and an end with another cookie may end nothing at all. */
	if (edge->type == EDGE_ENTER && change && edge->ts > change->earliest &&
	    !(edge->flags & EDGE_FROM_USER))
		merge->inside += edge->cookie == merge->inside_cookie;
	else if (edge->type == EDGE_LEAVE && merge->inside)
		merge->inside -= edge->cookie == merge->inside_cookie;
	else if (edge->type == EDGE_USER)
		merge->inside = 0;
}

/* Whose interrupt it is depends on just where the switch lies. */
static void settle_switch_around(struct merge *merge, const struct edge *entry)
{
	const struct switch_finder *finder = &merge->job->finder;
	const struct history *history = merge->history;

	for (size_t i = merge->next_change; finder->find && i < history->changes.count; i++) {
		struct change *change = &history->changes.items[i];

		if (change->earliest >= entry->ts)
			return;
		if (change->latest <= entry->ts || change->searched)
			continue;
		change->searched = true;
		finder->find(finder->context, merge->cpu, change->earliest, change->latest,
			     &change->ts);
	}
}

static void merge_edge(struct merge *merge, struct edge *edge, const struct edge *following)
{
	int64_t limit = edge->ts;

	merge->following_ts = following && following->type != EDGE_TICK ? following->ts : MAX_TIME;
	/*
	 * No switch happens in user mode. One that seems to shows that a coarse clock has dated
	 * the return too early.
	 */
	if (edge->type == EDGE_USER && following && following->type == EDGE_ENTER)
		limit = MAX(limit, following->ts);
	if (edge->type == EDGE_ENTER && !(edge->flags & EDGE_FROM_USER) && !merge->blind)
		settle_switch_around(merge, edge);
	put_losses_before(merge, edge->ts);
	put_changes_before(merge, edge, limit);

	bool leaves = leaves_at_pause(merge, edge);

	if (leaves || (edge->type == EDGE_PAUSE && pauses_are_switches(merge->job)))
		edge->flags |= EDGE_BRIEF;
	if (!merge->blind)
		edge_push(&merge->out, edge);
	else if (!following)
		edge_push(&merge->out, &(struct edge){ .ts = edge->ts, .type = EDGE_TICK });
	follow_state(merge, edge);
	if (leaves)
		put_change(merge, edge->ts);
}

static void merge_track(void *context, size_t index, unsigned worker __attribute__((unused)))
{
	struct merge_job *job = context;
	struct edge_track *track = job->edges->tracks.items[index];
	struct history *history = &job->histories[index];
	struct merge merge = { .job = job,
			       .history = history,
			       .cpu = track->cpu,
			       .tid = track->cpu >= 0 ? TID_UNKNOWN : track->tid,
			       .state = { .type = EDGE_PAUSE, .flags = EDGE_BRIEF } };
	struct edge_reader reader = { .queue = &track->queue };
	struct edge edge, following;
	bool more = edge_next(&reader, &following);

	derive_changes(history, job->edges->follows_tasks);
	if (more && (history->changes.count || pauses_are_switches(job))) {
		begin_track(&merge, following.ts);
		while (more) {
			struct op_detail detail;

			edge = following;
			if (edge.detail) {
				detail = *edge.detail;
				edge.detail = &detail;
			}
			more = edge_next(&reader, &following);
			merge_edge(&merge, &edge, more ? &following : NULL);
		}
		edge_queue_free(&track->queue);
		track->queue = merge.out;
	}
	VEC_FREE(history->changes);
	VEC_FREE(history->losses);
}

void switches_merge_finding(struct edges *edges, const struct sideband *sideband,
			    struct names *names, unsigned jobs, struct switch_finder finder)
{
	struct merge_job job = {
		.edges = edges,
		.finder = finder,
		.histories = xcalloc(edges->tracks.count + 1, sizeof *job.histories),
		.lost_records = names_intern(names, "lost records"),
		.has_switches = sideband->switches.count && VEC_LAST(sideband->switches).time,
	};

	for (size_t i = 0; i < edges->tracks.count; i++) {
		const struct edge_track *track = edges->tracks.items[i];

		idmap_put(&job.history_of, track_key(track->cpu, track->tid), i + 1);
	}
	gather_tasks(&job, sideband);
	gather_switches(&job, sideband);
	gather_notices(&job, sideband);
	parallel_for(jobs, edges->tracks.count, merge_track, &job);
	idmap_free(&job.history_of);
	idmap_free(&job.traced);
	free(job.histories);
}
