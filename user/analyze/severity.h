/* Whether anyone would notice a workload's waiting. docs/findings.md has the rules. */
#pragma once

#include "model/usage.h"

/* Of the work. It is more than a p99's 1%, since a late burst also does work that was in time. */
#define LATE_SHARE 0.02
/* CPU-bound work has this many runnable threads on average, and this long between sleeps. */
#define CPU_BOUND_FROM 0.9
#define CPU_BOUND_BURST 0.04
/* Starved work waits behind others this many times as long as one of its threads has the CPU. */
#define STARVED_RATIO 4

enum severity {
    SEVERITY_UNKNOWN, /* the node cannot split waiting, or its agent is an older one */
    SEVERITY_NONE,
    SEVERITY_LOW,
    SEVERITY_HIGH,
    SEVERITY_COUNT,
};

extern const char *const severity_names[SEVERITY_COUNT];

/* What makes it high. */
enum harm {
    HARM_NONE,
    HARM_FAILING_START,
    HARM_DELAYED_WORK, /* of threads that normally sleep between requests */
    HARM_LATE_BURSTS,  /* of other threads */
    HARM_STARVED,
};

/* Work that `is_idle` has asked to wait behind others, so only its quota can harm it. */
enum harm harm_of(const struct usage *usage, bool is_idle);
enum cause cause_of(const struct usage *usage);
/* `long_wait` is the p99 of its waits for a busy CPU, in seconds, or NAN. */
enum severity severity_of(const struct usage *usage, bool is_idle, double long_wait);
/* Whether it hardly sleeps, be that a backlog or a batch job. */
bool is_cpu_bound(const struct usage *usage);
