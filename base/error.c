#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

__attribute__((format(printf, 4, 0))) static void fill(struct error *err, int errnum, bool usage,
						       const char *format, va_list args)
{
	struct error filled = { .errnum = errnum, .usage = usage };

	errno = errnum;
	vsnprintf(filled.message, sizeof filled.message, format, args);
	*err = filled;
}

int error_set(struct error *err, int errnum, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	fill(err, errnum, false, format, args);
	va_end(args);
	return -1;
}

int error_usage(struct error *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	fill(err, 0, true, format, args);
	va_end(args);
	return -1;
}
