#include "image/patches.h"

/* A poke may change part of an instruction, so each state keeps the bytes that follow too. */
enum { TAIL = 15, MOST_BYTES = 1 << 28 };

struct patching {
	const struct ranges *functions;
	struct ranges *states;
	struct library *library;
	const struct kernel *kernel;
	size_t bytes;
};

/* Pokes that overlap one another. */
struct site {
	uint64_t start, end;
	struct poke *pokes;
	size_t count;
};

static uint64_t poke_end(const struct poke *poke)
{
	return poke->address + MAX(poke->before.size, poke->after.size);
}

static int by_address(const void *a, const void *b)
{
	return COMPARE(((const struct poke *)a)->address, ((const struct poke *)b)->address);
}

static int by_time(const void *a, const void *b)
{
	return COMPARE(((const struct poke *)a)->ts, ((const struct poke *)b)->ts);
}

static void overwrite(uint8_t *memory, uint64_t offset, struct bytes bytes)
{
	if (bytes.size)
		memcpy(memory + offset, bytes.data, bytes.size);
}

/* The function made at run time that holds the site, if one does. */
static const struct object *function_at(const struct patching *patching, uint64_t address,
					int64_t ts)
{
	struct period valid = ALL_TIME;
	const struct range *range = ranges_near(patching->functions, address, ts, &valid);

	return range ? range->object : NULL;
}

static void add_state(struct patching *patching, const struct site *site, int64_t ts,
		      const uint8_t *memory)
{
	size_t size = site->end - site->start;
	uint8_t *copy = memcpy(xmalloc(size + TAIL), memory, size + TAIL);
	struct object *state =
		object_of_bytes(patching->library, "kernel", site->start, size,
				(struct bytes){ copy, size + TAIL }, (struct bytes){ 0 });
	const struct object *function = function_at(patching, site->start, ts);

	state->owned = copy;
	state->kernel = patching->kernel;
	if (function)
		VEC_APPEND(state->symbols.all, function->symbols.all.items,
			   function->symbols.all.count);
	ranges_add(patching->states, site->start, size, ts, state, 0);
	patching->bytes += size + TAIL;
}

/* The image may have been copied at any time, so the first state comes from undoing each poke. */
static void add_site(struct patching *patching, const struct site *site)
{
	size_t size = site->end - site->start + TAIL;
	uint8_t *memory = xcalloc(1, size);

	sort_stable(site->pokes, site->count, sizeof *site->pokes, by_time);
	overwrite(memory, 0, bytes_slice(kernel_code_at(patching->kernel, site->start), 0, size));
	for (size_t i = site->count; i--;)
		overwrite(memory, site->pokes[i].address - site->start, site->pokes[i].before);
	add_state(patching, site, INT64_MIN, memory);
	for (size_t i = 0; i < site->count && patching->bytes < MOST_BYTES; i++) {
		overwrite(memory, site->pokes[i].address - site->start, site->pokes[i].after);
		add_state(patching, site, site->pokes[i].ts, memory);
	}
	free(memory);
}

void patches_of_pokes(struct ranges *patches, const struct ranges *functions,
		      struct library *library, const struct kernel *kernel, struct poke *pokes,
		      size_t count)
{
	struct patching patching = { functions, patches, library, kernel, 0 };

	sort_stable(pokes, count, sizeof *pokes, by_address);
	for (size_t at = 0; at < count;) {
		struct site site = { pokes[at].address, poke_end(&pokes[at]), &pokes[at], 1 };

		for (at++; at < count && pokes[at].address < site.end; at++, site.count++)
			site.end = MAX(site.end, poke_end(&pokes[at]));
		add_site(&patching, &site);
	}
	ranges_settle(patches);
}
