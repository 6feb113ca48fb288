#include "model/snapshot.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

const char *const source_names[] = {"self", "neighbor", "system"};
const char *const kind_names[] = {"pod", "container", "unit", "cgroup"};
const char *const qos_names[] = {"", "Guaranteed", "Burstable", "BestEffort"};
const char *const pool_names[] = {"shared", "reserved", "exclusive"};
const char *const limit_owner_names[] = {"none", "own", "pod", "ancestor"};
const char *const finding_names[] = {
    "throttled_below_limit",
    "throttled_by_parent",
    "throttled_on_exclusive_cpus",
    "exclusive_cpus_disturbed",
    "runs_on_reserved_cpus",
    "long_waits",
    "cpu_stolen",
    "shared_pool_exhausted",
    "system_starved",
};
const char *const bound_names[] = {"", "estimate", "lower"};
const char *const incident_kind_names[] = {"own_limit", "shared_quota", "own_threads", "culprit",
                                           "overload"};
const char *const cause_names[] = {"throttled", "contention"};
const unsigned pressure_window_seconds[] = {10, 60, 300};

uint32_t finding_named(const char *name)
{
    for (int finding = 0; finding < FINDING_COUNT; finding++)
        if (strcmp(name, finding_names[finding]) == 0)
            return 1U << finding;
    return 0;
}

struct snapshot *snapshot_new(void)
{
    struct snapshot *snapshot = allocate(1, sizeof(*snapshot));

    atomic_init(&snapshot->references, 1);
    return snapshot;
}

struct snapshot *snapshot_ref(struct snapshot *snapshot)
{
    atomic_fetch_add(&snapshot->references, 1);
    return snapshot;
}

static void free_counts(struct named_count *counts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(counts[i].name);
    free(counts);
}

void workload_free(struct workload *workload)
{
    name_free(&workload->name);
    free(workload->uid);
    free(workload->container_id);
    demand_curve_free(&workload->curve);
    free(workload->quota_cgroup);
}

static void free_group(struct group *group)
{
    name_free(&group->name);
    free(group->blames);
}

static void free_measurements(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->workload_count; i++)
        workload_free(&snapshot->workloads[i]);
    for (size_t i = 0; i < snapshot->group_count; i++)
        free_group(&snapshot->groups[i]);
    for (size_t i = 0; i < snapshot->culprit_count; i++)
        name_free(&snapshot->culprits[i]);
    for (size_t i = 0; i < snapshot->level_count; i++)
        free(snapshot->levels[i].cgroup);
    for (size_t i = 0; i < snapshot->map_count; i++)
        free(snapshot->maps[i].name);
    free_counts(snapshot->namespace_inflicted, snapshot->namespace_count);
    free_counts(snapshot->lost_events, snapshot->lost_event_count);
    free(snapshot->workloads);
    free(snapshot->groups);
    free(snapshot->culprits);
    free(snapshot->levels);
    free(snapshot->maps);
    free(snapshot->node_name);
    free(snapshot->version);
    free(snapshot->kernel);
    free(snapshot->throttle_source);
    free(snapshot->layout);
}

static bool drop_reference(struct snapshot *snapshot)
{
    return snapshot && atomic_fetch_sub(&snapshot->references, 1) == 1;
}

void snapshot_unref(struct snapshot *snapshot)
{
    while (drop_reference(snapshot)) {
        struct snapshot *sample = snapshot->sample;

        if (!sample)
            free_measurements(snapshot);
        for (size_t i = 0; i < snapshot->analysis.ongoing_count; i++)
            name_free(&snapshot->analysis.ongoing[i].culprit);
        free(snapshot->analysis.ongoing);
        free(snapshot->analysis.workloads);
        free(snapshot->analysis.groups);
        free(snapshot);
        snapshot = sample;
    }
}

void snapshot_release(struct snapshot **snapshot)
{
    snapshot_unref(TAKE(*snapshot));
}

struct snapshot *snapshot_of_sample(struct snapshot *sample)
{
    /* Other threads may be changing the count of references, so it is not copied. */
    const size_t start = offsetof(struct snapshot, node_name);
    struct snapshot *snapshot = snapshot_new();

    memcpy((char *)snapshot + start, (const char *)sample + start, sizeof(*sample) - start);
    snapshot->sample = snapshot_ref(sample);
    return snapshot;
}

const struct workload_analysis *workload_analysis(const struct snapshot *snapshot,
                                                  const struct workload *workload)
{
    static const struct workload_analysis none;
    size_t index = (size_t)(workload - snapshot->workloads);

    return index < snapshot->analysis.workload_count ? &snapshot->analysis.workloads[index] : &none;
}

const struct group_analysis *group_analysis(const struct snapshot *snapshot,
                                            const struct group *group)
{
    static const struct group_analysis none;
    size_t index = (size_t)(group - snapshot->groups);

    return index < snapshot->analysis.group_count ? &snapshot->analysis.groups[index] : &none;
}

struct workload_analysis *workload_analysis_edit(struct snapshot *snapshot,
                                                 const struct workload *workload)
{
    struct analysis *analysis = &snapshot->analysis;
    size_t index = (size_t)(workload - snapshot->workloads);

    while (analysis->workload_count <= index)
        APPEND(analysis->workloads, analysis->workload_count);
    return &analysis->workloads[index];
}

struct group_analysis *group_analysis_edit(struct snapshot *snapshot, const struct group *group)
{
    struct analysis *analysis = &snapshot->analysis;
    size_t index = (size_t)(group - snapshot->groups);

    while (analysis->group_count <= index)
        APPEND(analysis->groups, analysis->group_count);
    return &analysis->groups[index];
}

void analysis_add_ongoing(struct analysis *analysis, struct ongoing_incident incident)
{
    incident.culprit = name_copy(&incident.culprit);
    *APPEND(analysis->ongoing, analysis->ongoing_count) = incident;
}

struct name name_new(const char *namespace, const char *pod, const char *container,
                     const char *cgroup)
{
    return (struct name){copy_text(namespace), copy_text(pod), copy_text(container),
                         copy_text(cgroup)};
}

struct name name_copy(const struct name *name)
{
    return name_new(name->namespace, name->pod, name->container, name->cgroup);
}

int name_compare(const struct name *a, const struct name *b)
{
    int order = strcmp(a->namespace, b->namespace);

    if (order == 0)
        order = strcmp(a->pod, b->pod);
    if (order == 0)
        order = strcmp(a->container, b->container);
    return order != 0 ? order : strcmp(a->cgroup, b->cgroup);
}

bool names_share_group(const struct name *a, const struct name *b)
{
    return strcmp(a->pod, b->pod) == 0 && strcmp(a->namespace, b->namespace) == 0 &&
           strcmp(a->cgroup, b->cgroup) == 0;
}

bool workload_is_named(const struct workload *workload, const struct name *name)
{
    return names_share_group(&workload->name, name) &&
           (!name->container[0] || strcmp(name->container, workload->name.container) == 0);
}

const struct workload *snapshot_living(const struct snapshot *snapshot, const struct name *name)
{
    for (size_t i = 0; snapshot && i < snapshot->workload_count; i++)
        if (snapshot->workloads[i].alive && workload_is_named(&snapshot->workloads[i], name))
            return &snapshot->workloads[i];
    return NULL;
}

void name_free(struct name *name)
{
    free(name->namespace);
    free(name->pod);
    free(name->container);
    free(name->cgroup);
    *name = (struct name){0};
}

void name_key(const struct name *name, struct buffer *out)
{
    buffer_append(out, name->namespace, strlen(name->namespace) + 1);
    buffer_append(out, name->pod, strlen(name->pod) + 1);
    buffer_append(out, name->container, strlen(name->container) + 1);
    buffer_add(out, name->cgroup);
}

uint64_t times_contention(const struct times *times)
{
    return times->contention[SOURCE_SELF] + times->contention[SOURCE_NEIGHBOR] +
           times->contention[SOURCE_SYSTEM];
}

uint64_t times_behind_others(const struct times *times)
{
    return times->contention[SOURCE_NEIGHBOR] + times->contention[SOURCE_SYSTEM];
}

uint64_t times_runnable(const struct times *times)
{
    return times->running + times->stolen + times->throttled + times_contention(times) +
           times->wakeup;
}

void times_add(struct times *sum, const struct times *more)
{
    sum->running += more->running;
    sum->stolen += more->stolen;
    sum->throttled += more->throttled;
    sum->wakeup += more->wakeup;
    for (int source = 0; source < SOURCE_COUNT; source++)
        sum->contention[source] += more->contention[source];
}

void times_subtract(struct times *sum, const struct times *less)
{
    sum->running = counter_gain(less->running, sum->running);
    sum->stolen = counter_gain(less->stolen, sum->stolen);
    sum->throttled = counter_gain(less->throttled, sum->throttled);
    sum->wakeup = counter_gain(less->wakeup, sum->wakeup);
    for (int source = 0; source < SOURCE_COUNT; source++)
        sum->contention[source] = counter_gain(less->contention[source], sum->contention[source]);
}

bool limits_equal(const struct limit *one, const struct limit *other)
{
    return one->owner == other->owner && one->burst == other->burst &&
           (one->owner == LIMIT_NONE || one->cores == other->cores);
}

bool shares_quota(const struct workload *workload, const struct workload *other)
{
    if (workload->limit.owner == LIMIT_ANCESTOR && workload->quota_cgroup && other->quota_cgroup)
        return strcmp(workload->quota_cgroup, other->quota_cgroup) == 0;
    /* A quota above the agent's cgroup root has no known path. */
    if (workload->limit.owner == LIMIT_ANCESTOR && other->limit.owner == LIMIT_ANCESTOR &&
        workload->limit.cores == other->limit.cores)
        return !workload->quota_cgroup && !other->quota_cgroup;
    return workload == other ||
           (limit_is_shared(&workload->limit) && workload->group == other->group);
}

unsigned usable_cpus(const struct snapshot *snapshot, const struct workload *workload)
{
    unsigned all = 0;

    for (int pool = 0; pool < POOL_COUNT; pool++)
        all += snapshot->node.pools[pool].cpus;
    return limit_is_shared(&workload->limit) ? all : workload->cpus;
}

enum pool node_pool(const struct node *node)
{
    return node->pools[POOL_SHARED].cpus > 0 ? POOL_SHARED : POOL_RESERVED;
}
