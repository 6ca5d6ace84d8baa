/*
 * The code as a graph of basic blocks, built as it is met. A run is all that follows from one
 * block and one pattern of outcomes, so a packet costs one look-up, however many blocks it covers.
 * Addresses are an object's own, so processes share the graph. One thread may use it at a time.
 */
#ifndef ARCH_FLOW_GRAPH_H
#define ARCH_FLOW_GRAPH_H

#include "arch/flow_events.h"

/* An index into graph.blocks; 0 is none. */
typedef uint32_t block_ref;

struct block {
	uint64_t address;
	/* With CALL_HOLE, the object has no code here, though another may at run time. */
	struct function function;

	/* These are known once `read` is set. A block that could not be decoded has no count. */
	struct function last; /* That of its last instruction. */
	uint64_t target;
	block_ref next[2]; /* Not taken, and taken; 0 until first needed. */
	uint16_t size, count;
	uint8_t branch;
	bool read;

	uint8_t isa;
	struct object *object;
	name_id address_name; /* For an unknown function; 0 until first needed. */
};

/* One event of a run, or one change to the return stack, or both. */
struct step {
	uint64_t address;
	struct flow_effect effect;
	block_ref pushed;
	uint16_t instructions;
	int8_t stack_change;
	bool visible : 1, after_first : 1;
};

/* After the first two, `to` is the last block that ran. */
enum run_end {
	RUN_DONE,    /* The outcomes are used up, and `to` is next. */
	RUN_LONG,    /* It was cut for length, and `to` is next. */
	RUN_RETURN,  /* A compressed return, to a call from before the run. */
	RUN_AWAIT,   /* An indirect branch. */
	RUN_FALL,    /* Out of the object's code, with its branch not taken. */
	RUN_BRANCH,  /* The same, taken. */
	RUN_MISMATCH /* The trace does not fit `to`, which did not run. */
};

/* In place of outcomes: go on to the first branch that needs a packet. */
enum { OUTCOMES_NONE = 1, OUTCOMES_ADVANCE = 0 };

struct run {
	block_ref from;
	uint32_t outcomes;
	block_ref to;
	uint32_t rest; /* The outcomes that it left. */
	uint32_t first_step;
	uint16_t instructions;
	uint16_t to_first; /* Instructions up to the branch of its first outcome. */
	uint8_t step_count;
	uint8_t end;
	bool took_outcome;
};

enum { MAX_RUN_STEPS = 64 };

struct graph {
	const struct flow_ops *ops;
	bool listing;
	VEC(struct block) blocks;
	struct idmap block_of;
	VEC(struct step) steps;
	struct run *runs; /* A hash table. */
	uint32_t run_mask, run_count;
};

void graph_init(struct graph *graph, const struct flow_ops *ops, bool listing);
void graph_free(struct graph *graph);

/* Whether it has grown so large that it is better started again. */
bool graph_is_full(const struct graph *graph);

/* These may move the blocks, steps and runs. */

block_ref graph_block(struct graph *graph, struct object *object, uint64_t address, unsigned isa,
		      bool in_kernel);
block_ref graph_next(struct graph *graph, block_ref block, bool taken);
const struct run *graph_add_run(struct graph *graph, block_ref from, uint32_t outcomes);

/*
 * The run, with no outcomes, that ends with RUN_DONE just before `address` if it gets there. It is
 * not cached, so remove its steps after use.
 */
struct run graph_run_to(struct graph *graph, block_ref from, uint64_t address);

/* What a branch from one function to `to` means. `to_next`: it went to the next instruction. */
struct flow_effect graph_effect(struct graph *graph, enum branch branch, struct function from,
				block_ref to, bool to_next);

static inline uint32_t run_hash(block_ref from, uint32_t outcomes)
{
	return (uint32_t)(((uint64_t)from << 32 | outcomes) * 0x9e3779b97f4a7c15u >> 32 ^ from);
}

static inline const struct run *graph_run(struct graph *graph, block_ref from, uint32_t outcomes)
{
	for (uint32_t at = run_hash(from, outcomes);; at++) {
		const struct run *run = &graph->runs[at & graph->run_mask];

		if (run->from == from && run->outcomes == outcomes)
			return run;
		if (!run->from)
			return graph_add_run(graph, from, outcomes);
	}
}

static inline bool branch_is_call(enum branch branch)
{
	return branch == BRANCH_CALL || branch == BRANCH_INDIRECT_CALL;
}

#endif
