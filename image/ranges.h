/* What lay at an address at a time, where a later range hides the earlier ones under it. */
#ifndef IMAGE_RANGES_H
#define IMAGE_RANGES_H

#include <stdint.h>

#include "base/vec.h"

struct object;

struct range {
	uint64_t start, end;
	int64_t ts;
	struct object *object;
	uint64_t file_offset;

	uint64_t reach; /* The highest `end` up to this one. */
	size_t order;	/* Breaks ties in `ts`. */
};

/* All zeros is empty. Add, then settle; after that, several threads may read. */
struct ranges {
	VEC(struct range) all;
};

/* From `from` up to, but not including, `until`. */
struct period {
	int64_t from, until;
};

#define ALL_TIME ((struct period){ INT64_MIN, INT64_MAX })

void ranges_add(struct ranges *ranges, uint64_t start, uint64_t size, int64_t ts,
		struct object *object, uint64_t file_offset);
void ranges_settle(struct ranges *ranges);
void ranges_free(struct ranges *ranges);

/*
 * The latest range at or before `ts` that holds `address`, or NULL. Narrows `valid` to the time
 * for which that answer holds.
 */
const struct range *ranges_at(const struct ranges *ranges, uint64_t address, int64_t ts,
			      struct period *valid);

/* The same; but with none so early, the first to come, since records can trail the code. */
const struct range *ranges_near(const struct ranges *ranges, uint64_t address, int64_t ts,
				struct period *valid);

/* The lowest address from `address` on that a range ever holds, or UINT64_MAX. */
uint64_t ranges_next(const struct ranges *ranges, uint64_t address);

#endif
