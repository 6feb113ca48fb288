/* Which CPUs each member may use, and so which pods may run on each CPU. */
#include "collect/registry/records.h"

void registry_set_cpus(struct registry *registry, const struct cpu_list *online,
                       const struct cpu_list *reserved)
{
    pools_set_cpus(&registry->pools, online, reserved);
}

bool registry_is_reserved(const struct registry *registry, unsigned cpu)
{
    return pools_is_reserved(&registry->pools, cpu);
}

static struct cpuset *cpuset_ensure(struct registry *registry, const struct cpu_list *cpus)
{
    return table_ensure(&registry->cpusets, cpus, sizeof(*cpus), sizeof(struct cpuset));
}

void registry_set_cpuset(struct registry *registry, uint64_t id, const struct cpu_list *cpus)
{
    struct cgroup *cgroup = cgroup_find(registry, id);

    if (cgroup)
        cgroup->cpuset = cpus ? cpuset_ensure(registry, cpus) : NULL;
}

static struct cpuset *nearest_cpuset(const struct registry *registry, const struct cgroup *cgroup)
{
    while (cgroup && !cgroup->cpuset)
        cgroup = cgroup_find(registry, cgroup->parent_id);
    return cgroup ? cgroup->cpuset : NULL;
}

/* A member that still waits for its name may be the sandbox, which no CPU manager pins. */
static bool is_pod_container(const struct member *member)
{
    return member->own && member->container_id[0] && member->pod && member->account &&
           !member->account->is_sandbox;
}

/* Returns whether any pod has a container. */
static bool find_cpusets(struct registry *registry)
{
    struct cpuset *whole_node = cpuset_ensure(registry, &registry->pools.online);
    bool has_pods = false;

    TABLE_FOR_EACH(struct cpuset, cpuset, &registry->cpusets)
        *cpuset = (struct cpuset){
            .is_narrow = pools_is_narrow(&registry->pools, table_key(cpuset)),
        };
    whole_node->is_used = true;
    TABLE_FOR_EACH(struct cgroup, cgroup, &registry->cgroups)
        if (cgroup->cpuset)
            cgroup->cpuset->is_used = true;
    TABLE_FOR_EACH(struct pod, pod, &registry->pods)
        pod->has_pinned_container = false;
    TABLE_FOR_EACH(struct member, member, &registry->members) {
        struct cpuset *nearest = nearest_cpuset(registry, member->own);

        member->cpuset = nearest ? nearest : whole_node;
        if (is_pod_container(member)) {
            member->pod->has_pinned_container |= member->cpuset->is_narrow;
            has_pods = true;
        }
    }
    return has_pods;
}

static bool has_claim(const struct member *member, bool has_pods)
{
    if (!has_pods)
        return member->own && member->kind == KIND_CONTAINER;
    /* Without links, the sandbox is known only by being left out when its pod is pinned. */
    return is_pod_container(member) &&
           (member->container || member->cpuset->is_narrow || !member->pod->has_pinned_container);
}

void cpusets_assign(struct registry *registry)
{
    bool has_pods = find_cpusets(registry);

    TABLE_FOR_EACH(struct member, member, &registry->members) {
        member->has_claim = has_claim(member, has_pods);
        if (member->has_claim)
            member->cpuset->claimant =
                claimants_join(member->cpuset->claimant, member->group_number);
    }
    TABLE_FOR_EACH(struct cpuset, cpuset, &registry->cpusets)
        pools_claim(&registry->pools, table_key(cpuset), cpuset->claimant);
    pools_assign(&registry->pools);
    TABLE_FOR_EACH(struct cpuset, cpuset, &registry->cpusets) {
        if (cpuset->is_used)
            pools_count(&registry->pools, table_key(cpuset), cpuset->cpus);
        else
            table_remove(&registry->cpusets, cpuset);
    }
}

void cpusets_describe(const struct member *member, struct workload *workload)
{
    const unsigned *cpus = member->cpuset->cpus;

    workload->cpus = cpus[POOL_SHARED] + cpus[POOL_RESERVED] + cpus[POOL_EXCLUSIVE];
    workload->pool = POOL_SHARED;
    if (workload->cpus > 0 && workload->cpus == cpus[POOL_RESERVED])
        workload->pool = POOL_RESERVED;
    else if (member->has_claim && cpus[POOL_EXCLUSIVE] > 0 && cpus[POOL_SHARED] == 0)
        workload->pool = POOL_EXCLUSIVE;
}
