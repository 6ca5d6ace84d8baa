#include "base/heap.h"

static bool before(struct heap_entry a, struct heap_entry b)
{
	return a.ts < b.ts || (a.ts == b.ts && a.source < b.source);
}

static void sink_from_top(struct heap *heap, struct heap_entry entry)
{
	struct heap_entry *entries = heap->entries.items;
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < heap->entries.count; at = child) {
		child += child + 1 < heap->entries.count &&
			 before(entries[child + 1], entries[child]);
		if (!before(entries[child], entry))
			break;
		entries[at] = entries[child];
	}
	entries[at] = entry;
}

void heap_push(struct heap *heap, int64_t ts, size_t source)
{
	struct heap_entry entry = { ts, source };
	size_t at = heap->entries.count;

	VEC_PUSH(heap->entries, entry);
	for (; at && before(entry, heap->entries.items[(at - 1) / 2]); at = (at - 1) / 2)
		heap->entries.items[at] = heap->entries.items[(at - 1) / 2];
	heap->entries.items[at] = entry;
}

void heap_advance(struct heap *heap, int64_t ts)
{
	sink_from_top(heap, (struct heap_entry){ ts, heap->entries.items[0].source });
}

void heap_pop(struct heap *heap)
{
	sink_from_top(heap, heap->entries.items[--heap->entries.count]);
}
