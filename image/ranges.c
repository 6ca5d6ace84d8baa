#include "image/ranges.h"

void ranges_add(struct ranges *ranges, uint64_t start, uint64_t size, int64_t ts,
		struct object *object, uint64_t file_offset)
{
	struct range range = { .start = start,
			       .end = start + MIN(size, UINT64_MAX - start),
			       .ts = ts,
			       .object = object,
			       .file_offset = file_offset,
			       .order = ranges->all.count };

	if (range.end > range.start)
		VEC_PUSH(ranges->all, range);
}

static int by_start(const void *a, const void *b)
{
	return COMPARE(((const struct range *)a)->start, ((const struct range *)b)->start);
}

void ranges_settle(struct ranges *ranges)
{
	uint64_t reach = 0;

	VEC_SORT(ranges->all, by_start);
	VEC_EACH(range, ranges->all)
		range->reach = reach = MAX(reach, range->end);
}

void ranges_free(struct ranges *ranges)
{
	VEC_FREE(ranges->all);
}

static size_t first_above(const struct ranges *ranges, uint64_t address)
{
	size_t at;

	BISECT(at, ranges->all.count, ranges->all.items[at].start > address);
	return at;
}

static bool is_later(const struct range *a, const struct range *b)
{
	return a->ts != b->ts ? a->ts > b->ts : a->order > b->order;
}

struct neighbours {
	const struct range *before, *after;
};

static struct neighbours neighbours_in_time(const struct ranges *ranges, uint64_t address,
					    int64_t ts, struct period *valid)
{
	struct neighbours found = { 0 };

	for (size_t at = first_above(ranges, address);
	     at-- && ranges->all.items[at].reach > address;) {
		const struct range *range = &ranges->all.items[at];

		if (range->end <= address)
			continue;
		if (range->ts <= ts && (!found.before || is_later(range, found.before)))
			found.before = range;
		if (range->ts > ts && (!found.after || is_later(found.after, range)))
			found.after = range;
	}
	if (found.before)
		valid->from = MAX(valid->from, found.before->ts);
	if (found.after)
		valid->until = MIN(valid->until, found.after->ts);
	return found;
}

const struct range *ranges_at(const struct ranges *ranges, uint64_t address, int64_t ts,
			      struct period *valid)
{
	return neighbours_in_time(ranges, address, ts, valid).before;
}

const struct range *ranges_near(const struct ranges *ranges, uint64_t address, int64_t ts,
				struct period *valid)
{
	struct neighbours found = neighbours_in_time(ranges, address, ts, valid);

	return found.before ? found.before : found.after;
}

uint64_t ranges_next(const struct ranges *ranges, uint64_t address)
{
	size_t at = first_above(ranges, address);

	if (at && ranges->all.items[at - 1].reach > address)
		return address;
	return at < ranges->all.count ? ranges->all.items[at].start : UINT64_MAX;
}
