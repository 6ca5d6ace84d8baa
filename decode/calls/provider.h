#ifndef DECODE_CALLS_PROVIDER_H
#define DECODE_CALLS_PROVIDER_H

#include "decode/input.h"

/*
 * A provider of the calls in a branch trace. It borrows `input` and its whole `timeline`, to whose
 * names and notes it adds, until its close. Returns NULL and says why if there is no such trace.
 */
struct call_provider *call_provider_open(struct input *input, struct timeline *timeline,
					 struct error *err);

#endif
