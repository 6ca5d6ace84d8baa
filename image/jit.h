/* The two kinds of file in which a JIT compiler describes its code. Results borrow from them. */
#ifndef IMAGE_JIT_H
#define IMAGE_JIT_H

#include "base/idmap.h"
#include "image/symbols.h"

/* Lines of "ADDRESS SIZE NAME", in hexadecimal. A later line replaces those that it overlaps. */
void perf_map_read(struct bytes text, struct symbols *symbols);

struct jit_function {
	uint64_t time, address;
	struct bytes name, code;
};

struct jitdump {
	VEC(struct jit_function) functions; /* In file order. One that moved is listed again. */
	bool counter_times;		    /* Times are the CPU's counter, not nanoseconds. */
};

/* Reads up to the first damage. The caller frees `functions`. */
struct jitdump jitdump_read(struct bytes contents);

#endif
