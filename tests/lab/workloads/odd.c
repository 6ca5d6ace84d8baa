/* The rarer ways into and out of the kernel. Each phase is one function. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "workload.h"

enum { PAGE = 4096, ROUNDS = 10 };

static sigjmp_buf escape;
static char *guarded;

static void jump_out(int number)
{
	siglongjmp(escape, number);
}

static void unguard(int number)
{
	CHECK(number == SIGSEGV && mprotect(guarded, PAGE, PROT_READ | PROT_WRITE) == 0);
}

/* The kernel's own fault returns to a fixup, not to the instruction that caused it. */
PHASE void fault_in_kernel(void)
{
	for (int i = 0; i < ROUNDS; i++)
		CHECK(syscall(SYS_uname, guarded) == -1 && errno == EFAULT);
}

/* The fault returns to a signal handler, and sigreturn to the instruction that caused it. */
PHASE void signal_in_fault(void)
{
	signal(SIGSEGV, unguard);
	for (int i = 0; i < ROUNDS; i++) {
		*(volatile char *)guarded = 1;
		CHECK(mprotect(guarded, PAGE, PROT_NONE) == 0);
	}
}

PHASE void invalid_instruction(void)
{
	signal(SIGILL, jump_out);
	signal(SIGTRAP, jump_out);
	for (volatile int i = 0; i < ROUNDS; i++)
		if (!sigsetjmp(escape, 1))
			__builtin_trap();
}

PHASE void unknown_system_call(void)
{
	CHECK(syscall(9999) == -1 && errno == ENOSYS);
}

/* The serial port interrupts when it can take more. */
PHASE void device_interrupts(void)
{
	int console = open("/dev/console", O_WRONLY | O_NOCTTY);

	for (int i = 0; console >= 0 && i < ROUNDS; i++)
		CHECK(write(console, "................................\n", 33) == 33 &&
		      tcdrain(console) == 0);
}

static void *rename_and_end(void *unused)
{
	prctl(PR_SET_NAME, "renamed");
	syscall(SYS_getppid);
	return unused;
}

PHASE void short_thread(void)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, rename_and_end, NULL) == 0);
	CHECK(pthread_join(thread, NULL) == 0);
}

int main(void)
{
	guarded = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(guarded != MAP_FAILED);
	fault_in_kernel();
	signal_in_fault();
	invalid_instruction();
	unknown_system_call();
	device_interrupts();
	short_thread();
	return 0;
}
