/* Durations and sizes as people write and read them. Parsers fail with a usage error. */
#ifndef BASE_UNITS_H
#define BASE_UNITS_H

#include <stdint.h>

#include "base/error.h"

/* Returned by value, so that it can stand in a printf call: duration_text(ns).text. */
struct short_text {
	char text[32];
};

/* "250us", "1.5s"; ns, us, ms, s, m and h. Only 0 may lack a unit. */
int parse_duration(const char *text, int64_t *ns, struct error *err);

/* "4096", "64K", "1.5MiB"; multiples of 1024. */
int parse_size(const char *text, uint64_t *bytes, struct error *err);

int parse_integer(const char *text, int64_t least, int64_t most, int64_t *value, struct error *err);

/* Three significant digits: "154 ns", "1.35 us", "20.1 ms". */
struct short_text duration_text(int64_t ns);
struct short_text size_text(uint64_t bytes);

/* "1,973". */
struct short_text count_text(uint64_t count);

#endif
