/* A temporary tree of small files, to stand in for /sys and /proc. One exists at a time. */
#ifndef TESTS_UNIT_MOCK_TREE_H
#define TESTS_UNIT_MOCK_TREE_H

#include "base/error.h"

/* cmocka's setup and teardown. */
int mock_tree_create(void **state);
int mock_tree_remove(void **state);

const char *mock_tree_root(void);

/* Writes `text` to the path below the root, with its folders. With NULL it makes only those. */
void mock_file(const char *text, const char *path, ...) PRINTF_LIKE(2);

#endif
