#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "base/memory.h"

struct team {
	void (*work)(void *context, size_t index, unsigned worker);
	void *context;
	size_t count;
	atomic_size_t next_index;
	atomic_uint next_worker;
};

unsigned parallel_default_jobs(void)
{
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof allowed, &allowed))
		return 1;
	return (unsigned)CPU_COUNT(&allowed);
}

static void *run_worker(void *shared)
{
	struct team *team = shared;
	unsigned worker = team->next_worker++;

	for (size_t index; (index = team->next_index++) < team->count;)
		team->work(team->context, index, worker);
	return NULL;
}

void parallel_for(unsigned jobs, size_t count,
		  void (*work)(void *context, size_t index, unsigned worker), void *context)
{
	struct team team = { .work = work, .context = context, .count = count };
	size_t wanted = MIN(jobs, count), started = 0;
	pthread_t *threads = xcalloc(wanted, sizeof *threads);

	while (started + 1 < wanted && !pthread_create(&threads[started], NULL, run_worker, &team))
		started++;
	run_worker(&team);
	while (started)
		pthread_join(threads[--started], NULL);
	free(threads);
}
