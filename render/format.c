#include "render/format.h"

#include "registry.h"

#define DECLARE(name) extern const struct format name;

EACH_FORMAT(DECLARE)
static const struct format *const formats[] = { EACH_FORMAT(REGISTRY_ROW) NULL };

const struct format *format_named(const char *name)
{
	for (const struct format *const *format = formats; *format; format++)
		if (!strcasecmp((*format)->name, name))
			return *format;
	return NULL;
}

const struct format *format_of_path(const char *path)
{
	const struct format *best = NULL;
	size_t length = strlen(path), longest = 0;

	for (const struct format *const *format = formats; *format; format++) {
		for (const char *const *suffix = (*format)->suffixes; *suffix; suffix++) {
			size_t size = strlen(*suffix);

			if (size > longest && size <= length &&
			    !strcasecmp(path + length - size, *suffix)) {
				best = *format;
				longest = size;
			}
		}
	}
	return best;
}

char *format_list(void)
{
	char *list = NULL;
	size_t size;
	FILE *to = allocated(open_memstream(&list, &size));

	for (const struct format *const *format = formats; *format; format++) {
		fprintf(to, "%s%s", format == formats ? "" : ", ", (*format)->name);
		if (*(*format)->suffixes)
			fprintf(to, " (%s)", *(*format)->suffixes);
	}
	fclose(to);
	return allocated(list);
}
