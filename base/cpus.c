#include "base/cpus.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

void cpu_list_add(struct cpu_list *list, int cpu)
{
	if (cpu < 0 || cpu >= MAX_CPUS || cpu_list_has(list, cpu))
		return;
	list->bits[cpu / 64] |= 1ull << cpu % 64;
	list->count++;
}

/* Returns -1 where no CPU number stands. */
static int take_cpu(const char **at)
{
	char *end;

	if (!isdigit((unsigned char)**at))
		return -1;

	unsigned long cpu = strtoul(*at, &end, 10);

	*at = end;
	return cpu < MAX_CPUS ? (int)cpu : -1;
}

int cpu_list_parse(struct cpu_list *list, const char *text, struct error *err)
{
	for (const char *at = text;; at++) {
		int first = take_cpu(&at), last = first;

		if (*at == '-') {
			at++;
			last = take_cpu(&at);
		}
		if (first < 0 || last < first)
			break;
		while (first <= last)
			cpu_list_add(list, first++);
		if (!*at || !strcmp(at, "\n"))
			return 0;
		if (*at != ',')
			break;
	}
	return error_usage(err, "'%s' is not a list of CPUs below %d; write it like 0,2-3", text,
			   MAX_CPUS);
}
