#include "analyze/startup.h"

#include <math.h>
#include <string.h>

#include "analyze/verdict.h"
#include "base/clock.h"

/* A start is over once the container has lived for so many seconds without being busy. */
#define SETTLED_AFTER 5
/* A start can end just inside one interval, and the next can be cut short by the run's end. */
#define LAST_MOMENTS 1.5
/* Threads that want a CPU, on average, in a second of work without a pause. */
#define FLAT_OUT 0.9
/* A container that is busy for longer is not just starting. */
#define MAX_SECONDS 300
/* The kubelet's longest back-off is 5 minutes. */
#define FAILURE_MEMORY (360 * SECOND)
#define MAX_ABSENT 1024

struct absent_container {
    struct startup startup;
    uint64_t last_seen; /* on `uptime` */
};

static bool is_over(const struct startup *startup)
{
    return startup->calm >= SETTLED_AFTER;
}

bool is_starting(const struct startup *startup)
{
    return startup->until > 0 && !is_over(startup);
}

static bool has_same_id(const struct workload *one, const struct workload *other)
{
    return !one->container_id || !other->container_id ||
           strcmp(one->container_id, other->container_id) == 0;
}

static bool is_throttled(const struct workload_delta *delta)
{
    const struct limit *limit = &delta->after->limit;

    return limit->owner == LIMIT_OWN && !limit->is_inner &&
           verdict_counts(&default_verdict_rule, delta->usage.throttled, delta->usage.runnable);
}

/* What looked like a start was the container's real load. */
static struct startup no_start(struct startup startup)
{
    return (struct startup){.peak = startup.peak, .flat_out = startup.flat_out};
}

/* A load that comes back is no start, but only the first of its kind that the agent saw. */
static struct startup add_later_interval(struct startup startup, const struct workload_delta *delta)
{
    const struct usage *usage = &delta->usage;

    if (startup.seconds == 0 ||
        !(startup.limit > 0 ? is_throttled(delta) : usage->runnable >= FLAT_OUT))
        return startup;
    startup.later += usage->running * usage->seconds;
    return 2 * startup.later < startup.work ? startup : no_start(startup);
}

/*
 * A throttled start can have pauses. Any other ends with its first pause, and a start that is too
 * brief for a busy second still has its first two intervals. After a busy start, the replay of
 * lower limits has a backlog for some seconds, so those do not show the steady demand either.
 */
static struct startup add_interval(struct startup startup, const struct workload_delta *delta,
                                   double now)
{
    const struct usage *usage = &delta->usage;
    double most = delta->after->cpus > 0 ? delta->after->cpus : INFINITY;
    bool is_first = startup.until == now;

    if (is_over(&startup))
        return add_later_interval(startup, delta);
    startup.peak = fmax(startup.peak, usage->running);
    if (!is_throttled(delta) &&
        (startup.limit > 0 || startup.calm > 0 || usage->runnable < FLAT_OUT)) {
        bool is_second = startup.calm == 0;

        startup.calm += is_first ? 0 : usage->seconds;
        if (is_second || (startup.seconds > 0 && !is_over(&startup)))
            startup.until = now;
        return startup;
    }
    if (startup.seconds > MAX_SECONDS ||
        (is_throttled(delta) && startup.limit == 0 && startup.seconds >= SETTLED_AFTER))
        return no_start(startup);
    startup.limit = is_throttled(delta) ? delta->after->limit.cores : 0;
    startup.until = now;
    startup.calm = 0;
    startup.seconds += usage->seconds;
    startup.work += usage->running * usage->seconds;
    startup.wanted += fmin(usage->runnable - usage->others, most) * usage->seconds;
    return startup;
}

/*
 * A run that had time to spare before it ended was not cut short by its limit. A unit that runs
 * again may be a timer's, which is meant to end.
 */
static bool was_cut_short(const struct startup *startup, const struct workload *workload)
{
    return startup->limit > 0 && startup->calm < LAST_MOMENTS &&
           (workload->kind == KIND_POD || workload->kind == KIND_CONTAINER);
}

/* A server lets up when it is ready and waits for requests, or else when its load ebbs. */
static double still_flat_out(double peak, const struct usage *usage)
{
    return peak > 0 && usage->runnable >= fmax(FLAT_OUT, peak / 2) ? fmax(peak, usage->running) : 0;
}

static struct startup next_startup(struct startup startup, const struct workload_delta *delta,
                                   double now)
{
    const struct workload *old = delta->before;
    const struct workload *workload = delta->after;
    bool was_alive = old && old->alive;
    bool goes_on = was_alive && workload->alive && has_same_id(old, workload);

    if (was_alive && !goes_on)
        startup.failures = was_cut_short(&startup, workload) ? startup.failures + 1 : 0;
    if (!workload->alive)
        return startup;
    if (workload->is_older_than_agent)
        return (struct startup){0};
    startup.flat_out = still_flat_out(startup.flat_out, &delta->usage);
    if (!goes_on || old->times.running == 0) {
        startup = (struct startup){
            .until = now,
            .flat_out = FLAT_OUT,
            .failures = workload->limit.cores == startup.limit ? startup.failures : 0};
    } else if (is_starting(&startup) && !limits_equal(&old->limit, &workload->limit)) {
        /* Whoever changes the limit takes the container's load so far for its real one. */
        startup.calm = SETTLED_AFTER;
        return startup.seconds > 0 ? no_start(startup) : startup;
    }
    return startup.until > 0 ? add_interval(startup, delta, now) : startup;
}

static void update_workload(struct table *absent, struct sample_delta *interval,
                            struct workload_delta *delta)
{
    struct workload_analysis *analysis = workload_analysis_edit(interval->after, delta->after);
    AUTO_BUFFER struct buffer key = {0};
    struct absent_container *known;
    struct startup startup = {0};

    if (delta->before) {
        startup = workload_analysis(interval->before, delta->before)->startup;
    } else {
        name_key(&delta->after->name, &key);
        known = table_find(absent, key.data, key.length);
        startup = known ? known->startup : startup;
    }
    analysis->startup = next_startup(startup, delta, to_seconds(interval->after->uptime));
    delta->usage.is_failing_to_start = is_failing_to_start(analysis, delta->after);
    if (delta->before && !delta->after->alive && analysis->startup.failures > 0 &&
        absent->count < MAX_ABSENT) {
        name_key(&delta->after->name, &key);
        known = table_ensure(absent, key.data, key.length, sizeof(*known));
        *known = (struct absent_container){analysis->startup, interval->after->uptime};
    }
}

void startups_update(struct table *absent, struct sample_delta *interval)
{
    for (size_t i = 0; i < interval->after->workload_count; i++)
        update_workload(absent, interval, &interval->workloads[i]);
    TABLE_FOR_EACH(struct absent_container, known, absent)
        if (interval->after->uptime > known->last_seen + FAILURE_MEMORY)
            table_remove(absent, known);
}

/* One run that ends may be a job that is done. A second run shows that it was meant to stay. */
bool is_failing_to_start(const struct workload_analysis *analysis, const struct workload *workload)
{
    const struct startup *startup = &analysis->startup;

    return !is_over(startup) && startup->limit > 0 && startup->failures + workload->alive >= 2;
}

static double busy_threads(const struct startup *startup)
{
    return startup->seconds > 0 ? startup->wanted / startup->seconds : 1;
}

/* A start works flat out, so it needs a core for each busy thread. */
static double cores_for(const struct startup *startup)
{
    return fmax(round(busy_threads(startup)), floor(startup->limit) + 1);
}

double startup_limit(const struct workload_analysis *analysis)
{
    const struct startup *startup = &analysis->startup;

    if (is_starting(startup) || !(startup->peak > 0))
        return NAN;
    return startup->seconds > 0 ? cores_for(startup) : ceil(startup->peak * 1000) / 1000;
}

double startup_seconds(const struct workload_analysis *analysis)
{
    return analysis->startup.seconds > 0 && startup_limit(analysis) > analysis->needed.cores
               ? analysis->startup.seconds
               : NAN;
}

struct startup_advice startup_advice_of(const struct snapshot *snapshot,
                                        const struct workload *workload)
{
    const struct startup *startup = &workload_analysis(snapshot, workload)->startup;
    bool is_failing = is_failing_to_start(workload_analysis(snapshot, workload), workload);
    double threads = busy_threads(startup);
    double cores = cores_for(startup);
    double asleep = startup->seconds * fmax(1 - threads, 0);

    if (!is_failing && !(is_over(startup) && startup->limit > 0))
        return (struct startup_advice){0};
    return (struct startup_advice){
        .kind = is_failing ? STARTUP_FAILING : STARTUP_ONLY,
        .container = workload->name.container,
        .seconds = startup->seconds,
        .limit_cores = cores,
        .seconds_with_limit = asleep + startup->work / fmin(fmax(threads, 1), cores),
        .failures = (unsigned)fmin(startup->failures, UINT16_MAX),
    };
}
