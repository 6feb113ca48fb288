#include "analyze/batch_severity.h"

#include "analyze/plan/batch.h"
#include "analyze/verdict.h"
#include "base/memory.h"
#include "base/table.h"

/* Work that has never slept is no service, even if it ran for only a part of the time. */
static struct table names_of_batch_groups(const struct snapshot *snapshot,
                                          const struct workload_delta *workloads, size_t count)
{
    struct table names = {0};

    for (size_t i = 0; i < count; i++) {
        const struct workload *workload = workloads[i].after;
        bool never_slept = workload->times.running > 0 && workload->wakeup_stats.sleeps == 0;
        AUTO_BUFFER struct buffer key = {0};

        if (!never_slept && !workloads[i].is_batch)
            continue;
        name_key(&snapshot->groups[workload->group].name, &key);
        table_ensure(&names, key.data, key.length, 1);
    }
    return names;
}

static bool waits_behind_services(const struct snapshot *snapshot, const struct group *old,
                                  const struct group *now, const struct table *batch_names)
{
    uint64_t behind_batch = 0;
    uint64_t behind_services = 0;

    for (size_t i = 0; i < now->blame_count; i++) {
        AUTO_BUFFER struct buffer key = {0};

        name_key(&snapshot->culprits[now->blames[i].culprit], &key);
        if (table_find(batch_names, key.data, key.length))
            behind_batch += blame_gain(old, now, i);
        else
            behind_services += blame_gain(old, now, i);
    }
    return behind_services > behind_batch;
}

/* With hardly any wait for others, the harm is to a server beside the job, in its pod. */
static bool is_starved_batch(const struct workload_delta *delta)
{
    const struct usage *usage = &delta->usage;

    return delta->severity == SEVERITY_HIGH && cause_of(usage) == CAUSE_CONTENTION &&
           verdict_counts(&default_verdict_rule, usage->others, usage->running + usage->others) &&
           delta->is_batch;
}

void judge_batch_work(const struct snapshot *before, const struct snapshot *after,
                      struct workload_delta *workloads, size_t count)
{
    AUTO(table_free) struct table batch_names = {0};
    struct node_rates node = node_rates_between(before, after);

    for (struct workload_delta *each = workloads; each < workloads + count; each++)
        each->is_batch = is_batch(each, &workload_analysis(after, each->after)->startup,
                                  &node.pools[each->after->pool]);
    for (struct workload_delta *each = workloads; each < workloads + count; each++) {
        if (!is_starved_batch(each))
            continue;
        /* Most seconds need no names. Once listed, they include at least this workload's. */
        if (batch_names.count == 0)
            batch_names = names_of_batch_groups(after, workloads, count);
        if (waits_behind_services(after, each->before ? &before->groups[each->before->group] : NULL,
                                  &after->groups[each->after->group], &batch_names))
            each->severity = SEVERITY_LOW;
    }
}
