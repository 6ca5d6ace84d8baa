#include "image/jit.h"

#include <ctype.h>

#include "image/ranges.h"

static struct bytes without_leading_space(struct bytes text)
{
	while (text.size && text.data[0] <= ' ')
		text = bytes_slice(text, 1, text.size);
	return text;
}

static bool take_hex_word(struct bytes *line, uint64_t *value)
{
	size_t digits = 0;

	*line = without_leading_space(*line);
	if (bytes_start_with(*line, "0x") || bytes_start_with(*line, "0X"))
		*line = bytes_slice(*line, 2, line->size);
	for (*value = 0; digits < line->size && isxdigit(line->data[digits]); digits++)
		*value = *value << 4 |
			 ((line->data[digits] & 0xfu) + (line->data[digits] >> 6) * 9u);
	*line = bytes_slice(*line, digits, line->size);
	return digits && line->size && line->data[0] <= ' ';
}

static bool parse_map_line(struct bytes line, struct symbol *symbol)
{
	while (line.size && line.data[line.size - 1] <= ' ')
		line.size--;
	if (!take_hex_word(&line, &symbol->address) || !take_hex_word(&line, &symbol->size))
		return false;
	line = without_leading_space(line);
	symbol->name = (const char *)line.data;
	symbol->length = (uint32_t)line.size;
	return symbol->size;
}

/* Keeps the symbols whose first byte no later one covers. */
static void drop_replaced(struct symbols *symbols)
{
	struct ranges ranges = { 0 };
	size_t kept = 0;

	VEC_EACH(symbol, symbols->all)
		ranges_add(&ranges, symbol->address, symbol->size, symbol - symbols->all.items,
			   NULL, 0);
	ranges_settle(&ranges);
	for (size_t i = 0; i < symbols->all.count; i++) {
		struct period valid = ALL_TIME;

		ranges_at(&ranges, symbols->all.items[i].address, (int64_t)i, &valid);
		if (valid.until == INT64_MAX)
			symbols->all.items[kept++] = symbols->all.items[i];
	}
	symbols->all.count = kept;
	ranges_free(&ranges);
}

void perf_map_read(struct bytes text, struct symbols *symbols)
{
	if (bytes_start_with(text, "\xef\xbb\xbf"))
		text = bytes_slice(text, 3, text.size);
	while (text.size) {
		struct bytes line = { text.data, 0 };
		struct symbol symbol = { 0 };

		while (line.size < text.size && text.data[line.size] != '\n' &&
		       text.data[line.size] != '\r')
			line.size++;
		if (parse_map_line(line, &symbol))
			VEC_PUSH(symbols->all, symbol);
		text = bytes_slice(text, line.size + 1, text.size);
	}
	drop_replaced(symbols);
}

enum { JITDUMP_MAGIC = 0x4a695444, JITDUMP_ARCH_TIMESTAMP = 1, RECORD_HEADER_SIZE = 16 };
enum { JIT_CODE_LOAD, JIT_CODE_MOVE };

static void read_load(struct jitdump *dump, struct idmap *by_index, uint64_t time,
		      struct cursor body)
{
	struct jit_function function = { .time = time };

	take_bytes(&body, 16); /* pid, tid, vma */
	function.address = take_u64(&body);

	uint64_t size = take_u64(&body), index = take_u64(&body);

	function.name = bytes_text(body.rest);
	take_bytes(&body, function.name.size + 1);
	take_bytes(&body, body.rest.size - size); /* Padding */
	function.code = body.rest;
	if (body.overrun)
		return;
	VEC_PUSH(dump->functions, function);
	idmap_put(by_index, index, dump->functions.count);
}

static void read_move(struct jitdump *dump, const struct idmap *by_index, uint64_t time,
		      struct cursor body)
{
	take_bytes(&body, 24); /* pid, tid, vma, the old address */

	uint64_t address = take_u64(&body);

	take_u64(&body); /* size */

	uint64_t loaded = idmap_get(by_index, take_u64(&body));

	if (body.overrun || !loaded)
		return;

	struct jit_function function = dump->functions.items[loaded - 1];

	function.time = time;
	function.address = address;
	VEC_PUSH(dump->functions, function);
}

struct jitdump jitdump_read(struct bytes contents)
{
	enum { HEADER_SIZE_AT = 8, FLAGS_AT = 32 };
	struct jitdump dump = { 0 };
	struct idmap by_index = { 0 };

	if (contents.size < FLAGS_AT + 8 || load_u32(contents.data) != JITDUMP_MAGIC)
		return dump;
	dump.counter_times = load_u64(contents.data + FLAGS_AT) & JITDUMP_ARCH_TIMESTAMP;

	struct cursor file = cursor_over(contents);

	take_bytes(&file, load_u32(contents.data + HEADER_SIZE_AT));
	while (file.rest.size) {
		uint32_t type = take_u32(&file), size = take_u32(&file);
		uint64_t time = take_u64(&file);
		struct cursor body =
			cursor_over(take_bytes(&file, (uint64_t)size - RECORD_HEADER_SIZE));

		if (type == JIT_CODE_LOAD)
			read_load(&dump, &by_index, time, body);
		else if (type == JIT_CODE_MOVE)
			read_move(&dump, &by_index, time, body);
	}
	idmap_free(&by_index);
	return dump;
}
