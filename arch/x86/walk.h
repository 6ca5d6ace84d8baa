/*
 * Follows kernel code for the short stretches in which packets alone say too little: from an entry
 * to its handler, through an interrupt inside the kernel to its IRET, and through a softirq. The
 * scan hands it packets. Where code is missing or contradicts them, it stops by itself.
 */
#ifndef ARCH_X86_WALK_H
#define ARCH_X86_WALK_H

#include "arch/x86/entries.h"
#include "timeline/edges.h"

enum { IPT_WALK_MAX_CALLS = 96, IPT_WALK_MAX_LEVELS = 8 };

struct ipt_code_block;

/* Decoded kernel code, for one thread's use. Start with { .entries = ... }. */
struct ipt_code {
	const struct ipt_entries *entries;
	struct idmap block_at;
	VEC(struct ipt_code_block *) slabs;
	size_t count;
};

void ipt_code_free(struct ipt_code *code);

/* Why the walk goes on. */
struct ipt_level {
	enum { IPT_UNTIL_GOAL, IPT_UNTIL_IRET, IPT_UNTIL_SOFTIRQ_END } until;
	enum ipt_goal goal;
	unsigned depth; /* Of calls, where it began. */
	uint64_t cookie;
};

/* Start with `code`, `emit` and `context`. It is at work while it has a `block`. */
struct ipt_walk {
	struct ipt_code *code;
	void (*emit)(void *context, struct edge *edge); /* It supplies the time. */
	void *context;

	struct ipt_code_block *block;
	uint64_t outcomes; /* Those not yet used, as in a TNT. They wait for a deferred TIP. */
	unsigned outcome_count;
	bool on_trial, contradicted;
	unsigned level_count, depth;
	struct ipt_level levels[IPT_WALK_MAX_LEVELS];
	uint64_t returns[IPT_WALK_MAX_CALLS];
};

enum ipt_transfer {
	IPT_TRANSFER_UNKNOWN,
	IPT_TRANSFER_BRANCH, /* It crosses no boundary. */
	IPT_TRANSFER_IRET,
};

/* Starts at `address`; or, if it is at work, goes there as for an interrupt. */
void ipt_walk_begin(struct ipt_walk *walk, uint64_t address, struct ipt_level level);

/* Acts on a branch to `landmark` that the walk did not follow. It may start the walk. */
void ipt_walk_notice(struct ipt_walk *walk, const struct ipt_landmark *landmark);

/* A softirq that it was following is cut. */
void ipt_walk_stop(struct ipt_walk *walk);

/* The rest need a walk that is at work. */

void ipt_walk_tnt(struct ipt_walk *walk, uint64_t outcomes, unsigned count);

/* For an IRET, sets `cookie` to its level's, or to 0 if the walk began inside the interrupt. */
enum ipt_transfer ipt_walk_tip(struct ipt_walk *walk, uint64_t target, uint64_t *cookie);

/* Runs up to the address of a FUP. */
void ipt_walk_reach(struct ipt_walk *walk, uint64_t address);

/* Runs up to the branch that left the filter's range for `target`, and stops. */
enum ipt_transfer ipt_walk_out(struct ipt_walk *walk, uint64_t target);

/* A copy that emits nothing, and goes on for as long as it can, to see if packets fit the code. */
void ipt_walk_try(struct ipt_walk *trial, const struct ipt_walk *walk);

#endif
