/*
 * An Arm snapshot folder. The bytes before the first NUL are its every INI file, and the rest is
 * its trace and its code. Bytes that start with NUL get one of a few good descriptions.
 */
#include <stdio.h>
#include <unistd.h>

#include "tests/fuzz/harness.h"

static const char layout[] =
	"[trace]\nmetadata=snapshot.ini\n"
	"[device_list]\ncore=core.ini\nunit=snapshot.ini\n"
	"[trace_buffers]\nbuffers=b\n[core_trace_sources]\ncore=unit\n"
	"[source_buffers]\nunit=b\n[b]\nname=b\nfile=trace.bin\nformat=%s\n"
	"[device]\nname=unit\ntype=%s\n[regs]\nTRCTRACEIDR=16\nETMTRACEIDR=16\n"
	"TRCCONFIGR=0x18c1\nTRCIDR0=0x2801cea1\nTRCIDR1=0x4100f433\n"
	"TRCIDR2=0xd0001088\nTRCIDR8=%u\n"
	"ETMCR=0x1000d000\nETMIDR=0x411cf312\nETMCCER=0x34c01ac2\n";
static const char core[] = "[device]\nname=core\nclass=core\n[dump]\nfile=trace.bin\naddress=0\n";
static const char *const names[] = { "snapshot.ini", "core.ini", "trace.bin" };

static char folder[] = "/tmp/hwtrace-fuzz-XXXXXX";

static void remove_folder(void)
{
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		char *path = xasprintf("%s/%s", folder, names[i]);

		unlink(path);
		free(path);
	}
	rmdir(folder);
}

static void write_file(const char *name, const void *data, size_t size)
{
	char *path = xasprintf("%s/%s", folder, name);
	FILE *file = allocated(fopen(path, "w"));

	if (size)
		fwrite(data, 1, size, file);
	fclose(file);
	free(path);
}

static bool wanted(const struct input *input __attribute__((unused)))
{
	return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const formats[] = { "source_data", "coresight", "dstream_coresight" };
	static const char *const types[] = { "ETM4", "ETE", "ETM3.5", "PTM1.1" };
	static bool made;
	struct bytes whole = { data, size }, text = bytes_text(whole);
	struct bytes trace = bytes_slice(whole, text.size + 2, size);
	unsigned choice = size > text.size + 1 ? data[text.size + 1] : 0;
	char *good = xasprintf(layout, formats[choice % 4 % 3], types[choice / 4 % 4], choice & 16);

	if (!made) {
		allocated(mkdtemp(folder));
		atexit(remove_folder);
		made = true;
	}
	write_file(names[0], text.size ? (const void *)text.data : good,
		   text.size ? text.size : strlen(good));
	write_file(names[1], core, strlen(core));
	write_file(names[2], trace.data, trace.size);
	free(good);
	return fuzz_input(folder, (struct input_options){ 0 }, wanted);
}
