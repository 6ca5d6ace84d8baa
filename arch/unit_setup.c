#include "arch/recorder.h"

#include <inttypes.h>
#include <stdio.h>

struct code_range unit_entry_text(const struct unit_request *request)
{
	return (struct code_range){
		request->find_symbol(request->symbols, "__entry_text_start", NULL),
		request->find_symbol(request->symbols, "__entry_text_end", NULL),
	};
}

struct code_range unit_find_function(const struct unit_request *request, const char *const *names)
{
	uint64_t start = 0, size = 0;

	while (*names && !start)
		start = request->find_symbol(request->symbols, *names++, &size);
	return (struct code_range){ start, start + size };
}

const char *unit_set_filters(struct unit_setup *setup, const struct code_range *ranges,
			     size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!ranges[i].start || ranges[i].end <= ranges[i].start)
			return "/proc/kallsyms does not show the code to filter by, so the scope "
			       "is 'kernel'";
	for (size_t i = 0; i < count; i++) {
		size_t length = strlen(setup->filter);

		snprintf(setup->filter + length, sizeof setup->filter - length,
			 "%sfilter 0x%" PRIx64 "/0x%" PRIx64, i ? "," : "", ranges[i].start,
			 ranges[i].end - ranges[i].start);
	}
	return NULL;
}

void unit_begin_setup(const struct unit_request *request, struct unit_setup *setup, const char *pmu,
		      enum scope scope)
{
	setup->scope = scope;
	setup->attr.type = request->pmu.type;
	setup->attr.exclude_user = scope == SCOPE_KERNEL;
	setup->attr.exclude_kernel = setup->attr.exclude_hv = scope == SCOPE_USER;
	snprintf(setup->name, sizeof setup->name, "%s//%s", pmu,
		 scope == SCOPE_KERNEL ? "k"
		 : scope == SCOPE_USER ? "u"
				       : "");
}

bool unit_set_term(const struct unit_request *request, struct unit_setup *setup, const char *term,
		   unsigned value)
{
	if (!pmu_set_term(&request->pmu, &setup->attr, term, value))
		return false;

	char *end = strrchr(setup->name, '/'), *modifier = xstrdup(end);

	snprintf(end, sizeof setup->name - (size_t)(end - setup->name), "%s%s=%u%s",
		 end[-1] == '/' ? "" : ",", term, value, modifier);
	free(modifier);
	return true;
}
