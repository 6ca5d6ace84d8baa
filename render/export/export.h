/* What the exports to other tools share. */
#ifndef RENDER_EXPORT_EXPORT_H
#define RENDER_EXPORT_EXPORT_H

#include "render/format.h"

/* For formats that know only real time: warns if the timeline's clock counts something else. */
void export_warn_of_clock(const struct timeline *timeline, const char *tool);

/* The process of a thread; or the thread itself, where that is unknown. */
int32_t export_pid(const struct timeline *timeline, int32_t tid, int64_t ts);

/* Tells call stacks apart: each thread has one, but the idle and unknown ones have one per CPU. */
uint64_t export_stack_key(int32_t tid, int32_t cpu);

/* Streams the job's calls in any order that keeps each stack's own. Returns 0 or -1. */
int export_calls(const struct render_job *job, call_sink *sink, void *context, struct error *err);

#endif
