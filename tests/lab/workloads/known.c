/* A workload whose kernel events can be counted by reading it. Each phase is one function. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "workload.h"

static volatile int signals_seen;

static void pin(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	sched_setaffinity(0, sizeof set, &set);
}

PHASE void phase_getpid(void)
{
	for (int i = 0; i < 1000; i++)
		getpid();
}

PHASE void phase_write(void)
{
	int fd = open("/dev/null", O_WRONLY);

	for (int i = 0; i < 100; i++)
		CHECK(write(fd, "hwtrace\n", 8) == 8);
	close(fd);
}

PHASE void phase_faults(void)
{
	size_t page = sysconf(_SC_PAGESIZE);
	volatile char *pages =
		mmap(NULL, 256 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(pages != MAP_FAILED);
	madvise((void *)pages, 256 * page, MADV_NOHUGEPAGE);
	for (int i = 0; i < 256; i++)
		pages[i * page] = 1;
	munmap((void *)pages, 256 * page);
}

/* 200 rounds: 200 writes and 200 reads on each side. */
PHASE void phase_pingpong(void)
{
	int ping[2], pong[2];
	char byte = 0;

	CHECK(pipe(ping) == 0 && pipe(pong) == 0);
	if (fork() == 0) {
		pin(1);
		for (int i = 0; i < 200; i++) {
			CHECK(read(ping[0], &byte, 1) == 1);
			CHECK(write(pong[1], &byte, 1) == 1);
		}
		_exit(0);
	}
	for (int i = 0; i < 200; i++) {
		CHECK(write(ping[1], &byte, 1) == 1);
		CHECK(read(pong[0], &byte, 1) == 1);
	}
	wait(NULL);
}

PHASE void phase_sleep(void)
{
	for (int i = 0; i < 5; i++)
		syscall(SYS_nanosleep, &(struct timespec){ 0, 2000000 }, NULL);
}

PHASE void on_signal(int number)
{
	signals_seen += number == SIGUSR1;
}

PHASE void phase_signal(void)
{
	signal(SIGUSR1, on_signal);
	for (int i = 0; i < 3; i++)
		kill(gettid(), SIGUSR1);
}

PHASE void phase_exec(void)
{
	if (fork() == 0) {
		execl("/bin/true", "true", NULL);
		_exit(127);
	}
	wait(NULL);
}

/* fib(15) makes 1973 calls. */
PHASE int fib(int n)
{
	return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

/* descend(100) makes 101 calls, deeper than the 64 that return compression tracks. */
PHASE int descend(int n)
{
	return n ? descend(n - 1) + 1 : 0;
}

/* 10 ms in user mode, reading the vDSO's clock, so that timer ticks land there. */
PHASE void phase_spin(void)
{
	struct timespec start, now;

	clock_gettime(CLOCK_MONOTONIC, &start);
	do {
		for (volatile int i = 0; i < 100; i++)
			__asm__ volatile(".rept 200; nop; .endr");
		clock_gettime(CLOCK_MONOTONIC, &now);
	} while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < 10000000);
}

int main(void)
{
	pin(0);
	phase_getpid();
	phase_write();
	phase_faults();
	phase_pingpong();
	phase_sleep();
	phase_signal();
	phase_exec();
	phase_spin();
	return !(fib(15) == 610 && descend(100) == 100 && signals_seen == 3);
}
