/*
 * The agent sorts each second of a workload into the time before a stall or into the stall, and
 * sizes the gauges from the two as `explain` does from history.
 */
#include "analyze/gauges.h"

#include <math.h>
#include <string.h>

#include "analyze/plan/requests.h"
#include "analyze/verdict.h"
#include "base/clock.h"
#include "base/memory.h"

/* A stall ends after this long without a stalled second, by when its backlog has drained too. */
#define QUIET (60 * SECOND)
/* A request takes a search of the node's cgroups, so it is renewed only every so many seconds. */
#define REQUEST_RENEWAL 4

void gauge_state_free(struct gauge_state *state)
{
    measured_demand_free(&state->demand);
    span_free(&state->recent);
    *state = (struct gauge_state){0};
}

static void extend_span(struct demand_span *span, const struct workload_delta *delta)
{
    usage_extend(&span->usage, &delta->usage);
    demand_curve_add_gain(&span->curve, &delta->before->curve, &delta->after->curve);
}

static void append_span(struct demand_span *span, const struct demand_span *next)
{
    if (next->usage.seconds > 0)
        usage_extend(&span->usage, &next->usage);
    demand_curve_add(&span->curve, &next->curve);
}

/* Moves `newer` into the place of `older`. */
static void replace_span(struct demand_span *older, struct demand_span *newer)
{
    span_free(older);
    *older = *newer;
    *newer = (struct demand_span){0};
}

static void forget_stall(struct gauge_state *state)
{
    span_free(&state->demand.stall);
    state->demand.is_severe = false;
}

static bool is_throttled(const struct usage *usage)
{
    return is_saturated(usage) ||
           verdict_counts(&default_verdict_rule, usage->throttled, usage->runnable);
}

/* Adds the seconds that have been set aside as a stall to the steady demand. */
static void count_as_steady(struct gauge_state *state)
{
    if (state->recent.usage.seconds >= to_seconds(DEMAND_MEMORY) / 2)
        replace_span(&state->demand.before, &state->recent);
    append_span(&state->demand.before, &state->demand.stall);
    append_span(&state->recent, &state->demand.stall);
    forget_stall(state);
    state->last_stalled = 0;
}

/*
 * Even the needed limit throttles now and then. Sized by themselves, the worst of those seconds
 * would ask for a higher limit again and again, so they are judged with the minutes before them.
 * Only a backlog, or long stops where there were none, stand apart as a stall.
 */
static bool is_usual_throttling(const struct gauge_state *state, const struct usage *second)
{
    const struct measured_demand *demand = &state->demand;
    AUTO(span_free) struct demand_span all = {0};

    if (state->is_draining || limit_is_shared(&demand->limit) || !is_throttled(second) ||
        is_saturated(second) || is_held_back(demand))
        return false;
    append_span(&all, &demand->before);
    append_span(&all, &demand->stall);
    return is_shaped_by_quota(&demand->before.usage) ||
           !hides_demand(&all, &demand->limit, demand->max_wait);
}

static void add_second(struct gauge_state *state, const struct workload_delta *delta, uint64_t now)
{
    struct measured_demand *demand = &state->demand;
    bool is_severe = delta->severity == SEVERITY_HIGH;
    bool is_in_stall;

    if (is_severe || is_throttled(&delta->usage))
        state->last_stalled = now;
    is_in_stall = state->last_stalled && now < state->last_stalled + QUIET;
    /* Averaged with the milder time before it, an outage would get too little. */
    if (!is_in_stall || (is_severe && !demand->is_severe) ||
        demand->stall.usage.seconds >= to_seconds(state->is_draining ? QUIET : DEMAND_MEMORY)) {
        state->is_draining &= is_in_stall && demand->stall.usage.seconds < to_seconds(QUIET);
        forget_stall(state);
    }
    demand->is_severe |= is_severe;
    extend_span(&demand->stall, delta);
    if (!is_in_stall || is_usual_throttling(state, &delta->usage))
        count_as_steady(state);
}

/* Only when a start has ended is it known to have been one. Until then it is sized as demand. */
static void forget_start(struct gauge_state *state, const struct sample_delta *interval,
                         const struct workload_delta *delta)
{
    if (workload_analysis(interval->after, delta->after)->startup.until !=
        to_seconds(interval->before->uptime))
        return;
    forget_stall(state);
    span_free(&state->demand.before);
    span_free(&state->recent);
    state->last_stalled = 0;
}

/* Within one stall the latest figure is the best. A later stall replaces it only with more. */
static void hold(struct held_suggestion *held, struct suggestion suggestion, uint64_t now)
{
    if (now < held->made + QUIET || suggestion.cores >= held->suggestion.cores)
        *held = (struct held_suggestion){suggestion, now};
}

/* Returns whether the second says anything about the workload's present settings. */
static bool follow_settings(struct gauge_state *state, const struct workload_delta *delta)
{
    const struct workload *workload = delta->after;

    if (!delta->before || !workload->alive || strcmp(workload->name.cgroup, OTHER_NAME) == 0) {
        gauge_state_free(state);
        return false;
    }
    if (has_new_weight(delta->before, workload)) {
        state->request = (struct held_suggestion){0};
        state->contended = (struct usage){0};
    }
    if (limits_equal(&delta->before->limit, &workload->limit))
        return true;
    forget_stall(state);
    state->is_draining = state->last_stalled != 0;
    state->limit = (struct held_suggestion){0};
    if (hides_demand(&state->demand.before, &delta->before->limit, state->demand.max_wait)) {
        span_free(&state->demand.before);
        span_free(&state->recent);
    }
    return false;
}

/* The result borrows the state's curves. Those say nothing of a quota that others use too. */
static struct measured_demand demand_under_quota(const struct sample_delta *interval,
                                                 struct gauge_state *const *states, size_t own)
{
    const struct workload *workload = interval->workloads[own].after;
    struct measured_demand demand = states[own]->demand;

    for (size_t i = 0; limit_is_shared(&workload->limit) && i < interval->after->workload_count;
         i++) {
        const struct workload_delta *other = &interval->workloads[i];
        const struct usage *stall = &states[i]->demand.stall.usage;

        if (i == own || !shares_quota(workload, other->after) || !(other->usage.running > 0))
            continue;
        usage_add(&demand.before.usage, &states[i]->demand.before.usage);
        usage_add(&demand.stall.usage, stall->seconds > 0 ? stall : &other->usage);
        demand.before.curve = demand.stall.curve = (struct demand_curve){0};
    }
    return demand;
}

static void size_limits(const struct sample_delta *interval, struct gauge_state *const *states,
                        size_t own)
{
    struct gauge_state *state = states[own];
    const struct usage *usage = &interval->workloads[own].usage;
    uint64_t now = interval->after->uptime;
    struct measured_demand demand = state->demand;

    /* The quiet seconds after a stall would only dilute it. */
    if (demand.stall.usage.seconds > 0 && state->last_stalled != now)
        return;
    if (is_shaped_by_quota(&demand.stall.usage) || is_shaped_by_quota(&demand.before.usage))
        demand = demand_under_quota(interval, states, own);
    state->needed = size_limit(&demand);
    if (usage->throttled > 0)
        hold(&state->limit,
             state->needed.cores > demand.limit.cores ? state->needed : (struct suggestion){0},
             now);
}

/* Its chief culprit is the most blamed of those that are listed now. */
static bool is_behind_real_time(const struct snapshot *snapshot, const struct workload *workload)
{
    const struct group *group = &snapshot->groups[workload->group];
    const struct blame *chief = NULL;

    for (size_t i = 0; i < group->blame_count; i++)
        if (group->blames[i].listed && (!chief || group->blames[i].total > chief->total))
            chief = &group->blames[i];
    for (size_t i = 0; chief && i < snapshot->workload_count; i++) {
        const struct workload *each = &snapshot->workloads[i];

        if (2 * each->wakeup_stats.real_time > each->times.running &&
            names_share_group(&each->name, &snapshot->culprits[chief->culprit]))
            return true;
    }
    return false;
}

/* A request counts only against other pods. Batch work needs one only if it is starved. */
static bool could_use_request(const struct workload_delta *delta)
{
    const struct usage *usage = &delta->usage;
    enum severity least = delta->is_batch ? SEVERITY_HIGH : SEVERITY_LOW;

    return delta->after->kind == KIND_POD && !delta->after->is_idle && !usage->is_background &&
           delta->severity >= least &&
           delta->times.contention[SOURCE_NEIGHBOR] > delta->times.contention[SOURCE_SYSTEM] &&
           verdict_counts(&default_verdict_rule, usage->others, usage->runnable);
}

static void size_request(struct gauge_state *state, const struct workload_delta *delta,
                         const struct snapshot *snapshot)
{
    struct measured_demand demand = state->demand;
    struct unhindered_use use;
    double others;
    double wanted;

    if (!could_use_request(delta)) {
        state->contended = (struct usage){0};
        return;
    }
    usage_extend(&state->contended, &delta->usage);
    /* The first second is sized at once, though the stall may have begun within it. */
    if (state->request.made && state->contended.seconds < REQUEST_RENEWAL &&
        snapshot->uptime < state->request.made + QUIET)
        return;
    demand.stall = (struct demand_span){.usage = state->contended};
    state->contended = (struct usage){0};
    if (is_behind_real_time(snapshot, delta->after))
        return;
    use = unhindered_use_of(&demand, delta->is_batch);
    others = others_request(snapshot, delta->after);
    wanted = others + ample_request(&use, pod_request(snapshot, delta->after) - others);
    hold(&state->request, (struct suggestion){BOUND_ESTIMATE, wanted}, snapshot->uptime);
}

/* Scales the suggested requests down until they fit in the shared pool together. */
static void fit_requests(struct snapshot *snapshot)
{
    double room = unrequested_cores(snapshot, POOL_SHARED);
    AUTO_FREE double *present = allocate(snapshot->group_count, sizeof(*present));
    double own_room = snapshot->node.pools[POOL_SHARED].cpus;
    double raise = 0;

    for (size_t i = 0; i < snapshot->group_count; i++) {
        const struct group *group = &snapshot->groups[i];
        double wanted = group_analysis(snapshot, group)->suggested_request;

        present[i] = request_for_weight(group->level.weight, snapshot->cgroup_version);
        if (wanted > present[i]) {
            raise += wanted - present[i];
            own_room -= present[i];
        }
    }
    room = fmax(room < 0 ? own_room : room, 0);
    for (size_t i = 0; i < snapshot->group_count; i++) {
        double *request = &group_analysis_edit(snapshot, &snapshot->groups[i])->suggested_request;
        double granted = granted_request(present[i], *request, room / raise);

        *request = fmin(*request, granted) > present[i] ? granted : 0;
    }
}

static struct suggestion still_held(struct held_suggestion *held, uint64_t now)
{
    if (now > held->made + DEMAND_MEMORY)
        *held = (struct held_suggestion){0};
    return held->suggestion;
}

void gauges_update(const struct sample_delta *interval, struct gauge_state *const *states)
{
    struct snapshot *snapshot = interval->after;
    AUTO_FREE bool *counts = allocate(snapshot->workload_count, sizeof(*counts));

    for (size_t i = 0; snapshot->has_split && i < snapshot->workload_count; i++) {
        const struct workload_delta *delta = &interval->workloads[i];
        struct measured_demand *demand = &states[i]->demand;

        counts[i] = follow_settings(states[i], delta);
        demand->limit = delta->after->limit;
        demand->cpus = usable_cpus(snapshot, delta->after);
        demand->max_wait = to_seconds(snapshot->analysis.max_wait);
        if (!counts[i])
            continue;
        forget_start(states[i], interval, delta);
        add_second(states[i], delta, snapshot->uptime);
    }
    for (size_t i = 0; i < snapshot->workload_count; i++) {
        const struct workload *workload = &snapshot->workloads[i];
        struct gauge_state *state = states[i];
        struct workload_analysis *analysis = workload_analysis_edit(snapshot, workload);
        double *request =
            &group_analysis_edit(snapshot, &snapshot->groups[workload->group])->suggested_request;

        if (counts[i]) {
            size_limits(interval, states, i);
            size_request(state, &interval->workloads[i], snapshot);
        }
        analysis->suggestion = still_held(&state->limit, snapshot->uptime);
        analysis->needed = state->needed;
        if (analysis->suggestion.cores > state->needed.cores &&
            to_seconds(state->limit.made) > analysis->startup.until)
            analysis->needed = analysis->suggestion;
        *request = fmax(*request, still_held(&state->request, snapshot->uptime).cores);
    }
    fit_requests(snapshot);
}
