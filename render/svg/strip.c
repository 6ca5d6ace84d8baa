#include "render/svg/strip.h"

enum { LEAST_COLUMNS_ALONE = 3 };

static bool is_small(const struct canvas *canvas, int64_t dur)
{
	return canvas_x(canvas, canvas->from + dur) - canvas->left <
	       LEAST_COLUMNS_ALONE * canvas->grain;
}

static bool joins(const struct canvas *canvas, const struct strip_item *last,
		  const struct strip_item *item)
{
	return is_small(canvas, item->dur) && (last->merged || is_small(canvas, last->dur)) &&
	       canvas_x(canvas, item->ts) - canvas_x(canvas, last->ts + last->dur) < canvas->grain;
}

void strip_add(struct strip *strip, const struct canvas *canvas, struct strip_item item)
{
	if (!strip->items.count || !joins(canvas, &VEC_LAST(strip->items), &item)) {
		VEC_PUSH(strip->items, item);
		return;
	}

	struct strip_item *last = &VEC_LAST(strip->items);

	last->dur = MAX(last->dur, item.ts + item.dur - last->ts);
	last->merged++;
	if (last->name != item.name)
		last->name = 0;
}

void strip_draw(const struct strip *strip, const struct canvas *canvas, struct band band)
{
	VEC_EACH(item, strip->items) {
		const char *name = timeline_name(canvas->timeline, item->name);
		const char *what = item->look->label, *colon = *name ? ": " : "";
		char *when = canvas_when(canvas, item->ts, item->dur);
		char *tooltip = item->merged
					? xasprintf("%s%s%s\n%s times within %s", what, colon, name,
						    count_text(item->merged + 1).text, when)
					: xasprintf("%s%s%s\n%s", what, colon, name, when);
		char *label = item->merged
				      ? xasprintf("%s \u00d7 %s", count_text(item->merged + 1).text,
						  *name ? name : what)
				      : xstrdup(*name ? name : what);

		canvas_bar(canvas, band,
			   &(struct bar){ canvas_x(canvas, item->ts),
					  canvas_x(canvas, item->ts + item->dur), item->look, label,
					  item->dur, tooltip });
		free(label);
		free(tooltip);
		free(when);
	}
}
