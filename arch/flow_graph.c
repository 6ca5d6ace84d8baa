#include "arch/flow_graph.h"

enum { MAX_BLOCK_INSTRUCTIONS = 255, MAX_RUN_BLOCKS = 128, FIRST_RUN_SLOTS = 1 << 12 };
enum { MOST_BLOCKS = 1 << 21, MOST_RUNS = 1 << 22, MOST_STEPS = 1 << 23 };

void graph_init(struct graph *graph, const struct flow_ops *ops, bool listing)
{
	*graph = (struct graph){ .ops = ops,
				 .listing = listing,
				 .runs = xcalloc(FIRST_RUN_SLOTS, sizeof *graph->runs),
				 .run_mask = FIRST_RUN_SLOTS - 1 };
	VEC_PUSH(graph->blocks, (struct block){ 0 });
	VEC_RESERVE(graph->steps, 1);
}

void graph_free(struct graph *graph)
{
	VEC_FREE(graph->blocks);
	VEC_FREE(graph->steps);
	idmap_free(&graph->block_of);
	free(graph->runs);
}

bool graph_is_full(const struct graph *graph)
{
	return graph->blocks.count > MOST_BLOCKS || graph->run_count > MOST_RUNS ||
	       graph->steps.count > MOST_STEPS;
}

/* ---- Blocks ---- */

static struct function function_at(struct object *object, uint64_t address, bool in_kernel)
{
	uint64_t end;
	struct function function = { .flags = CALL_HOLE };

	if (object_code(object, address, &end).size)
		function = object_function(object, address);
	else
		function.name = object_hole(object, address, false);
	function.flags |= in_kernel ? CALL_KERNEL : 0;
	return function;
}

block_ref graph_block(struct graph *graph, struct object *object, uint64_t address, unsigned isa,
		      bool in_kernel)
{
	uint64_t key = address + (object->id * (uint64_t)MAX_ISAS + isa) * 0x9e3779b97f4a7c15u;

	for (uint64_t found; (found = idmap_get(&graph->block_of, key)); key++) {
		const struct block *block = &graph->blocks.items[found];

		if (block->address == address && block->object == object && block->isa == isa &&
		    !(block->function.flags & CALL_KERNEL) == !in_kernel)
			return (block_ref)found;
	}
	idmap_put(&graph->block_of, key, graph->blocks.count);
	VEC_PUSH(graph->blocks, (struct block){ .address = address,
						.function = function_at(object, address, in_kernel),
						.isa = (uint8_t)isa,
						.object = object });
	return (block_ref)graph->blocks.count - 1;
}

/* Decodes from the block's start to its branch, or to `stop`. Returns its last instruction's place.
 */
static uint64_t decode_block(const struct graph *graph, struct block *block, uint64_t stop)
{
	uint64_t end, last = block->address;
	struct bytes code = object_code(block->object, block->address, &end);
	const struct isa *isa = &graph->ops->isas[block->isa];
	struct instruction instruction = { 0 };

	block->size = block->count = block->branch = 0;
	for (uint64_t at = block->address;
	     at < MIN(end, stop) && !block->branch && block->count < MAX_BLOCK_INSTRUCTIONS &&
	     isa->decode &&
	     isa->decode(bytes_slice(code, block->size, UINT64_MAX), at, &instruction);
	     at += instruction.size) {
		last = at;
		block->size += instruction.size;
		block->count++;
		block->branch = instruction.branch;
		block->target = instruction.target;
	}
	return last;
}

static const struct block *read_block(struct graph *graph, block_ref ref)
{
	struct block *block = &graph->blocks.items[ref];

	if (!block->read) {
		block->last = function_at(block->object, decode_block(graph, block, UINT64_MAX),
					  block->function.flags & CALL_KERNEL);
		block->read = true;
	}
	return block;
}

static block_ref neighbour(struct graph *graph, block_ref ref, uint64_t address)
{
	const struct block *block = &graph->blocks.items[ref];

	return graph_block(graph, block->object, address, block->isa,
			   block->function.flags & CALL_KERNEL);
}

block_ref graph_next(struct graph *graph, block_ref ref, bool taken)
{
	const struct block *block = &graph->blocks.items[ref];
	block_ref next = block->next[taken];

	if (!next) {
		next = neighbour(graph, ref, taken ? block->target : block->address + block->size);
		graph->blocks.items[ref].next[taken] = next;
	}
	return next;
}

/* ---- What a branch means ---- */

static enum flow_kind kind_of(enum branch branch, struct function from, struct function to,
			      bool to_next)
{
	bool within = from.name == to.name;
	bool stays = within || role_is_thunk(to.role);

	if ((from.flags ^ to.flags) & CALL_KERNEL)
		return to.flags & CALL_KERNEL ? FLOW_ENTER : FLOW_LEAVE;
	if (branch == BRANCH_RETURN && from.role == ROLE_RETPOLINE)
		branch = BRANCH_INDIRECT_JUMP;
	if (branch == BRANCH_CONDITIONAL && to_next)
		branch = BRANCH_NONE;
	switch (branch) {
	case BRANCH_NONE:
		return to.flags & CALL_HOLE ? FLOW_HOLE : FLOW_NOTHING;
	case BRANCH_CONDITIONAL:
	case BRANCH_JUMP:
		return stays ? FLOW_NOTHING : FLOW_JUMP;
	case BRANCH_INDIRECT_JUMP:
		return stays ? FLOW_NOTHING : FLOW_INDIRECT_JUMP;
	case BRANCH_CALL:
		/* Retpolines, RSB filling and `call 1f; 1: pop` call into their own function. */
		if (within && !(to.flags & FUNCTION_ENTRY) &&
		    (to_next || !(to.flags & FUNCTION_UNKNOWN)))
			return FLOW_NOTHING;
		return FLOW_CALL;
	case BRANCH_INDIRECT_CALL:
		return FLOW_CALL;
	case BRANCH_RETURN:
		return FLOW_RETURN;
	case BRANCH_FAR_CALL:
		return to.flags & CALL_KERNEL ? FLOW_ENTER : FLOW_CALL;
	case BRANCH_FAR_RETURN:
		if (to_next && within)
			return FLOW_NOTHING;
		return to.flags & CALL_KERNEL ? FLOW_LEAVE : FLOW_RETURN;
	}
	return FLOW_NOTHING;
}

struct flow_effect graph_effect(struct graph *graph, enum branch branch, struct function from,
				block_ref to, bool to_next)
{
	struct block *block = &graph->blocks.items[to];
	struct flow_effect effect = { block->function.name, block->function.role,
				      block->function.flags,
				      kind_of(branch, from, block->function, to_next) };

	if (effect.flags & FUNCTION_UNKNOWN && effect.kind != FLOW_RETURN &&
	    effect.kind != FLOW_LEAVE && effect.kind != FLOW_NOTHING) {
		if (!block->address_name)
			block->address_name = object_address_name(block->object, block->address);
		effect.name = block->address_name;
	}
	return effect;
}

/* ---- Runs ---- */

struct runner {
	struct graph *graph;
	struct run run;
	block_ref calls[MAX_RUN_STEPS]; /* Where this run's own calls return. */
	unsigned call_count;
	bool past_first;
};

static void add_step(struct runner *runner, struct step step)
{
	step.instructions = runner->run.instructions;
	step.visible = step.effect.kind != FLOW_NOTHING;
	step.after_first = runner->past_first;
	if (step.visible || step.stack_change) {
		VEC_PUSH(runner->graph->steps, step);
		runner->run.step_count++;
	}
}

static void execute(struct runner *runner, const struct block *block)
{
	runner->past_first = runner->run.took_outcome;
	runner->run.instructions += block->count;
	if (runner->graph->listing)
		add_step(runner, (struct step){ .address = block->address,
						.effect = { runner->run.to, .kind = FLOW_RANGE } });
}

static bool take_outcome(struct run *run)
{
	uint32_t oldest = (uint32_t)1 << (30 - __builtin_clz(run->rest));
	bool taken = run->rest & oldest;

	run->rest = (run->rest & (oldest - 1)) | oldest;
	if (!run->took_outcome)
		run->to_first = run->instructions;
	run->took_outcome = true;
	return taken;
}

static bool is_hole(const struct graph *graph, block_ref block)
{
	return graph->blocks.items[block].function.flags & CALL_HOLE;
}

/* Follows `branch` out of the run's last block. */
static void go_to(struct runner *runner, enum branch branch, block_ref to)
{
	struct graph *graph = runner->graph;
	struct block from = graph->blocks.items[runner->run.to];
	uint64_t next = from.address + from.size, target = graph->blocks.items[to].address;
	struct step step = { .address = branch == BRANCH_CALL ? next : target,
			     .effect = graph_effect(graph, branch, from.last, to, target == next) };

	if (branch == BRANCH_CALL && (target != next || graph->ops->every_branch_has_outcome)) {
		step.stack_change = 1;
		step.pushed = graph_next(graph, runner->run.to, false);
		runner->calls[runner->call_count++] = step.pushed;
	} else if (branch == BRANCH_RETURN) {
		step.stack_change = -1;
		runner->call_count--;
	}
	add_step(runner, step);
	runner->run.to = to;
}

static bool needs_outcome(const struct runner *runner, enum branch branch)
{
	if (runner->graph->ops->every_branch_has_outcome)
		return branch != BRANCH_NONE;
	return branch == BRANCH_CONDITIONAL ||
	       (branch == BRANCH_RETURN && runner->run.rest != OUTCOMES_ADVANCE);
}

/* Runs one block. Returns RUN_LONG if the run can go on. */
static enum run_end run_block(struct runner *runner)
{
	struct graph *graph = runner->graph;
	struct run *run = &runner->run;
	const struct block *block = read_block(graph, run->to);
	enum branch branch = block->branch;
	bool asks = needs_outcome(runner, branch);

	if (!block->count || (asks && run->rest == OUTCOMES_ADVANCE))
		return RUN_MISMATCH;
	execute(runner, block);

	bool taken = asks ? take_outcome(run) : branch != BRANCH_NONE;

	if (branch == BRANCH_RETURN && asks && !graph->ops->every_branch_has_outcome) {
		if (!taken)
			return RUN_MISMATCH;
		if (!runner->call_count || is_hole(graph, runner->calls[runner->call_count - 1]))
			return RUN_RETURN;
		go_to(runner, branch, runner->calls[runner->call_count - 1]);
		return RUN_LONG;
	}
	if (taken && branch >= BRANCH_INDIRECT_JUMP)
		return RUN_AWAIT;

	block_ref to = graph_next(graph, run->to, taken);

	if (is_hole(graph, to))
		return taken ? RUN_BRANCH : RUN_FALL;
	go_to(runner, taken ? branch : BRANCH_NONE, to);
	return RUN_LONG;
}

/* Runs the part of the next block that lies before `address`, if the block holds that. */
static bool run_part(struct runner *runner, uint64_t address)
{
	struct block part = *read_block(runner->graph, runner->run.to);

	if (address == part.address)
		return true;
	if (address - part.address >= part.size)
		return false;
	decode_block(runner->graph, &part, address);
	execute(runner, &part);
	runner->run.to = neighbour(runner->graph, runner->run.to, address);
	return true;
}

static struct run make_run(struct graph *graph, block_ref from, uint32_t outcomes,
			   const uint64_t *goal)
{
	struct runner runner = { .graph = graph,
				 .run = { .from = from,
					  .outcomes = outcomes,
					  .to = from,
					  .rest = outcomes,
					  .first_step = (uint32_t)graph->steps.count,
					  .end = RUN_LONG } };

	for (unsigned blocks = 0; runner.run.end == RUN_LONG; blocks++) {
		if (runner.run.rest == OUTCOMES_NONE)
			runner.run.end = RUN_DONE;
		else if (blocks == MAX_RUN_BLOCKS || runner.run.step_count + 2 > MAX_RUN_STEPS)
			break;
		else if (goal && run_part(&runner, *goal))
			runner.run.end = RUN_DONE;
		else
			runner.run.end = run_block(&runner);
	}
	return runner.run;
}

struct run graph_run_to(struct graph *graph, block_ref from, uint64_t address)
{
	return make_run(graph, from, OUTCOMES_ADVANCE, &address);
}

static const struct run *store_run(struct graph *graph, const struct run *run)
{
	uint32_t at = run_hash(run->from, run->outcomes);

	while (graph->runs[at & graph->run_mask].from)
		at++;
	graph->runs[at & graph->run_mask] = *run;
	return &graph->runs[at & graph->run_mask];
}

static void grow_runs(struct graph *graph)
{
	struct run *old = graph->runs;
	size_t slots = (size_t)graph->run_mask + 1;

	graph->runs = xcalloc(2 * slots, sizeof *graph->runs);
	graph->run_mask = (uint32_t)(2 * slots - 1);
	for (size_t i = 0; i < slots; i++) {
		if (old[i].from)
			store_run(graph, &old[i]);
	}
	free(old);
}

const struct run *graph_add_run(struct graph *graph, block_ref from, uint32_t outcomes)
{
	struct run run = make_run(graph, from, outcomes, NULL);

	if (++graph->run_count > graph->run_mask / 3)
		grow_runs(graph);
	return store_run(graph, &run);
}
