/* What decoder_arm64's functions get as their `decoder`. */
#ifndef ARCH_ARM64_DECODER_H
#define ARCH_ARM64_DECODER_H

#include "arch/arm64/metadata.h"
#include "arch/decoder.h"

struct etm_decoder {
	const struct trace_input *input;
	struct etm_capture capture;
};

#endif
