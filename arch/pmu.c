#include "arch/pmu.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"

bool pmu_find(struct pmu *pmu, const char *sysfs, const char *name)
{
	snprintf(pmu->path, sizeof pmu->path, "%s/bus/event_source/devices/%s", sysfs, name);

	uint64_t type = pmu_number(pmu, "type", 10, UINT64_MAX);

	pmu->type = (uint32_t)type;
	return type <= UINT32_MAX;
}

char *pmu_text(const struct pmu *pmu, const char *file, ...)
{
	char name[PATH_MAX];
	struct error ignored;
	va_list args;

	va_start(args, file);
	vsnprintf(name, sizeof name, file, args);
	va_end(args);

	char *path = xasprintf("%s/%s", pmu->path, name);
	char *text = file_read_text(path, &ignored);

	free(path);
	return text;
}

uint64_t pmu_number(const struct pmu *pmu, const char *file, int base, uint64_t fallback)
{
	char *text = pmu_text(pmu, "%s", file), *end = text;
	uint64_t number = text ? strtoull(text, &end, base) : 0;

	if (end == text)
		number = fallback;
	free(text);
	return number;
}

/* Reads ranges such as "0-3,8". Returns 0 if they are malformed. */
static uint64_t parse_bits(const char *ranges)
{
	uint64_t bits = 0;

	for (char *end;; ranges = end + 1) {
		unsigned long first = strtoul(ranges, &end, 10), last = first;

		if (end != ranges && *end == '-')
			last = strtoul(end + 1, &end, 10);
		if (end == ranges || first > last || last > 63)
			return 0;
		bits |= UINT64_MAX >> (63 - last) >> first << first;
		if (*end != ',')
			return bits;
	}
}

/* A format reads "config:14-17" or "config2:0-31". `word` becomes the number after "config". */
static uint64_t read_term(const struct pmu *pmu, const char *term, unsigned *word)
{
	static const char *const words[] = { "config:", "config1:", "config2:" };
	char *format = pmu_text(pmu, "format/%s", term);
	uint64_t bits = 0;

	for (unsigned i = 0; format && i < COUNT_OF(words); i++) {
		if (!strncmp(format, words[i], strlen(words[i]))) {
			bits = parse_bits(format + strlen(words[i]));
			*word = i;
		}
	}
	free(format);
	return bits;
}

uint64_t pmu_term_bits(const struct pmu *pmu, const char *term)
{
	unsigned word;

	return read_term(pmu, term, &word);
}

bool pmu_set_term(const struct pmu *pmu, struct perf_event_attr *attr, const char *term,
		  uint64_t value)
{
	__u64 *const words[] = { &attr->config, &attr->config1, &attr->config2 };
	unsigned word = 0;
	uint64_t bits = read_term(pmu, term, &word), spread = 0;

	for (uint64_t left = bits; left; left &= left - 1, value >>= 1)
		if (value & 1)
			spread |= left & -left;
	if (!bits || value)
		return false;
	*words[word] = (*words[word] & ~bits) | spread;
	return true;
}
