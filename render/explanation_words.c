/* Puts an explanation into sentences. */
#include <inttypes.h>
#include <stdarg.h>

#include "base/text.h"
#include "render/explanation.h"
#include "timeline/blocking.h"

/* Returned by value, so that it can stand in a printf call. Long names are cut. */
struct phrase {
	char text[640];
};

PRINTF_LIKE(1) static struct phrase say(const char *format, ...)
{
	struct phrase phrase;
	va_list args;

	va_start(args, format);
	vsnprintf(phrase.text, sizeof phrase.text, format, args);
	va_end(args);
	return phrase;
}

static char *kept(struct phrase phrase)
{
	return text_valid_utf8(phrase.text, strlen(phrase.text));
}

static struct short_text took(const struct explanation *e, int64_t dur)
{
	return clock_text(e->timeline->meta.clock, dur);
}

static struct phrase who(const struct timeline *timeline, int32_t tid, int64_t ts)
{
	const struct thread *thread = timeline_thread(timeline, tid, ts);

	if (tid <= TID_IDLE)
		return say(tid == TID_IDLE ? "the idle task" : "an unknown thread");
	if (!thread || !thread->name)
		return say("thread %d", tid);
	return say("thread %d (%s)", tid, timeline_name(timeline, thread->name));
}

static struct phrase in_operation(const struct timeline *timeline, name_id name)
{
	return name ? say(" in %s", timeline_name(timeline, name)) : say("%s", "");
}

static struct phrase ended_by(const struct timeline *timeline, const struct part *part)
{
	const struct wakeup *wakeup = part->wakeup;
	struct span span;

	if (!wakeup)
		return say("%s", "");

	bool seen = waker_span(timeline, wakeup, &span) && span.op && span.name;

	if (part->other != TID_UNKNOWN)
		return say(", until %s woke it%s%s on CPU %d",
			   who(timeline, part->other, wakeup->ts).text, seen ? " from " : "",
			   timeline_name(timeline, seen ? span.name : 0), wakeup->cpu);
	if (seen && kind_is_timed_on_cpu(span.kind))
		return say(", until the %s %s woke it", timeline_name(timeline, span.name),
			   span.kind == KIND_IRQ ? "interrupt" : "softirq");
	return say(wakeup->tid == TID_UNKNOWN && !wakeup->from_interrupt
			   ? ", until it was woken"
			   : ", until an interrupt woke it");
}

static struct phrase waiting_for_cpu(const struct timeline *timeline, const struct part *part)
{
	if (part->other == TID_IDLE)
		return say("waiting for a CPU to leave idle");
	if (part->other != TID_UNKNOWN)
		return say("waiting for a CPU, held by %s",
			   who(timeline, part->other, part->ts).text);
	if (part->name)
		return say("waiting for a CPU, held by %s", timeline_name(timeline, part->name));
	return say("waiting for a CPU");
}

static struct phrase on_cpu(const struct timeline *timeline, const struct part *part,
			    const char *noun)
{
	const char *name = part->name ? timeline_name(timeline, part->name) : "unnamed";

	if (part->count > 1)
		return say("on a CPU in %s %s %ss", count_text(part->count).text, name, noun);
	return say("on a CPU in the %s %s", name, noun);
}

static struct phrase label(const struct timeline *timeline, const struct part *part)
{
	static const char *const objects[CAUSE_COUNT] = {
		[CAUSE_LOCK] = " on a lock",
		[CAUSE_DISK] = " on the disk",
		[CAUSE_NETWORK] = " on the network",
		[CAUSE_PIPE] = " on a pipe or local socket",
		[CAUSE_TIMER] = " on a timer",
		[CAUSE_CHILD] = " on a child process",
		[CAUSE_BLOCKED] = "",
	};

	switch (part->cause) {
	case CAUSE_CODE:
		return say("running its own code");
	case CAUSE_SYSCALL:
		return on_cpu(timeline, part, "system call");
	case CAUSE_FAULT:
		if (!strcmp(timeline_name(timeline, part->name), "page_fault"))
			return part->count > 1 ? say("handling %s page faults",
						     count_text(part->count).text)
					       : say("handling a page fault");
		return on_cpu(timeline, part, "fault");
	case CAUSE_INTERRUPT:
		return on_cpu(timeline, part, part->softirq ? "softirq" : "interrupt");
	case CAUSE_KERNEL:
		return say("in the kernel%s", in_operation(timeline, part->name).text);
	case CAUSE_CPU:
		return waiting_for_cpu(timeline, part);
	case CAUSE_HANDOFF:
		return say("queued for %s", who(timeline, part->other, part->ts).text);
	case CAUSE_UNKNOWN:
		return say("where the trace does not show it");
	default:
		return say("blocked%s%s%s", objects[part->cause],
			   in_operation(timeline, part->name).text, ended_by(timeline, part).text);
	}
}

static bool is_cut(const struct explanation *e)
{
	return e->subject.mark ? e->subject.mark->cut
			       : timeline_op(e->timeline, e->subject.op)->flags & OP_CUT;
}

static struct phrase title(const struct explanation *e)
{
	const struct subject *subject = &e->subject;
	const char *name = timeline_name(e->timeline, subject->name);

	if (subject->mark && subject->mark->type == MARK_ASYNC)
		return say("%s (request %" PRIu64 ")", name, (uint64_t)subject->mark->value);
	if (subject->name || subject->mark)
		return say("%s", name);
	return say("An unnamed %s", kind_names[timeline_op(e->timeline, subject->op)->kind]);
}

static struct phrase comparison(const struct explanation *e)
{
	const struct standing *standing = &e->standing;

	if (!subject_exists(&standing->typical))
		return say("It is the only one in the trace.");

	struct phrase rank = standing->rank == 1
				     ? say("the slowest")
				     : say("number %s by latency", count_text(standing->rank).text);
	double times = (double)e->subject.dur / (double)MAX(standing->typical.dur, 1);

	struct phrase factor = times < 10 ? say("%.1f", times)
					  : say("%s", count_text((uint64_t)(times + 0.5)).text);

	return say("It is %s of %s, and %s times the typical %s.", rank.text,
		   count_text(standing->count).text, factor.text,
		   took(e, standing->typical.dur).text);
}

/* The culprit may be only the largest of several parts with its cause. */
static struct phrase cause_line(const struct explanation *e)
{
	static const char *const together[CAUSE_COUNT] = {
		[CAUSE_SYSCALL] = "on a CPU in system calls",
		[CAUSE_FAULT] = "handling faults",
		[CAUSE_INTERRUPT] = "interrupted",
		[CAUSE_KERNEL] = "in the kernel",
		[CAUSE_CPU] = "waiting for a CPU",
		[CAUSE_HANDOFF] = "queued between threads",
	};
	const struct part *culprit = e->culprit;
	int64_t all = 0;

	VEC_EACH(part, e->account.parts)
		all += part->cause == culprit->cause ? part->dur : 0;
	if (culprit->dur >= all - all / 10)
		return say("Cause: it spent %s %s.", took(e, culprit->dur).text,
			   label(e->timeline, culprit).text);
	return say("Cause: it spent %s %s, of which %s %s.", took(e, all).text,
		   together[culprit->cause] ? together[culprit->cause] : "in waits of one kind",
		   took(e, culprit->dur).text, label(e->timeline, culprit).text);
}

static void add_lines(struct wording *wording, const struct explanation *e)
{
	const struct timeline *timeline = e->timeline;
	const struct subject *subject = &e->subject;

	VEC_PUSH(wording->lines,
		 kept(say("%s took %s%s in %s, %s into the trace. %s", title(e).text,
			  is_cut(e) ? "at least " : "", took(e, subject->dur).text,
			  who(timeline, subject->tid, subject->ts).text, took(e, subject->ts).text,
			  comparison(e).text)));
	if (e->culprit)
		VEC_PUSH(wording->lines, kept(cause_line(e)));

	const struct part *wait = e->culprit;

	VEC_EACH(link, e->chain) {
		struct phrase when =
			wait->dur == link->dur
				? say("Meanwhile")
				: say("In the longest such wait, of %s,", took(e, link->dur).text);

		wait = &link->mostly;
		VEC_PUSH(wording->lines,
			 kept(say("%s %s spent %s %s.", when.text,
				  who(timeline, link->tid, link->ts).text, took(e, wait->dur).text,
				  label(timeline, wait).text)));
	}
}

static void add_unknown(struct wording *wording, bool applies, const char *sentence)
{
	if (applies)
		VEC_PUSH(wording->unknowns, xstrdup(sentence));
}

static void add_unknowns(struct wording *wording, const struct explanation *e)
{
	bool unwoken = false, unseen = false, vague = false, unheld = false;

	VEC_EACH(part, e->account.parts) {
		if (part->dur <= e->subject.dur / 100)
			continue;
		unwoken |= cause_is_blocked(part->cause) && !part->wakeup;
		vague |= part->cause == CAUSE_BLOCKED;
		unseen |= part->cause == CAUSE_UNKNOWN;
		unheld |= part->cause == CAUSE_CPU && part->other == TID_UNKNOWN && !part->name;
	}
	add_unknown(wording, e->timeline->meta.clock == CLOCK_ORDER,
		    "How long anything took: this trace has no clock, only the order of events.");
	add_unknown(wording, is_cut(e), "When it ended: the trace stops or has a gap before then.");
	add_unknown(wording, unwoken,
		    "Who ended a wait, and how much of it was a wait for a CPU: no wake-up was "
		    "recorded.");
	add_unknown(wording, vague,
		    "What a wait was for: neither the call nor the waker gives it away.");
	add_unknown(wording, unheld,
		    "Who held the CPU: other tasks were not traced. Record with -a to see them.");
	add_unknown(wording, unseen, "What the thread did while trace was lost or not asked for.");
	add_unknown(wording, e->chain.count && VEC_LAST(e->chain).mostly.cause == CAUSE_UNKNOWN,
		    "What the waker was doing: it was not traced then. Record with -a to see it.");
	add_unknown(
		wording,
		e->evidence == FUNCTIONS_UNKNOWN && e->culprit && e->culprit->cause <= CAUSE_KERNEL,
		"Which functions ran: that takes a trace unit, or 'hwtrace record --sample HZ'.");
}

struct wording wording_of(const struct explanation *e)
{
	struct wording wording = { 0 };

	add_lines(&wording, e);
	VEC_EACH(part, e->account.parts)
		VEC_PUSH(wording.labels, kept(label(e->timeline, part)));
	add_unknowns(&wording, e);
	if (e->subject.op)
		wording.link = xasprintf("op=%" PRIu64 "&panel=explain",
					 op_id(e->timeline, e->subject.op));
	else
		wording.link = xasprintf("region=%d,%" PRId64 "&panel=explain", e->subject.tid,
					 e->subject.ts);
	return wording;
}

void wording_free(struct wording *wording)
{
	VEC_EACH(line, wording->lines)
		free(*line);
	VEC_EACH(line, wording->labels)
		free(*line);
	VEC_EACH(line, wording->unknowns)
		free(*line);
	VEC_FREE(wording->lines);
	VEC_FREE(wording->labels);
	VEC_FREE(wording->unknowns);
	free(wording->link);
}
