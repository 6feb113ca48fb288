/* The BPF programs, loaded and attached. Not thread-safe. This folder alone uses libbpf. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "model/charge.h"
#include "model/snapshot.h"

struct kernel;
struct maps;

struct kernel_options {
    unsigned cgroup_version; /* of the cpu hierarchy: 1 or 2 */
    unsigned hierarchy_id;   /* its number in /proc/self/cgroup, 0 on v2 */
    uint64_t root_id;        /* the cgroup id of its root */
    unsigned max_cgroups;    /* that have threads at one time */
    unsigned max_threads;    /* that wait at one time */
    bool no_threads;
    const char *throttle_source; /* NULL or "auto": the best that works */
    const char *btf_path;        /* NULL: the kernel's own */
};

struct cgroup_event {
    enum {
        CGROUP_CREATED, /* or renamed, if the id is known */
        CGROUP_REMOVED,
        CGROUP_EVENTS_LOST, /* scan the tree again; the other fields are unset */
    } type;
    uint64_t id;
    uint64_t parent_id;
    /*
     * The last path component. It is empty under lockdown: look for `id` among the parent's
     * entries. The event can arrive a moment before the directory is visible.
     */
    const char *name;
};

typedef void cgroup_event_handler(void *context, const struct cgroup_event *event);
typedef void charge_handler(void *context, const struct charge *charge);

/*
 * Time and cgroup events count from the moment that this returns. On success the calling thread has
 * dropped its privileges, so a process opens the kernel once, before it starts any thread.
 */
int kernel_open(const struct kernel_options *options, struct kernel **kernel, struct error *error);
/* Accepts NULL. Nothing is pinned, so nothing stays in the kernel. */
void kernel_close(struct kernel *kernel);

/* Why the throttle source is not the best that this kernel has, or NULL. */
const char *kernel_fallback(const struct kernel *kernel);

/* Readable while cgroup events wait. */
int kernel_event_fd(const struct kernel *kernel);
void kernel_read_events(struct kernel *kernel, cgroup_event_handler *handle, void *context);

/* For reader.h and rings.h. Both are valid while the kernel is open. */
struct kernel_reader *kernel_reader(const struct kernel *kernel);
const struct maps *kernel_maps(const struct kernel *kernel);

/* Sets throttle_source, has_stolen and has_split, and APPENDs to lost_events and maps. */
void kernel_describe(struct kernel *kernel, struct snapshot *snapshot);
