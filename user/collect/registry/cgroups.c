/* Cgroups, and the members and pods that their paths imply. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "collect/registry/records.h"

static uint32_t new_group_number(struct registry *registry)
{
    if (++registry->last_group_number == IDLE_GROUP)
        registry->last_group_number = 1;
    return registry->last_group_number;
}

struct cgroup *cgroup_find(const struct registry *registry, uint64_t id)
{
    return table_find(&registry->cgroups, &id, sizeof(id));
}

struct pod *pod_ensure(struct registry *registry, const char *uid)
{
    struct pod *pod = table_ensure(&registry->pods, uid, strlen(uid), sizeof(*pod));

    if (pod->group_number == 0)
        pod->group_number = new_group_number(registry);
    return pod;
}

static struct member *member_ensure(struct registry *registry, const struct cgroup_facts *facts,
                                    const struct layout *layout)
{
    AUTO_FREE char *key = layout->kind == KIND_POD
                              ? format_text("%s/%s", layout->uid, layout->container_id)
                              : format_text("%.*s", (int)layout->length, facts->path);
    struct member *member = table_ensure(&registry->members, key, strlen(key), sizeof(*member));

    if (member->group_number == 0) {
        member->kind = layout->kind;
        member->created = facts->created;
        member->pod = layout->kind == KIND_POD ? pod_ensure(registry, layout->uid) : NULL;
        member->group_number = member->pod ? member->pod->group_number : new_group_number(registry);
        memcpy(member->container_id, layout->container_id, sizeof(member->container_id));
    }
    member->qos = layout->qos;
    if (!layout->is_outside)
        member->pod_length = layout->pod_length;
    return member;
}

bool cgroup_is_idle(const struct registry *registry, const struct cgroup *cgroup)
{
    while (cgroup && !cgroup->settings.is_idle)
        cgroup = cgroup_find(registry, cgroup->parent_id);
    return cgroup;
}

struct membership registry_membership(const struct registry *registry, uint64_t id)
{
    const struct cgroup *cgroup = cgroup_find(registry, id);
    const struct member *member = cgroup->member;

    return (struct membership){member->group_number |
                                   (cgroup_is_idle(registry, cgroup) ? IDLE_GROUP : 0),
                               member->kind == KIND_POD || member->kind == KIND_CONTAINER};
}

/* Kata's overhead cgroup has its sandbox's ID, and may be created before or after the sandbox. */
static void move_overhead_to_pod(struct registry *registry, struct cgroup *overhead,
                                 const struct cgroup *sandbox)
{
    struct layout rest;

    if (!overhead->is_outside || overhead->member->pod || !sandbox->member->pod ||
        !strstr(sandbox->path, overhead->member->container_id))
        return;
    rest = layout_of(sandbox->path, NULL);
    rest.container_id[0] = '\0';
    overhead->member = member_ensure(
        registry, &(struct cgroup_facts){.path = sandbox->path, .created = overhead->created},
        &rest);
    overhead->is_own = false;
    registry->has_regrouped = true;
}

static void match_overheads(struct registry *registry, struct cgroup *added)
{
    if (!added->is_outside && !(registry->has_unmatched_overhead && added->member->pod))
        return;
    registry->has_unmatched_overhead = false;
    TABLE_FOR_EACH(struct cgroup, other, &registry->cgroups) {
        move_overhead_to_pod(registry, added, other);
        move_overhead_to_pod(registry, other, added);
        registry->has_unmatched_overhead |= other->is_outside && !other->member->pod;
    }
}

bool registry_take_regrouping(struct registry *registry)
{
    bool has_regrouped = registry->has_regrouped;

    registry->has_regrouped = false;
    return has_regrouped;
}

struct membership registry_add_cgroup(struct registry *registry, const struct cgroup_facts *facts)
{
    struct layout layout = layout_of(facts->path, &registry->options.tenants);
    struct cgroup *cgroup =
        table_ensure(&registry->cgroups, &facts->id, sizeof(facts->id), sizeof(*cgroup));
    AUTO_FREE char *old_path = cgroup->path;

    if (!old_path) {
        cgroup->created = facts->created;
        cgroup->settings.weight = NAN;
    }
    cgroup->parent_id = facts->parent_id;
    cgroup->path = copy_text(facts->path);
    cgroup->member = member_ensure(registry, facts, &layout);
    cgroup->is_own = !facts->is_nameless && facts->path[layout.length] == '\0' &&
                     !(layout.is_outside && layout.kind == KIND_POD);
    cgroup->is_outside = layout.is_outside;
    cgroup->is_removed = false;
    match_overheads(registry, cgroup);
    return registry_membership(registry, facts->id);
}

void registry_remove_cgroup(struct registry *registry, uint64_t id, uint64_t now)
{
    struct cgroup *cgroup = cgroup_find(registry, id);

    if (cgroup && !cgroup->is_removed) {
        cgroup->is_removed = true;
        cgroup->removed = now;
        cgroup->last_needed = now;
    }
}

const char *registry_cgroup_path(const struct registry *registry, uint64_t id)
{
    const struct cgroup *cgroup = cgroup_find(registry, id);

    return cgroup ? cgroup->path : NULL;
}

void registry_set_settings(struct registry *registry, uint64_t id,
                           const struct cgroup_settings *settings)
{
    struct cgroup *cgroup = cgroup_find(registry, id);

    if (!cgroup)
        return;
    if (quota_cores(cgroup->settings.quota) != quota_cores(settings->quota))
        cgroup->count = (struct quota_count){0};
    cgroup->settings = *settings;
}

void registry_set_older_than_agent(struct registry *registry, uint64_t id)
{
    cgroup_find(registry, id)->member->is_older_than_agent = true;
}

static void mark_member(const struct cgroup *cgroup)
{
    struct member *member = cgroup->member;

    member->is_used = true;
    if (!cgroup->is_removed) {
        /* Kata can leave an overhead behind, which must not keep the pod alive. */
        member->is_alive |= !(cgroup->is_outside && member->pod);
        if (cgroup->is_own)
            member->own = cgroup;
    } else if (cgroup->was_charged && cgroup->removed < cgroup->created + HOLD_BACK) {
        member->was_brief = true;
    }
}

static void mark_pod(struct member *member)
{
    struct pod *pod = member->pod;

    pod->is_used = true;
    if (member->container_id[0]) {
        pod->live_containers += member->is_alive;
        pod->has_held_container |= !member->account;
    }
    if (member->container_id[0] && member->own && member->own->settings.quota.runtime) {
        pod->limited_containers++;
        pod->container_cores += quota_cores(member->own->settings.quota);
    }
}

static bool holds_time(const struct member *member)
{
    return member->held.count > 0 || member->held_blame.count > 0 || member->held_inflicted > 0;
}

void cgroups_mark(struct registry *registry)
{
    TABLE_FOR_EACH(struct pod, pod, &registry->pods) {
        pod->live_containers = pod->limited_containers = 0;
        pod->container_cores = 0;
        pod->has_held_container = pod->is_used = false;
    }
    TABLE_FOR_EACH(struct member, member, &registry->members) {
        member->own = NULL;
        member->is_alive = member->was_brief = false;
        member->is_used = holds_time(member);
    }
    TABLE_FOR_EACH(struct cgroup, cgroup, &registry->cgroups) {
        if (cgroup->is_removed && !holds_time(cgroup->member) &&
            registry->now >= cgroup->last_needed + GRACE) {
            free(cgroup->path);
            table_remove(&registry->cgroups, cgroup);
        } else {
            mark_member(cgroup);
        }
    }
    TABLE_FOR_EACH(struct member, member, &registry->members)
        if (member->is_used && member->pod)
            mark_pod(member);
}

void member_free(struct member *member)
{
    curves_free(member);
    free(member->container);
    table_free(&member->held);
    table_free(&member->held_blame);
}

void cgroups_sweep(struct registry *registry)
{
    TABLE_FOR_EACH(struct member, member, &registry->members) {
        if (member->is_used)
            continue;
        member_free(member);
        table_remove(&registry->members, member);
    }
    TABLE_FOR_EACH(struct pod, pod, &registry->pods) {
        if (pod->is_used)
            continue;
        if (pod->named && pod->named->owner == pod)
            pod->named->owner = NULL;
        table_remove(&registry->pods, pod);
    }
}
