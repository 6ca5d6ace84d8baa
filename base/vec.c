#include "base/vec.h"

struct sorting {
	size_t size;
	int (*compare)(const void *, const void *);
	char *spare;
};

void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	size_t half_more = *capacity + *capacity / 2 + 8;

	*capacity = MAX(needed, half_more);
	return xreallocarray(items, *capacity, item_size);
}

static void merge_sort(const struct sorting *s, char *items, size_t count)
{
	if (count < 2)
		return;

	size_t left_size = count / 2 * s->size;
	char *right = items + left_size, *end = items + count * s->size;

	merge_sort(s, items, count / 2);
	merge_sort(s, right, count - count / 2);
	if (s->compare(right - s->size, right) <= 0)
		return;

	char *left = memcpy(s->spare, items, left_size), *left_end = left + left_size;

	for (; left < left_end; items += s->size) {
		char **from = right < end && s->compare(right, left) < 0 ? &right : &left;

		memcpy(items, *from, s->size);
		*from += s->size;
	}
}

void sort_stable(void *items, size_t count, size_t item_size,
		 int (*compare)(const void *, const void *))
{
	struct sorting sorting = { item_size, compare, xmalloc(count / 2 * item_size) };

	merge_sort(&sorting, items, count);
	free(sorting.spare);
}

static void insertion_sort(uint64_t *numbers, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		uint64_t number = numbers[i];
		size_t at = i;

		for (; at && numbers[at - 1] > number; at--)
			numbers[at] = numbers[at - 1];
		numbers[at] = number;
	}
}

/* A radix sort that starts at the highest bit in which the numbers differ. */
void sort_numbers(uint64_t *numbers, size_t count)
{
	enum { FEW = 48, BITS = 8, BUCKETS = 1 << BITS };
	uint64_t differing = 0;

	for (size_t i = 1; count > FEW && i < count; i++)
		differing |= numbers[i] ^ numbers[0];
	if (!differing) {
		insertion_sort(numbers, count);
		return;
	}

	int shift = MAX(64 - BITS - __builtin_clzll(differing), 0);
	size_t next[BUCKETS], end[BUCKETS] = { 0 };

	for (size_t i = 0; i < count; i++)
		end[numbers[i] >> shift & (BUCKETS - 1)]++;
	for (size_t bucket = 0, used = 0; bucket < BUCKETS; bucket++) {
		next[bucket] = used;
		end[bucket] = used += end[bucket];
	}
	for (size_t bucket = 0, first = 0; bucket < BUCKETS; first = end[bucket++]) {
		while (next[bucket] < end[bucket]) {
			uint64_t number = numbers[next[bucket]];
			size_t home = next[number >> shift & (BUCKETS - 1)]++;

			if (home >= end[bucket])
				numbers[next[bucket]] = numbers[home];
			numbers[home] = number;
		}
		sort_numbers(numbers + first, end[bucket] - first);
	}
}
