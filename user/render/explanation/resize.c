/*
 * How to set a limit, a request or a weight. People paste these commands into a shell, so a name
 * goes into one only if it has the shape that its owner allows. Nothing is escaped: other names get
 * no command.
 */
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "model/layout.h"
#include "render/explanation/prose.h"

#define HEX "0123456789abcdef"
#define LOWER_ALPHANUMERIC "0123456789abcdefghijklmnopqrstuvwxyz"
#define UNIT_CHARACTERS LOWER_ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZ:_.@-\\"
#define STATIC_UID_DIGITS 32

/* A leading dash would make it an option. */
static bool is_made_of(const char *name, const char *characters)
{
    return name[0] && name[0] != '-' && !name[strspn(name, characters)];
}

static bool has_kubernetes_names(const struct name *name)
{
    return is_made_of(name->namespace, LOWER_ALPHANUMERIC "-") &&
           is_made_of(name->pod, LOWER_ALPHANUMERIC "-.") &&
           is_made_of(name->container, LOWER_ALPHANUMERIC "-");
}

static bool is_static_pod(const char *uid)
{
    return strlen(uid) == STATIC_UID_DIGITS && is_made_of(uid, HEX);
}

/* A part of a pod's manifest. A figure of 0 is left out, and without `container` it is the pod's.
 */
static char *fragment_of(const char *container, double request, double limit)
{
    struct buffer text = {0};

    buffer_add(&text, "{\"spec\":{");
    if (container)
        buffer_format(&text, "\"containers\":[{\"name\":\"%s\",", container);
    buffer_add(&text, "\"resources\":{");
    if (request > 0)
        buffer_format(&text, "\"requests\":{\"cpu\":\"%.0fm\"}%s", request * 1000,
                      limit > 0 ? "," : "");
    if (limit > 0)
        buffer_format(&text, "\"limits\":{\"cpu\":\"%.0fm\"}", limit * 1000);
    buffer_format(&text, "}%s}}", container ? "}]" : "");
    return buffer_take(&text);
}

/* Returns false, having said why, where no manifest can be named. */
static bool has_manifest(struct prose *prose, const struct row *row)
{
    if (!row->name->namespace[0]) {
        say(prose, " Only the pod's UID is known, so there is no command to copy. Look for it in "
                   "the output of:");
        put_block(prose, "kubectl get pods -A -o custom-columns="
                         "UID:.metadata.uid,NAMESPACE:.metadata.namespace,NAME:.metadata.name");
    } else if (is_static_pod(row->after->uid)) {
        say(prose, " It is a static pod: set that in its manifest on the node.");
    } else if (strcmp(row->name->container, SANDBOX_NAME) == 0) {
        say(prose, " Its work is in its sandbox, which has the sum of what its containers have: "
                   "change theirs to add up to that.");
    } else if (!has_kubernetes_names(row->name)) {
        say(prose, " Its name is not one that Kubernetes allows, so there is no command to copy.");
    } else {
        return true;
    }
    return false;
}

static void put_kubectl(struct prose *prose, const struct row *row, double request, double limit)
{
    AUTO_FREE char *fragment = fragment_of(row->name->container, request, limit);
    AUTO_FREE char *command = format_text("kubectl -n %s patch pod %s --subresource resize -p '%s'",
                                          row->name->namespace, row->name->pod, fragment);

    say(prose, " This resizes the running pod (Kubernetes 1.33 or later). Change its template too, "
               "for the next one:");
    put_block(prose, command);
}

static void put_fragment(struct prose *prose, const char *container, double request, double limit)
{
    AUTO_FREE char *fragment = fragment_of(container, request, limit);

    say(prose, " Merge this into its template, which replaces the pod:");
    put_block(prose, fragment);
}

void say_pod_resize(struct prose *prose, const struct advice *advice, const struct row *row)
{
    struct resources wanted = advice_resources(advice, row);
    bool is_pod_level = row->after->limit.owner == LIMIT_POD;

    if (row->qos == QOS_BEST_EFFORT && wanted.request == 0) {
        say(prose, " Kubernetes gives a BestEffort pod no quota, and cannot resize one: find what "
                   "else has set it.");
        return;
    }
    if (row->qos == QOS_GUARANTEED)
        say(prose, " To stay Guaranteed its request and its limit must rise together, so the node "
                   "also needs that much CPU that no pod has requested.");
    else if (wanted.request > 0 && wanted.limit > 0)
        say(prose, " Its request and its limit both change, and the limit stays the higher.");
    if (!has_manifest(prose, row))
        return;
    if (row->qos == QOS_BEST_EFFORT) {
        say(prose, " Kubernetes refuses to resize a BestEffort pod.");
        put_fragment(prose, row->name->container, wanted.request, 0);
    } else if (is_pod_level) {
        say(prose, " It has a pod-level limit, and Kubernetes 1.34 refuses to resize such a pod.");
        put_fragment(prose, NULL, wanted.request, wanted.limit);
    } else {
        put_kubectl(prose, row, wanted.request, wanted.limit);
    }
}

/* Returns NULL for another runtime's container. */
static char *container_command(const char *path, const char *setting)
{
    static const struct {
        const char *prefix;
        const char *program;
    } runtimes[] = {
        {"/docker-", "docker"},
        {"/docker/", "docker"},
        {"/libpod-", "podman"},
        {"/nerdctl-", "nerdctl"},
    };

    for (size_t i = 0; i < COUNT_OF(runtimes); i++) {
        const char *found = strstr(path, runtimes[i].prefix);
        const char *id = found ? found + strlen(runtimes[i].prefix) : "";

        if (strspn(id, HEX) == CONTAINER_ID_DIGITS && !strchr(id, '/'))
            return format_text("%s update %s %.*s", runtimes[i].program, setting, SHORT_ID_DIGITS,
                               id);
    }
    return NULL;
}

static char *unit_command(const char *path, const char *setting)
{
    const char *slash = strrchr(path, '/');
    const char *unit = slash ? slash + 1 : path;

    /* In fish, two backslashes or a final one are not literal between single quotes. */
    if (!is_made_of(unit, UNIT_CHARACTERS) || strstr(unit, "\\\\") || text_ends_with(unit, "\\"))
        return NULL;
    return format_text("systemctl set-property '%s' %s", unit, setting);
}

/* Within a slice "a.slice", systemd's own are called "a-NAME.slice". */
static bool is_systemd_slice(const char *path)
{
    const char *name = strrchr(path, '/');
    const char *parent = name ? memrchr(path, '/', (size_t)(name - path)) : NULL;
    const char *suffix = parent ? strstr(parent, ".slice/") : NULL;

    return text_ends_with(path, ".slice") &&
           (!suffix || (strncmp(name, parent, (size_t)(suffix - parent)) == 0 &&
                        name[suffix - parent] == '-'));
}

/* Returns whether whatever manages the cgroup has a command for it. */
static bool put_command(struct prose *prose, const char *path, const char *for_container,
                        const char *for_unit)
{
    struct layout layout = layout_of(path[0] == '/' ? path : "/");
    AUTO_FREE char *command = NULL;

    /* The kubelet would undo a change to its slices. */
    if (path[layout.length] || strstr(path, "kubepods"))
        return false;
    if (layout.kind == KIND_CONTAINER)
        command = container_command(path, for_container);
    else if (layout.kind == KIND_UNIT || is_systemd_slice(path))
        command = unit_command(path, for_unit);
    if (command) {
        say(prose, " This sets it, without a restart:");
        put_block(prose, command);
    }
    return command;
}

static bool put_limit_command(struct prose *prose, const char *path, double cores)
{
    AUTO_FREE char *for_container = format_text("--cpus %g", cores);
    AUTO_FREE char *for_unit = format_text("CPUQuota=%.0f%%", cores * 100);

    return path && path[0] && put_command(prose, path, for_container, for_unit);
}

/* A pod's limit may not be under its request, which a node shows only roughly. */
void say_culprit_limit(struct prose *prose, const struct name *culprit, double cores)
{
    say(prose, " Half of what it uses is ");
    say_cores(prose, cores);
    say(prose, ".");
    if (culprit->pod[0])
        say(prose, " Set that in its template, with a request that is no higher.");
    else
        put_limit_command(prose, culprit->cgroup, cores);
}

void say_resize(struct prose *prose, const struct advice *advice, const struct row *row,
                double cores)
{
    const struct limit *limit = &row->after->limit;
    const char *path = limit->owner == LIMIT_OWN && !limit->is_inner ? row->name->cgroup
                                                                     : row->after->quota_cgroup;
    double period = (double)limit->period / MICROSECOND;

    if (row->kind == KIND_POD && limit->owner != LIMIT_ANCESTOR && !limit->is_inner) {
        say_pod_resize(prose, advice, row);
        return;
    }
    if (row->kind == KIND_POD)
        say(prose, " Resizing the pod will not help.");
    if (put_limit_command(prose, path, cores))
        return;
    if (!path)
        say(prose, " Find the cgroup above it that has this quota.");
    say(prose, " Change it in whatever made that cgroup, or for now write");
    if (advice->view->later->cgroup_version == 1)
        say(prose, " %.0f to its cpu.cfs_quota_us.", cores * period);
    else
        say(prose, " \"%.0f %.0f\" to its cpu.max.", cores * period, period);
}

/* Newer runtimes turn the same shares into a higher weight on v2, which does no harm. */
void say_weight(struct prose *prose, const struct snapshot *snapshot, const char *cgroup,
                double weight)
{
    bool is_v1 = snapshot->cgroup_version == 1;
    double shares = round(weight * 1024 / 100);
    AUTO_FREE char *for_container =
        format_text("--cpu-shares %.0f", is_v1 ? shares : shares_for_weight(weight));
    AUTO_FREE char *for_unit = format_text("CPUWeight=%.0f", weight);

    if (!put_command(prose, cgroup, for_container, for_unit))
        say(prose, " Change it in whatever made that cgroup, or for now write %.0f to its %s.",
            is_v1 ? shares : weight, is_v1 ? "cpu.shares" : "cpu.weight");
}
