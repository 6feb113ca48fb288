#include "scene.h"

#include "unit.h"

struct scene scene_new(unsigned max_workloads)
{
    struct registry_options options = {.linger = SCENE_LINGER, .max_workloads = max_workloads};

    return (struct scene){.registry = registry_new(&options), .now = monotonic_ns()};
}

void scene_free(struct scene *scene)
{
    snapshot_release(&scene->snapshot);
    registry_free(TAKE(scene->registry));
}

uint64_t scene_cgroup(struct scene *scene, uint64_t parent_id, const char *path)
{
    struct cgroup_facts facts = {
        .id = ++scene->last_id, .parent_id = parent_id, .path = path, .created = scene->now};

    registry_add_cgroup(scene->registry, &facts);
    return facts.id;
}

uint64_t scene_pod(struct scene *scene, uint64_t parent_id, unsigned pod)
{
    AUTO_FREE char *path = format_text("/kubepods/burstable/poduid%u", pod);

    return scene_cgroup(scene, parent_id, path);
}

uint64_t scene_container(struct scene *scene, uint64_t parent_id, unsigned pod, unsigned container)
{
    AUTO_FREE char *path = format_text("/kubepods/burstable/poduid%u/%064u", pod, container);

    return scene_cgroup(scene, parent_id, path);
}

void scene_link(struct scene *scene, unsigned pod, unsigned container, const char *pod_name,
                const char *container_name)
{
    AUTO_FREE char *file = format_text("link-%064u.log", container);
    AUTO_FREE char *target = format_text("/shop_%s_uid%u/%s/0.log", pod_name, pod, container_name);

    registry_add_link(scene->registry, file, target);
}

void scene_unlink(struct scene *scene, unsigned container)
{
    AUTO_FREE char *file = format_text("link-%064u.log", container);

    registry_remove_link(scene->registry, file, scene->now);
}

void scene_remove(struct scene *scene, uint64_t id)
{
    registry_remove_cgroup(scene->registry, id, scene->now);
}

void scene_run(struct scene *scene, uint64_t id, uint64_t ns)
{
    registry_charge(scene->registry,
                    &(struct charge){.type = CHARGE_RUNNING, .subject = id, .ns = ns});
}

uint64_t scene_app(struct scene *scene, unsigned pod, const char *name)
{
    scene_link(scene, pod, pod, name, "app");
    return scene_container(scene, 0, pod, pod);
}

void scene_wait(struct scene *scene, uint64_t victim, uint64_t culprit, uint64_t ns)
{
    registry_charge(scene->registry,
                    &(struct charge){CHARGE_CONTENTION, victim, culprit, ns, .count = 0});
}

static const struct cpu_list *parsed(const char *text, struct cpu_list *list)
{
    if (!text)
        return NULL;
    CHECK_INT(cpu_list_parse(text, list), 0);
    return list;
}

void scene_cpus(struct scene *scene, const char *online, const char *reserved)
{
    struct cpu_list lists[2];

    registry_set_cpus(scene->registry, parsed(online, &lists[0]), parsed(reserved, &lists[1]));
}

void scene_pin(struct scene *scene, uint64_t id, const char *cpus)
{
    struct cpu_list list;

    registry_set_cpuset(scene->registry, id, parsed(cpus, &list));
}

void scene_load(struct scene *scene, unsigned cpu, uint64_t busy, uint64_t contended)
{
    registry_charge(scene->registry, &(struct charge){CHARGE_CPU_BUSY, cpu, 0, busy, .count = 0});
    registry_charge(scene->registry,
                    &(struct charge){CHARGE_CPU_CONTENDED, cpu, 0, contended, .count = 0});
}

void scene_pass(struct scene *scene, uint64_t ns)
{
    scene->now += ns;
    registry_advance(scene->registry, scene->now);
    snapshot_unref(scene->snapshot);
    scene->snapshot = snapshot_new();
    registry_describe(scene->registry, scene->snapshot);
}

const struct workload *scene_find(const struct scene *scene, const char *labels)
{
    for (size_t i = 0; i < scene->snapshot->workload_count; i++) {
        const struct name *name = &scene->snapshot->workloads[i].name;
        AUTO_FREE char *in_pod =
            format_text("%s/%s/%s", name->namespace, name->pod, name->container);

        if (strcmp(name->cgroup[0] ? name->cgroup : in_pod, labels) == 0)
            return &scene->snapshot->workloads[i];
    }
    return NULL;
}

const struct workload *scene_get(const struct scene *scene, const char *labels)
{
    const struct workload *workload = scene_find(scene, labels);

    if (!workload)
        unit_fail(__FILE__, __LINE__, "there is no series %s", labels);
    return workload;
}

uint64_t scene_losses(const struct scene *scene, const char *reason)
{
    for (size_t i = 0; i < scene->snapshot->lost_event_count; i++)
        if (strcmp(scene->snapshot->lost_events[i].name, reason) == 0)
            return scene->snapshot->lost_events[i].value;
    unit_fail(__FILE__, __LINE__, "there is no reason %s", reason);
}
