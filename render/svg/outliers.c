#include "render/svg/outliers.h"

#include <math.h>

/* An outlier is this many times longer than usual. A name needs some spans to have a "usual". */
enum { OUTLIER_FACTOR = 16, LEAST_GROUP_SIZE = 64, DWARFING_FACTOR = 8 };

static uint64_t group_key(const struct span *span)
{
	return (uint64_t)span->kind << 32 | span->name;
}

static void add_to_norm(struct norm *norm, double log)
{
	norm->count++;
	norm->log_sum += log;
}

static void add_span(struct norms *norms, const struct span *span)
{
	int64_t step = MAX(norms->timeline->meta.resolution, 1);
	double log = log2f((float)MAX(span->dur, step));
	uint64_t group = idmap_get(&norms->index, group_key(span));

	if (!group) {
		VEC_PUSH(norms->groups, (struct norm){ 0 });
		group = norms->groups.count;
		idmap_put(&norms->index, group_key(span), group);
	}
	add_to_norm(&norms->groups.items[group - 1], log);
	if (span->kind < KIND_IDLE)
		add_to_norm(span->kind == KIND_USER ? &norms->user : &norms->kernel, log);
}

struct norms norms_of(const struct timeline *timeline)
{
	struct norms norms = { .timeline = timeline };
	struct span span;

	VEC_EACH(track, timeline->tracks) {
		for (size_t i = 0; i < track_length(track); i++)
			if (track_span(timeline, track, i, &span))
				add_span(&norms, &span);
	}
	return norms;
}

void norms_free(struct norms *norms)
{
	idmap_free(&norms->index);
	VEC_FREE(norms->groups);
}

static double usual_log(const struct norm *norm)
{
	return norm->count >= LEAST_GROUP_SIZE ? norm->log_sum / (double)norm->count : 0;
}

/*
 * A rare name is judged by the kernel's spans as a whole. So is user code at the least, or else
 * any real work would stand out among the few instructions between two system calls.
 */
static bool is_unusual(const struct norms *norms, const struct span *span)
{
	const struct norm *group =
		&norms->groups.items[idmap_get(&norms->index, group_key(span)) - 1];
	bool is_rare = group->count < LEAST_GROUP_SIZE;
	double usual = usual_log(group);

	/* A pause is news only on cores that hardly ever pause. */
	if (span->kind >= KIND_IDLE && !is_rare)
		return false;
	if (is_rare || span->kind == KIND_USER)
		usual = MAX(usual, usual_log(&norms->kernel));
	if (is_rare && (span->kind == KIND_USER || norms->kernel.count < LEAST_GROUP_SIZE))
		usual = MAX(usual, usual_log(&norms->user));
	return norms->user.count + norms->kernel.count >= 2 * (uint64_t)LEAST_GROUP_SIZE &&
	       (double)span->dur >= OUTLIER_FACTOR * exp2(usual);
}

void outliers_offer(struct outliers *outliers, const struct norms *norms, const struct span *span)
{
	struct span *spans = outliers->spans;
	size_t at = outliers->count;

	if ((at > MOST_OUTLIERS && span->dur <= spans[at - 1].dur) || !is_unusual(norms, span))
		return;
	if (at > MOST_OUTLIERS)
		at--;
	else
		outliers->count++;
	for (; at && spans[at - 1].dur < span->dur; at--)
		spans[at] = spans[at - 1];
	spans[at] = *span;
}

void outliers_settle(struct outliers *outliers)
{
	int64_t least = outliers->spans[0].dur / DWARFING_FACTOR;

	if (outliers->count > MOST_OUTLIERS)
		least = MAX(least, 2 * outliers->spans[MOST_OUTLIERS].dur);
	while (outliers->count && outliers->spans[outliers->count - 1].dur < least)
		outliers->count--;
}
