/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Calls from the guest, in user or kernel mode, to the QEMU plugin. Each takes two words and
 * returns one. The memory that they point to must be resident. lab_trap.h makes the call.
 */
#ifndef LAB_CALL_H
#define LAB_CALL_H

#include <linux/types.h>

enum lab_call {
	/* (buffer, size): reads on in the host's archive. Returns a count, or LAB_NOT_YET. */
	LAB_IMPORT = 0x4c414200,
	LAB_EXPORT, /* (bytes, size): appends to the archive for the host. */
	LAB_BEGIN,  /* (struct lab_capture *): starts the logs of one capture. */
	LAB_END,
	/* The CoreSight unit of the calling CPU, and its sink. */
	LAB_ETM_START, /* (struct lab_etm_setup *) */
	LAB_ETM_STOP,
	LAB_SINK_IS_FULL,
	LAB_SINK_DRAIN, /* (struct lab_drain *): returns a size, with LAB_WRAPPED after a loss. */
	LAB_CALL_END
};

#define LAB_NOT_YET (~0ull)
#define LAB_WRAPPED (1ull << 63)

/* HINT #127, which no compiler emits. */
#define LAB_ARM64_TRAP 0xd5032fff

struct lab_capture {
	char name[64];
	__u64 log_branches;
	__u64 overflow_every; /* Intel PT loses packets after each so many bytes; 0 for never. */
};

enum lab_etm_flags {
	LAB_TRBE = 1 << 0, /* Raw ETE to the CPU's own sink; else ETMv4 frames to the shared one. */
	LAB_TIMESTAMPS = 1 << 1,
	LAB_CONTEXT_ID = 1 << 2,
	LAB_NO_USER = 1 << 3,
	LAB_NO_KERNEL = 1 << 4,
};

enum { LAB_ETM_RANGES = 4 };

struct lab_etm_setup {
	__u64 flags, trace_id, context_id;
	__u64 sink_size; /* Taken by a sink that is not in use. */
	__u64 range_count;
	struct {
		__u64 start, end;
	} ranges[LAB_ETM_RANGES];
};

/* Where the sink's bytes go: at most `room` of the newest, at `head` in a circular buffer. */
struct lab_drain {
	__u64 buffer, size, head, room;
};

#endif
