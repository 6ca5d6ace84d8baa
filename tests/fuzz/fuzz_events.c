/* perf.data with no trace unit's data: its container, kernel events, marks and stack samples. */
#include "tests/fuzz/harness.h"

static bool wanted(const struct input *input)
{
	return input->perf && !input->decoder;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	return fuzz_input(fuzz_file(0, data, size), (struct input_options){ 0 }, wanted);
}
