/*
 * What a reading has found for one cgroup, on all CPUs, and has yet to report as charges.
 *
 * A reading includes intervals that are still open, and the next one replaces those with newer
 * figures. If a newer figure is smaller, too much was reported. That overcount stays here as a
 * negative amount, and is deducted from later time of the same kind, so no charge is negative.
 */
#pragma once

#include "base/table.h"
#include "bpf/shared.h"
#include "collect/kernel/kernel.h"

struct wait_histogram {
    uint64_t ns;
    uint32_t counts[HISTOGRAM_BUCKETS];
};

struct culprit_sample {
    struct cgroup_stats *culprit;
    double ns;
};

/* The members up to `throttled_waits.ns` are used for each CPU that the cgroup ran on. */
struct cgroup_stats {
    uint32_t group;
    bool is_neighbor;
    bool lacks_bins;

    /* Samples of who caused its contention. They are scaled to the exact sum. */
    struct culprit_sample *samples;
    uint32_t sample_count;
    uint32_t sample_capacity;

    /* Its CPU time from the reading's first bin on: see bins.h. */
    uint32_t *bins;
    size_t bin_count;

    struct sums unreported; /* signed, as are the other unreported amounts */
    __u64 sleeps;
    struct wait_histogram contention_waits;
    struct wait_histogram throttled_waits;

    __u64 reserved_unreported;
    __u64 real_time_unreported;
    /* The part that the next reading takes back. */
    struct sums open;
    __u64 reserved_open;
    uint64_t counters[COUNTER_COUNT]; /* those that need no more than adding up */

    uint64_t id;
    uint64_t last_culprit;
    double sampled; /* as a culprit, in the samples of the victim that is being reported */
    uint32_t *emitted_bins;
    unsigned users;   /* copies that point to it */
    unsigned idle;    /* readings for which nothing has used it */
    unsigned leaving; /* waiters that corrections take off the CPU that is being read */
};

/* Zeroed, it is empty. */
struct stats_table {
    struct table cgroups;     /* by cgroup id */
    struct table memberships; /* the same */
    unsigned short random[3];
};

/* Where charges go. */
struct charge_sink {
    charge_handler *handle;
    void *context;
};

static inline void emit(const struct charge_sink *sink, struct charge charge)
{
    if (charge.ns || charge.count)
        sink->handle(sink->context, &charge);
}

/* Returns a signed amount and zeroes it, if it is positive. Otherwise returns 0. */
uint64_t take_positive(__u64 *unreported);
void sums_merge(struct sums *sums, const struct sums *more, int sign);

struct cgroup_stats *stats_of(struct stats_table *table, uint64_t cgroup_id);
void stats_table_set_group(struct stats_table *table, uint64_t cgroup_id, uint32_t group,
                           bool is_neighbor);
void stats_table_forget_group(struct stats_table *table, uint64_t cgroup_id);

void stats_add(struct cgroup_stats *stats, const struct sums *sums, bool is_open, bool is_reserved);
/* Ends a reading: reports every amount that is positive. */
void stats_emit_all(struct stats_table *table, const struct charge_sink *sink);
void stats_table_free(struct stats_table *table);
