/* The files that a recording points to: ELF, kallsyms, perf maps and jitdump. */
#include "image/code.h"
#include "tests/fuzz/harness.h"

enum { MAPPED_AT = 0x400000, MOST_PROBES = 64 };

static void probe_file(struct code *code, struct bytes path)
{
	struct object *object = code_map(
		code,
		&(struct code_mapping){ .start = MAPPED_AT, .size = MAPPED_AT, .path = path });
	uint64_t end;

	object_load(object);
	for (size_t i = 0; i < MIN(object->symbols.all.count, MOST_PROBES); i++) {
		uint64_t address = object->symbols.all.items[i].address;

		object_function(object, address);
		object_code(object, address, &end);
		free(object_source(object, address));
	}
}

static void probe_kernel(struct kernel_sources sources)
{
	struct error err;
	struct kernel *kernel = kernel_open(&sources, &err);

	if (kernel)
		kernel_symbol_at(kernel, kernel_address_of(kernel, "schedule"));
	kernel_close(kernel);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *path = fuzz_file(0, data, size);
	struct bytes contents = { data, size };
	struct error err;
	struct names *names = names_new();
	struct kernel *kernel = kernel_open(&(struct kernel_sources){ 0 }, &err);
	struct code *code = code_new(names, &(struct search){ .local = true }, kernel);
	struct jitdump dump = jitdump_read(contents);
	struct symbols map = { 0 };

	probe_file(code, (struct bytes){ (const uint8_t *)path, strlen(path) });
	probe_kernel((struct kernel_sources){ .kallsyms_text = contents });
	probe_kernel((struct kernel_sources){ .vmlinux = path });
	perf_map_read(contents, &map);
	symbols_settle(&map);
	VEC_FREE(map.all);
	VEC_FREE(dump.functions);
	code_free(code);
	kernel_close(kernel);
	names_free(names);
	return 0;
}
