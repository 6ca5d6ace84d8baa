#include "base/log.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

enum { FIRST_SHOWN_MS = 300, REDRAW_MS = 100 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
	const char *what; /* NULL while there is nothing to show. */
	uint64_t done, total;
	int64_t next_ms;
	bool drawn;
} meter;

static int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void erase_meter(void)
{
	if (meter.drawn)
		fputs("\r\033[K", stderr);
	meter.drawn = false;
}

void log_note(const char *format, ...)
{
	char line[4096];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof line, format, args);
	va_end(args);

	char *safe = text_terminal(line);

	pthread_mutex_lock(&lock);
	erase_meter();
	fprintf(stderr, "hwtrace: %s\n", safe);
	pthread_mutex_unlock(&lock);
	free(safe);
}

void progress_begin(const char *what, uint64_t total)
{
	pthread_mutex_lock(&lock);
	meter.what = total && isatty(STDERR_FILENO) ? what : NULL;
	meter.done = 0;
	meter.total = total;
	meter.next_ms = now_ms() + FIRST_SHOWN_MS;
	pthread_mutex_unlock(&lock);
}

void progress_add(uint64_t done)
{
	pthread_mutex_lock(&lock);
	meter.done = MIN(meter.done + done, meter.total);
	if (meter.what && now_ms() >= meter.next_ms) {
		fprintf(stderr, "\r\033[Khwtrace: %s %3.0f%%", meter.what,
			100.0 * (double)meter.done / (double)meter.total);
		meter.drawn = true;
		meter.next_ms = now_ms() + REDRAW_MS;
	}
	pthread_mutex_unlock(&lock);
}

void progress_end(void)
{
	pthread_mutex_lock(&lock);
	erase_meter();
	meter.what = NULL;
	pthread_mutex_unlock(&lock);
}
