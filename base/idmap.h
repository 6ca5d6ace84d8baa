/* A hash table from 64-bit keys to 64-bit values. All zeros is an empty one. Not thread-safe. */
#ifndef BASE_IDMAP_H
#define BASE_IDMAP_H

#include <stddef.h>
#include <stdint.h>

/* A value of 0 means that the key is absent, so store an index plus one, or a pointer. */
struct idmap_entry {
	uint64_t key, value;
};

struct idmap {
	struct idmap_entry *entries;
	size_t used, capacity;
};

/* Returns 0 for an absent key. */
uint64_t idmap_get(const struct idmap *map, uint64_t key);

/* Storing 0 removes the key. */
void idmap_put(struct idmap *map, uint64_t key, uint64_t value);

/* Leaves the map empty and usable. */
void idmap_free(struct idmap *map);

#endif
