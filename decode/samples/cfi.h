/* Applies the call frame information that libdw finds for an address. */
#ifndef DECODE_SAMPLES_CFI_H
#define DECODE_SAMPLES_CFI_H

#include <elfutils/libdw.h>

#include "decode/samples/registers.h"

/* Turns `registers` into the caller's. They are unchanged unless that works. */
enum unwound cfi_unwind(Dwarf_Frame *rules, const struct stack_copy *stack,
			struct registers *registers);

#endif
