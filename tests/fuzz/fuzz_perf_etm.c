/* perf.data with CoreSight. */
#include "tests/fuzz/harness.h"

static bool wanted(const struct input *input)
{
	return input->sideband.auxtrace_type == PERF_AUXTRACE_CS_ETM;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	return fuzz_input(fuzz_file(0, data, size), (struct input_options){ 0 }, wanted);
}
