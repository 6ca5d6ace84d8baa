/* Opens an Intel PT trace. */
#include "arch/x86/reference.h"
#include "arch/x86/skip.h"
#include "arch/x86/survey.h"
#include "arch/x86/trace.h"

enum { PIECE_SIZE = 1 << 20 };

static void keep_stream(struct ipt_trace *trace, struct ipt_stream stream)
{
	if (stream.size)
		VEC_PUSH(trace->streams, stream);
	else
		ipt_stream_free(&stream);
}

static void add_raw_files(struct ipt_trace *trace)
{
	for (size_t i = 0; i < trace->input->raw_count; i++) {
		struct ipt_stream stream = { .cpu = (int32_t)i, .tid = TID_UNKNOWN };

		ipt_stream_append(&stream, trace->input->raw_files[i], 0);
		keep_stream(trace, stream);
	}
}

static void add_buffers(struct ipt_trace *trace)
{
	VEC_EACH(buffer, trace->input->sideband->streams) {
		struct ipt_stream stream;

		ipt_stream_assemble(&stream, buffer, trace->settings.snapshots);
		keep_stream(trace, stream);
	}
}

/* The TSC at a time on perf's clock, roughly. */
static uint64_t tsc_near(const struct time_conv *conv, uint64_t time)
{
	if (!conv->known)
		return 0;
	return (uint64_t)(((unsigned __int128)(time - conv->zero) << conv->shift) / conv->mult);
}

/* Each holds the last bytes before its sample. Only their PTWRITEs are used. */
static void add_samples(struct ipt_trace *trace)
{
	struct perf_iterator records = { .file = trace->input->file };
	struct perf_record record;
	struct perf_sample sample;

	while (trace->input->sideband->sample_count && perf_next(&records, &record)) {
		if (record.type != PERF_RECORD_SAMPLE || !record.event ||
		    !(record.event->attr.sample_type & PERF_SAMPLE_AUX) ||
		    !perf_sample_parse(&record, &sample))
			continue;

		struct ipt_stream stream = { .cpu = record.cpu, .tid = record.tid };

		ipt_stream_append(&stream, sample.aux,
				  tsc_near(&trace->settings.to_ns, record.time));
		keep_stream(trace, stream);
	}
}

static void close_trace(void *decoder)
{
	struct ipt_trace *trace = decoder;

	if (!trace)
		return;
	VEC_EACH(stream, trace->streams)
		ipt_stream_free(stream);
	VEC_FREE(trace->streams);
	free(trace);
}

static int read_settings(struct ipt_settings *settings, const struct trace_input *input,
			 struct error *err)
{
	if (input->engine == ENGINE_REFERENCE && !ipt_reference_available())
		return error_set(err, 0,
				 "this hwtrace was built without libipt; leave out --engine, "
				 "or install libipt's headers and build again");
	if (input->file)
		return ipt_settings_from_perf(settings, input->file, input->sideband, err);
	return ipt_settings_parse(settings, input->raw_settings, err);
}

static void *open_trace(const struct trace_input *input, struct error *err)
{
	struct ipt_settings settings;

	if (read_settings(&settings, input, err))
		return NULL;

	struct ipt_trace *trace = xmalloc(sizeof *trace);

	*trace = (struct ipt_trace){
		.input = input,
		.settings = settings,
		.piece_size = PIECE_SIZE,
		.vectorized = input->engine != ENGINE_REFERENCE && ipt_skip_available(),
	};
	add_raw_files(trace);
	add_buffers(trace);
	trace->buffer_count = trace->streams.count;
	if (input->file)
		add_samples(trace);

	bool needs_entry = settings.filtered || !input->file;

	ipt_survey(&trace->settings, trace->streams.items, trace->streams.count, !input->file,
		   needs_entry ? kernel_address_of(input->kernel, "entry_SYSCALL_64") : 0);
	return trace;
}

const struct trace_decoder decoder_x86 = {
	.source = "pt",
	.arch = "x86_64",
	.auxtrace_type = PERF_AUXTRACE_INTEL_PT,
	.reads_raw = true,
	.open = open_trace,
	.scan = ipt_scan_trace,
	.close = close_trace,
};
