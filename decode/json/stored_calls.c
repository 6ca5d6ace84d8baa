#include "decode/json/stored_calls.h"

static int give_calls(struct call_provider *provider, const struct selection *selection,
		      call_sink *sink, void *context, struct call_totals *totals, struct error *err)
{
	const struct stored_calls *stored = (struct stored_calls *)provider;

	(void)err;
	if (totals)
		*totals = (struct call_totals){ .instructions = selection_is_everything(selection)
									? stored->instructions
									: 0 };
	VEC_EACH(whole, stored->calls) {
		struct call call = *whole;

		if (!selection_has(selection, call.cpu, call.tid, call.ts, call.dur))
			continue;
		if (selection_clip(selection, &call.ts, &call.dur)) {
			call.flags |= CALL_CUT;
			call.self = MIN(call.self, call.dur);
		}
		if (!sink(context, &call, 1))
			break;
	}
	return 0;
}

static void close_calls(struct call_provider *provider)
{
	struct stored_calls *stored = (struct stored_calls *)provider;

	VEC_FREE(stored->calls);
	free(stored);
}

struct stored_calls *stored_calls_new(void)
{
	struct stored_calls *stored = xcalloc(1, sizeof *stored);

	stored->provider = (struct call_provider){ .calls = give_calls, .close = close_calls };
	return stored;
}
