/* Sets of CPUs, written as the kernel and taskset do: "0,2-3". */
#ifndef BASE_CPUS_H
#define BASE_CPUS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* The most that Linux can be built for. */
enum { MAX_CPUS = 8192 };

struct cpu_list {
	unsigned count;
	uint64_t bits[MAX_CPUS / 64];
};

/* Adds to `list`. A final newline is allowed. Fails with a usage error. */
int cpu_list_parse(struct cpu_list *list, const char *text, struct error *err);

/* Ignores a number that is out of range. */
void cpu_list_add(struct cpu_list *list, int cpu);

static inline bool cpu_list_has(const struct cpu_list *list, int cpu)
{
	return cpu >= 0 && cpu < MAX_CPUS && (list->bits[cpu / 64] >> cpu % 64 & 1);
}

#endif
