/*
 * Spans that are too short to draw, summed for each column of pixels. A kind gets its share of its
 * own height, and never less than half a pixel, so a column's thickness shows how busy the core
 * was.
 */
#ifndef RENDER_SVG_MIX_H
#define RENDER_SVG_MIX_H

#include "render/svg/canvas.h"

struct mix_column {
	float share[KIND_COUNT];
	unsigned kinds;	     /* A bit for each kind that is present, however briefly. */
	uint64_t span_count; /* Of those that begin here. */
	struct span longest;
};

struct mix {
	const struct canvas *canvas;
	struct mix_column *columns;
	int count;
};

struct mix mix_new(const struct canvas *canvas);
void mix_free(struct mix *mix);

/* Adds a whole span. */
void mix_add_span(struct mix *mix, const struct span *span);

/* Adds the two ends of a wide bar, and shrinks it to the whole columns between them. */
void mix_trim_bar(struct mix *mix, enum kind kind, struct bar *bar);

void mix_draw(const struct mix *mix, struct band band);

#endif
