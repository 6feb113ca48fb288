/*
 * How to set a pod's limit or request. People paste these commands into a shell, so a name goes
 * into one only if it has the shape that its owner allows. Nothing is escaped: other names get no
 * command.
 */
#include <math.h>
#include <string.h>

#include "render/explanation/prose.h"

#define HEX "0123456789abcdef"
#define STATIC_UID_DIGITS 32

bool is_made_of(const char *name, const char *characters)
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
        put_command(prose, "kubectl get pods -A -o custom-columns="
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
    put_command(prose, command);
}

static void put_fragment(struct prose *prose, const char *container, double request, double limit)
{
    AUTO_FREE char *fragment = fragment_of(container, request, limit);

    say(prose, " Merge this into its template, which replaces the pod:");
    put_command(prose, fragment);
}

/* Under gVisor or Kata the work is in the sandbox, which has what an only container is given. */
static const struct row *only_container(const struct row *row)
{
    const struct row *found = NULL;

    for (size_t i = 0; i < row->group->member_count; i++) {
        const struct row *member = row->group->members[i];

        if (!member->alive || strcmp(member->name->container, SANDBOX_NAME) == 0)
            continue;
        if (found)
            return row;
        found = member;
    }
    return found ? found : row;
}

void say_pod_resize(struct prose *prose, const struct advice *advice, const struct row *row)
{
    struct resources wanted = advice_resources(advice, row);
    bool is_sandbox = strcmp(row->name->container, SANDBOX_NAME) == 0;
    bool is_pod_level = row->after->limit.owner == LIMIT_POD && !is_sandbox;

    if (is_sandbox)
        row = only_container(row);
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
    } else if (is_sandbox) {
        say(prose, " Its work is in its sandbox, which may not follow a resize in place.");
        put_fragment(prose, row->name->container, wanted.request, wanted.limit);
    } else if (is_pod_level) {
        say(prose, " It has a pod-level limit, and Kubernetes 1.34 refuses to resize such a pod.");
        put_fragment(prose, NULL, wanted.request, wanted.limit);
    } else {
        put_kubectl(prose, row, wanted.request, wanted.limit);
    }
}
