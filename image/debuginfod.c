#include "image/debuginfod.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"

/* The library is loaded on demand: with curl and TLS behind it, it would slow every start. */
static void *load_library(void)
{
	static void *library;
	static bool tried;

	if (!tried && !(library = dlopen("libdebuginfod.so.1", RTLD_LAZY)))
		log_note("DEBUGINFOD_URLS is set, but libdebuginfod is not installed");
	tried = true;
	return library;
}

char *debuginfod_fetch(const struct build_id *id, enum debuginfod_file kind)
{
	const char *servers = getenv("DEBUGINFOD_URLS");
	void *library = id->size && servers && *servers ? load_library() : NULL;

	if (!library)
		return NULL;

	void *(*begin)(void) = dlsym(library, "debuginfod_begin");
	void (*end)(void *client) = dlsym(library, "debuginfod_end");
	int (*find)(void *client, const unsigned char *id, int size, char **path) =
		dlsym(library, kind == DEBUGINFOD_EXECUTABLE ? "debuginfod_find_executable"
							     : "debuginfod_find_debuginfo");
	void *client = begin();
	char *path = NULL;

	if (!client)
		return NULL;

	int fd = find(client, id->bytes, id->size, &path);

	end(client);
	if (fd < 0)
		return NULL;
	close(fd);
	return path;
}
