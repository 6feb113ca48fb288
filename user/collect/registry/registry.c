#include <stdlib.h>

#include "base/memory.h"
#include "collect/registry/records.h"

struct registry *registry_new(const struct registry_options *options)
{
    struct registry *registry = allocate(1, sizeof(*registry));

    registry->options = *options;
    registry->expects_links = true;
    registry->reading = 1;
    /* Every path starts with a slash, so no cgroup can have this name. */
    registry->other = account_ensure(group_ensure(registry, "", "", OTHER_NAME), "");
    return registry;
}

void registry_free(struct registry *registry)
{
    if (!registry)
        return;
    TABLE_FOR_EACH(struct cgroup, cgroup, &registry->cgroups)
        free(cgroup->path);
    TABLE_FOR_EACH(struct member, member, &registry->members)
        member_free(member);
    TABLE_FOR_EACH(struct link, link, &registry->links)
        name_free(&link->parsed.name);
    TABLE_FOR_EACH(struct group_account, group, &registry->groups)
        group_free(group);
    table_free(&registry->cgroups);
    table_free(&registry->members);
    table_free(&registry->pods);
    table_free(&registry->links);
    table_free(&registry->groups);
    table_free(&registry->shown_accounts);
    table_free(&registry->shown_groups);
    table_free(&registry->cpusets);
    table_free(&registry->namespaces);
    pools_free(&registry->pools);
    free(registry);
}

void registry_retain(struct registry *registry, struct retention retention)
{
    registry->retention = retention;
}

void registry_advance(struct registry *registry, uint64_t now)
{
    uint64_t elapsed = registry->now ? now - registry->now : 0;

    registry->now = now;
    registry->age += elapsed;
    pools_advance(&registry->pools, elapsed);
    accounts_unmark(registry);
    charges_mark(registry);
    cgroups_mark(registry);
    links_mark(registry);
    members_name(registry);
    cgroups_sweep(registry);
    cpusets_assign(registry);
    blame_advance(registry, elapsed);
    namespaces_advance(registry);
    accounts_sweep(registry);
    quotas_advance(registry, elapsed);
    curves_advance(registry);
    registry->reading++;
}
