/* The unwinding tables of 32-bit Arm, .ARM.exidx and .ARM.extab, which libdw does not read. */
#ifndef DECODE_SAMPLES_EXIDX_H
#define DECODE_SAMPLES_EXIDX_H

#include "decode/samples/registers.h"
#include "image/elf.h"

/* As cfi_unwind. `address` is the file's own. Stuck if the file has no such table. */
enum unwound exidx_unwind(Elf *elf, uint64_t address, const struct stack_copy *stack,
			  struct registers *registers);

#endif
