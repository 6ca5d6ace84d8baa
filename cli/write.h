/* What `decode` and `render` share: loading an input and writing it in some format. */
#ifndef CLI_WRITE_H
#define CLI_WRITE_H

#include "cli/load.h"
#include "render/format.h"

struct write_settings {
	const char *output, *format, *fallback;
	bool calls;
	struct render_job job;
	struct load load;
};

extern const struct flag_group write_groups[];

/* `fallback` names the format where neither --format nor -o does; NULL makes that an error. */
int write_timeline(struct write_settings *settings, char **operands, const char *fallback,
		   struct error *err);

#endif
