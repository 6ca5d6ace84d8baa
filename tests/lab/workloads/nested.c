/* Spends its time in two known stacks: main, outer, left, spin; and main, outer, right, the kernel.
 */
#define _GNU_SOURCE
#include <fcntl.h>

#include "workload.h"

enum { ROUNDS = 20 };

/* Each function works on after its call, so that none becomes a jump. */
static volatile unsigned sink;

PHASE void spin(void)
{
	for (int i = 0; i < 200000; i++)
		sink += i;
}

PHASE void left(int size)
{
	volatile char frame[3000];

	frame[size] = 1;
	spin();
	sink += frame[size];
}

PHASE void right(int zeros)
{
	static char buffer[1 << 20];

	for (int i = 0; i < 4; i++)
		CHECK(read(zeros, buffer, sizeof buffer) == sizeof buffer);
}

PHASE void outer(int zeros)
{
	left(zeros);
	right(zeros);
	sink++;
}

int main(void)
{
	int zeros = open("/dev/zero", O_RDONLY);

	for (int i = 0; i < ROUNDS; i++)
		outer(zeros);
	return 0;
}
