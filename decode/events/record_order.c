#include "decode/events/record_order.h"

struct open_run {
	struct perf_record record;
	struct perf_iterator iterator; /* Just past `record`. */
	size_t left;
};

static int compare_runs(const void *a, const void *b)
{
	return COMPARE(((const struct record_run *)a)->time, ((const struct record_run *)b)->time);
}

void record_order_survey(struct record_order *order,
			 void (*see)(void *context, const struct perf_record *record),
			 void *context)
{
	struct perf_iterator iterator = { .file = order->file }, before = iterator;
	struct perf_record record;
	uint64_t latest = UINT64_MAX;

	for (; perf_next(&iterator, &record); before = iterator) {
		if (!order->wanted(order->context, &record))
			continue;
		if (record.time < latest || !order->runs.count)
			VEC_PUSH(order->runs, (struct record_run){ before, record.time, 0 });
		VEC_LAST(order->runs).count++;
		order->count++;
		latest = record.time;
		see(context, &record);
	}
	VEC_SORT(order->runs, compare_runs);
}

static bool precedes(const struct open_run *a, const struct open_run *b)
{
	if (a->record.time != b->record.time)
		return a->record.time < b->record.time;
	if (a->iterator.section != b->iterator.section)
		return a->iterator.section < b->iterator.section;
	return a->iterator.at < b->iterator.at;
}

static void sift_down(struct record_order *order)
{
	struct open_run **heap = order->heap.items, *moved = heap[0];
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < order->heap.count; at = child) {
		if (child + 1 < order->heap.count && precedes(heap[child + 1], heap[child]))
			child++;
		if (!precedes(heap[child], moved))
			break;
		heap[at] = heap[child];
	}
	heap[at] = moved;
}

static void insert(struct record_order *order, struct open_run *run)
{
	size_t at = order->heap.count;

	VEC_PUSH(order->heap, run);
	for (; at && precedes(run, order->heap.items[(at - 1) / 2]); at = (at - 1) / 2)
		order->heap.items[at] = order->heap.items[(at - 1) / 2];
	order->heap.items[at] = run;
}

static bool advance(const struct record_order *order, struct open_run *run)
{
	if (!run->left)
		return false;
	run->left--;
	while (perf_next(&run->iterator, &run->record))
		if (order->wanted(order->context, &run->record))
			return true;
	return false;
}

/* A run joins only when its time has come, which keeps the heap as small as the number of rings. */
static void open_due_runs(struct record_order *order)
{
	for (; order->next_run < order->runs.count; order->next_run++) {
		const struct record_run *next = &order->runs.items[order->next_run];

		if (order->heap.count && order->heap.items[0]->record.time < next->time)
			return;
		struct open_run *run = xmalloc(sizeof *run);

		*run = (struct open_run){ .iterator = next->start, .left = next->count };
		if (advance(order, run))
			insert(order, run);
		else
			free(run);
	}
}

const struct perf_record *record_order_next(struct record_order *order)
{
	if (order->heap.count) {
		if (!advance(order, order->heap.items[0])) {
			free(order->heap.items[0]);
			order->heap.items[0] = order->heap.items[--order->heap.count];
		}
		if (order->heap.count > 1)
			sift_down(order);
	}
	open_due_runs(order);
	return order->heap.count ? &order->heap.items[0]->record : NULL;
}

void record_order_free(struct record_order *order)
{
	VEC_EACH(run, order->heap)
		free(*run);
	VEC_FREE(order->heap);
	VEC_FREE(order->runs);
}
