#include "arch/arm64/clock.h"

#include <math.h>

#include "arch/arm64/fit.h"
#include "arch/arm64/stamps.h"
#include "base/units.h"

enum { NARROWEST_COUNTER = 24, NS_PER_SECOND = 1000000000 };

void etm_clock_notice_wrap(struct etm_clock *clock, uint64_t before, uint64_t after)
{
	unsigned bits = before ? 64 - __builtin_clzll(before) : 0;

	/* Both lie within 1/256 of the period from the wrap. */
	if (bits >= NARROWEST_COUNTER && bits < clock->bits && after < before &&
	    ((1ull << bits) - before + after) >> (bits - 8) == 0)
		clock->bits = bits;
}

static void use_ticks(struct etm_clock *clock, enum clock_unit unit, struct timeline *timeline)
{
	clock->unit = timeline->meta.clock = unit;
	clock->conv = (struct time_conv){ .mult = 1 };
	clock->epoch = clock->origin % (MAX_TIME / 2);
	timeline->meta.resolution = 1;
}

void etm_clock_use_order(struct etm_clock *clock, struct timeline *timeline)
{
	*clock = (struct etm_clock){ .bits = 64 };
	use_ticks(clock, CLOCK_ORDER, timeline);
	timeline_note(timeline,
		      "The trace has no timestamps, so it shows only the order of events; "
		      "a duration is a number of trace bytes.");
}

static double ns_per_tick(const struct time_conv *conv)
{
	return ldexp((double)conv->mult, -(int)conv->shift);
}

static void use_ns(struct etm_clock *clock, struct timeline *timeline)
{
	clock->unit = timeline->meta.clock = CLOCK_NS;
	timeline->meta.resolution = MAX(llround(fmin(ns_per_tick(&clock->conv), NS_PER_SECOND)), 1);
}

/* Makes tick 0 the time `zero`. */
static void set_line(struct etm_clock *clock, int64_t zero, double slope)
{
	enum { PRECISION = 31 };
	int shift = PRECISION - MAX(ilogb(slope) + 2, 0) / 2;

	clock->conv = (struct time_conv){ .shift = shift, .mult = llround(ldexp(slope, shift)) };
	clock->epoch = 1ull << 62; /* Ticks may be negative. */
	clock->conv.zero = (uint64_t)zero - time_conv_ns(&clock->conv, clock->epoch);
}

/* A narrow counter's reading lacks the turns that it has made. */
static void set_perf_conversion(struct etm_clock *clock, const struct sideband *sideband)
{
	double turns;

	clock->conv = sideband->time_conv;
	clock->epoch = clock->origin;
	if (clock->bits == 64)
		return;
	turns = ((double)sideband->first_time - (double)etm_clock_time(clock, 0)) /
		ldexp(ns_per_tick(&clock->conv), (int)clock->bits);
	if (fabs(turns) < (double)INT64_MAX / 2)
		clock->epoch += (uint64_t)llround(turns) << clock->bits;
}

static bool is_stated(const struct etm_capture *capture)
{
	VEC_EACH(unit, capture->units) {
		if (!unit->counts_perf_time)
			return false;
	}
	return true;
}

/* With no switch to check, at least the trace must lie within the time of the recording. */
static bool lies_in_recording(const struct etm_clock *clock, const struct sideband *sideband,
			      const struct edges *edges)
{
	enum { SLACK_NS = 1000000 };

	VEC_EACH(track, edges->tracks) {
		const struct edge_queue *queue = &(*track)->queue;
		int64_t end = etm_clock_time(clock, queue->last_ts - ETM_TICK_BIAS);

		if (queue->bytes.count && ((double)end + SLACK_NS < (double)sideband->first_time ||
					   (double)end - SLACK_NS > (double)sideband->last_time))
			return false;
	}
	return true;
}

static bool agrees_with_records(const struct etm_clock *clock, const struct etm_switches *switches,
				const struct sideband *sideband, const struct edges *edges)
{
	VEC_EACH(seen, switches->seen) {
		if (etm_switch_contradicts(switches, seen, etm_clock_time(clock, seen->ticks)))
			return false;
	}
	return lies_in_recording(clock, sideband, edges);
}

static bool tie_to_perf(struct etm_clock *clock, const struct etm_capture *capture,
			const struct sideband *sideband, const struct edges *edges,
			const struct etm_switches *switches, struct timeline *timeline)
{
	struct etm_fit fit;

	if (sideband->time_conv.known && sideband->time_conv.mult) {
		set_perf_conversion(clock, sideband);
		if (is_stated(capture))
			return true;
		if (agrees_with_records(clock, switches, sideband, edges)) {
			if (!switches->seen.count)
				timeline_note(timeline,
					      "The recording does not state that the trace's clock "
					      "is perf's. Its times fit, but it shows no context "
					      "switch by which to check them.");
			return true;
		}
	}
	if (!etm_fit_clock(switches, &fit))
		return false;
	set_line(clock, fit.zero, fit.slope);
	timeline->meta.clock_error = fit.error;
	timeline_note(timeline,
		      "The trace's clock is not perf's. It was fitted to %s context switches, to "
		      "within %s.",
		      count_text(fit.count).text, duration_text(fit.error).text);
	return true;
}

void etm_clock_choose(struct etm_clock *clock, const struct etm_capture *capture,
		      const struct sideband *sideband, const struct edges *edges, bool has_switches,
		      struct timeline *timeline)
{
	struct etm_switches switches = { 0 };

	if (has_switches && !(is_stated(capture) && sideband->time_conv.known))
		etm_switches_gather(&switches, sideband, edges);
	clock->is_perf_time = tie_to_perf(clock, capture, sideband, edges, &switches, timeline);
	etm_switches_free(&switches);
	if (clock->is_perf_time) {
		use_ns(clock, timeline);
	} else if (capture->ticks_per_second) {
		double slope = (double)NS_PER_SECOND / (double)capture->ticks_per_second;

		set_line(clock, (int64_t)fmod((double)clock->origin * slope, MAX_TIME / 2.0),
			 slope);
		use_ns(clock, timeline);
	} else {
		use_ticks(clock, CLOCK_TICKS, timeline);
		timeline_note(timeline,
			      "Nothing tells the rate of the trace's timestamps, so times "
			      "are in its ticks.");
	}
}
