/*
 * A growable array. All zeros is an empty one. Growing moves the items, so hold indices across a
 * push, not pointers. The macros evaluate `vec` more than once.
 */
#ifndef BASE_VEC_H
#define BASE_VEC_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/memory.h"

/* A `capacity` of 0 with items present means that they are borrowed, and must not grow. */
#define VEC(type)                                                                                  \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count, capacity;                                                            \
	}

void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size);

/* A stable sort that costs one pass when the items are in order already. */
void sort_stable(void *items, size_t count, size_t item_size,
		 int (*compare)(const void *, const void *));

/* Sorts in place, in linear time. */
void sort_numbers(uint64_t *numbers, size_t count);

/* Makes room for `extra` more items. */
#define VEC_RESERVE(vec, extra)                                                                    \
	((void)((vec).count + (extra) > (vec).capacity &&                                          \
		((vec).items = vec_grow((vec).items, &(vec).capacity, (vec).count + (extra),       \
					sizeof *(vec).items))))

/* Appends a value, which must not be read from the same vector. */
#define VEC_PUSH(vec, ...) (VEC_RESERVE(vec, 1), (void)((vec).items[(vec).count++] = (__VA_ARGS__)))

#define VEC_APPEND(vec, source, n)                                                                 \
	do {                                                                                       \
		size_t added_ = (n);                                                               \
		if (added_) {                                                                      \
			VEC_RESERVE(vec, added_);                                                  \
			memcpy((vec).items + (vec).count, source, added_ * sizeof *(vec).items);   \
			(vec).count += added_;                                                     \
		}                                                                                  \
	} while (0)

/* Copies borrowed items, so that the vector can grow. */
#define VEC_OWN(vec)                                                                               \
	do {                                                                                       \
		if (!(vec).capacity && (vec).count)                                                \
			(vec).items = memcpy(                                                      \
				vec_grow(NULL, &(vec).capacity, (vec).count, sizeof *(vec).items), \
				(vec).items, (vec).count * sizeof *(vec).items);                   \
	} while (0)

#define VEC_BORROW(vec, from)                                                                      \
	((vec).items = (from).items, (vec).count = (from).count, (vec).capacity = 0)

#define VEC_LAST(vec) ((vec).items[(vec).count - 1])

/* Declares `item` as a pointer to each item in turn. */
#define VEC_EACH(item, vec)                                                                        \
	for (__typeof__(*(vec).items) *item = (vec).items;                                         \
	     (vec).count && item < (vec).items + (vec).count; item++)

#define VEC_SORT(vec, compare) sort_stable((vec).items, (vec).count, sizeof *(vec).items, compare)

#define VEC_FREE(vec)                                                                              \
	do {                                                                                       \
		if ((vec).capacity)                                                                \
			free((vec).items);                                                         \
		(vec).items = NULL;                                                                \
		(vec).count = (vec).capacity = 0;                                                  \
	} while (0)

/* Sets `index` to the first of `n` positions where `reached`, which may use `index`, holds. */
#define BISECT(index, n, reached)                                                                  \
	do {                                                                                       \
		size_t low_ = 0, high_ = (n);                                                      \
		while (low_ < high_) {                                                             \
			(index) = low_ + (high_ - low_) / 2;                                       \
			if (reached)                                                               \
				high_ = (index);                                                   \
			else                                                                       \
				low_ = (index) + 1;                                                \
		}                                                                                  \
		(index) = low_;                                                                    \
	} while (0)

#endif
