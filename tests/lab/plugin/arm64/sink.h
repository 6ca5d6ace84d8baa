/* Where trace bytes wait for the driver: a TRBE, or an ETR with its formatter. */
#ifndef LAB_SINK_H
#define LAB_SINK_H

#include "../machine.h"

enum { FRAME_SIZE = 16 };

/* A TRBE takes raw bytes until it is full. An ETR makes frames, and overwrites its oldest. */
struct sink {
	bool is_etr;
	uint8_t *bytes; /* NULL while it is not in use. */
	uint64_t size, offered;
	uint8_t frame[FRAME_SIZE], frame_id;
	unsigned frame_used;
};

/* Does nothing to a sink that is in use. */
void sink_open(struct sink *sink, uint64_t size);
void sink_write(struct sink *sink, uint8_t trace_id, const uint8_t *bytes, size_t size);
bool sink_is_full(const struct sink *sink);

/* Serves LAB_SINK_DRAIN, and ends the sink's use. */
uint64_t sink_drain(struct sink *sink, const struct lab_drain *to);

#endif
