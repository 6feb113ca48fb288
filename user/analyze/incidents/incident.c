#include "analyze/incidents/incident.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "analyze/severity.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/sort.h"
#include "model/rates.h"

#define MAX_CONTAINERS 32
#define GOLDEN UINT64_C(0x9e3779b97f4a7c15)

enum incident_kind incident_kind(const struct incident *incident)
{
    const struct times *times = &incident->times;
    const struct usage totals = {.throttled = to_seconds(times->throttled),
                                 .others = to_seconds(times_behind_others(times)),
                                 .runnable = to_seconds(times_runnable(times))};

    if (cause_of(&totals) == CAUSE_THROTTLED)
        return incident->quota ? INCIDENT_SHARED_QUOTA : INCIDENT_OWN_LIMIT;
    if (times->contention[SOURCE_SELF] > times_behind_others(times))
        return INCIDENT_OWN_THREADS;
    return incident->culprit_count > 0 &&
                   incident->culprits[0].held > times_behind_others(times) / 2
               ? INCIDENT_CULPRIT
               : INCIDENT_OVERLOAD;
}

/* Ids are stored, and derived again for older history, so this hash must never change. */
uint64_t incident_new_id(const struct incident *first)
{
    uint64_t hash = ((first->run * GOLDEN + first->group) * GOLDEN + first->began) * GOLDEN;

    return MAX(hash >> 16, 1);
}

uint64_t cause_id_of(enum incident_kind kind, const struct name *culprit)
{
    AUTO_BUFFER struct buffer key = {0};
    uint64_t hash = kind;

    name_key(culprit, &key);
    for (size_t i = 0; i < key.length; i++)
        hash = (hash + (unsigned char)key.data[i]) * GOLDEN;
    return MAX(hash >> 16, 1);
}

const char *format_incident_id(uint64_t id, char text[static INCIDENT_ID_SIZE])
{
    snprintf(text, INCIDENT_ID_SIZE, "%012" PRIx64, id);
    return text;
}

const char *shared_quota_of(const struct workload *workload)
{
    if (workload->limit.owner != LIMIT_ANCESTOR)
        return NULL;
    /* A quota above the agent's cgroup root has no known path. */
    return workload->quota_cgroup ? workload->quota_cgroup : "/";
}

int compare_culprits(const void *first, const void *second)
{
    const struct incident_culprit *a = first;
    const struct incident_culprit *b = second;

    return a->held != b->held ? COMPARE(b->held, a->held) : name_compare(&a->name, &b->name);
}

enum verdict incident_verdict(const struct incident *incident)
{
    const struct times *times = &incident->times;
    double least = default_verdict_rule.share * (double)times_runnable(times);
    uint64_t contention = times_contention(times);

    if ((double)MIN(times->throttled, contention) >= least)
        return VERDICT_BOTH;
    return times->throttled >= contention ? VERDICT_THROTTLED : VERDICT_CONTENDED;
}

uint64_t incident_lost(const struct incident *incident)
{
    return incident->times.throttled + times_contention(&incident->times);
}

bool incident_has_culprit(const struct incident *incident)
{
    return incident->culprit_count > 0 && incident_verdict(incident) != VERDICT_THROTTLED &&
           2 * incident->times.contention[SOURCE_SELF] <= times_contention(&incident->times);
}

double incident_share(const struct incident *incident, const struct incident_culprit *culprit)
{
    return (double)culprit->held /
           (double)MAX(MAX(times_contention(&incident->times), culprit->held), 1);
}

uint64_t incident_window_start(const struct incident *incident, uint64_t window)
{
    uint64_t centred = counter_gain(window / 2 / SECOND * SECOND, incident->worst_second);

    return MAX(incident->since, MIN(centred, counter_gain(window, incident->until)));
}

uint64_t incident_distance(const struct incident *incident, uint64_t time)
{
    return MAX(counter_gain(time, incident->since), counter_gain(incident->until, time));
}

bool incident_has_role(const struct incident *incident, const struct name *name, enum role role)
{
    for (size_t i = 0; role == ROLE_CULPRIT && i < incident->culprit_count; i++)
        if (names_share_group(&incident->culprits[i].name, name))
            return incident->culprits[i].held >= incident_lost(incident) / 10;
    return role == ROLE_VICTIM && names_share_group(&incident->name, name);
}

struct related incidents_related(const struct incidents *incidents, const struct name *name,
                                 enum role role, uint64_t time)
{
    struct related related = {0};

    for (size_t i = 0; incidents && i < incidents->count; i++) {
        const struct incident *incident = &incidents->items[i];

        if (!incident_has_role(incident, name, role))
            continue;
        related.total++;
        if (related.count == MAX_RELATED) {
            if (incident_distance(incident, time) > incident_distance(related.items[0], time))
                continue;
            for (size_t k = 1; k < MAX_RELATED; k++)
                related.items[k - 1] = related.items[k];
            related.count--;
        }
        related.items[related.count++] = incident;
    }
    return related;
}

struct group_settings group_settings_of(const struct snapshot *snapshot, size_t group)
{
    struct group_settings settings = {.weight = snapshot->groups[group].level.weight};

    for (size_t i = 0; i < snapshot->workload_count && settings.count < MAX_CONTAINERS; i++) {
        const struct workload *workload = &snapshot->workloads[i];

        if (workload->group == group && workload->alive &&
            (strcmp(workload->name.container, SANDBOX_NAME) != 0 || workload->limit.cores > 0))
            *APPEND(settings.containers, settings.count) = (struct container_setting){
                copy_text(workload->name.container),
                workload->limit.tightest > 0 ? workload->limit.tightest : workload->limit.cores,
                workload->cpu_weight};
    }
    return settings;
}

void group_settings_free(struct group_settings *settings)
{
    for (size_t i = 0; i < settings->count; i++)
        free(settings->containers[i].container);
    free(settings->containers);
    *settings = (struct group_settings){0};
}

void incident_free(struct incident *incident)
{
    for (size_t i = 0; i < incident->culprit_count; i++) {
        name_free(&incident->culprits[i].name);
        group_settings_free(&incident->culprits[i].settings);
    }
    free(incident->culprits);
    name_free(&incident->name);
    free(incident->uid);
    free(incident->quota);
    group_settings_free(&incident->settings);
    thread_report_free(incident->threads);
    *incident = (struct incident){0};
}

void incidents_free(struct incidents *incidents)
{
    for (size_t i = 0; i < incidents->count; i++)
        incident_free(&incidents->items[i]);
    free(incidents->items);
    *incidents = (struct incidents){0};
}
