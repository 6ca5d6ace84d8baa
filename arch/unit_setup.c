#include "arch/recorder.h"

#include <stdio.h>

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
