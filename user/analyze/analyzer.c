#include "analyze/analyzer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analyze/batch_severity.h"
#include "analyze/findings_window.h"
#include "analyze/gauges.h"
#include "analyze/incidents/tracker.h"
#include "analyze/startup.h"
#include "base/clock.h"
#include "base/memory.h"
#include "model/rates.h"

/* A workload that was runnable for less than this in an interval counts as inactive. */
#define MIN_ACTIVITY MILLISECOND

struct workload_state {
    struct findings_window findings;
    struct gauge_state gauges;
    uint64_t active; /* the end of its last second with work, or else of its first; or 0 */
};

struct analyzer {
    struct analysis_sink sink;
    uint64_t max_wait;
    struct tracker *incidents;      /* NULL without a sink */
    struct snapshot *last;          /* with its analysis */
    struct workload_state **states; /* one for each of its workloads */
    struct findings_window pools[POOL_COUNT];
    struct table absent; /* see startups_update() */
};

struct analyzer *analyzer_new(const struct analysis_sink *sink)
{
    struct analyzer *analyzer = allocate(1, sizeof(*analyzer));

    analyzer->max_wait = DEFAULT_MAX_WAIT;
    if (sink) {
        analyzer->sink = *sink;
        analyzer->incidents = tracker_new(&analyzer->sink);
    }
    return analyzer;
}

void analyzer_set_max_wait(struct analyzer *analyzer, uint64_t max_wait)
{
    analyzer->max_wait = max_wait;
}

static void free_state(struct workload_state *state)
{
    if (state)
        gauge_state_free(&state->gauges);
    free(state);
}

void analyzer_free(struct analyzer *analyzer)
{
    if (!analyzer)
        return;
    for (size_t i = 0; analyzer->last && i < analyzer->last->workload_count; i++)
        free_state(analyzer->states[i]);
    free((void *)analyzer->states);
    snapshot_unref(analyzer->last);
    table_free(&analyzer->absent);
    tracker_free(analyzer->incidents);
    free(analyzer);
}

static void record_exit(const struct analyzer *analyzer, const struct snapshot *snapshot,
                        const struct workload *workload, const struct workload_state *state)
{
    if (analyzer->incidents && state->active)
        analyzer->sink.add_exit_record(analyzer->sink.context, snapshot, workload, state->active);
}

/* Leaves one state for each workload of the interval, and records the workloads that ended. */
static void follow_workloads(struct analyzer *analyzer, const struct sample_delta *interval)
{
    const struct snapshot *before = interval->before;
    const struct snapshot *after = interval->after;
    AUTO_FREE struct workload_state **old = analyzer->states;

    analyzer->states = (struct workload_state **)allocate(after->workload_count, sizeof(void *));
    for (size_t i = 0; i < after->workload_count; i++) {
        const struct workload_delta *delta = &interval->workloads[i];
        struct workload_state *state = delta->before ? TAKE(old[delta->before - before->workloads])
                                                     : allocate(1, sizeof(*state));

        /* Someone may ask for an idle pod by name. Idle bare cgroups would only fill history. */
        if (times_runnable(&delta->times) >= MIN_ACTIVITY ||
            (!state->active && delta->after->kind != KIND_CGROUP))
            state->active = after->time;
        if (!delta->after->alive && (!delta->before || delta->before->alive))
            record_exit(analyzer, after, delta->after, state);
        analyzer->states[i] = state;
    }
    for (size_t i = 0; i < before->workload_count; i++) {
        if (old[i] && before->workloads[i].alive)
            record_exit(analyzer, before, &before->workloads[i], old[i]);
        free_state(old[i]);
    }
}

static void count_severe(struct sample_delta *interval, const struct workload_delta *delta)
{
    const struct workload *workload = delta->after;
    struct snapshot *snapshot = interval->after;
    struct group_delta *group = &interval->groups[workload->group];
    bool is_by_quota = workload->is_idle || cause_of(&delta->usage) == CAUSE_THROTTLED;

    if (delta->severity != SEVERITY_HIGH || group->is_severe)
        return;
    /* The sum of all that exceeds --max-workloads has no name to give an incident. */
    if (strcmp(workload->name.cgroup, OTHER_NAME) == 0) {
        snapshot->analysis.unnamed_severe += interval->length;
        return;
    }
    group->is_severe = true;
    group->quota = is_by_quota ? shared_quota_of(workload) : NULL;
    group_analysis_edit(snapshot, group->after)
        ->severe[is_by_quota ? CAUSE_THROTTLED : CAUSE_CONTENTION] += interval->length;
}

/* This is the one place where the agent judges severity. */
static void judge(struct sample_delta *interval)
{
    struct workload_delta *deltas = interval->workloads;
    size_t count = interval->after->workload_count;

    for (size_t i = 0; i < count; i++)
        deltas[i].severity = severity_of(&deltas[i].usage, deltas[i].after->is_idle, NAN);
    judge_batch_work(interval->before, interval->after, deltas, count);
    for (size_t i = 0; i < count; i++)
        count_severe(interval, &deltas[i]);
}

static uint64_t limit_since(const struct snapshot *before, const struct workload *old,
                            const struct snapshot *after, const struct workload *now)
{
    if (!old)
        return 0;
    return !now->alive || limits_equal(&old->limit, &now->limit)
               ? workload_analysis(before, old)->limit_since
               : after->uptime;
}

/* Each running total starts from where the last pass left it. */
static void continue_totals(const struct sample_delta *interval)
{
    struct snapshot *snapshot = interval->after;

    snapshot->analysis.unnamed_severe = interval->before->analysis.unnamed_severe;
    for (size_t i = 0; i < snapshot->workload_count; i++)
        workload_analysis_edit(snapshot, &snapshot->workloads[i])->limit_since = limit_since(
            interval->before, interval->workloads[i].before, snapshot, &snapshot->workloads[i]);
    for (size_t i = 0; i < snapshot->group_count; i++) {
        const struct group *old = interval->groups[i].before;
        struct group_analysis *analysis = group_analysis_edit(snapshot, &snapshot->groups[i]);

        if (old)
            memcpy(analysis->severe, group_analysis(interval->before, old)->severe,
                   sizeof(analysis->severe));
    }
}

static struct capture_request analyze(struct analyzer *analyzer, struct snapshot *snapshot)
{
    AUTO(interval_free) struct sample_delta interval = interval_between(analyzer->last, snapshot);
    size_t count = snapshot->workload_count;
    AUTO_FREE struct findings_window **windows = allocate(count, sizeof(void *));
    AUTO_FREE struct gauge_state **gauges = allocate(count, sizeof(void *));
    struct stall_candidate *candidates = allocate(snapshot->group_count, sizeof(*candidates));

    follow_workloads(analyzer, &interval);
    continue_totals(&interval);
    startups_update(&analyzer->absent, &interval);
    if (snapshot->has_split)
        judge(&interval);
    for (size_t i = 0; i < count; i++) {
        workload_analysis_edit(snapshot, &snapshot->workloads[i])->is_batch =
            interval.workloads[i].is_batch;
        windows[i] = &analyzer->states[i]->findings;
        gauges[i] = &analyzer->states[i]->gauges;
    }
    findings_update(&interval, windows, analyzer->pools);
    gauges_update(&interval, gauges);
    if (analyzer->incidents)
        tracker_step(analyzer->incidents, &interval, candidates);
    return capture_request_new(&interval, candidates);
}

struct snapshot *analyzer_step(struct analyzer *analyzer, struct snapshot *sample,
                               struct capture_request *request)
{
    struct snapshot *snapshot = snapshot_of_sample(sample);

    *request = (struct capture_request){0};
    snapshot->analysis.max_wait = analyzer->max_wait;
    if (analyzer->last) {
        *request = analyze(analyzer, snapshot);
    } else {
        analyzer->states =
            (struct workload_state **)allocate(sample->workload_count, sizeof(void *));
        for (size_t i = 0; i < sample->workload_count; i++)
            analyzer->states[i] = allocate(1, sizeof(struct workload_state));
    }
    if (analyzer->incidents)
        analyzer->sink.add_sample(analyzer->sink.context, snapshot);
    snapshot_unref(analyzer->last);
    analyzer->last = snapshot;
    return snapshot_ref(snapshot);
}

void analyzer_add_capture(struct analyzer *analyzer, uint64_t group, uint64_t until,
                          const struct thread_report *report)
{
    if (!analyzer->incidents)
        return;
    if (!report->timeline)
        analyzer->sink.add_capture(analyzer->sink.context, group, until, report);
    tracker_add_capture(analyzer->incidents, group, until, report);
}

void analyzer_flush(struct analyzer *analyzer)
{
    if (analyzer->incidents)
        tracker_flush(analyzer->incidents);
}

struct snapshot *analysis_carry_over(const struct snapshot *analyzed, struct snapshot *sample)
{
    struct snapshot *snapshot = snapshot_of_sample(sample);
    AUTO_FREE const struct workload **old_workloads = NULL;
    AUTO_FREE const struct group **old_groups = NULL;

    if (!analyzed)
        return snapshot;
    old_workloads = match_workloads(analyzed, sample);
    old_groups = match_groups(analyzed, sample);
    snapshot->analysis.max_wait = analyzed->analysis.max_wait;
    snapshot->analysis.findings = analyzed->analysis.findings;
    snapshot->analysis.incidents = analyzed->analysis.incidents;
    snapshot->analysis.unnamed_severe = analyzed->analysis.unnamed_severe;
    for (size_t i = 0; i < analyzed->analysis.ongoing_count; i++)
        analysis_add_ongoing(&snapshot->analysis, analyzed->analysis.ongoing[i]);
    for (size_t i = 0; i < sample->group_count; i++)
        if (old_groups[i])
            *group_analysis_edit(snapshot, &sample->groups[i]) =
                *group_analysis(analyzed, old_groups[i]);
    for (size_t i = 0; i < sample->workload_count; i++) {
        const struct workload *now = &sample->workloads[i];
        const struct workload *old = old_workloads[i];
        struct workload_analysis *analysis = workload_analysis_edit(snapshot, now);

        if (!old)
            continue;
        analysis->startup = workload_analysis(analyzed, old)->startup;
        /* Findings and suggestions are about the settings under which they were made. */
        if (now->alive && limits_equal(&old->limit, &now->limit) && old->pool == now->pool)
            *analysis = *workload_analysis(analyzed, old);
        analysis->limit_since = limit_since(analyzed, old, sample, now);
        if (has_new_weight(old, now))
            group_analysis_edit(snapshot, &sample->groups[now->group])->suggested_request = 0;
    }
    return snapshot;
}
