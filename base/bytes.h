/* Borrowed bytes, and bounds-checked little-endian reads from them. */
#ifndef BASE_BYTES_H
#define BASE_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "hwtrace needs a little-endian host");

struct bytes {
	const uint8_t *data;
	size_t size;
};

static inline uint16_t load_u16(const void *from)
{
	uint16_t value;

	memcpy(&value, from, sizeof value);
	return value;
}

static inline uint32_t load_u32(const void *from)
{
	uint32_t value;

	memcpy(&value, from, sizeof value);
	return value;
}

static inline uint64_t load_u64(const void *from)
{
	uint64_t value;

	memcpy(&value, from, sizeof value);
	return value;
}

/* The part of [offset, offset + size) that lies inside `whole`. */
static inline struct bytes bytes_slice(struct bytes whole, uint64_t offset, uint64_t size)
{
	if (offset >= whole.size)
		return (struct bytes){ 0 };
	return (struct bytes){ whole.data + offset,
			       size < whole.size - offset ? size : whole.size - offset };
}

static inline bool bytes_start_with(struct bytes bytes, const char *prefix)
{
	return bytes.size >= strlen(prefix) && !memcmp(bytes.data, prefix, strlen(prefix));
}

/* Reading past the end gives zeros or nothing and sets `overrun`, so check once, afterwards. */
struct cursor {
	struct bytes rest;
	bool overrun;
};

static inline struct cursor cursor_over(struct bytes bytes)
{
	return (struct cursor){ .rest = bytes };
}

static inline struct bytes take_bytes(struct cursor *cursor, uint64_t size)
{
	struct bytes taken = { cursor->rest.data, size };

	if (size > cursor->rest.size) {
		*cursor = (struct cursor){ .overrun = true };
		return (struct bytes){ 0 };
	}
	if (size) {
		cursor->rest.data += size;
		cursor->rest.size -= size;
	}
	return taken;
}

static inline uint64_t take_number(struct cursor *cursor, size_t size)
{
	struct bytes taken = take_bytes(cursor, size);
	uint64_t value = 0;

	if (taken.size)
		memcpy(&value, taken.data, size);
	return value;
}

static inline uint16_t take_u16(struct cursor *cursor)
{
	return (uint16_t)take_number(cursor, 2);
}

static inline uint32_t take_u32(struct cursor *cursor)
{
	return (uint32_t)take_number(cursor, 4);
}

static inline uint64_t take_u64(struct cursor *cursor)
{
	return take_number(cursor, 8);
}

/* The bytes before the first NUL, or all of them. */
static inline struct bytes bytes_text(struct bytes field)
{
	if (field.size)
		field.size = strnlen((const char *)field.data, field.size);
	return field;
}

#endif
