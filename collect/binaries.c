#include "collect/binaries.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "collect/pointers.h"

enum { COPY_STEP = 1 << 30 };

static uint64_t hash_bytes(uint64_t hash, const void *data, size_t size)
{
	for (const uint8_t *byte = data; size--; byte++)
		hash = (hash ^ *byte) * 0x100000001b3;
	return hash;
}

static uint64_t identity_of(const struct mapping *mapping)
{
	uint64_t hash = hash_bytes(0xcbf29ce484222325, mapping->path, strlen(mapping->path));

	return hash_bytes(hash, &mapping->where.file, sizeof mapping->where.file);
}

static struct elf_id id_of_file(int fd)
{
	struct error ignored;
	struct bytes contents;

	file_map_descriptor(fd, "", &contents, &ignored);

	struct elf_id id = elf_id_of(contents);

	file_unmap(&contents);
	return id;
}

/* An overlay shows other inode numbers than the mapping has, so age also counts as proof. */
static bool is_mapped_file(const struct binaries *binaries, int fd, const struct mapping *mapping,
			   bool in_own_root)
{
	struct stat status;

	if (mapping->has_build_id) {
		struct elf_id id = id_of_file(fd);

		return elf_id_equal(&id, &mapping->where.build_id);
	}
	if (fstat(fd, &status))
		return false;
	return status.st_ino == mapping->where.file.inode ||
	       (in_own_root && status.st_ctim.tv_sec < binaries->started / 1000000000);
}

static int open_mapped_file(const struct binaries *binaries, int pid, const struct mapping *mapping)
{
	/* The first reaches even a deleted file, but needs privilege. */
	char *places[] = {
		xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->where.start,
			  mapping->where.start + mapping->where.size),
		xasprintf("/proc/%d/root%s", pid, mapping->path),
		xasprintf("/proc/self/fd/%d%s", binaries->root, mapping->path),
		xstrdup(mapping->path),
	};
	int found = -1;

	for (size_t i = 0; i < COUNT_OF(places); i++) {
		struct error ignored;
		int fd = found < 0 ? file_open_regular(places[i], &ignored) : -1;

		if (fd >= 0 && is_mapped_file(binaries, fd, mapping, i == 1))
			found = fd;
		else if (fd >= 0)
			close(fd);
		free(places[i]);
	}
	return found;
}

static bool is_file(const char *path)
{
	static const char *const others[] = { "//", "/dev/", "/memfd:", "/SYSV", "/anon_hugepage" };

	for (size_t i = 0; i < COUNT_OF(others); i++)
		if (!strncmp(path, others[i], strlen(others[i])))
			return !strncmp(path, "/dev/shm/", strlen("/dev/shm/"));
	return *path == '/';
}

struct binary *binaries_find(struct binaries *binaries, int pid, const struct mapping *mapping)
{
	if (!is_file(mapping->path))
		return NULL;

	uint64_t identity = identity_of(mapping);
	struct binary *binary = idmap_pointer(&binaries->by_identity, identity);

	if (!binary) {
		binary = xcalloc(1, sizeof *binary);
		*binary = (struct binary){ .path = xstrdup(mapping->path), .fd = -1 };
		idmap_put(&binaries->by_identity, identity, (uintptr_t)binary);
		VEC_PUSH(binaries->all, binary);
	}
	if (binary->fd < 0 && (binary->fd = open_mapped_file(binaries, pid, mapping)) >= 0)
		binary->id = id_of_file(binary->fd);
	return binary;
}

void binaries_alias(struct binaries *binaries, const struct mapping *mapping, struct binary *binary)
{
	idmap_put(&binaries->by_identity, identity_of(mapping), (uintptr_t)binary);
}

char *binary_cache_path(const struct elf_id *id, const char *name)
{
	char digits[2 * BUILD_ID_CAPACITY + 1] = "";

	for (size_t i = 0; i < id->size; i++)
		snprintf(digits + 2 * i, 3, "%02x", id->bytes[i]);
	return xasprintf("symfs/.debug/.build-id/%.2s/%s/%s", digits, digits + 2, name);
}

/* Returns 0 or an errno. */
static int copy_file(int from, int to, uint64_t *total)
{
	off_t offset = 0;
	ssize_t size;

	while ((size = sendfile(to, from, &offset, COPY_STEP)) > 0)
		*total += (uint64_t)size;
	return size ? errno : 0;
}

static int save_as(const struct binary *binary, struct recording *recording, char *name,
		   uint64_t *total, struct error *err)
{
	int fd = recording_add_file(recording, name, err);
	int errnum = fd < 0 ? err->errnum : copy_file(binary->fd, fd, total);

	if (fd >= 0)
		close(fd);
	if (fd >= 0 && errnum)
		recording_remove(recording, name);
	free(name);
	return errnum ? recording_write_error(recording, errnum, err) : 0;
}

int binary_save(const struct binary *binary, struct recording *recording, uint64_t *total,
		struct error *err)
{
	if (!save_as(binary, recording, xasprintf("symfs%s", binary->path), total, err))
		return 0;
	if (err->errnum != EEXIST && err->errnum != ENOTDIR)
		return -1;
	/* Two files had one path: in two containers, or before and after a build. */
	if (binary->id.size &&
	    save_as(binary, recording, binary_cache_path(&binary->id, "elf"), total, err))
		return err->errnum == EEXIST ? 0 : -1;
	return 0;
}

void binaries_clear(struct binaries *binaries)
{
	VEC_EACH(binary, binaries->all) {
		if ((*binary)->fd >= 0)
			close((*binary)->fd);
		free((*binary)->path);
		free(*binary);
	}
	VEC_FREE(binaries->all);
	idmap_free(&binaries->by_identity);
}
