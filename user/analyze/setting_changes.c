#include "analyze/setting_changes.h"

#include <math.h>
#include <string.h>

#include "analyze/advice.h"
#include "base/memory.h"

/* Returns whether the values differ. */
static bool compare(struct advice *advice, enum change setting, const struct name *name,
                    double then, double now)
{
    if (then == now)
        return false;
    for (size_t i = 0; i < advice->change_count; i++)
        if (advice->changes[i].setting == setting &&
            name_compare(&advice->changes[i].name, name) == 0)
            return true;
    *APPEND(advice->changes, advice->change_count) =
        (struct setting_change){setting, *name, then, now};
    return true;
}

static double or_unlimited(double cores)
{
    return isnan(cores) ? INFINITY : cores;
}

/* A sample has the tightest quota and the one that ran out last. Any other quota is not known. */
static void compare_limit(struct advice *advice, const struct workload *then,
                          const struct snapshot *newest)
{
    const struct workload *now = snapshot_living(newest, &then->name);
    double tightest = or_unlimited(limit_tightest(&then->limit));
    double cores = or_unlimited(then->limit.cores);

    if (!now)
        compare(advice, CHANGE_LIMIT, &then->name, cores, NAN);
    else if (!compare(advice, CHANGE_LIMIT, &then->name, tightest,
                      or_unlimited(limit_tightest(&now->limit))) &&
             cores != tightest)
        compare(advice, CHANGE_LIMIT, &then->name, cores,
                is_same_quota(then, now) ? now->limit.cores : NAN);
}

/* On a node, a request shows only as the weight of the pod, and of each of its containers. */
static void compare_request(struct advice *advice, const struct snapshot *sample,
                            const struct workload *then, const struct snapshot *newest)
{
    const struct workload *now = snapshot_living(newest, &then->name);

    if (now && !compare(advice, CHANGE_REQUEST, &sample->groups[then->group].name,
                        pod_request(sample, then), pod_request(newest, now)))
        compare(advice, CHANGE_WEIGHT, &then->name, then->cpu_weight, now->cpu_weight);
    /* The same patch may set the limit too. This also notes a container that has ended. */
    compare_limit(advice, then, newest);
}

static double weight_of(const struct snapshot *sample, const char *cgroup)
{
    for (size_t i = 0; sample && i < sample->level_count; i++)
        if (strcmp(sample->levels[i].cgroup, cgroup) == 0 && sample->levels[i].weight > 0)
            return sample->levels[i].weight;
    for (size_t i = 0; sample && i < sample->group_count; i++)
        if (strcmp(sample->groups[i].name.cgroup, cgroup) == 0 &&
            sample->groups[i].level.weight > 0)
            return sample->groups[i].level.weight;
    return NAN;
}

static void compare_planned(struct advice *advice, const struct fix *change,
                            const struct snapshot *newest)
{
    const struct snapshot *sample = advice->plan.contenders.settings;
    const struct workload *then = same_workload(sample, change->row->after);

    if (change->setting == CHANGE_REQUEST)
        compare_request(advice, sample, then, newest);
    else if (change->setting == CHANGE_WEIGHT)
        compare(advice, CHANGE_WEIGHT, &change->target, change->from,
                weight_of(newest, change->target.cgroup));
    else
        compare_limit(advice, then, newest);
}

bool is_fix_outdated(const struct advice *advice, const struct fix *fix)
{
    for (size_t i = 0; i < advice->change_count; i++) {
        const struct setting_change *change = &advice->changes[i];

        if (!isnan(change->now) || names_share_group(&change->name, fix->row->name) ||
            names_share_group(&change->name, &fix->target))
            return true;
    }
    return false;
}

void advice_find_changes(struct advice *advice, const struct snapshot *newest)
{
    const struct node_plan *plan = &advice->plan;

    for (size_t i = 0; i < advice->quota_count; i++)
        if (advice->quotas[i].is_in_force)
            compare_limit(advice, advice->quotas[i].row->after, newest);
    if (advice->alternative_count > 0)
        compare_planned(advice, &plan->own_change, newest);
    advice->is_alternative_outdated = advice->change_count > 0;
    for (size_t i = 0; advice_follows_plan(advice) && i < plan->change_count; i++)
        compare_planned(advice, &plan->changes[i], newest);
    for (const struct fix *fix = advice->fixes; fix && fix < advice->fixes + advice->fix_count;
         fix++)
        if (fix->setting == CHANGE_NICE ||
            (fix->setting == CHANGE_REQUEST && !fix->is_implied && !advice_follows_plan(advice)))
            compare_request(advice, advice->view->later, fix->row->after, newest);
}
