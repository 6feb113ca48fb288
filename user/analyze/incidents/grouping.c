#include "analyze/incidents/grouping.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "analyze/cases.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/table.h"

/* With more culprits of about the same size than this, the node is simply overloaded. */
#define MAX_BLAMED 2

/* A record in a union-find forest. Each tree is an incident, and its root is its first record. */
struct member {
    const struct incident *record;
    enum incident_kind kind; /* as the record alone shows it */
    struct member *parent;   /* NULL for a root */
    uint64_t id;             /* of a root: the id that a record in its tree has, or 0 */
    bool has_culprit;        /* of a root: a record in its tree is of the kind INCIDENT_CULPRIT */
    size_t group;            /* of a root: its index in the result */
};

static struct member *root_of(struct member *member)
{
    while (member->parent && member->parent->parent)
        member = member->parent = member->parent->parent;
    return member->parent ? member->parent : member;
}

static void join(struct member *one, struct member *other)
{
    struct member *first = MIN(root_of(one), root_of(other));
    struct member *second = MAX(root_of(one), root_of(other));

    if (first == second || (first->id && second->id && first->id != second->id))
        return;
    second->parent = first;
    first->id = MAX(first->id, second->id);
    first->has_culprit |= second->has_culprit;
}

/* Whether `victim` waited much behind the other workload, or behind one of its chief culprits. */
static bool shares_culprit(const struct incident *victim, const struct incident *other)
{
    for (size_t i = 0; i < victim->culprit_count; i++) {
        const struct name *name = &victim->culprits[i].name;

        if (incident_has_role(victim, name, ROLE_CULPRIT) &&
            (names_share_group(name, &other->name) || incident_has_role(other, name, ROLE_CULPRIT)))
            return true;
    }
    return false;
}

/*
 * Stalls behind different culprits are separate, since those may hold different CPUs. A workload
 * that waits behind many has no culprit to compare, and belongs with those that stalled when it
 * did.
 */
static bool have_same_cause(struct member *one, struct member *other)
{
    if (one->kind == INCIDENT_SHARED_QUOTA && other->kind == INCIDENT_SHARED_QUOTA)
        return strcmp(one->record->quota, other->record->quota) == 0;
    if (kind_is_throttling(one->kind) || kind_is_throttling(other->kind))
        return false;
    if ((one->kind == INCIDENT_OVERLOAD || other->kind == INCIDENT_OVERLOAD) &&
        kind_is_behind_others(one->kind) && kind_is_behind_others(other->kind) &&
        other->record->since <= one->record->since + MAX_RECORD_GAP)
        return true;
    return shares_culprit(one->record, other->record) || shares_culprit(other->record, one->record);
}

/* Victims that have no culprit of their own belong to whatever contention was there before them. */
static bool joins_later(struct member *one, struct member *other)
{
    return kind_is_behind_others(one->kind) && kind_is_behind_others(other->kind) &&
           !root_of(other)->has_culprit;
}

static void join_by_id(struct member *members, size_t count)
{
    AUTO(table_free) struct table firsts = {0};

    for (struct member *member = members; member < members + count; member++) {
        struct member **first =
            table_ensure(&firsts, &member->id, sizeof(member->id), sizeof(struct member *));

        if (*first && member->id)
            join(*first, member);
        else
            *first = member;
    }
}

/* The members are in the order of their starts, and `belong` gets the earlier one first. */
static void join_pairs(struct member *members, size_t count,
                       bool (*belong)(struct member *one, struct member *other))
{
    struct member *end = members + count;

    while (end > members && end[-1].record->id)
        end--;
    for (struct member *one = members; one < end; one++)
        for (struct member *other = one + 1;
             other < members + count && other->record->since <= one->record->until + MAX_RECORD_GAP;
             other++)
            if (!(one->record->id && other->record->id) && root_of(one) != root_of(other) &&
                belong(one, other))
                join(one, other);
}

/* What one name caused and suffered in an incident. */
struct name_totals {
    struct incident_culprit culprit;
    uint64_t waited; /* behind others */
    bool is_listed;  /* among the victims */
};

static struct name_totals *totals_of(struct table *names, const struct name *name)
{
    AUTO_BUFFER struct buffer key = {0};

    name_key(name, &key);
    return table_ensure(names, key.data, key.length, sizeof(struct name_totals));
}

static void add_record(struct incident *sum, const struct incident *record, struct table *names)
{
    sum->since = MIN(sum->since, record->since);
    sum->until = MAX(sum->until, record->until);
    sum->is_ongoing |= record->is_ongoing;
    times_add(&sum->times, &record->times);
    totals_of(names, &record->name)->waited += times_behind_others(&record->times);
    for (size_t i = 0; i < record->culprit_count; i++) {
        struct incident_culprit *total = &totals_of(names, &record->culprits[i].name)->culprit;
        uint64_t held = total->held + record->culprits[i].held;

        if (total->settings.count == 0)
            *total = record->culprits[i];
        total->held = held;
    }
}

/*
 * To blame are the culprits that held at least half as much as the largest, if they are few. Where
 * one of them waited about as long as it made others wait, all are in each other's way.
 */
static size_t count_blamed(const struct incident *sum, struct table *names)
{
    size_t count = 0;

    for (; count < sum->culprit_count && 2 * sum->culprits[count].held >= sum->culprits[0].held;
         count++) {
        const struct incident_culprit *culprit = &sum->culprits[count];

        if (count == MAX_BLAMED || culprit->held < times_behind_others(&sum->times) / 10 ||
            culprit->held <= 2 * totals_of(names, &culprit->name)->waited)
            return 0;
    }
    return count;
}

static int compare_losses(const void *first, const void *second)
{
    const struct incident *a = *(const struct incident *const *)first;
    const struct incident *b = *(const struct incident *const *)second;

    return incident_lost(a) != incident_lost(b) ? COMPARE(incident_lost(b), incident_lost(a))
                                                : name_compare(&a->name, &b->name);
}

static void list_victims(struct incident_group *group, struct table *names)
{
    group->victims = allocate(group->record_count, sizeof(struct incident *));
    for (int is_pod = 1; is_pod >= 0; is_pod--) {
        for (size_t i = 0; i < group->record_count; i++) {
            const struct incident *record = group->records[i];
            struct name_totals *totals = totals_of(names, &record->name);

            if ((record->name.pod[0] != '\0') != is_pod || totals->is_listed ||
                incident_group_blames(group, &record->name))
                continue;
            totals->is_listed = true;
            group->victims[group->victim_count++] = record;
            group->pod_count += is_pod;
        }
    }
}

/* Fills in a group that has only its records, in the order of their starts, and any stored id. */
static void summarize(struct incident_group *group)
{
    AUTO(table_free) struct table names = {0};
    struct incident *sum = &group->sum;
    uint64_t id = sum->id ? sum->id : incident_new_id(group->records[0]);

    qsort(group->records, group->record_count, sizeof(struct incident *), compare_losses);
    *sum = *group->records[0];
    sum->id = id;
    sum->times = (struct times){0};
    sum->culprits = NULL;
    sum->culprit_count = 0;
    sum->threads = NULL;
    for (size_t i = 0; i < group->record_count; i++)
        add_record(sum, group->records[i], &names);
    TABLE_FOR_EACH(struct name_totals, totals, &names)
        if (totals->culprit.held > 0)
            *APPEND(sum->culprits, sum->culprit_count) = totals->culprit;
    SORT(sum->culprits, sum->culprit_count, compare_culprits);
    sum->culprit_count = MIN(sum->culprit_count, LISTED_CULPRITS);
    group->kind = incident_kind(group->records[0]);
    if (!kind_is_throttling(group->kind) &&
        (group->kind != INCIDENT_OWN_THREADS || group->record_count > 1)) {
        group->blamed_count = count_blamed(sum, &names);
        group->kind = group->blamed_count > 0 ? INCIDENT_CULPRIT : INCIDENT_OVERLOAD;
    }
    list_victims(group, &names);
}

static int compare_starts(const void *first, const void *second)
{
    const struct incident *a = ((const struct member *)first)->record;
    const struct incident *b = ((const struct member *)second)->record;

    if (a->since != b->since)
        return COMPARE(a->since, b->since);
    return a->run != b->run ? COMPARE(a->run, b->run) : COMPARE(a->group, b->group);
}

struct incident_groups incident_groups_of(const struct incident *records, size_t count)
{
    AUTO_FREE struct member *members = allocate(count, sizeof(*members));
    struct incident_groups groups = {.items = allocate(count, sizeof(*groups.items))};

    for (size_t i = 0; i < count; i++)
        members[i] = (struct member){&records[i], incident_kind(&records[i]), .id = records[i].id,
                                     .has_culprit = incident_kind(&records[i]) == INCIDENT_CULPRIT};
    SORT(members, count, compare_starts);
    join_by_id(members, count);
    join_pairs(members, count, have_same_cause);
    join_pairs(members, count, joins_later);
    for (struct member *member = members; member < members + count; member++) {
        struct incident_group *group;

        if (!member->parent) {
            member->group = groups.count;
            groups.items[groups.count++].sum.id = member->id;
        }
        group = &groups.items[root_of(member)->group];
        *APPEND(group->records, group->record_count) = member->record;
    }
    for (size_t i = 0; i < groups.count; i++)
        summarize(&groups.items[i]);
    return groups;
}

void incident_groups_free(struct incident_groups *groups)
{
    for (size_t i = 0; i < groups->count; i++) {
        free(groups->items[i].sum.culprits);
        free((void *)groups->items[i].records);
        free((void *)groups->items[i].victims);
    }
    free(groups->items);
    *groups = (struct incident_groups){0};
}

struct name incident_group_culprit(const struct incident_group *group)
{
    if (group->kind == INCIDENT_OWN_LIMIT || group->kind == INCIDENT_OWN_THREADS)
        return group->sum.name;
    if (group->kind == INCIDENT_CULPRIT)
        return group->sum.culprits[0].name;
    return (struct name){"", "", "", group->kind == INCIDENT_SHARED_QUOTA ? group->sum.quota : ""};
}

bool incident_group_blames(const struct incident_group *group, const struct name *name)
{
    for (size_t i = 0; i < group->blamed_count; i++)
        if (names_share_group(&group->sum.culprits[i].name, name))
            return true;
    return false;
}

const struct culprit_entry *incident_group_processes(const struct incident_group *group,
                                                     const struct name *culprit)
{
    const struct culprit_entry *best = NULL;

    for (size_t i = 0; i < group->record_count; i++) {
        const struct culprit_entry *seen = culprit_named(group->records[i]->threads, culprit);

        if (seen && seen->held > (best ? best->held : 0))
            best = seen;
    }
    return best;
}
