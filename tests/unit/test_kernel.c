#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "image/kernel.h"
#include "tests/unit/unit.h"

#define TEXT 0xffffffff81000000u

static const char listing[] = "0000000000001000 A per_cpu\n"
			      "ffffffff81000000 T _stext\n"
			      "ffffffff81000000 T startup\n"
			      "ffffffff81000040 t second\n"
			      "ffffffff81000080 W weak\n"
			      "ffffffff82000000 D table\n"
			      "ffffffffc0002000 t late\t[b]\n"
			      "ffffffffc0001000 t early\t[a]\n";

static struct kernel *open_user_file(const char *text, struct kernel_sources sources,
				     struct error *err)
{
	char path[32];
	int fd = file_scratch(err);

	assert_int_equal(file_write_all(fd, text, strlen(text)), 0);
	snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
	sources.kallsyms = path;

	struct kernel *kernel = kernel_open(&sources, err);

	close(fd);
	return kernel;
}

static void assert_named(const struct kernel *kernel, uint64_t address, const char *name)
{
	const struct kernel_symbol *symbol = kernel_symbol_at(kernel, address);

	assert_non_null(symbol);
	assert_true(kernel_symbol_is(symbol, name));
}

TEST(symbols_are_found_by_address_and_by_name)
{
	struct error err;
	struct kernel *kernel =
		kernel_open(&(struct kernel_sources){ .kallsyms_text = { (const uint8_t *)listing,
									 strlen(listing) } },
			    &err);

	assert_named(kernel, TEXT + 0x3f, "_stext");
	assert_named(kernel, TEXT + 0x40, "second");
	assert_named(kernel, TEXT + 0x81, "weak");
	assert_named(kernel, 0xffffffffc0001fff, "early");
	assert_named(kernel, 0xffffffffc0002000, "late");
	assert_null(kernel_symbol_at(kernel, TEXT - 1));
	assert_null(kernel_symbol_at(kernel, 0xffffffff82000000));
	assert_int_equal(kernel_address_of(kernel, "startup"), TEXT);
	assert_int_equal(kernel_address_of(kernel, "table"), 0xffffffff82000000);
	assert_int_equal(kernel_address_of(kernel, "tab"), 0);
	kernel_close(kernel);
}

TEST(a_file_as_people_save_it_reads_like_a_clean_one)
{
	static const char *const variants[] = {
		"ffffffff81000000 T first\r\n\r\nffffffff810000a0 t second\t[module]\r\n",
		"\xef\xbb\xbf"
		"FFFFFFFF81000000 T first\nFFFFFFFF810000A0 T second",
		"$ sudo cat /proc/kallsyms\n  0xffffffff81000000  t  first \n"
		"ffffffff810000a0\tt\tsecond\n\n",
	};
	struct error err;
	size_t count;

	for (size_t i = 0; i < sizeof variants / sizeof *variants; i++) {
		struct kernel *kernel =
			open_user_file(variants[i], (struct kernel_sources){ 0 }, &err);

		kernel_symbols(kernel, &count);
		assert_int_equal(count, 2);
		assert_named(kernel, TEXT + 0x9f, "first");
		assert_named(kernel, TEXT + 0xa0, "second");
		kernel_close(kernel);
	}
}

TEST(a_useless_file_is_refused_with_its_cause)
{
	struct error err;

	assert_null(
		open_user_file("0000000000000000 T hidden\n", (struct kernel_sources){ 0 }, &err));
	assert_non_null(strstr(err.message, "as root"));
	assert_null(open_user_file("not a listing\n", (struct kernel_sources){ 0 }, &err));
	assert_non_null(strstr(err.message, "lists no kernel functions"));
	assert_null(kernel_open(&(struct kernel_sources){ .vmlinux = "/proc/version" }, &err));
	assert_non_null(strstr(err.message, "uncompressed"));
}

TEST(a_listing_from_another_boot_slides_and_loses_its_modules)
{
	enum { SLIDE = 0x2400000 };
	struct error err;
	struct kernel *kernel = open_user_file(
		listing,
		(struct kernel_sources){ .anchor_name = "_stext", .anchor_address = TEXT + SLIDE },
		&err);

	assert_named(kernel, TEXT + SLIDE + 0x40, "second");
	assert_int_equal(kernel_address_of(kernel, "table"), 0xffffffff82000000 + SLIDE);
	assert_null(kernel_symbol_at(kernel, 0xffffffffc0001000 + SLIDE));
	kernel_close(kernel);
}

/* This very program stands in for the vmlinux, which has been loaded at some random address. */
TEST(a_vmlinux_slides_to_its_anchor)
{
	struct error err;
	struct kernel *kernel =
		kernel_open(&(struct kernel_sources){ .vmlinux = "/proc/self/exe",
						      .anchor_name = "kernel_open",
						      .anchor_address = (uintptr_t)kernel_open },
			    &err);
	uintptr_t function = (uintptr_t)kernel_close;

	assert_named(kernel, function + 1, "kernel_close");
	assert_memory_equal(kernel_code_at(kernel, function).data, (const void *)kernel_close, 8);
	kernel_close(kernel);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(symbols_are_found_by_address_and_by_name),
		cmocka_unit_test(a_file_as_people_save_it_reads_like_a_clean_one),
		cmocka_unit_test(a_useless_file_is_refused_with_its_cause),
		cmocka_unit_test(a_listing_from_another_boot_slides_and_loses_its_modules),
		cmocka_unit_test(a_vmlinux_slides_to_its_anchor),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
