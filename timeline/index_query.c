#include "timeline/index_query.h"

#include "base/idmap.h"

enum {
	MOST_LISTED = 128, /* A tile with no more slices than this lists them all. */
	WIDE_STEPS = 4,	   /* Others list those of at least this many steps. */
	MOST_NAMED = 4000000,
};

static int64_t overlap(const struct lane_visitor *visitor, int64_t ts, int64_t end)
{
	return MIN(end, visitor->to) - MAX(ts, visitor->from);
}

struct tiler {
	struct lane_visitor visitor;
	struct tile *tile;
	int64_t step, wide;
};

static void note_peak(struct tiler *tiler, int64_t ts, int64_t peak, unsigned class)
{
	if (ts < tiler->visitor.from)
		return;

	int64_t bucket = (ts - tiler->visitor.from) / tiler->step;

	if (peak > tiler->tile->peaks[bucket]) {
		tiler->tile->peaks[bucket] = peak;
		tiler->tile->peak_classes[bucket] = (uint8_t) class;
	}
}

/* Spreads the totals of `count` classes from `first` evenly over the time from `ts` to `end`. */
static void spread(struct tiler *tiler, int64_t ts, int64_t end, const int64_t *totals,
		   unsigned first, unsigned count)
{
	int64_t from = tiler->visitor.from, step = tiler->step;
	int64_t at = MAX(ts, from), stop = MIN(end, tiler->visitor.to);

	for (int64_t bucket = (at - from) / step; at < stop; bucket++) {
		int64_t next = MIN(stop, from + (bucket + 1) * step);
		float weight = (float)(next - at) / ((float)(end - ts) * (float)step);

		for (unsigned i = 0; i < count; i++)
			tiler->tile->shares[bucket][first + i] += weight * (float)totals[i];
		at = next;
	}
}

static bool tile_node(struct lane_visitor *visitor, const struct lane_node *node)
{
	struct tiler *tiler = (struct tiler *)visitor;

	if (!tiler->tile->mixed || node->end - node->ts > MIN(tiler->step, tiler->wide - 1))
		return false;
	spread(tiler, node->ts, node->end, node->totals, 0, CLASS_COUNT);
	note_peak(tiler, node->ts, node->peak, node->peak_class);
	return true;
}

static void tile_slice(struct lane_visitor *visitor, const struct slice *slice)
{
	struct tiler *tiler = (struct tiler *)visitor;

	if (slice->dur >= tiler->wide) {
		VEC_PUSH(tiler->tile->slices, *slice);
		return;
	}
	spread(tiler, slice->ts, slice->ts + slice->dur, &slice->dur, slice->class, 1);
	note_peak(tiler, slice->ts, slice_peak(visitor->lane, slice), slice->class);
}

void lane_tile(const struct index *index, const struct lane *lane, int64_t from, int64_t step,
	       struct tile *tile)
{
	int64_t to = from + step * TILE_BUCKETS;
	struct tiler tiler = { { tile_node, tile_slice, lane, from, to }, tile, step, 0 };

	tile->slices.count = 0;
	tile->mixed = lane_seek(lane, to) - lane_seek(lane, from) > MOST_LISTED;
	if (tile->mixed) {
		/* There is no step below 1, so there every slice with a width must be listed. */
		tiler.wide = step == 1 ? 1 : step * WIDE_STEPS;
		memset(tile->shares, 0, sizeof tile->shares);
		memset(tile->peak_classes, 0, sizeof tile->peak_classes);
		for (size_t i = 0; i < TILE_BUCKETS; i++)
			tile->peaks[i] = NO_PEAK;
	}
	lane_walk(index, &tiler.visitor);
}

struct adder {
	struct lane_visitor visitor;
	int64_t *totals;
};

static bool is_inside(const struct lane_visitor *visitor, const struct lane_node *node)
{
	return node->ts >= visitor->from && node->end < visitor->to;
}

/* Many lanes of MAX_TIME each could overflow. */
static void add_time(int64_t *total, int64_t more)
{
	*total = MIN(*total + more, MAX_TIME);
}

static bool add_node(struct lane_visitor *visitor, const struct lane_node *node)
{
	if (!is_inside(visitor, node))
		return false;
	for (unsigned i = 0; i < CLASS_COUNT; i++)
		add_time(&((struct adder *)visitor)->totals[i], node->totals[i]);
	return true;
}

static void add_slice(struct lane_visitor *visitor, const struct slice *slice)
{
	add_time(&((struct adder *)visitor)->totals[slice->class],
		 overlap(visitor, slice->ts, slice->ts + slice->dur));
}

void lane_totals(const struct index *index, const struct lane *lane, int64_t from, int64_t to,
		 int64_t totals[CLASS_COUNT])
{
	struct adder adder = { .visitor = { add_node, add_slice, lane, from, to } };

	adder.totals = totals;
	lane_walk(index, &adder.visitor);
}

int64_t lane_busy(const struct index *index, const struct lane *lane, int64_t from, int64_t to)
{
	int64_t totals[CLASS_COUNT] = { 0 }, busy = 0;

	lane_totals(index, lane, from, to, totals);
	for (enum kind kind = 0; kind < KIND_IDLE; kind++)
		busy += totals[kind];
	return busy;
}

struct picker {
	struct lane_visitor visitor;
	struct slice best;
	int64_t peak;
	bool found;
};

static bool pick_node(struct lane_visitor *visitor, const struct lane_node *node)
{
	const struct picker *picker = (struct picker *)visitor;

	return picker->found && node->peak <= picker->peak;
}

static void pick_slice(struct lane_visitor *visitor, const struct slice *slice)
{
	struct picker *picker = (struct picker *)visitor;
	int64_t peak = slice_peak(visitor->lane, slice);

	if (picker->found && peak <= picker->peak)
		return;
	picker->best = *slice;
	picker->peak = peak;
	picker->found = true;
}

bool lane_pick(const struct index *index, const struct lane *lane, int64_t from, int64_t to,
	       struct slice *slice)
{
	struct picker picker = { .visitor = { pick_node, pick_slice, lane, from, to } };

	lane_walk(index, &picker.visitor);
	*slice = picker.best;
	return picker.found;
}

static void add_shares(const struct index *index, const struct lane *lane, int64_t from, int64_t to,
		       struct idmap *share_of, struct breakdown *result)
{
	size_t length = track_length(&lane->track);
	struct slice slice;

	for (size_t at = lane_seek(lane, from); at < length && lane->track.spans.items[at].ts < to;
	     at++) {
		if (!lane_slice(index, lane, at, &slice))
			continue;

		uint64_t key = (uint64_t)slice.name * CLASS_COUNT + slice.class;
		uint64_t known = idmap_get(share_of, key);

		if (!known) {
			VEC_PUSH(result->shares, (struct share){ slice.class, slice.name, 0, 0 });
			idmap_put(share_of, key, known = result->shares.count);
		}
		result->shares.items[known - 1].count++;
		add_time(&result->shares.items[known - 1].total,
			 MIN(slice.ts + slice.dur, to) - MAX(slice.ts, from));
	}
}

static int compare_shares(const void *a, const void *b)
{
	return COMPARE(((const struct share *)b)->total, ((const struct share *)a)->total);
}

struct breakdown index_breakdown(const struct index *index, const int64_t *lanes, size_t count,
				 int64_t from, int64_t to)
{
	struct breakdown result = { 0 };
	struct idmap share_of = { 0 };
	size_t slices = 0;

	for (size_t i = 0; i < count; i++) {
		const struct lane *lane = &index->lanes.items[lanes[i]];

		lane_totals(index, lane, from, to, result.totals);
		slices += lane_seek(lane, to) - lane_seek(lane, from);
	}
	result.named = slices <= MOST_NAMED;
	for (size_t i = 0; result.named && i < count; i++)
		add_shares(index, &index->lanes.items[lanes[i]], from, to, &share_of, &result);
	idmap_free(&share_of);
	VEC_SORT(result.shares, compare_shares);
	return result;
}

uint64_t group_slower_than(const struct index *index, const struct latency_group *group,
			   int64_t dur)
{
	size_t at;

	BISECT(at, group->whole, index->latencies.items[group->first + at] > dur);
	return group->whole - at;
}
