/*
 * Stacks that a program has switched away from, as coroutines and goroutines do. The trace has no
 * stack pointer, so they are told apart by their return addresses.
 */
#ifndef DECODE_CALLS_CONTEXTS_H
#define DECODE_CALLS_CONTEXTS_H

#include "decode/calls/frames.h"

struct parked_stack;

/* All zeros is empty. */
struct contexts {
	VEC(struct parked_stack) parked; /* The oldest first. */
	uint64_t last_id;
};

void contexts_free(struct contexts *contexts);

/* `call` enters a scheduler. Its caller's frames are parked now, as any thread may resume them. */
void contexts_park(struct contexts *contexts, struct call_output *out, struct stack *stack,
		   const struct flow_event *call);

/*
 * The top frame loads a context, and `event` leaves it. Parks the frames that will go on later, and
 * brings back those of the target, which the events up to `end` help to choose. Returns false, with
 * nothing changed, if no stacks are switched.
 */
bool contexts_switch(struct contexts *contexts, struct call_output *out, struct stack *stack,
		     const struct flow_event *event, const struct flow_event *end);

/*
 * The top frame, a guessed one, returns to an unexpected `address`. If another parked stack
 * expects that, its frames replace those beneath.
 */
void contexts_correct(struct contexts *contexts, struct call_output *out, struct stack *stack,
		      short_address address);

#endif
