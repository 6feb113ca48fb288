/*
 * The smallest limit that keeps a workload's waiting within --max-wait. docs/advice.md describes
 * the method.
 */
#pragma once

#include "base/clock.h"
#include "model/usage.h"

#define DEFAULT_MAX_WAIT (25 * MILLISECOND)
/* Demand is taken from at most this long before a stall. */
#define DEMAND_MEMORY (300 * SECOND)
/* Less than this much of a curve has too few periods to stand for a load. */
#define MIN_REPLAY (2 * SECOND)

/* What a workload, or all under one quota, did over a stretch of time. Zeroed, it is empty. */
struct demand_span {
    struct usage usage;
    struct demand_curve curve; /* not known in old history, or where several share the quota */
};

/* What advice is sized from. */
struct measured_demand {
    /* The minutes before `stall`. It is empty if a different quota throttled the workload then. */
    struct demand_span before;
    struct demand_span stall; /* the incident, or else the window, under `limit` throughout */
    bool is_severe;           /* it is an incident */
    struct limit limit;
    unsigned cpus;   /* that it may use, or 0 if that is not known */
    double max_wait; /* seconds */
};

void span_free(struct demand_span *span);
void measured_demand_free(struct measured_demand *demand);

/* Whether a quota held back more of the work than a p99 leaves out. */
bool is_shaped_by_quota(const struct usage *usage);
/* Whether it held the work back for so long that the span's curve understates the demand. */
bool hides_demand(const struct demand_span *span, const struct limit *limit, double max_wait);
/* Whether other workloads, or a quota that the agent cannot see, hid when work arrived. */
bool is_held_back(const struct measured_demand *demand);
/* Whether replaying `before` under the present limit accounts for the throttling in `stall`. */
bool is_reproduced(const struct measured_demand *demand);
/* Whether the quota ran out in nearly every period, so that a backlog never drained. */
bool is_saturated(const struct usage *usage);
/* The same, and most of the threads that the quota stopped are not ones that often sleep. */
bool spins_at_quota(const struct usage *usage);
/* The CPUs that threads which never sleep would fill, or 0 if the threads are not such. */
double spinning_cores(const struct measured_demand *demand);
/* The share of wall time for which the quota stopped the workload. */
double stopped_share(const struct usage *usage, const struct limit *limit);

/* The curve that shows the demand, or an empty one if that is hidden. The caller frees it. */
struct demand_curve demand_curve_of(const struct measured_demand *demand);
/* Without a curve, only a throttled workload gets a figure. */
struct suggestion size_limit(const struct measured_demand *demand);

/* Up to two digits, and whole hundredths: a figure that someone would put in a manifest. */
double round_cores(double cores);
