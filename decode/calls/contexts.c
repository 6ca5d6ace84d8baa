#include "decode/calls/contexts.h"

/* A context that ends is never resumed, so the oldest are forgotten. */
enum { MOST_PARKED = 4096, DEEPEST_PARKED = 1024 };

struct parked_stack {
	uint64_t id;
	short_address resume;
	int32_t pid, base;
	bool in_use; /* It is kept until the next switch, in case it was the wrong guess. */
	VEC(struct frame) frames;
};

void contexts_free(struct contexts *contexts)
{
	VEC_EACH(parked, contexts->parked)
		VEC_FREE(parked->frames);
	VEC_FREE(contexts->parked);
}

static struct parked_stack *by_id(const struct contexts *contexts, uint64_t id)
{
	struct parked_stack *all = contexts->parked.items;
	size_t at;

	BISECT(at, contexts->parked.count, all[at].id >= id);
	return at < contexts->parked.count && all[at].id == id ? &all[at] : NULL;
}

static void forget(struct contexts *contexts, struct parked_stack *parked)
{
	if (!parked)
		return;

	size_t after = --contexts->parked.count - (size_t)(parked - contexts->parked.items);

	VEC_FREE(parked->frames);
	memmove(parked, parked + 1, after * sizeof *parked);
}

/* Parks the frames beneath the one at `saver`. */
static void park(struct contexts *contexts, const struct stack *stack, size_t saver)
{
	size_t dropped = saver - MIN(saver, DEEPEST_PARKED);
	struct parked_stack parked = { .id = ++contexts->last_id,
				       .resume = stack->frames.items[saver].return_address,
				       .pid = stack->pid,
				       .base = stack->base - stack->base_shift + (int32_t)dropped };

	VEC_APPEND(parked.frames, stack->frames.items + dropped, saver - dropped);
	if (contexts->parked.count == MOST_PARKED)
		forget(contexts, contexts->parked.items);
	VEC_PUSH(contexts->parked, parked);
}

static struct parked_stack *next_waiting_at(const struct contexts *contexts,
					    const struct parked_stack *after, int32_t pid,
					    short_address address)
{
	for (size_t at = after ? (size_t)(after - contexts->parked.items) + 1 : 0;
	     at < contexts->parked.count; at++) {
		struct parked_stack *parked = &contexts->parked.items[at];

		if (parked->resume == address && parked->pid == pid && !parked->in_use)
			return parked;
	}
	return NULL;
}

/* The position of the frame that saved the context, plus one; or 0. */
static size_t find_saver(const struct stack *stack)
{
	size_t at = stack->frames.count;

	while (at && !(stack->frames.items[at - 1].flags & FRAME_SAVES_CONTEXT))
		at--;
	return at;
}

/* Schedulers tend to take turns, so the one that has waited longest is the best guess. */
static void resume_oldest(struct contexts *contexts, struct call_output *out, struct stack *stack,
			  const struct flow_event *event)
{
	struct parked_stack *parked = next_waiting_at(contexts, NULL, stack->pid, event->address);

	stack->since = stack->now;
	stack->base = parked ? parked->base : 0;
	stack->base_shift = 0;
	stack->context = parked ? parked->id : 0;
	if (parked) {
		parked->in_use = true;
		frames_resume(out, stack, parked->frames.items, parked->frames.count,
			      FRAME_GUESSED);
	}
	if (!stack->frames.count)
		frame_open(out, stack, event->effect, 0,
			   event->effect.flags & FUNCTION_ENTRY ? 0 : CALL_CUT);
}

bool contexts_switch(struct contexts *contexts, struct call_output *out, struct stack *stack,
		     const struct flow_event *event)
{
	size_t saver = find_saver(stack);

	if (!next_waiting_at(contexts, NULL, stack->pid, event->address) &&
	    (saver ? stack->frames.items[saver - 1].return_address == event->address
		   : !(event->effect.flags & FUNCTION_ENTRY)))
		return false;
	forget(contexts, by_id(contexts, stack->context));
	if (saver) {
		park(contexts, stack, saver - 1);
		frames_close_to(out, stack, saver - 1, CALL_INFERRED);
	}
	frames_close_to(out, stack, 0, CALL_INFERRED | (saver ? CALL_CUT : 0));
	resume_oldest(contexts, out, stack, event);
	return true;
}

/* The number of frames beneath the one that `top` would be, or SIZE_MAX. */
static size_t match_frame(const struct parked_stack *parked, const struct frame *top,
			  short_address address)
{
	size_t at = parked->frames.count;

	while (at-- && (parked->frames.items[at].name != top->name ||
			parked->frames.items[at].return_address != address))
		continue;
	return at;
}

/* No row has been written for the frames beneath the top, so they can still be exchanged. */
static void exchange_beneath(struct call_output *out, struct stack *stack,
			     const struct parked_stack *right, size_t beneath)
{
	struct frame top = *top_frame(stack);
	int32_t depth = stack->base + (int32_t)stack->frames.count - 1;
	int64_t now = stack->now;

	while (stack->frames.count)
		frame_drop(stack);
	stack->now = top.ts;
	frames_resume(out, stack, right->frames.items, beneath + 1, FRAME_GUESSED);
	top_frame(stack)->self = top.self;
	stack->now = now;
	stack->base = depth - (int32_t)beneath;
	stack->base_shift = stack->base - right->base;
	stack->context = right->id;
}

void contexts_correct(struct contexts *contexts, struct call_output *out, struct stack *stack,
		      short_address address)
{
	struct parked_stack *wrong = by_id(contexts, stack->context), *right = NULL;

	while (wrong && (right = next_waiting_at(contexts, right, stack->pid, wrong->resume))) {
		size_t beneath = match_frame(right, top_frame(stack), address);

		if (beneath != SIZE_MAX) {
			exchange_beneath(out, stack, right, beneath);
			wrong->in_use = false;
			right->in_use = true;
			return;
		}
	}
}
