/* Draws one track, in a number of shapes that follows the pixels and not the spans. */
#ifndef RENDER_SVG_ROW_H
#define RENDER_SVG_ROW_H

#include "render/svg/canvas.h"
#include "render/svg/outliers.h"

/* Flags of outliers stand in the `headroom` above the band. Returns whether there are any. */
bool row_draw(const struct canvas *canvas, const struct norms *norms, const struct track *track,
	      struct band band, int headroom);

/* Draws a flag whose tip is at (x, y). */
void row_draw_flag(const struct canvas *canvas, double x, int y, int size, const char *colour);

#endif
