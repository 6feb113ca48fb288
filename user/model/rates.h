/* What counters did between two readings. A figure that cannot be known is NAN. */
#pragma once

#include "model/snapshot.h"

/* What each counter gained per second. For a time, that is seconds per second. */
struct rates {
    union {
        double counters[COUNTER_COUNT];
        struct {
            double running;
            double stolen;
            double throttled;
            double contention[SOURCE_COUNT];
            double wakeup;
            double reserved_running;
            double inflicted;
        };
    };
    double runnable; /* all states together: always known */
};

/* The waits that ended, in seconds. Without any, only `count` is known. */
struct waits {
    uint64_t count;
    double mean;
    double p50;
    double p90;
    double p99;
};

/* Shares from 0 to 1 of the CPUs' time. */
struct pool_rates {
    unsigned cpus;
    double busy;
    double pressure;
};

struct node_rates {
    unsigned cpus; /* 0: not known */
    double busy;
    double pressure; /* that of node_pool() */
    double psi;
    double steal;
    struct pool_rates pools[POOL_COUNT];
    uint32_t findings;
};

/* Whether both come from one agent process, and time has passed from the first to the second. */
bool snapshots_follow(const struct snapshot *earlier, const struct snapshot *later);

/* `before` is NULL for a workload that is new. `later` says what its node can measure. */
struct rates rates_between(const struct workload *before, const struct workload *after,
                           const struct snapshot *later, uint64_t interval);
void rates_add(struct rates *sum, const struct rates *more);
double rates_contention(const struct rates *rates);
/* All states but running. */
double rates_waiting(const struct rates *rates);

/*
 * Percentiles are interpolated within a bucket, as histogram_quantile() does, and so stop at the
 * last bound. None exceeds the longest wait, so in the highest bucket they err low. `before` may be
 * NULL.
 */
struct waits waits_between(const struct histogram *before, const struct histogram *after);

/* The snapshots must follow each other. */
struct node_rates node_rates_between(const struct snapshot *earlier, const struct snapshot *later);
/* What the group's blame with that index has gained. `before` is NULL for a group that is new. */
uint64_t blame_gain(const struct group *before, const struct group *after, size_t index);
