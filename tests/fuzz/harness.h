/* Runs fuzzed bytes through hwtrace as its commands would. */
#ifndef TESTS_FUZZ_HARNESS_H
#define TESTS_FUZZ_HARNESS_H

#include "decode/input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A path that holds these bytes until the next call with the same `slot`, which is below 4. */
const char *fuzz_file(unsigned slot, const uint8_t *data, size_t size);

/*
 * Opens the input. If `wanted` says yes, reads it, checks the timeline's promises, and writes it
 * out with its calls, a report and an explanation. Returns what libFuzzer expects: -1 keeps bytes
 * that belong to another target out of the corpus.
 */
int fuzz_input(const char *path, struct input_options options,
	       bool (*wanted)(const struct input *));

#endif
