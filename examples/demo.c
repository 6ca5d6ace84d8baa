/* The workload of `make demo`: a small server, one of whose requests waits for a lock. */
#include <err.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "include/hwtrace.h"

enum { REQUESTS = 40, UNLUCKY_REQUEST = 25, PAGE = 4096, PAGES = 4 };

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t cleaning_wanted, cleaning_begun, lock_needed;
static int requests[2], replies[2];

static void compute(unsigned rounds)
{
	for (volatile unsigned done = 0; done < rounds; done++)
		continue;
}

static void pass(int fd)
{
	if (write(fd, "", 1) != 1)
		err(1, "write");
}

static int await(int fd)
{
	char byte;

	return read(fd, &byte, 1) == 1;
}

static void handle_request(int number)
{
	HWTRACE_SCOPE("request");
	char *scratch = mmap(NULL, PAGES * PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (scratch == MAP_FAILED)
		err(1, "mmap");
	for (int page = 0; page < PAGES; page++)
		scratch[page * PAGE] = 1;
	if (number == UNLUCKY_REQUEST)
		sem_post(&lock_needed);
	pthread_mutex_lock(&table_lock);
	compute(40000);
	pthread_mutex_unlock(&table_lock);
	munmap(scratch, PAGES * PAGE);
}

static void *serve(void *unused)
{
	pthread_setname_np(pthread_self(), "server");
	for (int number = 0; await(requests[0]); number++) {
		handle_request(number);
		pass(replies[1]);
	}
	return unused;
}

static void *clean(void *unused)
{
	pthread_setname_np(pthread_self(), "janitor");
	sem_wait(&cleaning_wanted);
	pthread_mutex_lock(&table_lock);
	sem_post(&cleaning_begun);
	/* So that the two collide even on a busy machine. */
	sem_wait(&lock_needed);
	nanosleep(&(struct timespec){ .tv_nsec = 1500000 }, NULL);
	pthread_mutex_unlock(&table_lock);
	return unused;
}

int main(void)
{
	pthread_t server, janitor;

	if (pipe(requests) || pipe(replies) || sem_init(&cleaning_wanted, 0, 0) ||
	    sem_init(&cleaning_begun, 0, 0) || sem_init(&lock_needed, 0, 0) ||
	    pthread_create(&server, NULL, serve, NULL) ||
	    pthread_create(&janitor, NULL, clean, NULL))
		err(1, "cannot start");
	pthread_setname_np(pthread_self(), "client");
	hwtrace_instant("start");
	for (int request = 0; request < REQUESTS; request++) {
		if (request == UNLUCKY_REQUEST) {
			sem_post(&cleaning_wanted);
			sem_wait(&cleaning_begun);
		}
		compute(15000);
		pass(requests[1]);
		await(replies[0]);
	}
	close(requests[1]);
	return pthread_join(server, NULL) || pthread_join(janitor, NULL);
}
