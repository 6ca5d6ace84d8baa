/* The little of cmocka that the portable unit tests use, for targets that Debian has no cmocka for.
 */
#ifndef TESTS_CROSS_CMOCKA_H
#define TESTS_CROSS_CMOCKA_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct CMUnitTest {
	const char *name;
	void (*run)(void **state);
};

#define fail_msg(...) (printf("%s:%d: ", __FILE__, __LINE__), printf(__VA_ARGS__), exit(1))
#define skip() fail_msg("a cross test may not skip\n")
#define assert_true(condition) ((condition) ? (void)0 : fail_msg("%s\n", #condition))
#define assert_null(pointer) assert_true(!(pointer))
#define assert_ptr_equal(a, b) assert_true((a) == (b))
#define assert_int_equal(a, b) assert_true((uint64_t)(a) == (uint64_t)(b))
#define assert_string_equal(a, b) assert_true(!strcmp(a, b))
#define assert_memory_equal(a, b, size) assert_true(!memcmp(a, b, size))
#define cmocka_unit_test(test)                                                                     \
	{                                                                                          \
#test, test                                                                        \
	}
#define cmocka_run_group_tests(tests, setup, teardown)                                             \
	run_all(tests, sizeof(tests) / sizeof *(tests))

static inline int run_all(const struct CMUnitTest *tests, size_t count)
{
	for (size_t i = 0; i < count; i++)
		tests[i].run(NULL);
	printf("%zu passed, 0 failed\n", count);
	return 0;
}

#endif
