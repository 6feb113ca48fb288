/* Copies the accounts that have a series into a snapshot. */
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "collect/registry/records.h"

/* The kernel's weight for a cgroup with cpu.idle, on cgroup v2's scale. */
#define IDLE_WEIGHT (3 * 100.0 / 1024)

static const char *const loss_names[LOSS_COUNT] = {
    [LOSS_MAX_WORKLOADS] = "max_workloads",
    [LOSS_UNKNOWN_CGROUP] = "unknown_cgroup",
    [LOSS_OUTSIDE_ROOT] = "outside_cgroup_root",
    [LOSS_UNSCRAPED_BLAME] = "unscraped_blame",
};

static void describe_settings(const struct registry *registry, const struct account *account,
                              struct workload *workload)
{
    const struct member *member = account->current;
    double weight = member->own->settings.weight;
    const struct cgroup *holder;
    struct limit limit = quotas_limit(registry, member, &holder);

    /* As the kernel converts cpu.shares. */
    workload->cpu_weight = isnan(weight) ? NAN : fmin(fmax(round(weight), 1), 10000);
    workload->is_idle = cgroup_is_idle(registry, member->own);
    /* A pod's sandbox has no limit worth showing, unless the work runs there, as under gVisor. */
    if (account->is_sandbox && account->times.throttled == 0)
        return;
    workload->limit = limit;
    if (account->is_sandbox)
        workload->limit.tightest = NAN;
    if (holder && (limit.is_inner || limit.owner == LIMIT_ANCESTOR))
        workload->quota_cgroup = text_label(holder->path);
}

static struct workload describe_account(const struct registry *registry,
                                        const struct account *account)
{
    const struct name *name = &account->group->name;
    const struct member *member = account->current;
    struct workload workload = {
        .name = name_new(name->namespace, name->pod, table_key(account), name->cgroup),
        .serial = account->serial,
        .group = account->group->index,
        .born = account->born,
        .kind = account->kind,
        .qos = account->qos,
        .uid = copy_text(account->uid),
        .container_id = account->last_id[0] ? copy_text(account->last_id) : NULL,
        .alive = member || account == registry->other,
        .is_older_than_agent = !member || member->is_older_than_agent,
        .limit = {.cores = NAN},
        .cpu_weight = NAN,
    };

    memcpy(workload.counters, account->counters, sizeof(workload.counters));
    demand_curve_add(&workload.curve, &account->curve);
    if (member)
        cpusets_describe(member, &workload);
    if (member && member->own)
        describe_settings(registry, account, &workload);
    return workload;
}

static struct group describe_group(const struct group_account *group)
{
    struct group described = {
        .name = name_copy(&group->name),
        .serial = group->serial,
        .born = group->born,
        .contention_latency = group->contention_latency,
        .throttled_latency = group->throttled_latency,
    };

    blame_describe(group, &described);
    return described;
}

static struct level level_of(const struct cgroup *cgroup, size_t parent)
{
    double weight = isnan(cgroup->settings.weight) ? 0 : cgroup->settings.weight;

    return (struct level){NULL, cgroup->settings.is_idle ? IDLE_WEIGHT : weight, parent};
}

/*
 * Adds a cgroup's ancestors below the root to the levels, and returns the number of its parent.
 * `numbers` has the cgroups that are already listed.
 */
static size_t list_ancestors(const struct registry *registry, const struct cgroup *cgroup,
                             struct table *numbers, struct snapshot *snapshot)
{
    AUTO_FREE const struct cgroup **ancestors = NULL;
    size_t count = 0;
    size_t parent = 0;

    while ((cgroup = cgroup_find(registry, cgroup->parent_id)) && cgroup->parent_id)
        *APPEND(ancestors, count) = cgroup;
    while (count-- > 0) {
        size_t *number =
            table_ensure(numbers, table_key(ancestors[count]), sizeof(uint64_t), sizeof(*number));

        if (!*number) {
            struct level *level = APPEND(snapshot->levels, snapshot->level_count);

            *level = level_of(ancestors[count], parent);
            level->cgroup = text_label(ancestors[count]->path);
            *number = snapshot->level_count;
        }
        parent = *number;
    }
    return parent;
}

static void describe_levels(const struct registry *registry, struct snapshot *snapshot)
{
    AUTO(table_free) struct table numbers = {0};

    TABLE_FOR_EACH(struct account *, shown, &registry->shown_accounts) {
        const struct member *member = (*shown)->current;
        const struct cgroup *cgroup = member ? member->own : NULL;

        while (cgroup && member->pod_length > 0 && strlen(cgroup->path) > member->pod_length)
            cgroup = cgroup_find(registry, cgroup->parent_id);
        if (cgroup)
            snapshot->groups[(*shown)->group->index].level =
                level_of(cgroup, list_ancestors(registry, cgroup, &numbers, snapshot));
    }
}

void registry_describe(const struct registry *registry, struct snapshot *snapshot)
{
    snapshot->reading = registry->reading - 1;
    snapshot->workloads = allocate(registry->shown_accounts.count, sizeof(struct workload));
    TABLE_FOR_EACH(struct account *, shown, &registry->shown_accounts)
        snapshot->workloads[snapshot->workload_count++] = describe_account(registry, *shown);
    snapshot->groups = allocate(registry->shown_groups.count, sizeof(struct group));
    TABLE_FOR_EACH(struct group_account *, shown, &registry->shown_groups)
        snapshot->groups[snapshot->group_count++] = describe_group(*shown);
    TABLE_FOR_EACH(struct group_account, group, &registry->groups)
        if (group->is_culprit)
            *APPEND(snapshot->culprits, snapshot->culprit_count) = name_copy(&group->name);
    describe_levels(registry, snapshot);
    namespaces_describe(registry, snapshot);
    memcpy(snapshot->node.pools, registry->pools.usage, sizeof(snapshot->node.pools));
    for (enum loss loss = 0; loss < LOSS_COUNT; loss++)
        *APPEND(snapshot->lost_events, snapshot->lost_event_count) =
            (struct named_count){copy_text(loss_names[loss]), .value = registry->losses[loss]};
}

const char *registry_workload_path(const struct registry *registry, uint64_t serial)
{
    struct account *const *shown = table_find(&registry->shown_accounts, &serial, sizeof(serial));
    const struct member *member = shown && !(*shown)->is_sandbox ? (*shown)->current : NULL;

    return member && member->own ? member->own->path : NULL;
}

bool registry_has_group(const struct registry *registry, uint64_t serial)
{
    return table_find(&registry->shown_groups, &serial, sizeof(serial));
}

/* An inode number is the low half of a cgroup id. The high half counts how often that wrapped. */
static const struct cgroup *cgroup_of_inode(const struct registry *registry, uint32_t inode)
{
    const struct cgroup *found = cgroup_find(registry, inode);

    if (found || !inode)
        return found;
    TABLE_FOR_EACH(struct cgroup, cgroup, &registry->cgroups)
        if ((uint32_t) * (const uint64_t *)table_key(cgroup) == inode)
            return cgroup;
    return NULL;
}

struct place registry_place(const struct registry *registry, uint32_t inode)
{
    const struct cgroup *cgroup = cgroup_of_inode(registry, inode);
    const struct member *member = cgroup ? cgroup->member : NULL;
    const struct account *account = member && member->account ? member->account : registry->other;
    struct place place = {.limit = {.cores = NAN}, .cpus = registry->pools.online};
    const struct name *name = &account->group->name;

    place.name = name_new(name->namespace, name->pod, table_key(account), name->cgroup);
    /* A member that still waits for its name does not belong to the group `_other`. */
    place.group = member && !member->account ? 0 : account->group->serial;
    if (member && member->own)
        place.limit = quotas_limit(registry, member, &cgroup);
    if (member && member->cpuset)
        place.cpus = *(const struct cpu_list *)table_key(member->cpuset);
    return place;
}
