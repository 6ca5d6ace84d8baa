/* Every text input: hwtrace's JSON, KUtrace's, ftrace and systrace. */
#include "tests/fuzz/harness.h"

static bool wanted(const struct input *input)
{
	return !input->perf;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	return fuzz_input(fuzz_file(0, data, size), (struct input_options){ 0 }, wanted);
}
