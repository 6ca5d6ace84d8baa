#include "render/svg/mix.h"

#include <math.h>

#include "base/text.h"
#include "render/labels.h"

/* Heights here are in fine steps, so that a nearly idle core draws a calm line. */
enum { STEPS_PER_PIXEL = 4, LEAST_STEPS = 2, COLUMNS_PER_TOOLTIP = 20 };

/* From the top of a column to its bottom. */
static const enum kind stacking[] = { KIND_IRQ,	   KIND_SOFTIRQ, KIND_FAULT, KIND_SYSCALL,
				      KIND_KERNEL, KIND_USER,	 KIND_IDLE,  KIND_UNTRACED };

struct mix mix_new(const struct canvas *canvas)
{
	int count = canvas->width / canvas->grain;

	return (struct mix){ canvas, xcalloc((size_t)count, sizeof(struct mix_column)), count };
}

void mix_free(struct mix *mix)
{
	free(mix->columns);
}

static double position_of(const struct mix *mix, double x)
{
	return (x - mix->canvas->left) / mix->canvas->grain;
}

static int column_at(const struct mix *mix, double position)
{
	return (int)MAX(0, MIN(position, mix->count - 1));
}

static void cover(struct mix *mix, enum kind kind, double from, double to)
{
	int at = column_at(mix, from);

	do {
		mix->columns[at].share[kind] += (float)(MIN(to, at + 1) - MAX(from, at));
		mix->columns[at].kinds |= 1U << kind;
	} while (++at < to && at < mix->count);
}

static bool is_work(enum kind kind)
{
	return kind < KIND_IDLE;
}

static void keep_longest(struct span *longest, const struct span *span)
{
	if (is_work(span->kind) && span->dur > longest->dur)
		*longest = *span;
}

void mix_add_span(struct mix *mix, const struct span *span)
{
	double from = position_of(mix, canvas_x(mix->canvas, span->ts));
	struct mix_column *first = &mix->columns[column_at(mix, from)];

	cover(mix, span->kind, from, position_of(mix, canvas_x(mix->canvas, span->ts + span->dur)));
	first->span_count++;
	keep_longest(&first->longest, span);
}

void mix_trim_bar(struct mix *mix, enum kind kind, struct bar *bar)
{
	const struct canvas *canvas = mix->canvas;
	double from = position_of(mix, bar->left), to = position_of(mix, bar->right);

	if (from < ceil(from))
		cover(mix, kind, from, ceil(from));
	if (floor(to) < to)
		cover(mix, kind, floor(to), to);
	bar->left = canvas->left + ceil(from) * canvas->grain;
	bar->right = canvas->left + floor(to) * canvas->grain;
}

/* Where each layer of a column begins, and the last one ends. */
struct layers {
	int y[COUNT_OF(stacking) + 1];
};

static struct layers stack_column(const struct mix_column *column, struct band band)
{
	int thickness[COUNT_OF(stacking)], total = 0, room = STEPS_PER_PIXEL * band.height;
	size_t thickest = 0;
	struct layers layers;

	for (size_t i = 0; i < COUNT_OF(stacking); i++) {
		enum kind kind = stacking[i];
		int full = STEPS_PER_PIXEL * look_height(&kind_looks[kind], band);

		thickness[i] = (int)lroundf(column->share[kind] * (float)full);
		if (column->kinds >> kind & 1 && is_work(kind))
			thickness[i] = MAX(thickness[i], LEAST_STEPS);
		total += thickness[i];
		if (thickness[i] > thickness[thickest])
			thickest = i;
	}
	thickness[thickest] -= MAX(0, total - room);
	layers.y[0] = MAX(0, room - total) / 2;
	for (size_t i = 0; i < COUNT_OF(stacking); i++)
		layers.y[i + 1] = layers.y[i] + thickness[i];
	return layers;
}

/* Follows one boundary over `count` columns, to the right or to the left, in steps. */
static void trace_boundary(FILE *to, const struct layers *at, int count, int direction,
			   size_t boundary, int grain)
{
	int run = 0;

	for (int i = 0; i < count; i++) {
		const struct layers *here = at + i * direction;
		int rise = i + 1 < count ? here[direction].y[boundary] - here->y[boundary] : 0;

		run += grain * direction;
		if (rise) {
			fprintf(to, "h%dv%d", run, rise);
			run = 0;
		}
	}
	fprintf(to, "h%d", run);
}

static void draw_layer(const struct mix *mix, const struct layers *layers, size_t layer)
{
	const struct canvas *canvas = mix->canvas;
	bool begun = false;

	for (int first = 0, end; first < mix->count; first = end + 1) {
		for (end = first;
		     end < mix->count && layers[end].y[layer] < layers[end].y[layer + 1];)
			end++;
		if (end == first)
			continue;
		if (!begun)
			fprintf(canvas->to, "<path fill=\"%s\" d=\"",
				kind_looks[stacking[layer]].fill[THEME_LIGHT]);
		begun = true;
		fprintf(canvas->to, "M%d %d", canvas->left + first * canvas->grain,
			layers[first].y[layer]);
		trace_boundary(canvas->to, &layers[first], end - first, 1, layer, canvas->grain);
		fprintf(canvas->to, "V%d", layers[end - 1].y[layer + 1]);
		trace_boundary(canvas->to, &layers[end - 1], end - first, -1, layer + 1,
			       canvas->grain);
	}
	if (begun)
		fputs("\"/>\n", canvas->to);
}

static void draw_tooltip(const struct mix *mix, struct band band, int first, int end)
{
	const struct canvas *canvas = mix->canvas;
	struct mix_column sum = { 0 };

	for (const struct mix_column *column = &mix->columns[first]; column < &mix->columns[end];
	     column++) {
		for (enum kind kind = 0; kind < KIND_COUNT; kind++)
			sum.share[kind] += column->share[kind];
		sum.kinds |= column->kinds;
		sum.span_count += column->span_count;
		keep_longest(&sum.longest, &column->longest);
	}
	if (!sum.span_count)
		return;
	fprintf(canvas->to, "<rect class=\"tip\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\">",
		canvas->left + first * canvas->grain, band.top, (end - first) * canvas->grain,
		band.height);
	fprintf(canvas->to, "<title>%s short span%s", count_text(sum.span_count).text,
		sum.span_count == 1 ? "" : "s");
	for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
		double percent = 100.0 * sum.share[kind] / (end - first);

		if (sum.kinds >> kind & 1)
			fprintf(canvas->to, percent < 1 ? "\n%s &lt;1%%" : "\n%s %.0f%%",
				kind_looks[kind].label, percent);
	}
	if (sum.longest.dur) {
		char *when = canvas_when(canvas, sum.longest.ts, sum.longest.dur);

		fputs("\nlongest: ", canvas->to);
		text_put_xml(canvas->to, span_label(canvas->timeline, &sum.longest));
		fprintf(canvas->to, ", %s", when);
		free(when);
	}
	fputs("</title></rect>\n", canvas->to);
}

void mix_draw(const struct mix *mix, struct band band)
{
	struct layers *layers = xcalloc((size_t)mix->count, sizeof *layers);

	for (int i = 0; i < mix->count; i++)
		layers[i] = stack_column(&mix->columns[i], band);
	fprintf(mix->canvas->to, "<g transform=\"matrix(1 0 0 %g 0 %d)\">\n", 1.0 / STEPS_PER_PIXEL,
		band.top);
	for (size_t layer = 0; layer < COUNT_OF(stacking); layer++)
		draw_layer(mix, layers, layer);
	fputs("</g>\n", mix->canvas->to);
	free(layers);

	for (int first = 0, end; first < mix->count; first = MAX(end, first + 1)) {
		for (end = first;
		     end < MIN(mix->count, first + COLUMNS_PER_TOOLTIP) && mix->columns[end].kinds;)
			end++;
		draw_tooltip(mix, band, first, end);
	}
}
