/* The method of skip_avx2.c, with a whole stripe as one lane. */
#include "arch/x86/skip_vectors.h"

#include <immintrin.h>

#define VECTOR_CODE __attribute__((target("avx512f,avx512bw,avx512vbmi")))
#define BYTES(value) _mm512_set1_epi8((char)(value))
#define BY_NIBBLE(...) _mm512_broadcast_i32x4(_mm_setr_epi8(__VA_ARGS__))

enum { DOUBLINGS = 6 };

VECTOR_CODE static inline uint64_t has_bits(__m512i bytes, int mask, int value)
{
	return _mm512_cmpeq_epi8_mask(_mm512_and_si512(bytes, BYTES(mask)), BYTES(value));
}

VECTOR_CODE static inline uint64_t find_starts(__m512i sizes, __m512i *entry)
{
	const __m512i own = _mm512_setr_epi64(
		0x0706050403020100, 0x0f0e0d0c0b0a0908, 0x1716151413121110, 0x1f1e1d1c1b1a1918,
		0x2726252423222120, 0x2f2e2d2c2b2a2928, 0x3736353433323130, 0x3f3e3d3c3b3a3938);
	const __m512i beyond = _mm512_add_epi8(own, BYTES(IPT_STRIPE_SIZE));
	__m512i jumps[DOUBLINGS + 1] = { _mm512_add_epi8(own, sizes) }, reached = *entry;

#pragma GCC unroll 6
	for (int i = 0; i < DOUBLINGS; i++)
		jumps[i + 1] = _mm512_permutex2var_epi8(jumps[i], jumps[i], beyond);
	/* The permutes use six bits of each offset, and so drop the stripe's size by themselves. */
	*entry = _mm512_and_si512(_mm512_permutexvar_epi8(*entry, jumps[DOUBLINGS]),
				  BYTES(IPT_STRIPE_SIZE - 1));
#pragma GCC unroll 6
	for (int i = DOUBLINGS; i--;) {
		__m512i to = _mm512_permutexvar_epi8(reached, jumps[i]);

		reached = _mm512_mask_mov_epi8(reached, _mm512_cmple_epu8_mask(to, own), to);
	}
	return _mm512_cmpeq_epi8_mask(reached, own);
}

VECTOR_CODE static inline struct ipt_stripe read_stripe(const uint8_t *at, __m512i *entry)
{
	const __m512i sizes_by_nibble = BY_NIBBLE(1, 1, 3, 1, 5, 2, 7, 1, 7, 1, 1, 1, 1, 1, 1, 1);
	const __m512i known =
		BY_NIBBLE(0x02, 0, 0x2d, 0, 0x4d, 0x59, 0x6d, 0, (char)0x8d, 0, 0, 0, 0, 0, 0, 0);
	__m512i first = _mm512_loadu_si512(at);
	__m512i high_nibble = _mm512_and_si512(_mm512_srli_epi16(first, 4), BYTES(15));
	uint64_t with_payload = has_bits(first, 3, 1), cyc_2 = has_bits(first, 7, 7);
	uint64_t cyc_3 = _mm512_mask_test_epi8_mask(cyc_2, _mm512_loadu_si512(at + 1), BYTES(1));
	uint64_t cyc_4 = _mm512_mask_test_epi8_mask(cyc_3, _mm512_loadu_si512(at + 2), BYTES(1));
	uint64_t is_known = _mm512_cmpeq_epi8_mask(first, _mm512_shuffle_epi8(known, high_nibble));
	__m512i sizes =
		_mm512_mask_shuffle_epi8(BYTES(1), with_payload, sizes_by_nibble, high_nibble);

	sizes = _mm512_mask_mov_epi8(_mm512_mask_mov_epi8(sizes, cyc_2, BYTES(2)), cyc_3, BYTES(3));

	uint64_t starts = find_starts(sizes, entry), mtcs = starts & has_bits(first, 0xff, 0x59);

	return (struct ipt_stripe){
		.mtcs = mtcs,
		.tips = starts & with_payload & ~mtcs,
		.high_tips = starts & has_bits(first, 0xff, 0x6d) &
			     _mm512_movepi8_mask(_mm512_loadu_si512(at + 6)),
		.rare = starts & ((is_known ^ with_payload) | cyc_4),
	};
}

VECTOR_CODE static size_t mark(struct ipt_stripe *stripes, size_t count, const uint8_t *at,
			       unsigned *first, bool in_kernel)
{
	__m512i entry = BYTES(*first);
	size_t done = 0;

	for (bool stop = false; !stop && done < count; at += IPT_STRIPE_SIZE) {
		struct ipt_stripe stripe = read_stripe(at, &entry);

		__builtin_prefetch(at + IPT_PREFETCH_DISTANCE);
		stripes[done++] = stripe;
		stop = ipt_stripe_stops(&stripe, in_kernel);
	}
	*first = (unsigned)_mm_extract_epi8(_mm512_castsi512_si128(entry), 0);
	return done;
}

const struct ipt_vectors ipt_avx512 = { mark, ipt_add_up_avx2 };
