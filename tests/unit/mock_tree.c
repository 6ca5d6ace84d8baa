#include "tests/unit/mock_tree.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "tests/unit/unit.h"

static char root[64];

int mock_tree_create(void **state)
{
	(void)state;
	snprintf(root, sizeof root, "/tmp/hwtrace-test-XXXXXX");
	return mkdtemp(root) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status;
	(void)type;
	(void)walk;
	return remove(path);
}

int mock_tree_remove(void **state)
{
	(void)state;
	return nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *mock_tree_root(void)
{
	return root;
}

void mock_file(const char *text, const char *path, ...)
{
	char full[PATH_MAX];
	size_t length = (size_t)snprintf(full, sizeof full, "%s", root);
	va_list args;

	va_start(args, path);
	vsnprintf(full + length, sizeof full - length, path, args);
	va_end(args);
	for (char *slash = full + length; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(full, 0700);
		*slash = '/';
	}
	if (!text)
		return;

	FILE *file = fopen(full, "w");

	assert_non_null(file);
	fprintf(file, "%s\n", text);
	assert_int_equal(fclose(file), 0);
}
