#include "base/idmap.h"

#include "base/memory.h"

static size_t home_of(const struct idmap *map, uint64_t key)
{
	key = (key ^ key >> 32) * 0x9e3779b97f4a7c15;
	return (key ^ key >> 29) & (map->capacity - 1);
}

static struct idmap_entry *find(const struct idmap *map, uint64_t key)
{
	size_t at = home_of(map, key);

	while (map->entries[at].value && map->entries[at].key != key)
		at = (at + 1) & (map->capacity - 1);
	return &map->entries[at];
}

static void grow(struct idmap *map)
{
	struct idmap old = *map;

	map->capacity = old.capacity ? 2 * old.capacity : 16;
	map->entries = xcalloc(map->capacity, sizeof *map->entries);
	for (size_t i = 0; i < old.capacity; i++)
		if (old.entries[i].value)
			*find(map, old.entries[i].key) = old.entries[i];
	free(old.entries);
}

/* Moves later entries back over the hole, so that no probe stops short of its key. */
static void close_hole(struct idmap *map, size_t hole)
{
	size_t mask = map->capacity - 1;

	for (size_t at = (hole + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
		if (((at - home_of(map, map->entries[at].key)) & mask) >= ((at - hole) & mask)) {
			map->entries[hole] = map->entries[at];
			hole = at;
		}
	}
	map->entries[hole].value = 0;
	map->used--;
}

uint64_t idmap_get(const struct idmap *map, uint64_t key)
{
	return map->capacity ? find(map, key)->value : 0;
}

void idmap_put(struct idmap *map, uint64_t key, uint64_t value)
{
	if (2 * map->used >= map->capacity)
		grow(map);

	struct idmap_entry *entry = find(map, key);

	if (value) {
		map->used += !entry->value;
		*entry = (struct idmap_entry){ key, value };
	} else if (entry->value) {
		close_hole(map, (size_t)(entry - map->entries));
	}
}

void idmap_free(struct idmap *map)
{
	free(map->entries);
	*map = (struct idmap){ 0 };
}
