#include "render/page/page.h"

#include <stdint.h>
#include <string.h>
#include <zlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "render/palette.h"

enum { DEFLATE_LEVEL = 5 };

static const struct {
	const char *path;
	const unsigned char *text;
} modules[] = {
#include "viewer_modules.inc"
};

static const unsigned char style[] = {
#include "viewer_style.inc"
};

static const unsigned char body[] = {
#include "render/viewer/body.html.inc"
};

/* Nothing may come from anywhere else, whatever a trace holds. */
static const char policy[] = "default-src 'none'; script-src data:; "
			     "script-src-elem 'unsafe-inline' data:; style-src 'unsafe-inline'; "
			     "img-src data: blob:; connect-src 'self'; base-uri 'none'";

static void put_base64(FILE *to, const unsigned char *data, size_t size)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	for (size_t at = 0; at < size; at += 3) {
		size_t have = MIN(size - at, 3);
		uint32_t bits = 0;

		for (size_t i = 0; i < have; i++)
			bits |= (uint32_t)data[at + i] << (16 - 8 * i);
		for (size_t i = 0; i < 4; i++)
			putc_unlocked(i <= have ? digits[bits >> (18 - 6 * i) & 63] : '=', to);
	}
}

/* An import map lets the modules import one another with no server and no bundler. */
static void put_modules(FILE *to)
{
	fputs("<script type=\"importmap\">{\"imports\":{", to);
	for (size_t i = 0; i < COUNT_OF(modules); i++) {
		fprintf(to, "%s\n\"#viewer/%s\":\"data:text/javascript;base64,", i ? "," : "",
			modules[i].path);
		put_base64(to, modules[i].text, strlen((const char *)modules[i].text));
		fputc('"', to);
	}
	fputs("}}</script>\n", to);
}

void page_begin(FILE *to, const char *title)
{
	fprintf(to,
		"<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"%s\">\n"
		"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		"<link rel=\"icon\" href=\"data:,\">\n<title>",
		policy);
	text_put_xml(to, title);
	fputs(" - hwtrace</title>\n<style>\n", to);
	fwrite(style, 1, sizeof style, to);
	fputs("</style>\n", to);
	put_modules(to);
	fputs("</head>\n<body>\n", to);
	fwrite(body, 1, sizeof body, to);
	page_begin_block(to, "palette");
	palette_put_json(to);
	page_end_block(to);
}

void page_end(FILE *to)
{
	fputs("<script type=\"module\">import \"#viewer/main.js\";</script>\n</body>\n</html>\n",
	      to);
}

void page_begin_block(FILE *to, const char *id)
{
	fprintf(to, "<script type=\"text/plain\" id=\"data-%s\">", id);
}

void page_end_block(FILE *to)
{
	fputs("</script>\n", to);
}

void page_put_packed_block(FILE *to, const char *id, const void *data, size_t size)
{
	uLongf packed_size = compressBound(size);
	unsigned char *packed = xmalloc(packed_size);

	/* With that much room, only a lack of memory makes it fail. */
	allocated(compress2(packed, &packed_size, data, size, DEFLATE_LEVEL) ? NULL : packed);
	page_begin_block(to, id);
	put_base64(to, packed, packed_size);
	page_end_block(to);
	free(packed);
}
