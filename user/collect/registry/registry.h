/*
 * Turns cgroups, log links and the kernel's charges into named workloads. It does no I/O, and every
 * `now` is the caller's monotonic time. One reading is: report what changed, pass the charges,
 * advance, and then perhaps describe.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"
#include "base/cpu_list.h"
#include "base/text_list.h"
#include "model/charge.h"
#include "model/scrapers.h"
#include "model/snapshot.h"
#include "model/threads/place.h"

/* How long a container's figures wait for its link. */
#define HOLD_BACK (5 * SECOND)
/* How long a cgroup or link is remembered once it is gone. It must outlast HOLD_BACK. */
#define GRACE (10 * SECOND)
/* The run time at which the rest of a pod gets a series. */
#define SANDBOX_THRESHOLD (100 * MILLISECOND)

struct registry;

struct registry_options {
    uint64_t linger;
    unsigned max_workloads; /* `_other` aside */
    struct text_list tenants;
    bool is_subtree; /* there are cgroups that it will never be told of */
};

struct cgroup_facts {
    uint64_t id;
    uint64_t parent_id; /* 0 for the root */
    const char *path;
    bool is_nameless; /* `path` is the parent's, for want of its own */
    uint64_t created; /* or when it was first seen */
};

struct quota {
    uint64_t runtime; /* 0: there is none */
    uint64_t period;
};

struct cgroup_settings {
    struct quota quota;
    double weight; /* on cgroup v2's scale, but not rounded; or NAN */
    uint64_t burst;
    bool is_idle;
};

/* What the kernel side needs to know of a cgroup. */
struct membership {
    uint32_t group; /* perhaps with IDLE_GROUP */
    bool is_neighbor;
};

struct registry *registry_new(const struct registry_options *options);
/* Accepts NULL. */
void registry_free(struct registry *registry);

/* For a known id, this moves the cgroup to the new path, and undoes its removal. */
struct membership registry_add_cgroup(struct registry *registry, const struct cgroup_facts *facts);
void registry_remove_cgroup(struct registry *registry, uint64_t id, uint64_t now);
/* NULL for an unknown id. Valid until the cgroup moves or is forgotten. */
const char *registry_cgroup_path(const struct registry *registry, uint64_t id);
void registry_set_settings(struct registry *registry, uint64_t id,
                           const struct cgroup_settings *settings);
/* The cgroup, which must be known, already had threads when the agent started. */
void registry_set_older_than_agent(struct registry *registry, uint64_t id);
/* It changes with the settings of the cgroup, which must be known, and of those above it. */
struct membership registry_membership(const struct registry *registry, uint64_t id);
/* Whether adding a cgroup has changed that of another, since the last call. */
bool registry_take_regrouping(struct registry *registry);
/* The quotas over threads that were throttled since they were last counted: at most `max` ids. */
size_t registry_uncounted_quotas(const struct registry *registry, uint64_t *ids, size_t max);
/* `periods` is nr_throttled from its cpu.stat. */
void registry_count_quota(struct registry *registry, uint64_t id, uint64_t periods, uint64_t now);
/* NULL: it has none of its own, and may use its nearest ancestor's CPUs. */
void registry_set_cpuset(struct registry *registry, uint64_t id, const struct cpu_list *cpus);
/* With NULL for `reserved`, the cpusets decide which CPUs are. */
void registry_set_cpus(struct registry *registry, const struct cpu_list *online,
                       const struct cpu_list *reserved);
/* As of the last advance. */
bool registry_is_reserved(const struct registry *registry, unsigned cpu);
/* The tightest quota above a subtree's root. */
void registry_set_outer_quota(struct registry *registry, struct quota quota);
/* Whether `quota` allows fewer cores than `other`. */
bool quota_is_tighter(struct quota quota, struct quota other);

/* Links that are not the kubelet's are ignored. */
void registry_add_link(struct registry *registry, const char *file_name, const char *target);
void registry_remove_link(struct registry *registry, const char *file_name, uint64_t now);
void registry_remove_all_links(struct registry *registry, uint64_t now);
/* Without a links folder, no name is worth waiting for. At first, links are expected. */
void registry_expect_links(struct registry *registry, bool are_expected);

/* Series that end are kept for as long as this says. */
void registry_retain(struct registry *registry, struct retention retention);

void registry_charge(struct registry *registry, const struct charge *charge);
/* Gives names, releases what was held back, and forgets what has expired. */
void registry_advance(struct registry *registry, uint64_t now);
/* Sets all that concerns workloads and pools, as of the last advance. APPENDs to lost_events. */
void registry_describe(const struct registry *registry, struct snapshot *snapshot);

/* The path of a workload's own cgroup. NULL if that is gone, and for the rest of a pod. */
const char *registry_workload_path(const struct registry *registry, uint64_t serial);
bool registry_has_group(const struct registry *registry, uint64_t serial);
/* For the cgroup whose id has these low bits. One without a name is OTHER_NAME. Free its `name`. */
struct place registry_place(const struct registry *registry, uint32_t inode);
