/*
 * Each way for C to leave a function other than by returning, many times over. A probe's name
 * says where it is called; test_calls.py has the stack that each must show.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

enum { ROUNDS = 20, COROUTINES = 3 };

static volatile int effects;

#define REAL __attribute__((noipa))
/* Ends a function, so that the call before it is no tail call. */
#define DONE effects++
#define PROBE(name)                                                                                \
	static REAL void name(void)                                                                \
	{                                                                                          \
		DONE;                                                                              \
	}

PROBE(after_longjmp)
PROBE(in_handler)
PROBE(in_nested_handler)
PROBE(after_signal)
PROBE(after_siglongjmp)
PROBE(after_tail_calls)
PROBE(in_callback)
PROBE(in_shallow_coroutine)
PROBE(in_deep_coroutine)
PROBE(after_coroutines)
PROBE(in_child)
PROBE(after_exec)
PROBE(in_thread)
PROBE(after_migration)

static sigjmp_buf landing;

/* The outermost of several frames of one function is where the jump lands. */
static REAL void dive(int level)
{
	if (!level && sigsetjmp(landing, 0))
		after_longjmp();
	else if (level == 5)
		siglongjmp(landing, 1);
	else
		dive(level + 1);
	DONE;
}

static REAL void on_signal(int number)
{
	if (number == SIGUSR1) {
		in_handler();
		raise(SIGUSR2);
	} else if (number == SIGUSR2) {
		in_nested_handler();
	} else {
		siglongjmp(landing, 1);
	}
	DONE;
}

static REAL void signals(void)
{
	signal(SIGUSR1, on_signal);
	signal(SIGUSR2, on_signal);
	signal(SIGSEGV, on_signal);
	raise(SIGUSR1);
	after_signal();
	if (!sigsetjmp(landing, 1))
		*(volatile int *)8 = 0;
	after_siglongjmp();
	DONE;
}

static void odd(int left);

static REAL void even(int left)
{
	if (left)
		odd(left - 1);
	else
		after_tail_calls();
}

static REAL void odd(int left)
{
	even(left - 1);
}

static REAL int compare(const void *a, const void *b)
{
	in_callback();
	return *(const int *)a - *(const int *)b;
}

static REAL void through_the_plt(void)
{
	static const int one = 1;
	void *(*volatile search)(const void *, const void *, size_t, size_t,
				 int (*)(const void *, const void *)) = bsearch;

	search(&one, &one, 1, sizeof one, compare);
	getppid();
	DONE;
}

/* Both libraries land at one address, in turn. */
static REAL void plug_in(const char *path)
{
	void *library = dlopen(path, RTLD_LAZY);
	void (*entry)(void) = dlsym(library, "entry");

	entry();
	dlclose(library);
	DONE;
}

static ucontext_t contexts[COROUTINES + 1];
static int running;

static REAL void yield(void)
{
	int from = running;

	running = (running + 1) % (COROUTINES + 1);
	swapcontext(&contexts[from], &contexts[running]);
	DONE;
}

static REAL void shallow(void)
{
	for (;;) {
		in_shallow_coroutine();
		yield();
	}
}

static REAL void deep_step(void)
{
	yield();
	in_deep_coroutine();
	DONE;
}

static REAL void deep(void)
{
	for (;;)
		deep_step();
}

static REAL void coroutines(void)
{
	static char stacks[COROUTINES][1 << 16];

	for (int i = 0; i < COROUTINES; i++) {
		getcontext(&contexts[i + 1]);
		contexts[i + 1].uc_stack =
			(stack_t){ .ss_sp = stacks[i], .ss_size = sizeof *stacks };
		makecontext(&contexts[i + 1], i == 1 ? deep : shallow, 0);
	}
	for (int i = 0; i < ROUNDS; i++) {
		yield();
		after_coroutines();
	}
	DONE;
}

static REAL void spawn(char *self)
{
	if (!fork()) {
		in_child();
		execl(self, self, "child", NULL);
	}
	wait(NULL);
	DONE;
}

static REAL void *thread_main(void *unused)
{
	in_thread();
	return unused;
}

static REAL void migrate(int cpu)
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	sched_setaffinity(0, sizeof only, &only);
	after_migration();
	DONE;
}

/* It has no relocations, so a copy runs anywhere. */
static REAL void template(void)
{
}

static REAL void jit(void)
{
	enum { CODE_SIZE = 16 };
	struct timespec now;
	char path[64], name[8] = "jitted";
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	snprintf(path, sizeof path, "/tmp/jit-%d.dump", getpid());
	clock_gettime(CLOCK_MONOTONIC, &now);
	memcpy(code, template, CODE_SIZE);
	__builtin___clear_cache(code, code + CODE_SIZE);

	int fd = open(path, O_CREAT | O_RDWR, 0644);
	uint32_t header[10] = { 0x4a695444, 1, sizeof header, 0, 0, getpid() };
	uint64_t load[7] = { (sizeof load + sizeof name + CODE_SIZE) << 32,
			     now.tv_sec * 1000000000ull + now.tv_nsec,
			     0,
			     (uintptr_t)code,
			     (uintptr_t)code,
			     CODE_SIZE };

	if (write(fd, header, sizeof header) < 0 || write(fd, load, sizeof load) < 0 ||
	    write(fd, name, sizeof name) < 0 || write(fd, code, CODE_SIZE) < 0)
		abort();
	mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
	for (int i = 0; i < ROUNDS; i++)
		((void (*)(void))code)();
	DONE;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc > 1) {
		after_exec();
		return 0;
	}
	for (int i = 0; i < ROUNDS; i++) {
		dive(0);
		signals();
		even(100);
		through_the_plt();
		migrate(i % 2);
	}
	for (int i = 0; i < 2; i++) {
		plug_in("/bin/first.so");
		plug_in("/bin/second.so");
		spawn(argv[0]);
		pthread_create(&thread, NULL, thread_main, NULL);
		pthread_join(thread, NULL);
	}
	coroutines();
	jit();
	return 0;
}
