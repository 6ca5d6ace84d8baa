/*
 * paces [STEPS]: prints the nanoseconds that one step of each kind of work takes, as the median of
 * several rounds: a system call, a page fault, a round trip between processes, and user code.
 */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#include "workload.h"

enum { ROUNDS = 9, DEFAULT_STEPS = 5000 };

static int to_child[2], to_parent[2];

PHASE void system_call(void)
{
	syscall(SYS_getpid);
}

PHASE void page_fault(void)
{
	static volatile char *page;

	if (!page)
		page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	*page = 1;
	CHECK(madvise((void *)page, 1, MADV_DONTNEED) == 0);
}

PHASE void round_trip(void)
{
	char byte = 0;

	CHECK(write(to_child[1], &byte, 1) == 1 && read(to_parent[0], &byte, 1) == 1);
}

PHASE int fib(int n)
{
	return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

PHASE void user_code(void)
{
	CHECK(fib(12) == 144);
}

static void start_echo(void)
{
	char byte;

	CHECK(pipe(to_child) == 0 && pipe(to_parent) == 0);
	if (fork())
		return;
	close(to_child[1]);
	while (read(to_child[0], &byte, 1) == 1)
		CHECK(write(to_parent[1], &byte, 1) == 1);
	_exit(0);
}

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return 1e9 * now.tv_sec + now.tv_nsec;
}

static int compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static double pace(void (*step)(void), long steps)
{
	double rounds[ROUNDS];

	for (int round = 0; round < ROUNDS; round++) {
		double began = now_ns();

		for (long i = 0; i < steps; i++)
			step();
		rounds[round] = (now_ns() - began) / steps;
	}
	qsort(rounds, ROUNDS, sizeof *rounds, compare);
	return rounds[ROUNDS / 2];
}

int main(int argc, char **argv)
{
	void (*const work[])(void) = { system_call, page_fault, round_trip, user_code };
	long steps = argc > 1 ? atol(argv[1]) : DEFAULT_STEPS;

	start_echo();
	for (size_t i = 0; i < sizeof work / sizeof *work; i++)
		printf("%.1f ", pace(work[i], steps));
	return puts("") < 0;
}
