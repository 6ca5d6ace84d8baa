#include "base/cpus.h"
#include "base/heap.h"
#include "base/idmap.h"
#include "base/names.h"
#include "base/parallel.h"
#include "base/text.h"
#include "base/units.h"
#include "base/varint.h"
#include "tests/unit/unit.h"

static void assert_text(char *actual, const char *expected)
{
	assert_string_equal(actual, expected);
	free(actual);
}

TEST(durations_need_a_unit)
{
	static const struct {
		const char *text;
		int64_t ns;
	} good[] = { { "250us", 250000 },  { "1.5s", 1500000000 },
		     { "0", 0 },	   { "2MS", 2000000 },
		     { "7 ns", 7 },	   { ".5h", 1800000000000 },
		     { "3\u00b5s", 3000 }, { "86400.000000001s", 86400000000001 } };
	static const char *const bad[] = { "",	     "5",    "-1ms",  "ms",	     "1e3ms",
					   "1.2.3s", "1,5s", "0x10s", "99999999999h" };
	struct error err;
	int64_t ns;

	for (size_t i = 0; i < COUNT_OF(good); i++) {
		assert_int_equal(parse_duration(good[i].text, &ns, &err), 0);
		assert_int_equal(ns, good[i].ns);
	}
	for (size_t i = 0; i < COUNT_OF(bad); i++) {
		assert_int_equal(parse_duration(bad[i], &ns, &err), -1);
		assert_true(err.usage);
	}
}

TEST(numbers_print_with_three_digits)
{
	assert_string_equal(duration_text(999).text, "999 ns");
	assert_string_equal(duration_text(1354).text, "1.35 us");
	assert_string_equal(duration_text(999600).text, "1.00 ms");
	assert_string_equal(duration_text(-20149999).text, "-20.1 ms");
	assert_string_equal(size_text(3 << 19).text, "1.50 MiB");
	assert_string_equal(count_text(7581461).text, "7,581,461");
	assert_string_equal(count_text(UINT64_MAX).text, "18,446,744,073,709,551,615");
}

TEST(cpu_lists_are_read_as_the_kernel_writes_them)
{
	static const char *const bad[] = { "", "3-1", "1,", "a", "-1", "0-8192", "1 2" };
	struct cpu_list list = { 0 };
	struct error err;

	assert_int_equal(cpu_list_parse(&list, "0,62-65,64\n", &err), 0);
	assert_int_equal(list.count, 5);
	assert_true(cpu_list_has(&list, 65) && !cpu_list_has(&list, 1) && !cpu_list_has(&list, -1));
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_int_equal(cpu_list_parse(&list, bad[i], &err), -1);
}

TEST(names_stay_text)
{
	assert_text(text_json("a\"\\\n</script>"), "\"a\\\"\\\\\\u000a\\u003c/script>\"");
	assert_text(text_terminal("\033[2J\xc2\x9b\xff\xc3\xa9"),
		    "\\x1b[2J\\x9b\xef\xbf\xbd\xc3\xa9");
	assert_text(text_shell_word("it's $x"), "'it'\\''s $x'");
	/* An overlong slash, a surrogate, and a character that the kernel's 15 bytes cut in two. */
	assert_text(text_valid_utf8("\xc0\xaf"
				    "\xed\xa0\x80"
				    "a\xe2\x82",
				    8),
		    "\ufffd\ufffd\ufffd\ufffd\ufffda\ufffd\ufffd");
}

static void intern_one(void *names, size_t index, unsigned worker)
{
	char *text = xasprintf("name %zu", index % 1000);

	(void)worker;
	if (strcmp(names_text(names, names_intern(names, text)), text) != 0)
		abort();
	free(text);
}

TEST(threads_share_one_table_of_names)
{
	struct names *names = names_new();

	parallel_for(4, 20000, intern_one, names);
	assert_int_equal(names_count(names), 1001);
	assert_int_equal(names_intern(names, ""), 0);
	assert_int_equal(names_intern(names, "\xff"), names_intern(names, "\ufffd"));
	names_free(names);
}

TEST(idmap_agrees_with_an_array)
{
	enum { KEYS = 300 };
	uint64_t seed = 1, expected[KEYS] = { 0 };
	struct idmap map = { 0 };

	for (int step = 0; step < 50000; step++) {
		uint64_t key = random_next(&seed) % KEYS, probe = random_next(&seed) % KEYS;

		expected[key] = random_next(&seed) % 3;
		idmap_put(&map, key << 40, expected[key]);
		assert_int_equal(idmap_get(&map, probe << 40), expected[probe]);
	}
	idmap_free(&map);
}

static int by_ts(const void *a, const void *b)
{
	return COMPARE(((const struct heap_entry *)a)->ts, ((const struct heap_entry *)b)->ts);
}

TEST(the_heap_and_the_stable_sort_give_one_order)
{
	VEC(struct heap_entry) sorted = { 0 };
	struct heap heap = { 0 };
	uint64_t seed = 2;

	for (size_t i = 0; i < 1000; i++) {
		VEC_PUSH(sorted, (struct heap_entry){ (int64_t)(random_next(&seed) % 50), i });
		heap_push(&heap, VEC_LAST(sorted).ts, i);
	}
	VEC_SORT(sorted, by_ts);
	VEC_EACH(entry, sorted) {
		assert_true(entry == sorted.items || entry[-1].ts <= entry->ts);
		assert_int_equal(heap.entries.items[0].source, entry->source);
		heap_pop(&heap);
	}
	VEC_FREE(sorted);
	VEC_FREE(heap.entries);
}

static int by_value(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

TEST(numbers_sort_as_qsort_sorts_them)
{
	static uint64_t ours[5000], theirs[COUNT_OF(ours)];
	uint64_t seed = 4;

	for (int round = 0; round < 64; round++) {
		size_t count = random_next(&seed) % COUNT_OF(ours);
		uint64_t mask = random_next(&seed) >> round;

		for (size_t i = 0; i < count; i++)
			ours[i] = theirs[i] = random_next(&seed) & mask;
		sort_numbers(ours, count);
		qsort(theirs, count, sizeof *theirs, by_value);
		assert_memory_equal(ours, theirs, sizeof ours);
	}
}

TEST(varints_keep_every_width)
{
	for (unsigned bits = 0; bits < 64; bits++) {
		uint64_t value = 0 - (1ull << bits);
		uint8_t buffer[VARINT_MAX_SIZE];
		const uint8_t *end = varint_put(buffer, zigzag(value)), *from = buffer;

		assert_int_equal(unzigzag(varint_take(&from)), value);
		assert_ptr_equal(from, end);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations_need_a_unit),
		cmocka_unit_test(numbers_print_with_three_digits),
		cmocka_unit_test(cpu_lists_are_read_as_the_kernel_writes_them),
		cmocka_unit_test(names_stay_text),
		cmocka_unit_test(threads_share_one_table_of_names),
		cmocka_unit_test(idmap_agrees_with_an_array),
		cmocka_unit_test(the_heap_and_the_stable_sort_give_one_order),
		cmocka_unit_test(numbers_sort_as_qsort_sorts_them),
		cmocka_unit_test(varints_keep_every_width),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
