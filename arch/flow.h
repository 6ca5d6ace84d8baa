/* An architecture's table for following the full flow of instructions. */
#ifndef ARCH_FLOW_H
#define ARCH_FLOW_H

struct flow_ops;

#endif
