/* Merges sorted sequences: a min-heap of each one's next time. Ties go to the lower `source`. */
#ifndef BASE_HEAP_H
#define BASE_HEAP_H

#include <stdint.h>

#include "base/vec.h"

struct heap_entry {
	int64_t ts;
	size_t source;
};

/* All zeros is empty. The earliest entry is the first. Free with VEC_FREE(heap.entries). */
struct heap {
	VEC(struct heap_entry) entries;
};

void heap_push(struct heap *heap, int64_t ts, size_t source);

/* Gives the first entry a later time. */
void heap_advance(struct heap *heap, int64_t ts);

void heap_pop(struct heap *heap);

#endif
