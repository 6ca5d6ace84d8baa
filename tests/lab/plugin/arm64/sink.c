#include "sink.h"

enum { FRAMES_PER_ID = 8, NULL_ID = 0, FLAGS_BYTE = FRAME_SIZE - 1 };

void sink_open(struct sink *sink, uint64_t size)
{
	if (!sink->bytes)
		*sink = (struct sink){ sink->is_etr, g_malloc(size), size };
}

bool sink_is_full(const struct sink *sink)
{
	return sink->offered > sink->size;
}

/*
 * In a frame, each even byte holds an ID, with bit 0 set, or the top seven bits of a data byte. Odd
 * bytes hold data. The last has a flag for each even byte: its bit 0, or that the ID is delayed.
 */
static void advance_frame(struct sink *sink)
{
	if (++sink->frame_used < FLAGS_BYTE)
		return;
	memcpy(sink->bytes + sink->offered % sink->size, sink->frame, FRAME_SIZE);
	memset(sink->frame, 0, FRAME_SIZE);
	sink->offered += FRAME_SIZE;
	sink->frame_used = 0;
}

static void put_id(struct sink *sink, uint8_t id)
{
	unsigned at = sink->frame_used & ~1u;

	if (sink->frame_used % 2) { /* The last data byte moves behind a delayed ID. */
		sink->frame[at + 1] = sink->frame[at] | (sink->frame[FLAGS_BYTE] >> at / 2 & 1);
		sink->frame[FLAGS_BYTE] |= 1 << at / 2;
	}
	sink->frame[at] = id << 1 | 1;
	sink->frame_id = id;
	advance_frame(sink);
}

static void put_data(struct sink *sink, uint8_t id, uint8_t byte)
{
	bool id_is_due = !sink->frame_used && sink->offered / FRAME_SIZE % FRAMES_PER_ID == 0;

	if (id != sink->frame_id || id_is_due)
		put_id(sink, id);
	if (sink->frame_used % 2 == 0) {
		sink->frame[FLAGS_BYTE] |= (byte & 1) << sink->frame_used / 2;
		byte &= ~1;
	}
	sink->frame[sink->frame_used] = byte;
	advance_frame(sink);
}

void sink_write(struct sink *sink, uint8_t trace_id, const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		if (sink->is_etr)
			put_data(sink, trace_id, bytes[i]);
		else if (sink->offered++ < sink->size)
			sink->bytes[sink->offered - 1] = bytes[i];
	}
}

static void pad_frame(struct sink *sink)
{
	if (sink->frame_used)
		put_id(sink, NULL_ID);
	while (sink->frame_used)
		put_data(sink, NULL_ID, 0);
}

/* The kernel's driver marks a loss with four frame synchronisation words. */
static void put_barrier(uint8_t *frame)
{
	for (unsigned i = 0; i < FRAME_SIZE; i++)
		frame[i] = i % 4 == 3 ? 0x7f : 0xff;
}

uint64_t sink_drain(struct sink *sink, const struct lab_drain *to)
{
	pad_frame(sink);

	uint64_t room = sink->is_etr ? to->room / FRAME_SIZE * FRAME_SIZE : to->room;
	uint64_t size = MIN(sink->offered, MIN(sink->size, room));
	uint64_t oldest = sink->is_etr ? sink->offered - size : 0;
	bool wrapped = size < sink->offered;

	if (wrapped && sink->is_etr)
		put_barrier(sink->bytes + oldest % sink->size);
	for (uint64_t done = 0, step; done < size; done += step) {
		uint64_t from = (oldest + done) % sink->size, at = (to->head + done) % to->size;

		step = MIN(size - done, MIN(sink->size - from, to->size - at));
		guest_write(to->buffer + at, sink->bytes + from, step);
	}
	counts.trace_bytes += sink->offered;
	g_clear_pointer(&sink->bytes, g_free);
	return size | (wrapped ? LAB_WRAPPED : 0);
}
