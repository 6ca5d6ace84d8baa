/* x86. perf numbers the registers ax, bx, cx, dx, si, di, bp, sp, ip, and r8 to r15 from 16. */
#include "arch/arch.h"

#include <elf.h>

SYSCALL_TABLES(x86_64);

static const int8_t x86_64_register_of_dwarf[] = { 0,  3,  2,  1,  4,  5,  6,  7, 16,
						   17, 18, 19, 20, 21, 22, 23, 8 };

static const struct abi abi_x86_64 = {
	.name = "x86_64",
	.elf_machine = EM_X86_64,
	.word_size = 8,
	.syscalls = x86_64_syscalls,
	.handlers = x86_64_handlers,
	.sample_registers = 0xff01ff,
	.pc_register = 8,
	.sp_register = 7,
	.register_of_dwarf = x86_64_register_of_dwarf,
	.dwarf_register_count = sizeof x86_64_register_of_dwarf,
	.fp_dwarf_register = 6,
};

SYSCALL_TABLES(i386);

static const int8_t i386_register_of_dwarf[] = { 0, 2, 3, 1, 7, 6, 4, 5, 8 };

static const struct abi abi_i386 = {
	.name = "i386",
	.elf_machine = EM_386,
	.word_size = 4,
	.syscalls = i386_syscalls,
	.handlers = i386_handlers,
	.sample_registers = 0x1ff,
	.pc_register = 8,
	.sp_register = 7,
	.register_of_dwarf = i386_register_of_dwarf,
	.dwarf_register_count = sizeof i386_register_of_dwarf,
	.fp_dwarf_register = 5,
};

static const struct arch arch_i386 = {
	.name = "i386",
	.machines = (const char *const[]){ "i386", "i586", "i686", NULL },
	.native = &abi_i386,
};

const struct arch arch_x86 = {
	.name = "x86_64",
	.machines = (const char *const[]){ "x86_64", "amd64", NULL },
	.native = &abi_x86_64,
	.compat = &abi_i386,
	.sibling = &arch_i386,
};
