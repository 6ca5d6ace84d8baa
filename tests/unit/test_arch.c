/* The expected numbers are from syscalls(2) and each architecture's unistd.h. */
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "arch/arch.h"
#include "base/memory.h"
#include "tests/unit/unit.h"

static const struct arch *find(const char *machine)
{
	return arch_find(machine, strlen(machine));
}

TEST(each_abi_has_its_own_numbers)
{
	static const struct {
		const char *machine;
		bool compat;
		int number;
		const char *name;
	} known[] = {
		{ "x86_64", false, 39, "getpid" },
		{ "x86_64", true, 20, "getpid" },
		{ "i686", false, 192, "mmap2" },
		{ "aarch64", false, 172, "getpid" },
		{ "aarch64", false, 38, "renameat" },
		{ "aarch64", false, 79, "newfstatat" },
		{ "aarch64", true, 322, "openat" },
		{ "armv7l", false, 0xf0005, "set_tls" },
		{ "riscv64", false, 259, "riscv_flush_icache" },
		{ "riscv64", false, 63, "read" },
		{ "loongarch64", false, 291, "statx" },
		{ "loongarch64", false, 462, "mseal" },
	};

	for (size_t i = 0; i < COUNT_OF(known); i++) {
		const struct arch *arch = find(known[i].machine);
		const struct abi *abi = known[i].compat ? arch->compat : arch->native;

		assert_string_equal(abi_syscall_name(abi, known[i].number), known[i].name);
		assert_int_equal(abi_syscall_number(abi, known[i].name), known[i].number);
	}
}

TEST(unknown_numbers_and_machines_have_no_name)
{
	assert_null(abi_syscall_name(find("riscv64")->native, 38));
	assert_null(abi_syscall_name(find("x86_64")->native, 400));
	assert_null(abi_syscall_name(find("x86_64")->native, -1));
	assert_null(abi_syscall_name(find("x86_64")->native, 1ll << 32));
	assert_null(find("s390x"));
}

TEST(the_table_agrees_with_the_c_library_here)
{
	struct utsname host;

	uname(&host);
	if (!find(host.machine))
		skip();

	const struct arch *arch = find(host.machine);
	const struct abi *abi =
		arch->native->word_size == sizeof(long) ? arch->native : arch->compat;

	assert_string_equal(abi_syscall_name(abi, SYS_getpid), "getpid");
	assert_string_equal(abi_syscall_name(abi, SYS_futex), "futex");
	assert_string_equal(abi_syscall_name(abi, SYS_perf_event_open), "perf_event_open");
}

TEST(handlers_map_to_the_names_that_strace_prints)
{
	assert_string_equal(syscall_of_handler("newuname", 8), "uname");
	assert_string_equal(syscall_of_handler("sendfile64", 10), "sendfile");
	assert_null(syscall_of_handler("newfstatat", 10));
	assert_string_equal(abi_syscall_of_handler(find("x86_64")->compat, "getuid", 6),
			    "getuid32");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_abi_has_its_own_numbers),
		cmocka_unit_test(unknown_numbers_and_machines_have_no_name),
		cmocka_unit_test(the_table_agrees_with_the_c_library_here),
		cmocka_unit_test(handlers_map_to_the_names_that_strace_prints),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
