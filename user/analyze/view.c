#include "analyze/view.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "analyze/batch_severity.h"
#include "analyze/startup.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/sort.h"

static int compare_workloads(const void *a, const void *b)
{
    return COMPARE(((const struct workload *)a)->serial, ((const struct workload *)b)->serial);
}

static int compare_groups(const void *a, const void *b)
{
    return COMPARE(((const struct group *)a)->serial, ((const struct group *)b)->serial);
}

static int compare_blame_shares(const void *a, const void *b)
{
    const struct blame_share *one = a;
    const struct blame_share *other = b;

    if (one->rate != other->rate)
        return one->rate > other->rate ? -1 : 1;
    return name_compare(one->name, other->name);
}

/* Unlike bsearch(), this accepts the NULL of an empty array. */
static void *find(const void *key, const void *items, size_t count, size_t size,
                  int (*compare)(const void *, const void *))
{
    return count > 0 ? bsearch(key, items, count, size, compare) : NULL;
}

static uint64_t interval_of(const struct view *view)
{
    return view->later->uptime - view->earlier->uptime;
}

static void add_workload(struct view *view, const struct workload *after,
                         const struct verdict_rule *rule)
{
    const struct workload *before =
        find(after, view->earlier->workloads, view->earlier->workload_count, sizeof(*after),
             compare_workloads);
    struct rates rates = rates_between(before, after, view->later, interval_of(view));
    struct view_group *group = &view->groups[after->group];
    struct row *row = &view->workloads[view->workload_count];

    /* A container that waits for its next restart is still its pod's problem. */
    if (!after->alive && rates.runnable == 0 && !(rates.inflicted > 0) &&
        !is_failing_to_start(workload_analysis(view->later, after), after))
        return;
    *row = (struct row){
        .name = &after->name,
        .before = before,
        .after = after,
        .kind = after->kind,
        .qos = after->qos,
        .alive = after->alive,
        .rates = rates,
        .limit_cores = after->alive ? limit_tightest(&after->limit) : NAN,
        .verdict = verdict_of(rule, &rates),
        .analysis = workload_analysis(view->later, after),
        .findings = workload_analysis(view->later, after)->findings,
    };
    view->workload_count++;
    group->members = grow_array(group->members, group->member_count, sizeof(struct row *));
    group->members[group->member_count++] = row;
}

/* Containers' own quotas add up. One that they share caps the sum, and counts once. */
static double group_limit(const struct view_group *group)
{
    double own = 0;
    double shared = NAN;

    for (size_t i = 0; i < group->member_count; i++) {
        const struct row *row = group->members[i];

        if (!row->alive || strcmp(row->name->container, SANDBOX_NAME) == 0)
            continue;
        own += row->limit_cores;
        if (row->after->limit.owner != LIMIT_OWN && row->after->limit.tightest == 0)
            shared = fmin(shared, row->limit_cores);
    }
    return own > 0 ? fmin(own, shared) : shared;
}

static void sum_members(struct view_group *group, const struct verdict_rule *rule)
{
    struct row *sum = &group->sum;

    sum->group = group;
    for (size_t i = 0; i < group->member_count; i++) {
        struct row *member = group->members[i];

        member->group = group;
        sum->kind = member->kind;
        if (member->qos != QOS_NONE)
            sum->qos = member->qos;
        sum->alive |= member->alive;
        sum->findings |= member->findings;
        rates_add(&sum->rates, &member->rates);
    }
    sum->limit_cores = group_limit(group);
    sum->verdict = verdict_of(rule, &sum->rates);
}

/* Sorts culprits or victims, and gives each its share of `whole`, or of their sum if larger. */
static void rank_blame_shares(struct blame_share *shares, size_t count, double whole)
{
    double sum = 0;

    for (size_t i = 0; i < count; i++)
        sum += shares[i].rate;
    for (size_t i = 0; i < count; i++)
        shares[i].share = shares[i].rate / fmax(sum, whole);
    SORT(shares, count, compare_blame_shares);
}

static void add_culprits(const struct view *view, struct view_group *group,
                         const struct group *before, const struct group *after)
{
    double interval = (double)interval_of(view);

    for (size_t i = 0; i < after->blame_count; i++) {
        const struct blame *blame = &after->blames[i];
        uint64_t gain = blame_gain(before, after, i);

        if (gain > 0)
            *APPEND(group->culprits, group->culprit_count) = (struct blame_share){
                .name = &view->later->culprits[blame->culprit], .rate = (double)gain / interval};
    }
    rank_blame_shares(group->culprits, group->culprit_count, rates_contention(&group->sum.rates));
}

double severe_share(const struct view *view, const struct row *row)
{
    const struct group *group = &view->later->groups[row->after->group];
    const uint64_t *after = group_analysis(view->later, group)->severe;
    uint64_t severe = after[CAUSE_THROTTLED] + after[CAUSE_CONTENTION];

    group = find(group, view->earlier->groups, view->earlier->group_count, sizeof(*group),
                 compare_groups);
    for (int cause = 0; group && cause < CAUSE_COUNT; cause++)
        severe = counter_gain(group_analysis(view->earlier, group)->severe[cause], severe);
    return (double)severe / (double)interval_of(view);
}

struct usage row_usage(const struct view *view, const struct row *row)
{
    struct usage usage = usage_between(row->before, row->after, interval_of(view));

    usage.is_failing_to_start = is_failing_to_start(row->analysis, row->after);
    /* Older history has only the agent's judgement, which ignored a pod's wait for itself. */
    if (isnan(usage.delayed_work) && usage.throttled + usage.others >= usage.self)
        usage.delayed_work = severe_share(view, row) * usage.running;
    return usage;
}

static void judge_severity(struct view *view)
{
    AUTO_FREE struct workload_delta *deltas = allocate(view->workload_count, sizeof(*deltas));

    for (size_t i = 0; i < view->workload_count; i++) {
        const struct row *row = &view->workloads[i];

        deltas[i] = (struct workload_delta){row->before, row->after, .usage = row_usage(view, row)};
        deltas[i].severity =
            severity_of(&deltas[i].usage, row->after->is_idle, row->group->contention_waits.p99);
    }
    judge_batch_work(view->earlier, view->later, deltas, view->workload_count);
    for (size_t i = 0; i < view->workload_count; i++) {
        struct row *sum = &view->groups[view->workloads[i].group - view->groups].sum;

        view->workloads[i].severity = deltas[i].severity;
        view->workloads[i].is_batch = deltas[i].is_batch;
        sum->severity = MAX(sum->severity, deltas[i].severity);
    }
}

static void finish_group(const struct view *view, struct view_group *group,
                         const struct group *after, const struct verdict_rule *rule)
{
    const struct group *before = find(after, view->earlier->groups, view->earlier->group_count,
                                      sizeof(*after), compare_groups);

    group->sum.name = &after->name;
    sum_members(group, rule);
    group->contention_waits =
        waits_between(before ? &before->contention_latency : NULL, &after->contention_latency);
    group->throttled_waits =
        waits_between(before ? &before->throttled_latency : NULL, &after->throttled_latency);
    if (view->later->has_split)
        add_culprits(view, group, before, after);
}

struct named_group {
    const struct name *name;
    struct view_group *group;
};

static int compare_names(const void *a, const void *b)
{
    return name_compare(((const struct named_group *)a)->name,
                        ((const struct named_group *)b)->name);
}

static void add_victims(struct view *view)
{
    AUTO_FREE struct named_group *index = allocate(view->group_count, sizeof(*index));

    for (size_t i = 0; i < view->group_count; i++)
        index[i] = (struct named_group){view->groups[i].sum.name, &view->groups[i]};
    qsort(index, view->group_count, sizeof(*index), compare_names);
    for (size_t i = 0; i < view->group_count; i++) {
        const struct view_group *victim = &view->groups[i];

        for (size_t k = 0; k < victim->culprit_count; k++) {
            struct named_group key = {.name = victim->culprits[k].name};
            const struct named_group *culprit =
                find(&key, index, view->group_count, sizeof(key), compare_names);

            if (culprit)
                *APPEND(culprit->group->victims, culprit->group->victim_count) =
                    (struct blame_share){victim->sum.name, victim,
                                         .rate = victim->culprits[k].rate};
        }
    }
    for (size_t i = 0; i < view->group_count; i++) {
        struct view_group *group = &view->groups[i];

        rank_blame_shares(group->victims, group->victim_count, group->sum.rates.inflicted);
    }
}

struct view *view_new(struct snapshot *earlier, struct snapshot *later,
                      const struct verdict_rule *rule)
{
    struct view *view;

    if (!snapshots_follow(earlier, later))
        return NULL;
    view = allocate(1, sizeof(*view));
    view->earlier = snapshot_ref(earlier);
    view->later = snapshot_ref(later);
    view->seconds = to_seconds(interval_of(view));
    view->node = node_rates_between(earlier, later);
    view->workloads = allocate(later->workload_count, sizeof(*view->workloads));
    view->groups = allocate(later->group_count, sizeof(*view->groups));
    for (size_t i = 0; i < later->workload_count; i++)
        add_workload(view, &later->workloads[i], rule);
    /* So far the groups stand where the snapshot has them. Those without members drop out. */
    for (size_t i = 0; i < later->group_count; i++) {
        if (view->groups[i].member_count == 0)
            continue;
        view->groups[view->group_count] = view->groups[i];
        finish_group(view, &view->groups[view->group_count++], &later->groups[i], rule);
    }
    add_victims(view);
    if (later->has_split)
        judge_severity(view);
    return view;
}

void view_free(struct view *view)
{
    if (!view)
        return;
    for (size_t i = 0; i < view->group_count; i++) {
        free(view->groups[i].members);
        free(view->groups[i].culprits);
        free(view->groups[i].victims);
        thread_report_free(view->groups[i].threads);
        free(view->groups[i].no_threads);
    }
    free(view->groups);
    free(view->workloads);
    snapshot_unref(view->earlier);
    snapshot_unref(view->later);
    snapshot_unref(view->midway);
    free(view);
}

void view_release(struct view **view)
{
    view_free(TAKE(*view));
}

struct view_group *view_group_named(const struct view *view, const struct name *name)
{
    for (size_t i = 0; view && i < view->group_count; i++)
        if (name_compare(view->groups[i].sum.name, name) == 0)
            return &view->groups[i];
    return NULL;
}

const struct row *view_row_named(const struct view *view, const struct name *name)
{
    const struct view_group *group = view_group_named(view, name);

    if (group)
        return &group->sum;
    for (size_t i = 0; view && i < view->workload_count; i++)
        if (name_compare(view->workloads[i].name, name) == 0)
            return &view->workloads[i];
    return NULL;
}

struct view_group *view_group_of(const struct view *view, const struct name *name)
{
    const struct row *row = view_row_named(view, name);

    return row ? &view->groups[row->group - view->groups] : NULL;
}

uint64_t group_serial(const struct view *view, const struct view_group *group)
{
    return view->later->groups[group->members[0]->after->group].serial;
}

void view_inherit(struct view *view, const struct view *shorter, const struct name *name)
{
    const struct row *row = view_row_named(view, name);
    const struct view_group *chief;

    if (!shorter || !row || row->group->culprit_count == 0)
        return;
    chief = view_group_named(shorter, row->group->culprits[0].name);
    if (chief && chief->sum.alive)
        view->midway = snapshot_ref(shorter->later);
    else if (shorter->midway)
        view->midway = snapshot_ref(shorter->midway);
}

size_t row_chief_culprits(const struct row *row)
{
    const struct view_group *group = row->group;
    double outside = row->rates.contention[SOURCE_NEIGHBOR] + row->rates.contention[SOURCE_SYSTEM];
    size_t count = 0;

    if (!(outside >= CHIEF_CULPRIT_FLOOR))
        return 0;
    while (count < CHIEF_CULPRITS && count < group->culprit_count &&
           group->culprits[count].rate >= CHIEF_CULPRIT_FLOOR)
        count++;
    return count;
}

bool row_is_idle(const struct row *row)
{
    return !(row->rates.runnable >= IDLE_RATE || row->rates.inflicted >= IDLE_RATE ||
             row->findings);
}

bool row_hides_stall(const struct row *row)
{
    if (row->after || row->is_task || row->verdict != VERDICT_OK)
        return false;
    for (size_t i = 0; i < row->group->member_count; i++)
        if (row->group->members[i]->verdict != VERDICT_OK)
            return true;
    return false;
}
