#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"

struct unit {
	const char *name;
	uint64_t scale;
};

static const struct unit time_units[] = {
	{ "ns", 1 },	      { "us", 1000 },	      { "ms", 1000000 },
	{ "s", 1000000000 },  { "\u00b5s", 1000 },    { "\u03bcs", 1000 },
	{ "m", 60000000000 }, { "min", 60000000000 }, { "h", 3600000000000 },
};

static const struct unit size_units[] = {
	{ "B", 1 },	   { "KiB", 1 << 10 }, { "MiB", 1 << 20 }, { "GiB", 1 << 30 },
	{ "K", 1 << 10 },  { "M", 1 << 20 },   { "G", 1 << 30 },   { "KB", 1 << 10 },
	{ "MB", 1 << 20 }, { "GB", 1 << 30 },  { "", 1 },
};

/* Both tables begin with the units that are printed. */
enum { PRINTED_UNITS = 4 };

static bool parse_scaled(const char *text, const struct unit *units, size_t count, uint64_t *value)
{
	size_t digits = strspn(text, "0123456789.");
	char *end;
	long double number = strtold(text, &end);

	if (!digits || end != text + digits)
		return false;
	end += *end == ' ';
	*value = 0;
	for (size_t i = 0; i < count; i++) {
		if (strcasecmp(end, units[i].name) != 0)
			continue;
		number = number * units[i].scale + 0.5L;
		if (number >= 0x1p62L)
			return false;
		*value = (uint64_t)number;
		return true;
	}
	return !*end && number == 0;
}

int parse_duration(const char *text, int64_t *ns, struct error *err)
{
	uint64_t value;

	if (!parse_scaled(text, time_units, COUNT_OF(time_units), &value))
		return error_usage(
			err, "'%s' is not a time; give a number and a unit, like 250us or 1.5s",
			text);
	*ns = (int64_t)value;
	return 0;
}

int parse_size(const char *text, uint64_t *bytes, struct error *err)
{
	if (!parse_scaled(text, size_units, COUNT_OF(size_units), bytes))
		return error_usage(err, "'%s' is not a size; write it like 512K or 16M", text);
	return 0;
}

int parse_integer(const char *text, int64_t least, int64_t most, int64_t *value, struct error *err)
{
	char *end;

	errno = 0;
	*value = strtoll(text, &end, 10);
	if (errno || end == text || *end || *value < least || *value > most)
		return error_usage(err, "'%s' is not a whole number from %" PRId64 " to %" PRId64,
				   text, least, most);
	return 0;
}

static struct short_text scaled_text(double value, const struct unit *units)
{
	struct short_text result;
	double size = value < 0 ? -value : value;
	size_t unit = 0;

	while (unit + 1 < PRINTED_UNITS && size >= 999.5 * (double)units[unit].scale)
		unit++;
	size /= (double)units[unit].scale;

	int decimals = !unit || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;

	snprintf(result.text, sizeof result.text, "%.*f %s", decimals, value < 0 ? -size : size,
		 units[unit].name);
	return result;
}

struct short_text duration_text(int64_t ns)
{
	return scaled_text((double)ns, time_units);
}

struct short_text size_text(uint64_t bytes)
{
	return scaled_text((double)bytes, size_units);
}

struct short_text count_text(uint64_t count)
{
	struct short_text result = { "" };
	char digits[21], *to = result.text;
	int length = snprintf(digits, sizeof digits, "%" PRIu64, count);

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*to++ = ',';
		*to++ = digits[i];
	}
	return result;
}
