#ifndef LAB_TRAP_H
#define LAB_TRAP_H

#include "../lab_call.h"

static inline __u64 lab_call(enum lab_call call, __u64 first, __u64 second)
{
	__u64 result = call;

	__asm__ volatile("cpuid"
			 : "+a"(result)
			 : "D"(first), "S"(second)
			 : "rbx", "rcx", "rdx", "memory");
	return result;
}

#endif
