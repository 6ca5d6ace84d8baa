/*
 * All the code of a recording: which object lay at an address, in a process, at a time. Times are
 * the recording's own. First tell it what happened, each process's story in time order; then
 * settle it; after that, several threads may ask. Bytes that it is given are borrowed.
 */
#ifndef IMAGE_CODE_H
#define IMAGE_CODE_H

#include "image/jit.h"
#include "image/object.h"

struct code;

/* One process's memory, from its fork or exec to the next. */
struct space;

/* Borrows all three. */
struct code *code_new(struct names *names, const struct search *search,
		      const struct kernel *kernel);
void code_free(struct code *code); /* Accepts NULL. */

struct code_mapping {
	int64_t ts;
	int32_t pid;
	uint64_t start, size, file_offset;
	struct bytes path;
	struct build_id build_id;
};

/* Returns the object that is mapped. */
struct object *code_map(struct code *code, const struct code_mapping *mapping);
void code_fork(struct code *code, int64_t ts, int32_t pid, int32_t parent_pid);
void code_exec(struct code *code, int64_t ts, int32_t pid);
void code_add_jit(struct code *code, int32_t pid, int64_t ts, const struct jit_function *function);

/* Kernel code that is made at run time. Empty `bytes` are taken from the kernel's image. */
void code_add_kernel_symbol(struct code *code, int64_t ts, uint64_t address, uint64_t size,
			    struct bytes name, struct bytes bytes);
void code_poke(struct code *code, int64_t ts, uint64_t address, struct bytes before,
	       struct bytes after);

/* Memory that one CPU sees, or all with `cpu` -1, whichever process runs. */
void code_add_dump(struct code *code, int32_t cpu, uint64_t address, struct bytes bytes,
		   const char *name);

void code_settle(struct code *code);

/* For a trace whose clock is not the recording's: the last thing that was at each address. */
#define CODE_ANY_TIME (INT64_MAX - 1)

/* These two narrow `valid` to the time for which the answer holds. `pid` may be -1. */
const struct space *code_space(const struct code *code, int32_t cpu, int32_t pid, int64_t ts,
			       struct period *valid);

struct place {
	struct object *object; /* Loaded, and never NULL; it may have no code. */
	uint64_t bias;	       /* The address at run time, minus the object's own. */
};

/* `space` may be NULL. */
struct place code_find(struct code *code, const struct space *space, uint64_t address,
		       bool in_kernel, int64_t ts, struct period *valid);

bool code_is_unmapped(const struct code *code, struct place place);

struct library *code_library(struct code *code);
struct object *code_kernel(struct code *code);

/* Whether what lies at a kernel address depends on the space. */
bool code_has_dumps(const struct code *code);

#endif
