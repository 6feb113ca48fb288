/* The contention that each namespace caused. The counter outlives pods, so rate() sees new jobs. */
#include <string.h>

#include "base/memory.h"
#include "collect/registry/records.h"

/* Enough for an hourly job. */
#define IDLE_RETENTION (3900 * SECOND)
/* Some clusters make a namespace for every build. */
#define MAX_IDLE 128

struct namespace_account {
    uint64_t inflicted;
    uint64_t last_used;
    uint64_t born;
};

static void add_group(struct registry *registry, struct group_account *group)
{
    const char *name = group->name.namespace;
    struct namespace_account *account =
        table_ensure(&registry->namespaces, name, strlen(name), sizeof(*account));

    if (!account->born)
        account->born = registry->reading;
    account->last_used = registry->now;
    account->inflicted += group->fresh_inflicted;
    group->fresh_inflicted = 0;
}

void namespaces_advance(struct registry *registry)
{
    size_t idle = 0;

    TABLE_FOR_EACH(struct group_account, group, &registry->groups)
        if (group->name.namespace[0] && group->accounts.count > 0)
            add_group(registry, group);
    /* The oldest idle namespaces are kept first, since they are the likeliest to be used again. */
    TABLE_FOR_EACH(struct namespace_account, account, &registry->namespaces) {
        uint64_t unused = registry->now - account->last_used;

        if (unused > 0 && (unused >= IDLE_RETENTION || ++idle > MAX_IDLE))
            table_remove(&registry->namespaces, account);
    }
}

void namespaces_describe(const struct registry *registry, struct snapshot *snapshot)
{
    TABLE_FOR_EACH(struct namespace_account, account, &registry->namespaces)
        *APPEND(snapshot->namespace_inflicted, snapshot->namespace_count) =
            (struct named_count){copy_text(table_key(account)), account->inflicted, account->born};
}
