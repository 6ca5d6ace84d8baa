/* For file.c: replaces records that wrap other records with what they hold. */
#ifndef PERFDATA_UNPACK_H
#define PERFDATA_UNPACK_H

#include "perfdata/file.h"

/*
 * Both rewrite file->sections, and keep the new bytes in a scratch file. Damage ends its
 * section and sets file->damage. They fail if the scratch file does, or past the limit on size.
 */
int unpack_compressed(struct perf_file *file, struct error *err);
int unpack_split(struct perf_file *file, struct error *err);

#endif
