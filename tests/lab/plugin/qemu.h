/* The parts of QEMU 7.2 that the plugins call. Debian packages no header for them. */
#ifndef LAB_QEMU_H
#define LAB_QEMU_H

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The public plugin interface, version 1. */
struct qemu_plugin_tb;
struct qemu_plugin_insn;
typedef void (*exec_cb)(unsigned vcpu, void *data);
typedef void (*translate_cb)(uint64_t id, struct qemu_plugin_tb *tb);
enum { CB_RW_REGS = 2, INLINE_ADD_U64 = 0 };

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, translate_cb callback);
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *tb, exec_cb callback, int flags,
					  void *data);
void qemu_plugin_register_vcpu_insn_exec_cb(struct qemu_plugin_insn *insn, exec_cb callback,
					    int flags, void *data);
void qemu_plugin_register_vcpu_insn_exec_inline(struct qemu_plugin_insn *insn, int op,
						void *counter, uint64_t step);
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *tb);
struct qemu_plugin_insn *qemu_plugin_tb_get_insn(const struct qemu_plugin_tb *tb, size_t index);
const void *qemu_plugin_insn_data(const struct qemu_plugin_insn *insn);
size_t qemu_plugin_insn_size(const struct qemu_plugin_insn *insn);
uint64_t qemu_plugin_insn_vaddr(const struct qemu_plugin_insn *insn);

/*
 * QEMU's internals. They are no interface, and resolve only because Debian builds QEMU with
 * loadable modules, which exports every global symbol.
 */
struct CPUState;
extern __thread struct CPUState *current_cpu;
enum { CPU_INTERRUPT_NMI = 0x200 };

int x86_cpu_gdb_read_register(struct CPUState *cpu, GByteArray *out, int reg);
int x86_cpu_gdb_write_register(struct CPUState *cpu, uint8_t *in, int reg);
int aarch64_cpu_gdb_read_register(struct CPUState *cpu, GByteArray *out, int reg);
int aarch64_cpu_gdb_write_register(struct CPUState *cpu, uint8_t *in, int reg);
int cpu_memory_rw_debug(struct CPUState *cpu, uint64_t address, void *bytes, size_t size,
			bool write);
void cpu_physical_memory_rw(uint64_t address, void *bytes, uint64_t size, bool write);
void async_run_on_cpu(struct CPUState *cpu, void (*work)(struct CPUState *, void *), void *data);
void cpu_interrupt(struct CPUState *cpu, int mask);
void cpu_exit(struct CPUState *cpu);
void icount_update(struct CPUState *cpu);
int64_t icount_get(void);

#endif
