/* Finding the files that a recording names. No file is used whose build ID is another. */
#ifndef IMAGE_SEARCH_H
#define IMAGE_SEARCH_H

#include "image/elf.h"

enum { SEARCH_ROOTS = 2 };

struct search {
	/* Folders that mirror the traced machine's files, the first choice first. May be NULL. */
	const char *roots[SEARCH_ROOTS];
	/* The recording is this machine's, so a file here will do even with no ID to check. */
	bool local;
};

/* Release with elf_end. If there is none, `other_build` says if a file had the wrong ID. */
Elf *search_binary(const struct search *search, const char *path, const struct build_id *id,
		   bool *other_build);

/* The separate debug file of `binary`, which was recorded at `path`; or NULL. */
Elf *search_debug_file(const struct search *search, const char *path, Elf *binary);

/* The path of the kallsyms that perf has cached for a kernel, which the caller frees; or NULL. */
char *search_kallsyms(const struct build_id *id);

/* Maps a file that has no build ID, such as a perf map. Empty if there is none. */
struct bytes search_plain_file(const struct search *search, const char *path);

#endif
