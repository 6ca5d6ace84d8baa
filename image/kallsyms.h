/* Reads the text of /proc/kallsyms or System.map. Lines of any other shape are skipped. */
#ifndef IMAGE_KALLSYMS_H
#define IMAGE_KALLSYMS_H

#include "base/bytes.h"

struct kallsyms_line {
	uint64_t address;
	const char *name; /* Borrowed from the text, and not terminated. */
	uint32_t length;
	bool in_module;
};

/* Takes the next symbol in code from `rest`. Returns false at the end. */
bool kallsyms_next_code(struct bytes *rest, struct kallsyms_line *line);

/* The address of a symbol of any type, or 0. */
uint64_t kallsyms_find(struct bytes text, const char *name);

#endif
