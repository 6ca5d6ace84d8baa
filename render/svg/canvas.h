/* The plot area of an SVG timeline, and the shapes that its parts share. */
#ifndef RENDER_SVG_CANVAS_H
#define RENDER_SVG_CANVAS_H

#include "base/units.h"
#include "render/palette.h"

/* Text is monospaced, so that its width is known without the font. */
#define CHARACTER_WIDTH 6.05
#define COLOUR(role) role_colours[role][THEME_LIGHT]

struct canvas {
	FILE *to;
	const struct timeline *timeline;
	int64_t from, length; /* The time shown; `length` is at least 1. */
	int left, width;      /* The pixels that show it; `width` is a multiple of `grain`. */
	int grain; /* The pixels to a column of detail: more where there are many rows. */
};

/* A horizontal strip of the picture. */
struct band {
	int top, height;
};

struct bar {
	double left, right;
	const struct look *look;
	const char *name; /* Drawn inside if there is room; or NULL. */
	int64_t dur;	  /* Likewise, after the name. */
	const char *tooltip;
};

static inline double canvas_x(const struct canvas *canvas, int64_t ts)
{
	return canvas->left + (double)(ts - canvas->from) * canvas->width / (double)canvas->length;
}

/* The pixels that a look takes of a band's height. */
int look_height(const struct look *look, struct band band);

/* A duration in the unit of the timeline's clock. */
struct short_text canvas_duration(const struct canvas *canvas, int64_t dur);

/* An instant, with the digits that tell it from one `step` later, in a form that --time takes. */
struct short_text canvas_instant(const struct canvas *canvas, int64_t ts, int64_t step);

/* "1.35 us at 20.004 ms", which the caller frees. */
char *canvas_when(const struct canvas *canvas, int64_t ts, int64_t dur);

double text_width(const char *text);

/* Draws as much of `text` as fits in `room` pixels. `attributes` are SVG's. */
void canvas_text(const struct canvas *canvas, double x, double baseline, double room,
		 const char *attributes, const char *text);

/* Draws a bar at least one pixel wide, centred in its band. */
void canvas_bar(const struct canvas *canvas, struct band band, const struct bar *bar);

/* Defines the patterns to which bars refer. */
void canvas_define_patterns(const struct canvas *canvas);

#endif
