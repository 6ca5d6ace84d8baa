#ifndef LAB_WORKLOAD_H
#define LAB_WORKLOAD_H

#include <unistd.h>

/* Stays a function of its own. */
#define PHASE __attribute__((noipa)) static
#define CHECK(condition)                                                                           \
	do {                                                                                       \
		if (!(condition))                                                                  \
			_exit(__LINE__);                                                           \
	} while (0)

#endif
