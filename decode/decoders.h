/* Finding the decoder of a trace unit, and running it. */
#ifndef DECODE_DECODERS_H
#define DECODE_DECODERS_H

#include "decode/input.h"

/* Ends with NULL. */
extern const struct trace_decoder *const trace_decoders[];

/* Opens `decoder` on input->trace_input, whose source of bytes the caller has set. */
int input_open_trace(struct input *input, const struct trace_decoder *decoder, struct error *err);

/* Scans the opened trace into `edges`, and names the timeline's source and architecture. */
int input_scan_trace(struct input *input, struct edges *edges, struct timeline *timeline,
		     struct error *err);

/* A reader's `read`, for an input that is a trace and nothing else. */
int input_read_bare_trace(struct input *input, struct timeline *timeline, struct error *err);

#endif
