/* Things along one line, of which neighbours that are too small to tell apart become one. */
#ifndef RENDER_SVG_STRIP_H
#define RENDER_SVG_STRIP_H

#include "render/svg/canvas.h"

struct strip_item {
	int64_t ts, dur;
	const struct look *look;
	name_id name;
	uint64_t merged; /* How many more it stands for. */
};

/* All zeros is empty. Its owner frees `items`. */
struct strip {
	VEC(struct strip_item) items;
};

/* Takes items in time order. */
void strip_add(struct strip *strip, const struct canvas *canvas, struct strip_item item);

void strip_draw(const struct strip *strip, const struct canvas *canvas, struct band band);

#endif
