#include "analyze/plan/batch.h"

#include "analyze/whatif/sizing.h"
#include "base/clock.h"

/* Any program sleeps a few times as it starts, and a starved one has no work to make up for it. */
#define SLEEPS_AT_START 16

/* Workers that take bursts of requests sleep as seldom as batch work does, but all at once. */
static bool has_pauses(const struct workload *before, const struct workload *after)
{
    uint64_t time = counter_gain(before ? before->curve.time : 0, after->curve.time);
    uint64_t busy = counter_gain(before ? before->curve.busy : 0, after->curve.busy);

    return after->curve.busy != COUNTER_ABSENT && (double)busy < CPU_BOUND_FROM * (double)time;
}

/* A build's short compilers raise the count of sleeps, but a quota shows who does the work. */
static bool seldom_sleeps(const struct workload *workload, const struct usage *usage)
{
    double sleeps = (double)workload->wakeup_stats.sleeps - SLEEPS_AT_START;

    return to_seconds(workload->times.running) >= CPU_BOUND_BURST * sleeps || spins_at_quota(usage);
}

/* The time in which one of its threads had the CPU, however many others then waited. */
static uint64_t time_served(const struct workload *workload)
{
    return workload->times.running + workload->times.contention[SOURCE_SELF];
}

/* Work that has mostly waited behind others has had no chance to let up. */
static bool never_let_up(const struct workload *workload, const struct startup *startup)
{
    return startup->flat_out > 0 && time_served(workload) > times_behind_others(&workload->times);
}

/*
 * Where the agent has not seen its start, work that never lets up could be a busy service. It is
 * not, if it wants all the CPUs and leaves none idle, and has never got by with less. The workers
 * of a starved server want all the CPUs too, but only because they get so little.
 */
static bool always_fills_pool(const struct workload *workload, const struct usage *usage,
                              const struct pool_rates *pool)
{
    double lifetime = CPU_BOUND_FROM * to_seconds(workload->curve.time);

    return pool->busy >= CPU_BOUND_FROM && usage->runnable >= CPU_BOUND_FROM * pool->cpus &&
           workload->curve.busy != COUNTER_ABSENT && lifetime > 0 && !has_pauses(NULL, workload) &&
           to_seconds(times_runnable(&workload->times)) >= pool->cpus * lifetime &&
           times_behind_others(&workload->times) < STARVED_RATIO * time_served(workload) &&
           to_seconds(workload->times.running) >= usage->running * lifetime;
}

/*
 * The workload's counters reach back to when the agent first saw it. Delayed work is that of
 * threads which the kernel has often seen sleep, so it shows a server's backlog that is older than
 * that. A pipeline has delayed work too, and differs from a victim only in that it holds the CPUs.
 */
bool is_batch(const struct workload_delta *delta, const struct startup *startup,
              const struct pool_rates *pool)
{
    const struct usage *usage = &delta->usage;
    bool has_backlog = 2 * usage->delayed_work > usage->running;
    bool holds_cpus = usage->running + usage->self > usage->others + usage->throttled;

    if (!(usage->runnable >= CPU_BOUND_FROM) || usage->is_failing_to_start ||
        (usage->sleeps > 0 && has_pauses(delta->before, delta->after)))
        return false;
    if (never_let_up(delta->after, startup) || always_fills_pool(delta->after, usage, pool))
        return !has_backlog || holds_cpus;
    return !has_backlog && seldom_sleeps(delta->after, usage);
}
