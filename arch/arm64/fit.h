/*
 * A context switch in the trace lies between the kernel's two records of it. That checks a
 * conversion of the trace's clock, or yields one.
 */
#ifndef ARCH_ARM64_FIT_H
#define ARCH_ARM64_FIT_H

#include "perfdata/sideband.h"
#include "timeline/edges.h"

struct etm_seen_switch {
	int64_t ticks;
	int32_t cpu, tid; /* Who arrives. */
	bool follows;	  /* No trace is missing between the one before and this. */
};

struct etm_record_pair {
	int64_t out, in;
	int32_t cpu, tid;
	bool follows; /* Likewise, no record. */
};

/* All zeros is empty. */
struct etm_switches {
	VEC(struct etm_seen_switch) seen;  /* Each CPU's together, in order. */
	VEC(struct etm_record_pair) pairs; /* By CPU, then time. */
};

/* `edges` are in ticks. */
void etm_switches_gather(struct etm_switches *switches, const struct sideband *sideband,
			 const struct edges *edges);
void etm_switches_free(struct etm_switches *switches);

/* Whether the records are whole around `time`, and have no such switch there. */
bool etm_switch_contradicts(const struct etm_switches *switches, const struct etm_seen_switch *seen,
			    int64_t time);

/* time = zero + slope * ticks. */
struct etm_fit {
	int64_t zero;
	double slope;
	int64_t error; /* How far from it the records allow a switch to be, in ns. */
	size_t count;
};

/* False if too few switches could be matched with their records. */
bool etm_fit_clock(const struct etm_switches *switches, struct etm_fit *fit);

#endif
