#include "analyze/whatif/sizing.h"

#include <math.h>

#include "analyze/verdict.h"
#include "base/memory.h"

#define ROUNDING 1e-9
/* The share of requests that a p99 leaves out. */
#define TAIL 0.01
#define SATURATED 0.9 /* of the periods */
/* A few seconds of the same load can be throttled this many times as much as its average. */
#define CHANCE_FACTOR 2

void span_free(struct demand_span *span)
{
    demand_curve_free(&span->curve);
    *span = (struct demand_span){0};
}

void measured_demand_free(struct measured_demand *demand)
{
    span_free(&demand->before);
    span_free(&demand->stall);
}

static double step_of(double cores)
{
    return pow(10, fmax(floor(log10(cores * 100)) - 1, 0)) / 100;
}

double round_cores(double cores)
{
    return round(ceil(cores / step_of(cores) - ROUNDING) * step_of(cores) * 100) / 100;
}

bool is_shaped_by_quota(const struct usage *usage)
{
    return usage->throttled > TAIL * usage->running;
}

/* The share of periods that ran out. Where the kernel's count is missing, time stands in for it. */
static double exhausted_share(const struct usage *usage)
{
    if (usage->counted > 0 && usage->exhausted > 0)
        return fmin(usage->exhausted / usage->counted, 1);
    return fmin(usage->runnable, 1) * (usage->throttled > 0);
}

bool is_saturated(const struct usage *usage)
{
    return exhausted_share(usage) >= SATURATED;
}

bool spins_at_quota(const struct usage *usage)
{
    return is_saturated(usage) && 2 * usage->stopped_sleepers < usage->stopped_runners;
}

double stopped_share(const struct usage *usage, const struct limit *limit)
{
    double stop = fmin(usage->throttled / usage->stops / to_seconds(limit->period), 1);

    return fmin(exhausted_share(usage) * stop, usage->throttled);
}

/*
 * Short stops move work only a little, so the curve still shows the demand. Stops of up to twice
 * that length pass if the curve itself finds the limit enough.
 */
bool hides_demand(const struct demand_span *span, const struct limit *limit, double max_wait)
{
    const struct usage *usage = &span->usage;
    double needed = demand_curve_needed(&span->curve, max_wait);
    double short_stop = fmin(max_wait, to_seconds(limit->period) / 4);

    return is_shaped_by_quota(usage) &&
           (isnan(needed) || is_saturated(usage) ||
            usage->throttled > usage->stops * short_stop * (needed <= limit->cores ? 2 : 1));
}

bool is_reproduced(const struct measured_demand *demand)
{
    const struct demand_curve *curve = &demand->before.curve;
    const struct usage *stall = &demand->stall.usage;
    double limit = demand->limit.cores;

    if (!(limit > 0) || !is_shaped_by_quota(stall) || curve->time < MIN_REPLAY ||
        hides_demand(&demand->before, &demand->limit, demand->max_wait))
        return false;
    /* A load that piles up in the replay can fill any few seconds with throttling. */
    return isinf(demand_curve_added_p99(curve, limit)) ||
           stopped_share(stall, &demand->limit) <=
               CHANCE_FACTOR * demand_curve_throttled(curve, limit);
}

/* Work can also run outside a quota that is inside the workload. */
static double work_under_quota(const struct usage *usage, const struct limit *limit)
{
    return fmin(usage->running, limit->cores);
}

double spinning_cores(const struct measured_demand *demand)
{
    const struct usage *usage = &demand->stall.usage;
    double outside = usage->running - work_under_quota(usage, &demand->limit);
    double on_cpu = usage->running + usage->stolen - outside;

    if (!spins_at_quota(usage))
        return 0;
    /* Threads that wait for each other share a CPU, so they count as one. */
    return fmax(floor((usage->runnable - outside) * on_cpu / (on_cpu + usage->self) + 0.25),
                floor(demand->limit.cores) + 1);
}

/*
 * Estimates the demand that a quota hides. A backlog that never drains shows nothing, so the limit
 * is doubled. Otherwise, every period would run out under a limit that equals the mean use, and the
 * measured share did under the present one. As in any queue, that share falls exponentially with
 * the headroom, which gives the limit at which only the tail runs out. Rare long jobs need more
 * than that: each must fit in one period.
 */
static double hidden_demand(const struct measured_demand *demand, const struct demand_span *span)
{
    const struct usage *usage = &span->usage;
    double limit = demand->limit.cores;
    double period = to_seconds(demand->limit.period);
    double exhausted = exhausted_share(usage);
    double mean = work_under_quota(usage, &demand->limit);
    double headroom = (limit - mean) * log(TAIL) / log(exhausted);
    /* A job that arrives during a backlog needs no wakeup. */
    double job = usage->sleeps > 0 ? mean / usage->sleeps * (1 - exhausted) : 0;

    if (!(limit > 0) || !hides_demand(span, &demand->limit, demand->max_wait))
        return NAN;
    if (is_saturated(usage))
        return 2 * fmax(limit, demand->before.usage.running);
    return fmax(mean + headroom * period / (period + demand->max_wait),
                job / fmax(period, demand->max_wait));
}

bool is_held_back(const struct measured_demand *demand)
{
    const struct usage *stall = &demand->stall.usage;

    if (is_shaped_by_quota(stall) && !(demand->limit.cores > 0))
        return true;
    return demand->is_severe && stall->others > fmax(stall->self, stall->throttled) &&
           verdict_counts(&default_verdict_rule, stall->others, stall->runnable);
}

struct demand_curve demand_curve_of(const struct measured_demand *demand)
{
    double before = demand_curve_needed(&demand->before.curve, demand->max_wait);
    double stall = demand_curve_needed(&demand->stall.curve, demand->max_wait);
    struct demand_curve curve = {0};

    if (is_reproduced(demand)) {
        demand_curve_add(&curve, &demand->before.curve);
    } else if (hidden_demand(demand, &demand->before) > 0 ||
               hidden_demand(demand, &demand->stall) > 0) {
        return curve;
    } else if (is_held_back(demand)) {
        if (before >= demand->stall.usage.running)
            demand_curve_add(&curve, &demand->before.curve);
    } else if (demand->is_severe || is_shaped_by_quota(&demand->stall.usage)) {
        /* The minutes before would dilute a demand that has risen. */
        demand_curve_add(&curve, before > stall ? &demand->before.curve : &demand->stall.curve);
    } else {
        demand_curve_add(&curve, &demand->before.curve);
        demand_curve_add(&curve, &demand->stall.curve);
    }
    return curve;
}

/* A figure that is not known is NAN, which fmax() passes over. */
static double lower_bound(const struct measured_demand *demand)
{
    double before = demand_curve_needed(&demand->before.curve, demand->max_wait);
    double stall = demand_curve_needed(&demand->stall.curve, demand->max_wait);
    double hidden =
        fmax(hidden_demand(demand, &demand->before), hidden_demand(demand, &demand->stall));

    if (!isnan(hidden) && spinning_cores(demand) > 0)
        return spinning_cores(demand);
    return fmax(hidden, fmax(before, stall));
}

struct suggestion size_limit(const struct measured_demand *demand)
{
    AUTO(demand_curve_free) struct demand_curve curve = demand_curve_of(demand);
    struct suggestion needed = {BOUND_ESTIMATE, demand_curve_needed(&curve, demand->max_wait)};

    if (isnan(needed.cores))
        needed = (struct suggestion){BOUND_LOWER, lower_bound(demand)};
    if (!(needed.cores > 0))
        return (struct suggestion){0};
    needed.cores = round_cores(needed.cores);
    if (demand->cpus > 0 && !(demand->limit.cores >= demand->cpus))
        needed.cores = fmin(needed.cores, demand->cpus);
    return needed;
}
