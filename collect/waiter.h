/* Sleeping until the recorder has something to do. */
#ifndef COLLECT_WAITER_H
#define COLLECT_WAITER_H

#include <poll.h>

#include "collect/core.h"

struct waiter {
	int signal_fd;
	sigset_t inherited_mask; /* For the command. */
	VEC(struct pollfd) polled;
};

/* What happened, beyond rings that want to be read. */
struct news {
	int stop_signal;    /* Or 0. */
	bool from_terminal; /* The command got that signal too. */
	bool dump_wanted;
	bool process_ended;
};

/* From here on, signals arrive only through the functions below. */
int waiter_open(struct waiter *waiter, struct error *err);

/* Waits for at most `timeout` ns, or with a negative one for as long as it takes. */
struct news waiter_wait(struct waiter *waiter, struct session *session, int64_t timeout);

/* The same for signals alone. */
struct news waiter_wait_for_signal(struct waiter *waiter, int64_t timeout);

/* Signals stay blocked, so that a late one cannot change the exit status. */
void waiter_close(struct waiter *waiter);

#endif
