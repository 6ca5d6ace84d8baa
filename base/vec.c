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
