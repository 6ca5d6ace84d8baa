#include "timeline/regions.h"

#include "timeline/stats.h"

static int by_group_and_latency(const void *a, const void *b)
{
	const struct mark *x = *(const struct mark *const *)a, *y = *(const struct mark *const *)b;

	if (x->name != y->name)
		return COMPARE(x->name, y->name);
	if (x->type != y->type)
		return COMPARE(x->type, y->type);
	return x->cut != y->cut ? COMPARE(x->cut, y->cut) : COMPARE(x->dur, y->dur);
}

static int by_total(const void *a, const void *b, void *timeline)
{
	const struct region_group *x = a, *y = b;

	if (x->total != y->total)
		return COMPARE(y->total, x->total);
	if (x->name == y->name)
		return COMPARE(x->type, y->type);
	return strcmp(timeline_name(timeline, x->name), timeline_name(timeline, y->name));
}

static struct region_group group_at(const struct mark *const *marks, size_t left)
{
	struct region_group group = { marks[0]->name, marks[0]->type, .by_latency = marks };

	for (; group.count < left; group.count++) {
		const struct mark *mark = marks[group.count];

		if (mark->name != group.name || mark->type != group.type)
			break;
		group.cut += mark->cut;
		group.total = time_clamp(group.total + (mark->cut ? 0 : mark->dur));
	}

	size_t whole = group.count - group.cut;

	if (whole) {
		group.p50 = marks[percentile_index(whole, 50)]->dur;
		group.p99 = marks[percentile_index(whole, 99)]->dur;
		group.max = marks[whole - 1]->dur;
	}
	return group;
}

struct region_stats region_stats_of(const struct timeline *timeline)
{
	struct region_stats stats = { 0 };

	VEC_EACH(mark, timeline->marks) {
		if (mark_is_timed(mark))
			VEC_PUSH(stats.order, mark);
	}
	VEC_SORT(stats.order, by_group_and_latency);
	for (size_t at = 0; at < stats.order.count; at += VEC_LAST(stats.groups).count)
		VEC_PUSH(stats.groups, group_at(stats.order.items + at, stats.order.count - at));
	if (stats.groups.count)
		qsort_r(stats.groups.items, stats.groups.count, sizeof *stats.groups.items,
			by_total, (void *)timeline);
	return stats;
}

void region_stats_free(struct region_stats *stats)
{
	VEC_FREE(stats->groups);
	VEC_FREE(stats->order);
}

size_t worst_regions(const struct timeline *timeline, const struct mark **worst, size_t most)
{
	size_t count = 0, at;

	VEC_EACH(mark, timeline->marks) {
		if (!most || !mark_is_timed(mark) || mark->cut ||
		    (count == most && mark->dur <= worst[most - 1]->dur))
			continue;
		count += count < most;
		BISECT(at, count - 1, worst[at]->dur < mark->dur);
		memmove(worst + at + 1, worst + at, (count - 1 - at) * sizeof *worst);
		worst[at] = mark;
	}
	return count;
}
