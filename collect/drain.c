#include "collect/drain.h"

#include <inttypes.h>

#include "base/units.h"
#include "collect/contents.h"

/* With less room than this, a ring may have turned a record away. */
enum { LARGE_RECORD = PATH_MAX + 256 };

struct reader {
	struct session *session;
	const struct ring *ring;
	uint64_t position, end;
	struct live_record record;
};

static bool read_next(struct reader *reader)
{
	struct bytes whole = ring_take(reader->ring, &reader->position, reader->end,
				       &reader->session->core->space);

	if (whole.size)
		reader->record = events_parse(&reader->session->events, whole);
	return whole.size;
}

static struct reader read_unread(struct session *session, const struct ring *ring, uint64_t end)
{
	return (struct reader){ session, ring, .position = ring->page->data_tail, .end = end };
}

void drain_watched(struct session *session)
{
	VEC_EACH(ring, session->core->buffers.rings) {
		if (ring->route != ROUTE_WATCH)
			continue;

		struct reader reader = read_unread(session, ring, ring_head(ring));

		while (read_next(&reader)) {
			const struct event *event = reader.record.event;

			if (event && event->request.watch)
				event->request.watch(event->request.context, &reader.record);
		}
		ring_release(ring, reader.end);
	}
	VEC_EACH(active, session->core->hooks)
		if (active->hook->wake)
			active->hook->wake(active->state);
}

/*
 * A thread can be born on one CPU and woken on another. Every limit is fixed before any ring is
 * searched, so the search finds the birth of each thread that is mentioned before a limit.
 */
static void look_ahead(struct session *session)
{
	struct session_core *core = session->core;

	VEC_EACH(ring, core->buffers.rings)
		ring->limit = ring_head(ring);
	VEC_EACH(ring, core->buffers.rings) {
		if (ring->route != ROUTE_TRACE || session->target.kind == TARGET_CPUS)
			continue;

		uint64_t head = ring_head(ring);

		for (struct bytes whole;
		     (whole = ring_take(ring, &ring->scanned, head, &core->space)).size;) {
			if (traced_follows(load_u32(whole.data))) {
				struct live_record record = events_parse(&session->events, whole);

				traced_follow(&core->traced, &record);
			}
		}
	}
}

static uint64_t largest_record(const struct session *session)
{
	uint64_t stack = 0;

	VEC_EACH(event, session->events.all)
		stack = MAX(stack, (*event)->request.attr.sample_stack_user);
	return LARGE_RECORD + stack;
}

static void stream_ring(struct session *session, struct recording *recording, struct ring *ring)
{
	struct reader reader = read_unread(session, ring, ring->limit);
	uint64_t tail = reader.position;

	while (read_next(&reader))
		contents_add(session, recording, &reader.record);

	uint64_t head = ring_head(ring);

	ring_release(ring, reader.end);
	if (head - tail + largest_record(session) > ring->records.size && head != tail) {
		ring->crowded_at = head;
		ring->crowded_time = MAX(session_now(session), reader.record.time);
	}
}

/* The kernel reports a loss with the next record that fits, and none may have come. */
static void add_unreported_loss(struct session *session, struct recording *recording,
				const struct ring *ring)
{
	struct trailer trailer = { -1, -1, ring->crowded_time, ring->cpu,
				   .id = sideband_id(session) };
	struct packer lost = { 0 };
	size_t begin = pack_record_begin(&lost, PERF_RECORD_LOST, 0);

	pack_u64(&lost, trailer.id);
	pack_u64(&lost, 1);
	pack_trailer(&lost, begin, trailer);

	struct live_record record = events_parse(&session->events, packed(&lost));

	contents_add(session, recording, &record);
	packer_free(&lost);
}

int drain_stream(struct session *session, struct recording *recording, bool last, struct error *err)
{
	look_ahead(session);
	VEC_EACH(ring, session->core->buffers.rings) {
		if (ring->route != ROUTE_TRACE)
			continue;
		stream_ring(session, recording, ring);
		if (last && ring->crowded_at && ring->crowded_at == ring->limit)
			add_unreported_loss(session, recording, ring);
	}
	return contents_save(session, recording, err);
}

void drain_state(struct session *session)
{
	VEC_EACH(ring, session->core->buffers.rings) {
		if (ring->route != ROUTE_STATE)
			continue;

		struct reader reader = read_unread(session, ring, ring_head(ring));

		while (read_next(&reader)) {
			if (reader.record.type == PERF_RECORD_LOST)
				session_note(session,
					     "some threads' names or mappings were lost, "
					     "as they changed faster than they could be read");
			else
				history_add(&session->core->history, &reader.record);
		}
		ring_release(ring, reader.end);
	}
	history_trim(&session->core->history, &session->events);
}

static void pause_rings(struct session *session, bool paused)
{
	VEC_EACH(ring, session->core->buffers.rings)
		if (ring->backward)
			ring_pause(ring, paused);
}

/* A trace unit writes records as it stops and starts, and its trace needs the switches. */
void drain_pause(struct session *session, bool paused)
{
	if (!paused)
		pause_rings(session, false);
	VEC_EACH(active, session->core->hooks)
		if (active->hook->pause)
			active->hook->pause(active->state, paused);
	if (paused)
		pause_rings(session, true);
}

static void dump_history(struct session *session, struct recording *recording)
{
	struct history *history = &session->core->history;

	drain_state(session);
	history_sort(history);
	VEC_EACH(kept, history->recent) {
		struct live_record record = events_parse(
			&session->events, (struct bytes){ (*kept)->bytes, (*kept)->size });

		traced_follow(&session->core->traced, &record);
		contents_add(session, recording, &record);
	}
}

/* Returns the time of the oldest record, or 0 if there is none. */
static uint64_t dump_ring(struct session *session, struct recording *recording,
			  const struct ring *ring, bool *wrapped)
{
	struct position_list list = ring_list_backward(ring);
	uint64_t oldest = 0;

	while (list.positions.count) {
		uint64_t position = list.positions.items[--list.positions.count];
		struct reader reader = { session, ring, position,
					 .end = position + ring->records.size };

		if (!read_next(&reader))
			break;
		if (!oldest)
			oldest = reader.record.time;
		contents_add(session, recording, &reader.record);
	}
	VEC_FREE(list.positions);
	*wrapped = list.wrapped;
	return oldest;
}

int drain_dump(struct session *session, struct recording *recording, struct error *err)
{
	uint64_t now = session_now(session), first = UINT64_MAX, complete_since = 0,
		 wakers_since = 0;

	dump_history(session, recording);
	VEC_EACH(ring, session->core->buffers.rings) {
		bool wrapped = false;
		uint64_t oldest =
			ring->backward ? dump_ring(session, recording, ring, &wrapped) : 0;
		uint64_t *since = ring->of_strangers ? &wakers_since : &complete_since;

		if (wrapped)
			*since = MAX(*since, oldest);
		if (oldest && !ring->of_strangers)
			first = MIN(first, oldest);
	}
	if (complete_since)
		recording_info(recording, "complete_since", "%" PRIu64, complete_since);
	if (wakers_since > MAX(first, complete_since))
		recording_info(recording, "note",
			       "other threads' scheduling filled the ring, so wake-ups are all "
			       "there only for the last %s; try a larger --ring",
			       now > wakers_since
				       ? duration_text((int64_t)(now - wakers_since)).text
				       : "part");
	return contents_save(session, recording, err);
}
