/*
 * The guest's side of the lab.
 *
 *   labctl import                   waits for the host's archive, and prints it
 *   labctl export PATH              sends a file or a folder to the host
 *   labctl begin NAME BRANCHES OVERFLOW
 *   labctl end                      the ground truth between these two is the capture NAME's
 *   labctl facts                    prints what the host needs to know of this boot
 *   labctl as-user COMMAND...
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <ftw.h>
#include <grp.h>
#include <linux/btf.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lab_trap.h"

enum { USER_ID = 1000, CPIO_HEADER_SIZE = 110, MAX_BTF_SIZE = 32 << 20 };

static void import(void)
{
	static char chunk[1 << 16];
	uint64_t size;

	memset(chunk, 1, sizeof chunk);
	while ((size = lab_call(LAB_IMPORT, (uintptr_t)chunk, sizeof chunk)))
		if (size != LAB_NOT_YET && write(STDOUT_FILENO, chunk, size) != (ssize_t)size)
			err(1, "import");
}

static void export_padded(const void *bytes, size_t size)
{
	uint32_t zeros = 0;

	lab_call(LAB_EXPORT, (uintptr_t)bytes, size);
	lab_call(LAB_EXPORT, (uintptr_t)&zeros, -size % 4);
}

/* In cpio's "newc" format. */
static void export_member(const char *path, unsigned mode, const void *content, size_t size)
{
	char *header;
	int length = asprintf(&header, "070701%08x%08x%016x%08x%08x%08zx%032x%08zx%08x%s", 0, mode,
			      0, 1, 0, size, 0, strlen(path) + 1, 0, path);

	if (length < CPIO_HEADER_SIZE)
		err(1, "%s", path);
	export_padded(header, length + 1);
	export_padded(content, size);
	free(header);
}

/* The plugin reads a mapping directly, which spares the emulated CPU every copy. */
static void export_file(const char *path, const struct stat *status)
{
	int fd = open(path, O_RDONLY);
	void *content = NULL;

	if (status->st_size)
		content = mmap(NULL, status->st_size, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, 0);
	if (content == MAP_FAILED)
		err(1, "%s", path);
	export_member(path, status->st_mode | 0644, content, status->st_size);
	munmap(content, status->st_size);
	close(fd);
}

static int export_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	char target[4096];

	(void)walk;
	if (type == FTW_D)
		export_member(path, status->st_mode | 0755, NULL, 0);
	else if (type == FTW_SL && readlink(path, target, sizeof target) == status->st_size)
		export_member(path, status->st_mode, target, status->st_size);
	else if (S_ISREG(status->st_mode))
		export_file(path, status);
	return 0;
}

static void begin(char **args)
{
	struct lab_capture capture = { .log_branches = strtoull(args[1], NULL, 0),
				       .overflow_every = strtoull(args[2], NULL, 0) };

	snprintf(capture.name, sizeof capture.name, "%s", args[0]);
	lab_call(LAB_BEGIN, (uintptr_t)&capture, 0);
}

static size_t btf_trailer_size(const struct btf_type *type)
{
	switch (BTF_INFO_KIND(type->info)) {
	case BTF_KIND_INT:
	case BTF_KIND_VAR:
	case BTF_KIND_DECL_TAG:
		return 4;
	case BTF_KIND_ARRAY:
		return 12;
	case BTF_KIND_ENUM:
	case BTF_KIND_FUNC_PROTO:
		return 8 * BTF_INFO_VLEN(type->info);
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
	case BTF_KIND_DATASEC:
	case BTF_KIND_ENUM64:
		return 12 * BTF_INFO_VLEN(type->info);
	default:
		return 0;
	}
}

/* Of task_struct.pid, by which the plugin knows which thread runs. */
static unsigned pid_offset(void)
{
	static char btf[MAX_BTF_SIZE];
	FILE *file = fopen("/sys/kernel/btf/vmlinux", "r");

	if (!file || !fread(btf, 1, sizeof btf, file))
		err(1, "BTF");
	fclose(file);

	const struct btf_header *header = (void *)btf;
	const char *names = btf + header->hdr_len + header->str_off;
	const char *at = btf + header->hdr_len + header->type_off, *end = at + header->type_len;

	while (at < end) {
		const struct btf_type *type = (void *)at;
		const struct btf_member *members = (void *)(type + 1);

		if (BTF_INFO_KIND(type->info) == BTF_KIND_STRUCT &&
		    !strcmp(names + type->name_off, "task_struct"))
			for (unsigned i = 0; i < BTF_INFO_VLEN(type->info); i++)
				if (!strcmp(names + members[i].name_off, "pid"))
					return BTF_MEMBER_BIT_OFFSET(members[i].offset) / 8;
		at += sizeof *type + btf_trailer_size(type);
	}
	errx(1, "BTF has no task_struct.pid");
}

static void print_facts(void)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof attr,
					.config = PERF_COUNT_SW_DUMMY };
	int fd = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
	const struct perf_event_mmap_page *page = mmap(NULL, 4096, PROT_READ, MAP_SHARED, fd, 0);

	if (page == MAP_FAILED || !page->cap_user_time_zero)
		errx(1, "the kernel does not relate the counter to perf's clock");
	printf("{\"time_shift\": %u, \"time_mult\": %u, \"time_zero\": %lld, \"pid_offset\": %u}\n",
	       page->time_shift, page->time_mult, (long long)page->time_zero, pid_offset());
}

static void run_as_user(char **command)
{
	if (setgroups(0, NULL) || setgid(USER_ID) || setuid(USER_ID) || setenv("HOME", "/tmp", 1))
		err(125, "as-user");
	execvp(command[0], command);
	err(127, "%s", command[0]);
}

int main(int argc, char **argv)
{
	const char *verb = argc > 1 ? argv[1] : "";

	if (!strcmp(verb, "import"))
		import();
	else if (!strcmp(verb, "export") && argc == 3)
		return nftw(argv[2], export_entry, 16, FTW_PHYS) != 0;
	else if (!strcmp(verb, "begin") && argc == 5)
		begin(argv + 2);
	else if (!strcmp(verb, "end"))
		lab_call(LAB_END, 0, 0);
	else if (!strcmp(verb, "facts"))
		print_facts();
	else if (!strcmp(verb, "as-user") && argc > 2)
		run_as_user(argv + 2);
	else
		errx(2, "wrong usage; see the top of labctl.c");
	return 0;
}
