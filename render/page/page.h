/* The viewer as one HTML page, with every module in it. The caller checks `to` for errors. */
#ifndef RENDER_PAGE_PAGE_H
#define RENDER_PAGE_PAGE_H

#include <stdio.h>

/* A page that is left at this asks a server for its data. An offline one has blocks too. */
void page_begin(FILE *to, const char *title);
void page_end(FILE *to);

/* A block of data, which the page finds by its `id`. Its text must be safe inside a <script>. */
void page_begin_block(FILE *to, const char *id);
void page_end_block(FILE *to);

/* A whole block of bytes, deflated and in base 64. */
void page_put_packed_block(FILE *to, const char *id, const void *data, size_t size);

#endif
