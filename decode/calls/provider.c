#include "decode/calls/provider.h"

struct call_provider *call_provider_open(struct input *input, struct timeline *timeline,
					 struct error *err)
{
	(void)timeline;
	error_set(err, 0, "cannot decode calls from %s: this version finds boundaries only",
		  input->path);
	return NULL;
}
