/*
 * The files that traced processes run, to be copied into a recording. Each is opened as soon as it
 * is seen, since its process may end, or the file be replaced, before the recording does.
 */
#ifndef COLLECT_BINARIES_H
#define COLLECT_BINARIES_H

#include "collect/recording.h"
#include "collect/tasks.h"

struct binary {
	char *path;
	struct elf_id id;
	int fd; /* -1 if it could not be reached, or another file was in its place. */
	bool wanted;
};

/* Start with the first two fields set. */
struct binaries {
	int root;	 /* The target's root directory, for when it has ended; or -1. Borrowed. */
	int64_t started; /* In ns since 1970: no file that is older has been replaced since. */

	VEC(struct binary *) all;
	struct idmap by_identity;
};

/* The file behind a process's mapping, owned by `binaries`; NULL if it is not a file. */
struct binary *binaries_find(struct binaries *binaries, int pid, const struct mapping *mapping);

/* Makes a mapping that has been changed lead to the same file as before. */
void binaries_alias(struct binaries *binaries, const struct mapping *mapping,
		    struct binary *binary);

/* Copies a file that was reached to the recording's symfs/. Adds its size to `*total`. */
int binary_save(const struct binary *binary, struct recording *recording, uint64_t *total,
		struct error *err);

/* Where symfs/ keeps a file by its build ID, as perf's cache does. The caller frees it. */
char *binary_cache_path(const struct elf_id *id, const char *name);

/* Leaves it empty and usable. */
void binaries_clear(struct binaries *binaries);

#endif
