/* Kernel code that changes while it is traced. */
#ifndef IMAGE_PATCHES_H
#define IMAGE_PATCHES_H

#include "image/object.h"

struct poke {
	int64_t ts;
	uint64_t address;
	struct bytes before, after;
};

/*
 * Fills `patches` with an object for each state of each place that was poked. `pokes` are in time
 * order, and get reordered. `functions` are those that the kernel made at run time.
 */
void patches_of_pokes(struct ranges *patches, const struct ranges *functions,
		      struct library *library, const struct kernel *kernel, struct poke *pokes,
		      size_t count);

#endif
