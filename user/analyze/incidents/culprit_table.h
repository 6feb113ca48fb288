/* Whom one incident's workload has waited behind, in bounded memory. */
#pragma once

#include "analyze/incidents/incident.h"

#define MAX_TRACKED_CULPRITS 16

struct culprit_slot {
    uint64_t serial;   /* of the blame */
    uint64_t held;     /* up to now; the culprit has it up to the last culprit_table_confirm() */
    uint64_t latest;   /* its gain in the last second that had any */
    bool has_settings; /* they have been looked for */
    struct incident_culprit culprit;
};

/* A zeroed table is empty. */
struct culprit_table {
    struct culprit_slot items[MAX_TRACKED_CULPRITS];
    size_t count;
};

/*
 * Adds what the group's blames gained from `old`, or NULL, to `now`, which is in the snapshot.
 * Returns the slot that gained most, or NULL.
 */
const struct culprit_slot *culprit_table_add(struct culprit_table *table,
                                             const struct snapshot *snapshot,
                                             const struct group *old, const struct group *now);
/* Notes the present settings of the culprits that have newly reached a share of `contention`. */
void culprit_table_add_settings(struct culprit_table *table, const struct snapshot *snapshot,
                                uint64_t contention);
/* All that was added belongs to the incident. */
void culprit_table_confirm(struct culprit_table *table);
/* Gives the incident its chief culprits, which borrow from the table and from `room`. */
void culprit_table_list(const struct culprit_table *table, struct incident *incident,
                        struct incident_culprit room[static MAX_TRACKED_CULPRITS]);
void culprit_table_free(struct culprit_table *table);
