#include "render/rows.h"

#include "base/text.h"

void rows_flush(struct rows *rows)
{
	fwrite(rows->buffer, 1, rows->used, rows->to);
	rows->used = 0;
}

void rows_finish(struct rows *rows)
{
	rows_flush(rows);
	VEC_EACH(name, rows->quoted)
		free((void *)name->data);
	VEC_FREE(rows->quoted);
}

void rows_unsigned(struct rows *rows, uint64_t value)
{
	/* Copying a fixed size from the middle of `digits` beats copying just the number. */
	enum { MOST = 20 };
	char digits[2 * MOST] = { 0 }, *first = digits + MOST;

	for (; value >= 100; value /= 100) {
		unsigned pair = value % 100;

		*--first = (char)('0' + pair % 10);
		*--first = (char)('0' + pair / 10);
	}
	*--first = (char)('0' + value % 10);
	if (value >= 10)
		*--first = (char)('0' + value / 10);
	if (rows->used + MOST > ROWS_BUFFER_SIZE)
		rows_flush(rows);
	memcpy(rows->buffer + rows->used, first, MOST);
	rows->used += (size_t)(digits + MOST - first);
}

void rows_name(struct rows *rows, const char *key, name_id name)
{
	while (rows->quoted.count <= name)
		VEC_PUSH(rows->quoted, (struct bytes){ 0 });

	struct bytes *quoted = &rows->quoted.items[name];

	if (!quoted->size) {
		char *json = text_json(names_text(rows->names, name));

		*quoted = (struct bytes){ (const uint8_t *)json, strlen(json) };
	}
	rows_text(rows, key);
	rows_bytes(rows, quoted->data, quoted->size);
}

void rows_string(struct rows *rows, const char *text)
{
	char *json = text_json(text);

	rows_text(rows, json);
	free(json);
}

void rows_open_array(struct rows *rows, const char *name)
{
	rows_text(rows, ",\n");
	rows_string(rows, name);
	rows_text(rows, ":[");
	rows->any_row = false;
}

void rows_close_array(struct rows *rows)
{
	rows_text(rows, rows->any_row ? "\n]" : "]");
}
