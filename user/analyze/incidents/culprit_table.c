#include "analyze/incidents/culprit_table.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "model/rates.h"

#define MIN_CULPRIT_SHARE 0.01

static void free_slot(struct culprit_slot *slot)
{
    name_free(&slot->culprit.name);
    group_settings_free(&slot->culprit.settings);
}

void culprit_table_free(struct culprit_table *table)
{
    while (table->count > 0)
        free_slot(&table->items[--table->count]);
}

/* The latest second counts as a minute, or no newcomer could displace a culprit of long standing.
 */
static uint64_t claim_of(uint64_t held, uint64_t latest)
{
    return held + 60 * latest;
}

/* NULL if the table is full, and the gain is too small to take another culprit's place. */
static struct culprit_slot *slot_for(struct culprit_table *table, const struct snapshot *snapshot,
                                     const struct blame *blame, uint64_t gain)
{
    const struct name *name = &snapshot->culprits[blame->culprit];
    struct culprit_slot *end = table->items + table->count;
    struct culprit_slot *least = table->items;

    for (struct culprit_slot *slot = table->items; slot < end; slot++) {
        if (slot->serial == blame->serial)
            return slot;
        if (claim_of(slot->held, slot->latest) < claim_of(least->held, least->latest))
            least = slot;
    }
    if (table->count == MAX_TRACKED_CULPRITS &&
        claim_of(least->held, least->latest) >= claim_of(0, gain))
        return NULL;
    for (struct culprit_slot *slot = table->items; slot < end; slot++) {
        if (names_share_group(&slot->culprit.name, name)) {
            slot->serial = blame->serial;
            return slot;
        }
    }
    if (table->count == MAX_TRACKED_CULPRITS)
        free_slot(least);
    else
        least = &table->items[table->count++];
    *least = (struct culprit_slot){.serial = blame->serial, .culprit.name = name_copy(name)};
    return least;
}

const struct culprit_slot *culprit_table_add(struct culprit_table *table,
                                             const struct snapshot *snapshot,
                                             const struct group *old, const struct group *now)
{
    const struct culprit_slot *chief = NULL;

    for (size_t i = 0; i < now->blame_count; i++) {
        uint64_t gain = blame_gain(old, now, i);
        struct culprit_slot *slot =
            gain > 0 ? slot_for(table, snapshot, &now->blames[i], gain) : NULL;

        if (slot) {
            slot->held += gain;
            slot->latest = gain;
            chief = chief && chief->latest > gain ? chief : slot;
        }
    }
    return chief;
}

void culprit_table_confirm(struct culprit_table *table)
{
    for (size_t i = 0; i < table->count; i++)
        table->items[i].culprit.held = table->items[i].held;
}

/* The search is slow on a large node, so it is made only for a culprit that might be listed. */
void culprit_table_add_settings(struct culprit_table *table, const struct snapshot *snapshot,
                                uint64_t contention)
{
    for (struct culprit_slot *slot = table->items; slot < table->items + table->count; slot++) {
        if (slot->has_settings || (double)slot->held < MIN_CULPRIT_SHARE * (double)contention)
            continue;
        slot->has_settings = true;
        for (size_t i = 0; i < snapshot->group_count; i++) {
            if (names_share_group(&snapshot->groups[i].name, &slot->culprit.name)) {
                slot->culprit.settings = group_settings_of(snapshot, i);
                break;
            }
        }
    }
}

void culprit_table_list(const struct culprit_table *table, struct incident *incident,
                        struct incident_culprit room[static MAX_TRACKED_CULPRITS])
{
    for (size_t i = 0; i < table->count; i++)
        room[i] = table->items[i].culprit;
    qsort(room, table->count, sizeof(*room), compare_culprits);
    incident->culprits = room;
    incident->culprit_count = 0;
    for (size_t i = 0; i < MIN(table->count, LISTED_CULPRITS); i++)
        incident->culprit_count += incident_share(incident, &room[i]) >= MIN_CULPRIT_SHARE;
}
