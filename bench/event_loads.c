/*
 * Loads for bench_bpf.py and bench_marks.py. Each prints the nanoseconds of CPU time that one
 * repetition took in the quickest of its batches, which is the one that was disturbed least.
 *
 *     event_loads getpid|marks COUNT
 *     event_loads paced CALLS_PER_SECOND SECONDS     on every CPU; prints the calls made
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "../include/hwtrace.h"

enum { BATCHES = 20, TICKS_PER_SECOND = 1000 };

static long rate, seconds;

static int64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * (int64_t)1000000000 + now.tv_nsec;
}

static void call_getpid(long count)
{
	while (count--)
		syscall(SYS_getpid);
}

/* Two marks for each turn of the loop, so `count` marks in all. */
static void mark(long count)
{
	for (; count > 0; count -= 2) {
		hwtrace_begin("request");
		hwtrace_end();
	}
}

/* Sleeps between batches, so that a recorder on the same CPU can keep up. */
static void time_batches(void (*load)(long), long count)
{
	int64_t quickest = INT64_MAX;

	for (int batch = 0; batch < BATCHES; batch++) {
		int64_t began = read_clock(CLOCK_THREAD_CPUTIME_ID);

		load(count / BATCHES);
		int64_t took = read_clock(CLOCK_THREAD_CPUTIME_ID) - began;

		quickest = took < quickest ? took : quickest;
		usleep(5000);
	}
	printf("%f\n", (double)quickest * BATCHES / (double)count);
}

static void *call_at_rate(void *unused)
{
	int64_t began = read_clock(CLOCK_MONOTONIC);

	for (long tick = 1; tick <= seconds * TICKS_PER_SECOND; tick++) {
		int64_t due = began + tick * (1000000000 / TICKS_PER_SECOND);

		call_getpid(rate / TICKS_PER_SECOND);
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
				&(struct timespec){ due / 1000000000, due % 1000000000 }, NULL);
	}
	return unused;
}

static void pace_every_cpu(void)
{
	static pthread_t threads[CPU_SETSIZE];
	cpu_set_t allowed, one;
	int count = 0;

	sched_getaffinity(0, sizeof allowed, &allowed);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (!CPU_ISSET(cpu, &allowed))
			continue;
		CPU_ZERO(&one);
		CPU_SET(cpu, &one);
		pthread_create(&threads[count], NULL, call_at_rate, NULL);
		pthread_setaffinity_np(threads[count++], sizeof one, &one);
	}
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	printf("%ld\n", count * seconds * (rate / TICKS_PER_SECOND) * TICKS_PER_SECOND);
}

int main(int argc, char **argv)
{
	if (argc == 4 && !strcmp(argv[1], "paced")) {
		rate = atol(argv[2]);
		seconds = atol(argv[3]);
		pace_every_cpu();
	} else if (argc == 3) {
		time_batches(strcmp(argv[1], "marks") ? call_getpid : mark, atol(argv[2]));
	} else {
		return 2;
	}
	return 0;
}
