/* Function calls are too many to store, so outputs ask a provider for a window of them. */
#ifndef TIMELINE_CALLS_H
#define TIMELINE_CALLS_H

#include "timeline/selection.h"

enum call_flags {
	CALL_CUT = 1 << 0,	    /* The window or a gap clipped it. */
	CALL_INFERRED = 1 << 1,	    /* It ended without a return of its own, as in a longjmp. */
	CALL_INTERPOLATED = 1 << 2, /* No packet dates its start or its end. */
	CALL_KERNEL = 1 << 3,
	CALL_HOLE = 1 << 4, /* Code is missing here; the name says which file would fill it. */
};

struct call {
	int64_t ts, dur;
	int64_t self; /* On a CPU, and in no deeper call. */
	int32_t cpu, tid;
	int32_t depth;
	name_id name; /* In the timeline's names. */
	unsigned flags;
};

/* Takes calls in the order in which they end. Returning false stops the provider early. */
typedef bool call_sink(void *context, const struct call *calls, size_t count);

struct call_totals {
	uint64_t instructions;
};

struct call_provider {
	/* Streams the selected calls to `sink`, from one thread at a time. Returns 0 or -1. */
	int (*calls)(struct call_provider *provider, const struct selection *selection,
		     call_sink *sink, void *context, struct call_totals *totals, struct error *err);
	void (*close)(struct call_provider *provider);
};

#endif
