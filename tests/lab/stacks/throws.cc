// Exceptions through recursion, destructors and a rethrow. See jumps.c.
#define REAL __attribute__((noipa))

static volatile int effects;

namespace probes
{
REAL void in_cleanup(int)
{
	effects = 0;
}

REAL void before_rethrow()
{
	effects = 1;
}

REAL void in_catch()
{
	effects = 2;
}
} // namespace probes

struct guard {
	__attribute__((always_inline)) ~guard()
	{
		probes::in_cleanup(0);
	}
};

REAL void descend(int left)
{
	guard held;

	if (!left)
		throw left;
	descend(left - 1);
}

REAL void pass_on()
{
	try {
		descend(2);
	} catch (int) {
		probes::before_rethrow();
		throw;
	}
}

int main()
{
	for (int round = 0; round < 20; round++) {
		try {
			pass_on();
		} catch (int) {
			probes::in_catch();
		}
	}
}
