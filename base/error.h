/* A failure travels up as -1 or NULL, with its message in a caller-owned struct error. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <stdbool.h>

#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))

struct error {
	int errnum; /* The errno behind the failure, or 0. */
	bool usage; /* The command line was wrong, not the input or the machine. */
	char message[2048];
};

/*
 * Fills `err` and returns -1. A message names the operation, the cause and, after a semicolon,
 * the fix. "%m" in `format` prints `errnum`. Arguments may point into err->message.
 */
int error_set(struct error *err, int errnum, const char *format, ...) PRINTF_LIKE(3);

/* The same for wrong usage. */
int error_usage(struct error *err, const char *format, ...) PRINTF_LIKE(2);

#endif
