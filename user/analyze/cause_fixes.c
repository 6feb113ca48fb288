#include "analyze/cause_fixes.h"

#include <math.h>
#include <string.h>

#include "analyze/other_cause.h"

#define NICEST 19
/* The order of magnitude of the CPU time that evicting a page and reading it back take. */
#define SECONDS_PER_REFAULT 1e-5

static void drop_fixes(struct advice *advice, struct row *row)
{
    size_t kept = 0;

    for (size_t i = 0; i < advice->fix_count; i++)
        if (name_compare(&advice->fixes[i].target, row->name) != 0)
            advice->fixes[kept++] = advice->fixes[i];
    advice->fix_count = kept;
    row->suggestion = (struct suggestion){0};
}

/*
 * A container's weight is spread over the CPUs that it keeps busy. With as much weight as its
 * sibling has on each of them, the starved container wins a CPU whenever it wakes.
 */
static void add_request(struct advice *advice, const struct row *row, const struct row *sibling)
{
    double present = container_request(advice->view->later, row->after);
    double wanted =
        container_request(advice->view->later, sibling->after) / fmax(sibling->rates.running, 1);

    if (sibling->alive && row->qos != QOS_BEST_EFFORT && wanted >= 2 * present && wanted > 0)
        advice_add_resource(advice, (struct fix){CHANGE_REQUEST, *row->name, row, .from = present,
                                                 .to = round_cores(wanted)});
}

static double delayed_share(const struct process_entry *process)
{
    return (double)process->times.delayed / (double)process->times.running;
}

/* The process that ran most can give way if the delayed work is chiefly another's. */
static void add_nice(struct advice *advice, const struct row *row)
{
    struct processes among = {advice->threads, row->name->container};
    const struct process_entry *busiest = NULL;
    const struct process_entry *victim = NULL;

    PROCESSES_FOR_EACH(process, among)
        if (!busiest || process->times.running > busiest->times.running)
            busiest = process;
    PROCESSES_FOR_EACH(process, among)
        if (process != busiest && (!victim || process->times.delayed > victim->times.delayed))
            victim = process;
    if (busiest && victim && delayed_share(victim) > 2 * delayed_share(busiest) &&
        (double)victim->times.delayed > LATE_SHARE * (double)processes_sum(among).running &&
        strcmp(busiest->name, OTHER_NAME) != 0)
        advice_add_fix(advice, (struct fix){CHANGE_NICE, *row->name, row, busiest->name,
                                            .from = NAN, .to = NICEST});
}

/*
 * A script's shell sleeps like a server while each command runs, so it can look like a backlog.
 * But it always has one command ready, which would use a whole core.
 */
static void raise_for_script(struct advice *advice, struct row *row)
{
    struct processes among = {advice->threads, row->name->container};
    const struct fix *planned = advice_find_fix(advice, CHANGE_LIMIT, row->name);
    uint64_t ended = 0;
    struct fix fix;

    if (!advice->threads || !planned || !planned->is_lower_bound || planned->to >= 1)
        return;
    PROCESSES_FOR_EACH(process, among)
        ended += process->ended_times.running;
    if (2 * ended <= processes_sum(among).running)
        return;
    fix = *planned;
    fix.to = row->suggestion.cores = 1;
    advice_add_resource(advice, fix);
}

void advice_fix_own_pod(struct advice *advice)
{
    for (struct row *row = advice->rows; row < advice->rows + advice->row_count; row++) {
        struct usage usage = row_usage(advice->view, row);
        const struct row *busiest = busiest_member(row->group);

        raise_for_script(advice, row);
        if (!row->alive || row->severity != SEVERITY_HIGH || cause_of(&usage) != CAUSE_CONTENTION ||
            usage.self <= usage.others)
            continue;
        if (busiest->rates.running > row->rates.running)
            add_request(advice, row, busiest);
        else if (advice->threads)
            add_nice(advice, row);
    }
}

void advice_drop_futile_fixes(struct advice *advice)
{
    for (struct row *row = advice->rows; row < advice->rows + advice->row_count; row++) {
        struct other_cause cause = other_cause_of(row, advice->threads);
        struct usage usage = row_usage(advice->view, row);
        double paging = row->rates.counters[COUNTER_REFAULTS] * SECONDS_PER_REFAULT;
        /* A database may always read back some pages, and be short of CPU all the same. */
        bool is_thrashing =
            cause.kind == OTHER_CAUSE_MEMORY &&
            (!isnan(cause.share) || verdict_counts(&default_verdict_rule, paging, usage.running));
        bool has_its_cores =
            cause.kind == OTHER_CAUSE_CPU_BOUND && usage.running >= FULL_CORE * usage.runnable;

        if (is_thrashing || has_its_cores)
            drop_fixes(advice, row);
    }
}

/* The latest reading of the row's workload, which knows best how its start went. */
static struct startup_advice latest_startup(const struct view *view, const struct row *row,
                                            const struct snapshot *newest, double *limit)
{
    const struct workload *latest =
        newest && snapshots_follow(view->later, newest) ? same_workload(newest, row->after) : NULL;
    const struct snapshot *sample = latest ? newest : view->later;
    const struct workload *workload = latest ? latest : row->after;
    const struct startup *then = &row->analysis->startup;
    struct startup_advice startup;
    bool is_throttled_since;

    startup = startup_advice_of(sample, workload);
    startup.container = row->name->container;
    *limit = workload_analysis(sample, workload)->startup.limit;
    /* Throttling after the start matters, unless it is so little that it needs no higher limit. */
    is_throttled_since = then->later > 0 && (row->suggestion.bound != BOUND_NONE ||
                                             then->until <= to_seconds(view->earlier->uptime));
    /* The start of a later run, or under an earlier limit, says nothing about this window. */
    if (startup.kind == STARTUP_ONLY &&
        (then->limit != *limit || (row->alive && row->after->limit.cores != *limit) ||
         is_throttled_since))
        startup.kind = STARTUP_NONE;
    return startup;
}

/* A container that waits for its restart has not ended for good, and takes a new limit. */
static void forget_its_end(struct advice *advice, const struct row *row)
{
    size_t kept = 0;

    for (size_t i = 0; i < advice->change_count; i++)
        if (!isnan(advice->changes[i].now) ||
            name_compare(&advice->changes[i].name, row->name) != 0)
            advice->changes[kept++] = advice->changes[i];
    advice->change_count = kept;
}

struct startup_advice advice_fix_startup(struct advice *advice, const struct snapshot *newest)
{
    struct startup_advice worst = {0};

    for (struct row *row = advice->rows; row < advice->rows + advice->row_count; row++) {
        double limit;
        struct startup_advice startup = latest_startup(advice->view, row, newest, &limit);
        struct fix *request = advice_find_fix(advice, CHANGE_REQUEST, row->name);

        if (startup.kind == STARTUP_FAILING) {
            advice_add_resource(advice, (struct fix){CHANGE_LIMIT, *row->name, row, .from = limit,
                                                     .to = startup.limit_cores});
            row->suggestion = (struct suggestion){BOUND_ESTIMATE, advice->fixes[0].to};
            forget_its_end(advice, row);
        } else if (startup.kind == STARTUP_ONLY && (!request || request->is_implied)) {
            drop_fixes(advice, row);
        }
        if (startup.kind > worst.kind)
            worst = startup;
    }
    return worst;
}
