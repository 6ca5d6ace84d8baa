/* The setters that most flags need. */
#include <limits.h>
#include <string.h>

#include "base/cpus.h"
#include "base/units.h"
#include "cli/command.h"

int flag_true(void *field, const char *value, struct error *err)
{
	(void)value;
	(void)err;
	*(bool *)field = true;
	return 0;
}

int flag_text(void *field, const char *value, struct error *err)
{
	if (!*value)
		return error_usage(err, "the value is empty");
	*(const char **)field = value;
	return 0;
}

int flag_count(void *field, const char *value, struct error *err)
{
	int64_t count;

	if (parse_integer(value, 0, INT_MAX, &count, err))
		return -1;
	*(unsigned *)field = (unsigned)count;
	return 0;
}

int flag_duration(void *field, const char *value, struct error *err)
{
	return parse_duration(value, field, err);
}

int flag_size(void *field, const char *value, struct error *err)
{
	return parse_size(value, field, err);
}

int flag_cpus(void *field, const char *value, struct error *err)
{
	return cpu_list_parse(field, value, err);
}

int flag_choice(const char *value, const char *choices, struct error *err)
{
	int position = 0;

	for (const char *at = choices; *at; position++) {
		size_t length = strcspn(at, "|");

		if (strlen(value) == length && !strncasecmp(value, at, length))
			return position;
		at += length + (at[length] == '|');
	}
	return error_usage(err, "'%s' is not one of %s", value, choices);
}
