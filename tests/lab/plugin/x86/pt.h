/* A model of one core's Intel PT unit: CPUID, MSRs, packets and ToPA output. */
#ifndef LAB_PT_H
#define LAB_PT_H

#include "../machine.h"

/* As gdb numbers them. */
enum x86_register { RAX, RBX, RCX, RDX, RSI, RDI, RBP, RSP, CS = 18, CR2 = 28, CR3 = 29 };

static inline uint64_t reg_get(enum x86_register reg)
{
	return guest_register(x86_cpu_gdb_read_register, reg);
}

enum kind {
	/* Branches. */
	K_JCC,
	K_JMP,
	K_JMP_INDIRECT,
	K_CALL,
	K_CALL_INDIRECT,
	K_RET,
	K_SYSCALL,
	K_SYSRET,
	K_IRET,
	K_INT,
	K_FAR,
	K_ASYNC, /* Not an instruction: an interrupt or exception. */
	/* Instructions that fall through. */
	K_PLAIN,
	K_HLT,
	K_MOV_CR3,
	K_WRMSR,
	K_RDMSR,
	K_CPUID
};

struct pt {
	/* MSRs. */
	uint64_t ctl, status, output_base, output_mask, range[4];
	uint64_t global_status, pmc[4];

	/* Packet generation. */
	bool packet_en;
	bool mode_32, sent_mode_32; /* Of the code being entered; and as last reported. */
	unsigned tnt;		    /* Pending bits below a leading 1; 0 if there are none. */
	uint64_t last_ip;
	uint64_t returns[64];
	unsigned return_top, return_depth;
	uint64_t tsc, next_mtc, last_cycle;
	uint64_t since_psb;
	uint64_t since_overflow, overflow_until; /* Injected loss: bytes, and a TSC. */
	bool woke_in_overflow;

	uint8_t fifo[256];
	unsigned fifo_len;
};

static inline bool pt_enabled(const struct pt *pt)
{
	return pt->ctl & 1;
}

void pt_cpuid(uint32_t leaf, uint32_t subleaf, uint32_t abcd[4]);
bool pt_rdmsr(struct pt *pt, uint32_t msr, uint64_t *value);
void pt_wrmsr(struct pt *pt, uint32_t msr, uint64_t value, uint64_t ip, uint64_t next_ip);

/* Time passes; the calls below happen at the last time given. */
void pt_advance(struct pt *pt, uint64_t tsc);
void pt_sleep_until(struct pt *pt, uint64_t tsc);

void pt_not_taken(struct pt *pt);
void pt_branch(struct pt *pt, enum kind kind, uint64_t from, uint64_t next_ip, uint64_t to);
void pt_cr3_changed(struct pt *pt);
void pt_between_blocks(struct pt *pt, uint64_t ip);

#endif
