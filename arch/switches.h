/*
 * Adds to a trace unit's edges what only the kernel's records know: which thread runs.
 *
 * The kernel reports a thread's leaving a little before the real switch, and the next one's
 * arrival a little after it, so the switch is placed between the two. In a trace that follows
 * tasks, it is placed where the trace stops or starts.
 */
#ifndef ARCH_SWITCHES_H
#define ARCH_SWITCHES_H

#include "perfdata/sideband.h"
#include "timeline/edges.h"

/* Whether the AUX buffers were opened for some tasks, and not for whole CPUs. */
bool switches_follow_tasks(const struct sideband *sideband);

/*
 * Rewrites every track of `edges`, whose times must be on perf's clock, whose `follows_tasks` must
 * be set, and which must hold no EDGE_SWITCH yet. It also marks as EDGE_BRIEF a pause in which the
 * thread is off its CPU, and turns the time in which switch records were lost into EDGE_LOST.
 */
void switches_merge(struct edges *edges, const struct sideband *sideband, struct names *names,
		    unsigned jobs);

#endif
