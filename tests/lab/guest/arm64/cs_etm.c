// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A perf PMU named cs_etm, for the plugin's trace units. To its user it behaves like the kernel's
 * own with one of these sinks, chosen in /sys/module/cs_etm/parameters/sink between recordings:
 *
 * etr:  ETMv4 units share one circular buffer. It has no interrupt, and is copied out only when
 *       the last unit stops, to that unit's event.
 * trbe: each ETE unit has its own, which stops at the watermark until its interrupt is served.
 * none: no sink can be reached.
 *
 * Other parameters make it as awkward as a board can be. 0 turns each off.
 *
 * etr_size:    the ETR's own buffer has this size, whatever the event's has.
 * largest_aux: there is no memory for a larger AUX buffer.
 * busy:        somebody holds the sink through sysfs.
 */
#include <linux/coresight-pmu.h>
#include <linux/hrtimer.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/slab.h>
#include <linux/version.h>
#include <linux/vmalloc.h>

#include "lab_trap.h"

/* Later kernels choose trace IDs as they go, and report them in a record. */
#define DYNAMIC_IDS (LINUX_VERSION_CODE >= KERNEL_VERSION(6, 4, 0))
#define ETR_LEAST_SIZE SZ_1M
#define TRBE_POLL_NS (500 * NSEC_PER_USEC)

static char *sink = "etr";
static unsigned long etr_size, largest_aux;
static bool busy;

module_param(etr_size, ulong, 0644);
module_param(largest_aux, ulong, 0644);
module_param(busy, bool, 0644);

struct aux_buffer {
	void *bytes;
	size_t size;
	bool overwrite, trbe;
	pid_t owner;
	cpumask_t id_reported;
};

struct unit {
	struct perf_output_handle handle;
	struct perf_event *event;
	struct aux_buffer *buffer;
	struct hrtimer poll;
};

static DEFINE_PER_CPU(struct unit, units);
static DEFINE_RAW_SPINLOCK(etr_lock);
static unsigned int etr_users;
static pid_t etr_owner;
static struct pmu pmu;

static bool has_trbe(void)
{
	return sysfs_streq(sink, "trbe");
}

static u64 trace_id(void)
{
	return DYNAMIC_IDS ? 1 + smp_processor_id() : 0x10 + 2 * smp_processor_id();
}

static void report_trace_id(struct unit *unit)
{
#if DYNAMIC_IDS
	if (!cpumask_test_and_set_cpu(smp_processor_id(), &unit->buffer->id_reported))
		perf_report_aux_output_id(unit->event, BIT_ULL(56) | trace_id());
#endif
}

static void start_unit(struct unit *unit, u64 sink_size)
{
	struct perf_event *event = unit->event;
	struct lab_etm_setup setup = {
		.flags = (unit->buffer->trbe ? LAB_TRBE : 0) |
			 (event->attr.config & BIT(ETM_OPT_TS) ? LAB_TIMESTAMPS : 0) |
			 (event->attr.config & BIT(ETM_OPT_CTXTID) ? LAB_CONTEXT_ID : 0) |
			 (event->attr.exclude_user ? LAB_NO_USER : 0) |
			 (event->attr.exclude_kernel ? LAB_NO_KERNEL : 0),
		.trace_id = trace_id(),
		.context_id = read_sysreg(contextidr_el1),
		.sink_size = sink_size,
	};
	struct perf_addr_filter *filter;

	list_for_each_entry(filter, &perf_event_addr_filters(event)->list, entry)
	{
		struct perf_addr_filter_range *range =
			&event->addr_filter_ranges[setup.range_count];

		setup.ranges[setup.range_count].start = range->start;
		setup.ranges[setup.range_count++].end = range->start + range->size;
	}
	lab_call(LAB_ETM_START, (u64)&setup, 0);
}

/* Returns the size, and sets `wrapped`. */
static u64 drain(struct unit *unit, bool *wrapped)
{
	struct aux_buffer *buffer = unit->buffer;
	struct lab_drain to = { (u64)buffer->bytes, buffer->size, unit->handle.head,
				buffer->overwrite ? buffer->size : unit->handle.size };
	u64 result = lab_call(LAB_SINK_DRAIN, (u64)&to, 0), size = result & ~LAB_WRAPPED;

	*wrapped = result & LAB_WRAPPED;
	if (buffer->overwrite)
		unit->handle.head += size;
	return size;
}

static bool start_etr(struct unit *unit)
{
	bool available;

	raw_spin_lock(&etr_lock);
	available = !busy && (!etr_users || etr_owner == unit->buffer->owner);
	if (available) {
		etr_users++;
		etr_owner = unit->buffer->owner;
		start_unit(unit, etr_size ?: max_t(u64, unit->buffer->size, ETR_LEAST_SIZE));
	}
	raw_spin_unlock(&etr_lock);
	return available;
}

static void stop_etr(struct unit *unit)
{
	bool wrapped = false;
	u64 size = 0;

	raw_spin_lock(&etr_lock);
	lab_call(LAB_ETM_STOP, 0, 0);
	if (!--etr_users)
		size = drain(unit, &wrapped);
	raw_spin_unlock(&etr_lock);
	if (wrapped && !unit->buffer->overwrite)
		perf_aux_output_flag(&unit->handle, PERF_AUX_FLAG_TRUNCATED);
	perf_aux_output_end(&unit->handle, size);
}

static bool start_trbe(struct unit *unit)
{
	struct perf_output_handle *handle = &unit->handle;
	u64 room = unit->buffer->overwrite ? unit->buffer->size / 2 : handle->size;

	perf_aux_output_flag(handle, PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW);
	if (room < PAGE_SIZE)
		return false;
	if (!unit->buffer->overwrite && handle->wakeup > handle->head)
		room = min_t(u64, room, PAGE_ALIGN(handle->wakeup - handle->head));
	start_unit(unit, room);
	return true;
}

static void stop_trbe(struct unit *unit)
{
	bool wrapped;
	u64 size;

	lab_call(LAB_ETM_STOP, 0, 0);
	size = drain(unit, &wrapped);
	if (wrapped)
		perf_aux_output_flag(&unit->handle, PERF_AUX_FLAG_COLLISION);
	perf_aux_output_end(&unit->handle, size);
}

/* As in the kernel's driver, a wrong option or a busy sink gives an empty, truncated record. */
static bool begin_chunk(struct unit *unit)
{
	u64 unsupported = unit->event->attr.config & ~(BIT(ETM_OPT_TS) | BIT(ETM_OPT_CTXTID));

	unit->buffer = perf_aux_output_begin(&unit->handle, unit->event);
	if (!unit->buffer)
		return false;
	if (!unsupported && (unit->buffer->trbe ? start_trbe(unit) : start_etr(unit))) {
		report_trace_id(unit);
		return true;
	}
	perf_aux_output_flag(&unit->handle, PERF_AUX_FLAG_TRUNCATED);
	perf_aux_output_end(&unit->handle, 0);
	return false;
}

/* Stands in for TRBE's interrupt. */
static enum hrtimer_restart poll_trbe(struct hrtimer *timer)
{
	struct unit *unit = container_of(timer, struct unit, poll);

	if (lab_call(LAB_SINK_IS_FULL, 0, 0)) {
		stop_trbe(unit);
		if (!begin_chunk(unit)) {
			unit->event->hw.state = PERF_HES_STOPPED;
			return HRTIMER_NORESTART;
		}
	}
	hrtimer_forward_now(timer, TRBE_POLL_NS);
	return HRTIMER_RESTART;
}

static void event_start(struct perf_event *event, int flags)
{
	struct unit *unit = this_cpu_ptr(&units);

	unit->event = event;
	event->hw.state = begin_chunk(unit) ? 0 : PERF_HES_STOPPED;
	if (!event->hw.state && unit->buffer->trbe)
		hrtimer_start(&unit->poll, TRBE_POLL_NS, HRTIMER_MODE_REL_PINNED_HARD);
}

static void event_stop(struct perf_event *event, int flags)
{
	struct unit *unit = this_cpu_ptr(&units);

	if (event->hw.state & PERF_HES_STOPPED)
		return;
	event->hw.state = PERF_HES_STOPPED;
	if (unit->buffer->trbe) {
		hrtimer_try_to_cancel(&unit->poll);
		stop_trbe(unit);
	} else {
		stop_etr(unit);
	}
}

static int event_add(struct perf_event *event, int flags)
{
	event->hw.state = PERF_HES_STOPPED;
	if (!(flags & PERF_EF_START))
		return 0;
	event_start(event, 0);
	return event->hw.state ? -EINVAL : 0;
}

static void event_ignore(struct perf_event *event)
{
}

static int event_init(struct perf_event *event)
{
	return event->attr.type == pmu.type ? 0 : -ENOENT;
}

static void *setup_aux(struct perf_event *event, void **addresses, int count, bool overwrite)
{
	struct aux_buffer *buffer = kzalloc(sizeof(*buffer), GFP_KERNEL);
	struct page **pages = kvcalloc(count, sizeof(*pages), GFP_KERNEL);
	bool fits = !largest_aux || (size_t)count << PAGE_SHIFT <= largest_aux;

	if (buffer && pages && fits && !sysfs_streq(sink, "none")) {
		for (int i = 0; i < count; i++)
			pages[i] = virt_to_page(addresses[i]);
		buffer->bytes = vmap(pages, count, VM_MAP, PAGE_KERNEL);
	}
	kvfree(pages);
	if (!buffer || !buffer->bytes) {
		kfree(buffer);
		return NULL;
	}
	buffer->size = (size_t)count << PAGE_SHIFT;
	buffer->overwrite = overwrite;
	buffer->trbe = has_trbe();
	buffer->owner = task_pid_nr(event->owner);
	return buffer;
}

static void free_aux(void *aux)
{
	struct aux_buffer *buffer = aux;

	vunmap(buffer->bytes);
	kfree(buffer);
}

static int validate_filters(struct list_head *filters)
{
	struct perf_addr_filter *filter;
	int count = 0;

	list_for_each_entry(filter, filters, entry)
	{
		if (++count > LAB_ETM_RANGES || filter->action != PERF_ADDR_FILTER_ACTION_FILTER)
			return -EOPNOTSUPP;
	}
	return 0;
}

/* A file in sysfs, with its text for each kind of unit. */
struct fact {
	struct kobj_attribute attr;
	const char *etm4, *ete;
};

static ssize_t show_fact(struct kobject *folder, struct kobj_attribute *attr, char *page)
{
	struct fact *fact = container_of(attr, struct fact, attr);

	return sysfs_emit(page, "%s\n", has_trbe() ? fact->ete : fact->etm4);
}

#define FACTS(name, etm4, ete)                                                                     \
	(&(struct fact){ __ATTR(name, 0444, show_fact, NULL), etm4, ete }.attr.attr)
#define FACT(name, text) FACTS(name, text, text)
#define GROUP(folder, ...)                                                                         \
	(&(const struct attribute_group){ .name = folder,                                          \
					  .attrs = (struct attribute *[]){ __VA_ARGS__, NULL } })

static const struct attribute_group *pmu_groups[] = {
	GROUP("format", FACT(branch_broadcast, "config:8"), FACT(cycacc, "config:12"),
	      FACT(contextid, "config:14"), FACT(contextid1, "config:14"),
	      FACT(contextid2, "config:15"), FACT(timestamp, "config:28"),
	      FACT(retstack, "config:29"), FACT(preset, "config:0-3"), FACT(sinkid, "config2:0-31"),
	      FACT(configid, "config2:32-63")),
	NULL
};

static const struct attribute_group *cpu_groups[] = {
	GROUP(NULL, FACT(nr_addr_cmp, "0x4"), FACT(nr_cntr, "0x1"), FACT(nr_resource, "0x8"),
	      FACT(ts_source, "1")),
	/* No cycle counts, return stack or branch broadcast. On ETE, WFI and WFE give atoms. */
	GROUP("trcidr", FACT(trcidr0, "0x28000c01"), FACTS(trcidr1, "0x4100f403", "0x4100fff0"),
	      FACTS(trcidr2, "0x488", "0xc0001088"), FACT(trcidr4, "0x11170004"),
	      FACT(trcidr8, "0x0")),
	GROUP("mgmt", FACT(trcauthstatus, "0xcc"), FACTS(trcdevarch, "0x47704a13", "0x47705a13")),
	NULL
};

static const struct attribute_group *etr_sinks = GROUP("sinks", FACT(tmc_etr0, "0x1e7a0001"));
static const struct attribute_group *trbe_sinks =
	GROUP("sinks", FACT(trbe0, "0x7b0e0001"), FACT(trbe1, "0x7b0e0002"));
static const struct attribute_group *shown_sinks;

static int show_sinks(void)
{
	if (shown_sinks)
		sysfs_remove_group(&pmu.dev->kobj, shown_sinks);
	shown_sinks = sysfs_streq(sink, "none") ? NULL : has_trbe() ? trbe_sinks : etr_sinks;
	return shown_sinks ? sysfs_create_group(&pmu.dev->kobj, shown_sinks) : 0;
}

static int set_sink(const char *text, const struct kernel_param *param)
{
	return param_set_charp(text, param) ?: show_sinks();
}

static const struct kernel_param_ops sink_ops = { .set = set_sink, .get = param_get_charp };
module_param_cb(sink, &sink_ops, &sink, 0644);

static struct pmu pmu = {
	.module = THIS_MODULE,
	.capabilities = PERF_PMU_CAP_EXCLUSIVE | PERF_PMU_CAP_ITRACE,
	.task_ctx_nr = perf_sw_context,
	.nr_addr_filters = 2 * LAB_ETM_RANGES, /* The kernel's driver overstates it too. */
	.event_init = event_init,
	.setup_aux = setup_aux,
	.free_aux = free_aux,
	.addr_filters_validate = validate_filters,
	.addr_filters_sync = event_ignore,
	.add = event_add,
	.del = event_stop,
	.start = event_start,
	.stop = event_stop,
	.read = event_ignore,
};

/* There is no way back: a guest lives for one job. */
static int __init cs_etm_init(void)
{
	int cpu, err = perf_pmu_register(&pmu, CORESIGHT_ETM_PMU_NAME, -1);

	if (err)
		return err;
	for_each_possible_cpu(cpu)
	{
		struct hrtimer *poll = &per_cpu(units, cpu).poll;
		struct kobject *folder;
		char name[16];

		hrtimer_init(poll, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
		poll->function = poll_trbe;
		snprintf(name, sizeof(name), "cpu%d", cpu);
		folder = kobject_create_and_add(name, &pmu.dev->kobj);
		if (!folder || sysfs_create_groups(folder, cpu_groups))
			panic("cs_etm: cannot describe %s", name);
	}
	if (sysfs_create_groups(&pmu.dev->kobj, pmu_groups) || show_sinks())
		panic("cs_etm: cannot describe the PMU");
	return 0;
}
module_init(cs_etm_init);
MODULE_DESCRIPTION("Stand-in cs_etm PMU for hwtrace's emulated lab");
MODULE_LICENSE("Dual MIT/GPL");
