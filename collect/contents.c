#include "collect/contents.h"

#include "collect/describe.h"

/* A thread's last steps come after its EXIT record. */
enum { EXIT_GRACE_NS = 10000000 };

bool contents_follows(uint32_t type)
{
	return type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT || type == PERF_RECORD_COMM;
}

void contents_follow(struct session *session, const struct live_record *record)
{
	struct session_core *core = session->core;
	uint32_t tid = record->type == PERF_RECORD_COMM ? load_u32(record->body.data + sizeof tid)
							: (uint32_t)live_record_task(record).tid;
	/* Never 0, and later news is greater. */
	uint64_t news = (record->time + 1) << 1 | (record->type != PERF_RECORD_EXIT);

	if (session->target.kind == TARGET_CPUS)
		return;
	/* A command's first record is the COMM of its exec; until then, it was hwtrace. */
	if (session->target.kind == TARGET_COMMAND)
		core->traced_since = MIN(core->traced_since, record->time);
	if (news > idmap_get(&core->traced, tid))
		idmap_put(&core->traced, tid, news);
}

static bool is_traced(const struct session *session, int tid, uint64_t time)
{
	uint64_t news = idmap_get(&session->core->traced, (uint32_t)tid);

	return news && time >= session->core->traced_since &&
	       ((news & 1) || time < (news >> 1) + EXIT_GRACE_NS);
}

static bool concerns_target(const struct session *session, const struct live_record *sample)
{
	size_t field = sample->event ? sample->event->request.thread_field : 0;

	if (!field || is_traced(session, sample->tid, sample->time))
		return true;

	struct bytes other = bytes_slice(live_record_raw(sample), field, sizeof(int));

	return other.size == sizeof(int) &&
	       is_traced(session, (int)load_u32(other.data), sample->time);
}

void contents_add(struct session *session, struct recording *recording,
		  const struct live_record *record)
{
	if (record->type == PERF_RECORD_SAMPLE) {
		if (concerns_target(session, record))
			perf_write(&recording->data, record->whole);
		return;
	}
	perf_write(&recording->data, record->whole);
	if (record->type == PERF_RECORD_LOST && record->body.size >= 2 * sizeof(uint64_t))
		session->lost_records += load_u64(record->body.data + sizeof(uint64_t));
	VEC_EACH(active, session->core->hooks)
		if (active->hook->see)
			active->hook->see(active->state, recording, record);
}

static void add_outset(struct session *session, struct recording *recording)
{
	struct history *history = &session->core->history;
	struct packer outset = { 0 };

	tasks_describe(&history->tasks, sideband_id(session), &outset);
	history_describe_lasting(history, &outset);
	for (struct cursor cursor = cursor_over(packed(&outset)); cursor.rest.size;) {
		size_t size = load_u16(cursor.rest.data + offsetof(struct perf_event_header, size));
		struct live_record record =
			events_parse(&session->events, take_bytes(&cursor, size));

		if (contents_follows(record.type))
			contents_follow(session, &record);
		contents_add(session, recording, &record);
	}
	packer_free(&outset);
}

static int check_written(struct recording *recording, struct error *err)
{
	if (recording->data.errnum)
		return recording_write_error(recording, recording->data.errnum, err);
	return 0;
}

static void keep_notes(struct session *session, struct recording *recording)
{
	struct session_core *core = session->core;

	while (core->notes_kept < core->notes.count)
		recording_info(recording, "note", "%s", core->notes.items[core->notes_kept++]);
}

int contents_begin(struct session *session, struct recording *recording, struct error *err)
{
	session->lost_records = session->trace_gaps = session->other_bytes = 0;
	session->core->notes_kept = 0;
	session->core->traced_since = session->target.kind == TARGET_COMMAND ? UINT64_MAX : 0;
	idmap_free(&session->core->traced);
	describe_session(session, recording);
	VEC_EACH(active, session->core->hooks)
		if (active->hook->begin && active->hook->begin(active->state, recording, err))
			return -1;
	keep_notes(session, recording);
	add_outset(session, recording);
	perf_write_round(&recording->data);
	session->core->round_end = recording->data.size;
	return check_written(recording, err);
}

int contents_save(struct session *session, struct recording *recording, struct error *err)
{
	VEC_EACH(active, session->core->hooks)
		if (active->hook->save && active->hook->save(active->state, recording, err))
			return -1;
	if (recording->data.size != session->core->round_end)
		perf_write_round(&recording->data);
	session->core->round_end = recording->data.size;
	return check_written(recording, err);
}

int contents_end(struct session *session, struct recording *recording, struct error *err)
{
	int result = 0;

	/* The trace is safe before the hooks copy anything large. */
	perf_writer_finish(&recording->data);
	VEC_EACH(active, session->core->hooks)
		if (!result && active->hook->end)
			result = active->hook->end(active->state, recording, err);
	keep_notes(session, recording);
	return result ? -1 : check_written(recording, err);
}
