/* An open Intel PT trace: what the boundary pass and the flow share. */
#ifndef ARCH_X86_TRACE_H
#define ARCH_X86_TRACE_H

#include "arch/decoder.h"
#include "arch/x86/settings.h"

struct ipt_trace {
	const struct trace_input *input;
	struct ipt_settings settings;
	VEC(struct ipt_stream) streams; /* None is empty. */
	size_t buffer_count;		/* Streams after these came inside samples. */
	size_t piece_size;		/* How much one thread scans at a time. */
	bool vectorized;
};

/* The boundary pass, as in struct trace_decoder. */
int ipt_scan_trace(void *trace, struct edges *edges, struct timeline *timeline, struct error *err);

extern const struct flow_ops ipt_flow;

#endif
