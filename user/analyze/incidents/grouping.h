/*
 * An incident is a cause. History has one record for each stalled workload, and this groups the
 * records that have the same cause at the same time. The agent and every reader use the same rule,
 * so history that stored no ids is grouped too.
 */
#pragma once

#include "analyze/incidents/incident.h"
#include "base/clock.h"

/* Two records can be of one incident only if they overlap, or are at most this far apart. */
#define MAX_RECORD_GAP (5 * SECOND)

/* The records of one incident. It borrows them, and the names in them. */
struct incident_group {
    enum incident_kind kind;
    /*
     * The worst record, but with the whole incident's id, since, until, is_ongoing, times and
     * culprits. It has no threads.
     */
    struct incident sum;
    /* How many of the first culprits caused it: 1 or 2 for INCIDENT_CULPRIT, and otherwise 0. */
    size_t blamed_count;

    /* The most time lost first. A workload that recovered and stalled again has several. */
    const struct incident **records;
    size_t record_count;
    /* Each stalled workload's worst record, those of pods first. The blamed are left out. */
    const struct incident **victims;
    size_t victim_count;
    size_t pod_count; /* how many of the victims are pods */
};

struct incident_groups {
    struct incident_group *items; /* in the order of their starts */
    size_t count;
};

/* Groups records, which may come in any order. Records with different ids are never joined. */
struct incident_groups incident_groups_of(const struct incident *records, size_t count);
void incident_groups_free(struct incident_groups *groups);

/* Its largest culprit, or whose quota or threads it waits for. Borrowed; empty for overload. */
struct name incident_group_culprit(const struct incident_group *group);
/* Whether the pod or workload of that name is among those that caused the incident. */
bool incident_group_blames(const struct incident_group *group, const struct name *name);
/* The report in which the recorder saw most of that culprit's processes, or NULL. */
const struct culprit_entry *incident_group_processes(const struct incident_group *group,
                                                     const struct name *culprit);
