/* What each stored recording here holds: one region named "stored", around five getpid calls. */
#include <sys/syscall.h>
#include <unistd.h>

#include "include/hwtrace.h"

int main(void)
{
	hwtrace_counter("answer", 42);
	hwtrace_begin("stored");
	for (int i = 0; i < 5; i++)
		syscall(SYS_getpid);
	hwtrace_end();
	return 0;
}
