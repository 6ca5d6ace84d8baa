#include "image/kallsyms.h"

#include <ctype.h>

enum { ADDRESS_DIGITS = 16, TYPE_COLUMN = 17, NAME_COLUMN = 19 };

#define EACH_BYTE(byte) (0x0101010101010101u * (byte))

static bool is_code_type(uint8_t type)
{
	return (type | 0x20) == 't' || (type | 0x20) == 'w';
}

/* Converts eight digits at once. Sets bits of `invalid` unless all are 0-9 or a-f. */
static uint32_t eight_hex_digits(const uint8_t *text, uint64_t *invalid)
{
	uint64_t chars = __builtin_bswap64(load_u64(text));
	uint64_t value =
		((chars & EACH_BYTE(0x0f)) + (chars >> 6 & EACH_BYTE(1)) * 9) & EACH_BYTE(0x0f);
	uint64_t letters = (value + EACH_BYTE(6)) >> 4 & EACH_BYTE(1);

	*invalid |= chars ^ (value + EACH_BYTE('0') + letters * ('a' - '0' - 10));
	value = (value | value >> 4) & 0x00ff00ff00ff00ffu;
	value = (value | value >> 8) & 0x0000ffff0000ffffu;
	return (uint32_t)(value | value >> 16);
}

static bool has_kernel_layout(const uint8_t *at, const uint8_t *end)
{
	return end - at > NAME_COLUMN && at[ADDRESS_DIGITS] == ' ' && at[TYPE_COLUMN + 1] == ' ' &&
	       at[0] > ' ' && at[NAME_COLUMN] > ' ';
}

/* Nearly every line is as a 64-bit kernel printed it, with no module. */
static bool parse_plain(const uint8_t *at, const uint8_t *end, struct kallsyms_line *line)
{
	uint64_t invalid = 0;

	line->address = (uint64_t)eight_hex_digits(at, &invalid) << 32;
	line->address |= eight_hex_digits(at + 8, &invalid);
	line->name = (const char *)at + NAME_COLUMN;
	line->length = (uint32_t)(end - at - NAME_COLUMN);
	line->in_module = false;
	return !invalid && end[-1] > ' ' && end[-1] != ']';
}

static struct bytes take_word(const uint8_t **at, const uint8_t *end)
{
	while (*at < end && **at <= ' ')
		++*at;

	const uint8_t *start = *at;

	while (*at<end &&* * at> ' ')
		++*at;
	return (struct bytes){ start, (size_t)(*at - start) };
}

static bool parse_address(struct bytes word, uint64_t *address)
{
	if (bytes_start_with(word, "\xef\xbb\xbf"))
		word = bytes_slice(word, 3, word.size);
	if (bytes_start_with(word, "0x"))
		word = bytes_slice(word, 2, word.size);
	*address = 0;
	for (size_t i = 0; i < word.size; i++) {
		if (!isxdigit(word.data[i]))
			return false;
		*address = *address << 4 | ((word.data[i] & 0xfu) + (word.data[i] >> 6) * 9u);
	}
	return word.size && word.size <= ADDRESS_DIGITS;
}

/* Returns the symbol's type letter, or 0 if the line holds no symbol. */
static uint8_t parse_loose(const uint8_t *at, const uint8_t *end, struct kallsyms_line *line)
{
	struct bytes address = take_word(&at, end), type = take_word(&at, end);
	struct bytes name = take_word(&at, end), module = take_word(&at, end);

	line->name = (const char *)name.data;
	line->length = (uint32_t)name.size;
	line->in_module = module.size;
	if (type.size != 1 || !name.size || (module.size && module.data[0] != '[') ||
	    !parse_address(address, &line->address))
		return 0;
	return type.data[0];
}

static const uint8_t *take_line(struct bytes *rest)
{
	const uint8_t *end = memchr(rest->data, '\n', rest->size);

	if (!end)
		end = rest->data + rest->size;
	*rest = bytes_slice(*rest, (size_t)(end - rest->data) + 1, rest->size);
	return end;
}

bool kallsyms_next_code(struct bytes *rest, struct kallsyms_line *line)
{
	while (rest->size) {
		const uint8_t *at = rest->data, *end = take_line(rest);

		if (has_kernel_layout(at, end)) {
			if (!is_code_type(at[TYPE_COLUMN]))
				continue;
			if (parse_plain(at, end, line))
				return true;
		}
		if (is_code_type(parse_loose(at, end, line)))
			return true;
	}
	return false;
}

uint64_t kallsyms_find(struct bytes text, const char *name)
{
	size_t length = strlen(name);
	struct kallsyms_line line;

	for (const uint8_t *found;
	     text.size && (found = memmem(text.data, text.size, name, length));) {
		const uint8_t *newline = memrchr(text.data, '\n', (size_t)(found - text.data));

		if (newline)
			text = bytes_slice(text, (size_t)(newline + 1 - text.data), text.size);

		const uint8_t *at = text.data, *end = take_line(&text);

		if (parse_loose(at, end, &line) && line.length == length &&
		    !memcmp(line.name, name, length))
			return line.address;
	}
	return 0;
}
