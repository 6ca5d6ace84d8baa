/* Files from the servers that the user lists in DEBUGINFOD_URLS. With none, nothing is asked. */
#ifndef IMAGE_DEBUGINFOD_H
#define IMAGE_DEBUGINFOD_H

#include "image/elf.h"

enum debuginfod_file { DEBUGINFOD_EXECUTABLE, DEBUGINFOD_DEBUGINFO };

/* The path of a downloaded copy, which the caller frees; or NULL. Call it from one thread. */
char *debuginfod_fetch(const struct build_id *id, enum debuginfod_file kind);

#endif
