/*
 * Reads whole incidents. A query finds some records, and the other records of their incidents are
 * then looked for in the time around them.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "base/table.h"
#include "history/reader.h"
#include "model/rates.h"

/* The records that a query finds are completed together while they are no further apart. */
#define MAX_GAP_IN_BATCH (600 * SECOND)
/* This bounds the memory. An incident with more records than this is given in parts. */
#define MAX_RECORDS 8192

struct visit {
    struct history_reader *history;
    bool has_threads;
    uint64_t until;          /* records that begin later are left out */
    struct table given;      /* the records that the handler has had, by struct record_key */
    struct snapshot *sample; /* the last one that find_quota() read */
    struct error *error;
};

struct record_key {
    uint64_t run;
    uint64_t group;
    uint64_t began;
};

#define RECORD_KEY(record)                                                                         \
    &(struct record_key){(record)->run, (record)->group, (record)->began}, sizeof(struct record_key)

static void visit_free(struct visit *visit)
{
    table_free(&visit->given);
    snapshot_unref(visit->sample);
}

/* Older records do not say whether their quota was shared, but the samples of their time do. */
static void find_quota(struct visit *visit, struct incident *record)
{
    const struct snapshot *sample = visit->sample;

    if (!sample || sample->start_time != record->run || incident_distance(record, sample->time)) {
        AUTO(neighbors_free) struct neighbors found = {.run = record->run};

        history_seek(visit->history, record->until, &found, &(struct error){0});
        snapshot_unref(visit->sample);
        sample = visit->sample = TAKE(found.before);
    }
    for (size_t i = 0; sample && sample->start_time == record->run && i < sample->workload_count;
         i++) {
        const struct workload *workload = &sample->workloads[i];

        if (sample->groups[workload->group].serial == record->group && !record->quota &&
            shared_quota_of(workload))
            record->quota = copy_text(shared_quota_of(workload));
    }
}

static bool lacks_quota(const struct incident *record)
{
    return !record->id && incident_kind(record) == INCIDENT_OWN_LIMIT;
}

/* Reading a sample is slow, so it is done only for records that were throttled at the same time. */
static void find_quotas(struct visit *visit, struct incidents *records)
{
    struct incident *longest = NULL;

    for (size_t i = 0; i < records->count; i++) {
        struct incident *record = &records->items[i];

        if (!lacks_quota(record))
            continue;
        if (longest && record->since <= longest->until + MAX_RECORD_GAP) {
            find_quota(visit, longest);
            find_quota(visit, record);
        }
        if (!longest || record->until > longest->until)
            longest = record;
    }
}

/* What to read around a batch of records. */
struct search {
    uint64_t since;
    uint64_t until;
    struct table ids; /* of the batch; 0 stands for the records that have none */
};

static void search_free(struct search *search)
{
    table_free(&search->ids);
}

/* Returns whether the search had to grow to cover all that may join the incident. */
static bool cover(struct search *search, const struct incident *incident)
{
    uint64_t since = counter_gain(MAX_RECORD_GAP, incident->since);
    /* An incident that goes on would outgrow any other bound while it is being read. */
    uint64_t until = incident->is_ongoing ? END_OF_TIME : incident->until + MAX_RECORD_GAP;
    bool grows = since < search->since || until > search->until;

    search->since = MIN(search->since, since);
    search->until = MAX(search->until, until);
    table_ensure(&search->ids, &incident->id, sizeof(incident->id), 1);
    return grows;
}

/* Replaces `records` with those that may belong to the batch's incidents. The batch always fits. */
static int read_around(struct visit *visit, const struct search *search, const struct table *batch,
                       struct incidents *records)
{
    struct incident_query query = {search->since, MIN(search->until, visit->until),
                                   .has_threads = visit->has_threads};
    bool takes_all = table_find(&search->ids, &(uint64_t){0}, sizeof(uint64_t));
    AUTO(incidents_free) struct incidents page = {0};
    int result;

    incidents_free(records);
    do {
        result = history_incident_page(visit->history, &query, &page, visit->error);
        for (struct incident *each = page.items; each && each < page.items + page.count; each++) {
            bool may_belong =
                takes_all || !each->id || table_find(&search->ids, &each->id, sizeof(each->id));

            if (table_find(batch, RECORD_KEY(each)) ||
                (may_belong && records->count < MAX_RECORDS)) {
                *APPEND(records->items, records->count) = *each;
                *each = (struct incident){0};
            }
        }
    } while (query.has_more);
    find_quotas(visit, records);
    return result;
}

/* Points each record of the batch to its incident. Returns whether the search has grown. */
static bool find_groups(const struct incident_groups *groups, struct table *batch,
                        struct search *search)
{
    bool has_grown = false;

    TABLE_FOR_EACH(const struct incident_group *, found, batch)
        *found = NULL;
    for (size_t i = 0; i < groups->count; i++) {
        const struct incident_group *group = &groups->items[i];

        for (size_t k = 0; k < group->record_count; k++) {
            const struct incident_group **found = table_find(batch, RECORD_KEY(group->records[k]));

            if (!found)
                continue;
            *found = group;
            has_grown |= cover(search, &group->sum);
        }
    }
    return has_grown;
}

/* Gives the handler the incidents of these records. Returns 1 once it wants no more. */
static int visit_batch(struct visit *visit, const struct incident *found, size_t count,
                       incident_handler *handle, void *context)
{
    AUTO(search_free) struct search search = {.since = END_OF_TIME};
    AUTO(table_free) struct table batch = {0};
    AUTO(incidents_free) struct incidents records = {0};
    AUTO(incident_groups_free) struct incident_groups groups = {0};

    for (size_t i = 0; i < count; i++) {
        if (table_find(&visit->given, RECORD_KEY(&found[i])))
            continue;
        table_ensure(&batch, RECORD_KEY(&found[i]), sizeof(struct incident_group *));
        cover(&search, &found[i]);
    }
    for (bool has_grown = batch.count > 0; has_grown;) {
        int result = read_around(visit, &search, &batch, &records);

        if (result < 0)
            return result;
        incident_groups_free(&groups);
        groups = incident_groups_of(records.items, records.count);
        has_grown = find_groups(&groups, &batch, &search) && records.count < MAX_RECORDS;
    }
    TABLE_FOR_EACH(const struct incident_group *, each, &batch) {
        const struct incident_group *group = *each;

        if (!group || table_find(&visit->given, table_key(each), sizeof(struct record_key)))
            continue;
        for (size_t i = 0; i < group->record_count; i++)
            table_ensure(&visit->given, RECORD_KEY(group->records[i]), 1);
        if (!handle(context, group))
            return 1;
    }
    return 0;
}

int history_visit_incidents(struct history_reader *history, struct incident_query query,
                            incident_handler *handle, void *context, struct error *error)
{
    AUTO(visit_free)
    struct visit visit = {history, query.has_threads,
                          query.ends_at_until && query.until ? query.until : END_OF_TIME,
                          .error = error};
    AUTO(incidents_free) struct incidents page = {0};
    int result;

    query.has_threads = false;
    do {
        result = history_incident_page(history, &query, &page, error);
        for (size_t first = 0, end = 1; result == 0 && end <= page.count; end++) {
            if (end < page.count &&
                incident_distance(&page.items[end - 1], page.items[end].since) <= MAX_GAP_IN_BATCH)
                continue;
            result = visit_batch(&visit, &page.items[first], end - first, handle, context);
            first = end;
        }
    } while (result == 0 && query.has_more);
    return MIN(result, 0);
}
