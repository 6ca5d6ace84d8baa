/* Built twice, with another PROBE, to be loaded at the same address. */
static volatile int effects;

static __attribute__((noipa)) void PROBE(void)
{
	effects++;
}

void entry(void)
{
	PROBE();
	effects++;
}
