#include "decode/calls/feed.h"

#include "base/parallel.h"

/* More walkers than this only wait for the thread that builds the stacks. */
enum { MOST_WALKERS = 8, SLOTS_PER_WALKER = 4 };

struct slot {
	struct flow_events events;
	bool ready;
};

struct feed {
	struct walkers *walkers;
	const struct flow_piece *const *pieces;
	size_t count;
	bool listing;
	void (*consume)(void *context, struct feed *feed);
	void *context;

	pthread_mutex_t lock;
	pthread_cond_t room, walked;
	struct slot slots[MOST_WALKERS * SLOTS_PER_WALKER];
	size_t slot_count, claimed, taken;
	bool finished;
};

void walkers_init(struct walkers *walkers, const struct flow_source *source, unsigned jobs)
{
	*walkers = (struct walkers){ .source = *source, .count = MIN(jobs, MOST_WALKERS) };
	walkers->flows = xcalloc(walkers->count, sizeof(struct flow *));
}

void walkers_free(struct walkers *walkers)
{
	for (unsigned i = 0; i < walkers->count; i++)
		flow_free(walkers->flows[i]);
	free(walkers->flows);
}

/* With the lock held, walks the next piece if there is one and a slot for it. */
static bool walk_next(struct feed *feed, size_t walker)
{
	if (feed->claimed == feed->count || feed->claimed - feed->taken == feed->slot_count)
		return false;

	size_t index = feed->claimed++;
	struct slot *slot = &feed->slots[index % feed->slot_count];
	struct flow **flow = &feed->walkers->flows[walker];

	pthread_mutex_unlock(&feed->lock);
	if (!*flow)
		*flow = flow_new(&feed->walkers->source);
	flow_walk(*flow, feed->pieces[index], feed->listing, &slot->events);
	pthread_mutex_lock(&feed->lock);
	slot->ready = true;
	pthread_cond_signal(&feed->walked);
	return true;
}

static void exchange(struct flow_events *a, struct flow_events *b)
{
	struct flow_events kept = *a;

	*a = *b;
	*b = kept;
}

void feed_take(struct feed *feed, struct flow_events *events)
{
	struct slot *slot = &feed->slots[feed->taken % feed->slot_count];

	pthread_mutex_lock(&feed->lock);
	/* If this thread is to walk the piece, the memory that it has just read is the warmest. */
	if (feed->claimed == feed->taken)
		exchange(events, &slot->events);
	while (!slot->ready) {
		if (!walk_next(feed, 0))
			pthread_cond_wait(&feed->walked, &feed->lock);
	}
	exchange(events, &slot->events);
	slot->ready = false;
	feed->taken++;
	pthread_cond_signal(&feed->room);
	pthread_mutex_unlock(&feed->lock);
}

/* Role 0 is handed out first, so the pieces are consumed even if no other thread starts. */
static void play_role(void *context, size_t role, unsigned worker)
{
	struct feed *feed = context;

	(void)worker;
	if (!role)
		feed->consume(feed->context, feed);
	pthread_mutex_lock(&feed->lock);
	feed->finished |= !role;
	while (!feed->finished && feed->claimed < feed->count) {
		if (!walk_next(feed, role))
			pthread_cond_wait(&feed->room, &feed->lock);
	}
	pthread_cond_broadcast(&feed->room);
	pthread_mutex_unlock(&feed->lock);
}

void feed_run(struct walkers *walkers, const struct flow_piece *const *pieces, size_t count,
	      bool listing, void (*consume)(void *context, struct feed *feed), void *context)
{
	unsigned threads = (unsigned)MIN(walkers->count, count / SLOTS_PER_WALKER + 1);
	struct feed feed = { .walkers = walkers,
			     .pieces = pieces,
			     .count = count,
			     .listing = listing,
			     .consume = consume,
			     .context = context,
			     .lock = PTHREAD_MUTEX_INITIALIZER,
			     .room = PTHREAD_COND_INITIALIZER,
			     .walked = PTHREAD_COND_INITIALIZER,
			     .slot_count = threads > 1 ? (size_t)threads * SLOTS_PER_WALKER : 1 };

	parallel_for(threads, threads, play_role, &feed);
	for (size_t i = 0; i < feed.slot_count; i++)
		flow_events_free(&feed.slots[i].events);
}
