#include "etm.h"

enum { NS_PER_TICK = 16, SYNC_BYTES = 4096, TIMESTAMP_INSTRUCTIONS = 256, FUNNEL_BYTES = 24 };

static struct sink etr = { .is_etr = true };

static bool has(const struct etm *etm, enum lab_etm_flags flag)
{
	return etm->setup.flags & flag;
}

static bool in_view(const struct etm *etm, uint64_t pc)
{
	if (has(etm, is_kernel(pc) ? LAB_NO_KERNEL : LAB_NO_USER))
		return false;
	for (unsigned i = 0; i < etm->setup.range_count; i++)
		if (pc >= etm->setup.ranges[i].start && pc < etm->setup.ranges[i].end)
			return true;
	return !etm->setup.range_count;
}

static void put_context(struct etm *etm, uint64_t pc, bool with_id)
{
	struct packet_context context = { is_kernel(pc), with_id && has(etm, LAB_CONTEXT_ID),
					  etm->context_id };

	packet_address_context(&etm->packets, pc, context);
}

static void put_timestamp(struct etm *etm)
{
	if (has(etm, LAB_TIMESTAMPS))
		packet_timestamp(&etm->packets, etm->ns / NS_PER_TICK);
	etm->since_timestamp = 0;
}

static void put_atom(struct etm *etm, bool taken)
{
	packet_atom(&etm->packets, taken);
	etm->at_target = true;
}

static void empty_fifo(struct etm *etm)
{
	sink_write(etm->sink, etm->setup.trace_id, etm->packets.fifo, etm->packets.fifo_used);
	etm->packets.fifo_used = 0;
}

void etm_start(struct etm *etm, const struct lab_etm_setup *setup, uint64_t pc)
{
	*etm = (struct etm){ true, etm->ns, setup->context_id, *setup };
	etm->sink = has(etm, LAB_TRBE) ? &etm->trbe : &etr;
	sink_open(etm->sink, setup->sink_size);
	packet_sync(&etm->packets);
	etm_arrive(etm, pc);
}

void etm_stop(struct etm *etm)
{
	put_timestamp(etm);
	packets_flush(&etm->packets);
	empty_fifo(etm);
	etm->enabled = false;
}

void etm_ran(struct etm *etm, unsigned instructions)
{
	etm->since_timestamp += instructions;
	etm->at_target &= !instructions;
}

void etm_wait(struct etm *etm)
{
	if (etm->viewing && has(etm, LAB_TRBE))
		put_atom(etm, true);
	etm->since_timestamp = TIMESTAMP_INSTRUCTIONS;
}

void etm_direct_branch(struct etm *etm, bool taken)
{
	if (etm->viewing)
		put_atom(etm, taken);
}

/* As on silicon, a branch out of view still gives its target. */
void etm_indirect_branch(struct etm *etm, uint64_t to, bool exception_follows)
{
	if (!etm->viewing)
		return;
	put_atom(etm, true);
	if (!exception_follows || !in_view(etm, to))
		packet_address(&etm->packets, to);
}

static void put_crossing(struct etm *etm, uint64_t to, bool changes_level)
{
	if (changes_level)
		put_context(etm, to, false);
	else
		packet_address(&etm->packets, to);
}

void etm_exception_return(struct etm *etm, uint64_t to)
{
	if (!etm->viewing)
		return;
	put_atom(etm, true);
	put_crossing(etm, to, !is_kernel(to));
	if (!has(etm, LAB_TRBE))
		packet_exception_return(&etm->packets);
	put_timestamp(etm);
}

void etm_exception(struct etm *etm, enum exception_type type, uint64_t from, uint64_t vector)
{
	if (!etm->viewing)
		return;
	packet_exception(&etm->packets, type, from, etm->at_target);
	put_crossing(etm, vector, !is_kernel(from));
	put_timestamp(etm);
}

void etm_context_changed(struct etm *etm, uint32_t id, uint64_t pc)
{
	etm->context_id = id;
	if (!etm->viewing)
		return;
	if (has(etm, LAB_CONTEXT_ID))
		put_context(etm, pc, true);
	put_timestamp(etm);
}

void etm_arrive(struct etm *etm, uint64_t pc)
{
	if (in_view(etm, pc) == etm->viewing)
		return;
	etm->viewing = !etm->viewing;
	if (etm->viewing) {
		packet_trace_on(&etm->packets);
		put_context(etm, pc, true);
		etm->at_target = false;
	}
	if (etm->viewing || etm->since_timestamp)
		put_timestamp(etm);
}

void etm_between_blocks(struct etm *etm, uint64_t pc)
{
	etm_arrive(etm, pc);
	if (etm->viewing && etm->packets.bytes_since_sync >= SYNC_BYTES) {
		packet_sync(&etm->packets);
		put_context(etm, pc, true);
		put_timestamp(etm);
	} else if (etm->viewing && etm->since_timestamp >= TIMESTAMP_INSTRUCTIONS) {
		put_timestamp(etm);
	}
	if (etm->packets.fifo_used >= FUNNEL_BYTES)
		empty_fifo(etm);
}
