/*
 * viewer_trace SPANS CPUS THREADS: writes the timeline JSON of a busy server. Its times, sizes and
 * addresses are random, so that it packs no better than a real one.
 */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/vec.h"

enum { FIRST_TID = 1000, THREADS_PER_PROCESS = 8 };

struct sleep {
	int64_t ts, woken;
	int cpu, tid;
};

struct worker {
	int tid;
	uint64_t open_read; /* The op in which it sleeps, or 0. */
	size_t sleep;
};

struct machine {
	int cpu;
	int64_t now;
	uint64_t spans, ops;
	VEC(struct sleep) sleeps;
};

/* Log-uniform, as latencies roughly are. */
static int64_t between(double least, double most)
{
	return (int64_t)(least * exp(drand48() * log(most / least)));
}

/* Leaves the object open. */
static void put_span(struct machine *m, int tid, const char *kind, const char *name, int64_t dur)
{
	printf("%s{\"cpu\":%d,\"ts\":%" PRId64 ",\"dur\":%" PRId64
	       ",\"tid\":%d,\"kind\":\"%s\",\"name\":\"%s\"",
	       m->spans++ ? "},\n" : "", m->cpu, m->now, dur, tid, kind, name);
	m->now += dur;
}

static void put_op(struct machine *m, int tid, const char *kind, const char *name, int64_t dur)
{
	put_span(m, tid, kind, name, lrand48() % 20000 ? dur : dur * 300);
	printf(",\"op\":%" PRIu64, ++m->ops);
}

static void put_syscall(struct machine *m, int tid, const char *name)
{
	int64_t size = between(1, 4096);

	put_op(m, tid, "syscall", name, between(150, 4000));
	printf(",\"args\":[\"%ld\",\"%ld\",\"%" PRId64 "\"],\"result\":\"%" PRId64 "\"",
	       3 + lrand48() % 60, 0x7f3a00000000 + tid * 0x100000L + lrand48() % 256 * 64, size,
	       size);
}

static void run_until_sleep(struct machine *m, struct worker *worker)
{
	static const char *const calls[] = {
		"read", "write", "futex", "sendto", "recvfrom", "mmap"
	};

	if (worker->open_read) {
		put_span(m, worker->tid, "syscall", "read", between(500, 2000));
		printf(",\"op\":%" PRIu64, worker->open_read);
	}
	for (int64_t left = between(4, 200); left--;) {
		long choice = lrand48() % 100;

		put_span(m, worker->tid, "user", "worker", between(200, 20000));
		if (choice < 3)
			put_op(m, worker->tid, "irq", "local_timer", between(1500, 6000));
		else if (choice < 15)
			put_op(m, worker->tid, "fault", "page_fault", between(600, 3000));
		else
			put_syscall(m, worker->tid, calls[lrand48() % COUNT_OF(calls)]);
	}
	put_span(m, worker->tid, "user", "worker", between(200, 2000));
	put_syscall(m, worker->tid, "read");
	worker->open_read = m->ops;
	worker->sleep = m->sleeps.count;
	VEC_PUSH(m->sleeps, (struct sleep){ .ts = m->now, .cpu = m->cpu, .tid = worker->tid });
}

static void run_cpu(struct machine *m, uint64_t until_spans, int first_tid, int threads)
{
	struct worker *workers = xcalloc((size_t)threads, sizeof *workers);

	m->now = 0;
	for (int turn = 0; m->spans < until_spans; turn = (turn + 1) % threads) {
		workers[turn].tid = first_tid + turn;
		put_span(m, 0, "idle", "", between(1000, 2000000));
		put_op(m, 0, "softirq", "net_rx", between(2000, 9000));
		if (workers[turn].open_read)
			m->sleeps.items[workers[turn].sleep].woken = m->now - 900;
		run_until_sleep(m, &workers[turn]);
	}
	free(workers);
}

static void put_sleeps(const struct machine *m)
{
	const char *comma = "";

	printf("}],\n\"switches\":[");
	VEC_EACH(sleep, m->sleeps)
		printf("%s{\"ts\":%" PRId64 ",\"cpu\":%d,\"tid\":%d,\"reason\":\"blocked\"}",
		       sleep == m->sleeps.items ? "" : ",\n", sleep->ts, sleep->cpu, sleep->tid);
	printf("],\n\"wakeups\":[");
	VEC_EACH(sleep, m->sleeps) {
		if (!sleep->woken)
			continue;
		printf("%s{\"ts\":%" PRId64
		       ",\"cpu\":%d,\"tid\":0,\"target\":%d,\"interrupt\":true}",
		       comma, sleep->woken, sleep->cpu, sleep->tid);
		comma = ",\n";
	}
	puts("]}");
}

int main(int argc, char **argv)
{
	if (argc != 4) {
		fputs("usage: viewer_trace SPANS CPUS THREADS\n", stderr);
		return 2;
	}

	uint64_t spans = strtoull(argv[1], NULL, 10);
	int cpus = MAX((int)strtol(argv[2], NULL, 10), 1);
	int each = MAX((int)strtol(argv[3], NULL, 10) / cpus, 1);
	struct machine m = { 0 };

	srand48(1);
	printf("{\"format\":\"hwtrace\",\"version\":1,\"meta\":{\"source\":\"import\",\"arch\":"
	       "\"x86_64\",\"clock\":\"ns\",\"start\":\"0\",\"resolution\":1},\n\"threads\":[");
	for (int i = 0; i < cpus * each; i++)
		printf("%s{\"tid\":%d,\"pid\":%d,\"name\":\"worker\"}", i ? ",\n" : "",
		       FIRST_TID + i, FIRST_TID + i - i % THREADS_PER_PROCESS);
	printf("],\n\"spans\":[");
	for (; m.cpu < cpus; m.cpu++)
		run_cpu(&m, spans * (uint64_t)(m.cpu + 1) / (uint64_t)cpus,
			FIRST_TID + m.cpu * each, each);
	put_sleeps(&m);
	VEC_FREE(m.sleeps);
	return 0;
}
