#include "arch/x86/switch_point.h"

#include "arch/x86/clock.h"
#include "arch/x86/walk.h"

/* Several times the usual distance between PSBs. */
enum { MAX_SEARCH_BYTES = 128 << 10 };

struct search {
	struct ipt_walk walk;
	uint64_t last_ip;
	bool interrupted, in_psb;
};

static void on_address(struct search *search, const struct ipt_packet *packet)
{
	struct ipt_walk *walk = &search->walk;
	uint64_t address = search->last_ip =
		ipt_address(search->last_ip, packet->detail, packet->value);

	if (walk->block && packet->type == IPT_FUP)
		ipt_walk_reach(walk, address);
	else if (walk->block && packet->type == IPT_TIP && search->interrupted)
		ipt_walk_jump(walk, address);
	else if (walk->block && packet->type == IPT_TIP)
		ipt_walk_tip(walk, address);
	else
		ipt_walk_stop(walk);
	if (!walk->block && packet->type != IPT_PGD && ipt_is_kernel(address))
		ipt_walk_begin(walk, address, (struct ipt_errand){ .endless = true });
	search->interrupted = packet->type == IPT_FUP && !search->in_psb;
}

static void on_packet(struct search *search, const struct ipt_packet *packet)
{
	if (packet->type == IPT_TNT && search->walk.block) {
		ipt_walk_tnt(&search->walk, packet->value, packet->detail);
	} else if (packet->type >= IPT_TIP && packet->type <= IPT_FUP) {
		on_address(search, packet);
	} else if (packet->type == IPT_PSB || packet->type == IPT_OVF) {
		search->last_ip = 0;
		search->in_psb = packet->type == IPT_PSB;
		if (packet->type == IPT_OVF)
			ipt_walk_stop(&search->walk);
	} else if (packet->type == IPT_PSBEND) {
		search->in_psb = false;
	}
}

/* The last one on `cpu` at or before `ts`, or NULL. Streams are in the order of their CPUs. */
static const struct ipt_sync_point *sync_point_before(const struct ipt_switch_search *within,
						      int32_t cpu, int64_t ts)
{
	const struct ipt_stream *streams = within->trace->streams.items;
	size_t count, after;
	const struct ipt_sync_point *points = ipt_sync_points(within->timeline, &count);

	BISECT(after, count,
	       streams[points[after].stream].cpu > cpu ||
		       (streams[points[after].stream].cpu == cpu && points[after].ts > ts));
	return after && streams[points[after - 1].stream].cpu == cpu ? &points[after - 1] : NULL;
}

void ipt_find_switch(const void *context, int32_t cpu, int64_t earliest, int64_t latest,
		     int64_t *ts)
{
	const struct ipt_switch_search *within = context;
	const struct ipt_sync_point *start = sync_point_before(within, cpu, earliest);

	if (!start || !kernel_code_at(within->entries->kernel, within->entries->syscall_entry).size)
		return;

	struct ipt_code code = { .entries = within->entries };
	struct search search = { .walk = { .code = &code } };
	struct ipt_clock clock = ipt_clock_new(&within->trace->settings);
	struct ipt_reader reader =
		ipt_reader_at(&within->trace->streams.items[start->stream], start->position);
	struct ipt_packet packet;

	while (ipt_position(&reader) - start->position < MAX_SEARCH_BYTES &&
	       ipt_read(&reader, &packet) == IPT_READ_OK) {
		ipt_clock_packet(&clock, &packet, reader.chunk->reference);
		on_packet(&search, &packet);

		int64_t now = clock.set ? ipt_clock_now(&clock, 0) : start->ts;

		if (now > latest)
			break;
		if (search.walk.switched_threads && now >= earliest) {
			*ts = now;
			break;
		}
		search.walk.switched_threads = false;
	}
	ipt_code_free(&code);
}
