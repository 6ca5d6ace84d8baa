/* Spins three calls deep, for stack samples. Built without frame pointers. */
#include <time.h>

static volatile int effects;

static __attribute__((noipa)) void inner(void)
{
	for (int i = 0; i < 100000; i++)
		effects++;
}

static __attribute__((noipa)) void middle(void)
{
	volatile char ballast[300];

	inner();
	ballast[0] = ballast[299];
}

static __attribute__((noipa)) void outer(void)
{
	while (clock() < CLOCKS_PER_SEC / 10)
		middle();
}

int main(void)
{
	outer();
	return 0;
}
