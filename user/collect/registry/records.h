/*
 * The registry's own records. Each points to the next:
 *
 *     cgroup -> member -> account -> group_account
 *                  \----> pod <- link
 *
 * Cgroups and members are what the paths say, and are known at once. Accounts are what users see,
 * and wait for a name. A restart is a new member of the same account, and a late link moves a
 * member to another account.
 *
 * Nothing counts references. Each advance marks what can be reached from cgroups and links, and
 * frees the rest, so a pointer kept elsewhere must set `is_used` there too.
 */
#pragma once

#include "base/table.h"
#include "collect/registry/registry.h"
#include "model/layout.h"
#include "model/log_link.h"
#include "model/pools.h"
#include "model/quota_replay.h"

/* How many pairs of victim and culprit are kept, and how many more may wait for a name. */
#define PAIR_BUDGET 16384

/* A set of CPUs, shared by all cgroups that have it. Each advance recomputes every member. */
struct cpuset {
    claimant claimant;
    unsigned cpus[POOL_COUNT];
    bool is_narrow;
    bool is_used;
};

/* How often a cgroup's own quota ran out. */
struct quota_count {
    uint64_t periods;
    uint64_t until; /* the time up to which `periods` is valid, or 0 if never read */
    /* Since the last advance: the length of the periods that ran out, and the time counted. */
    uint64_t exhausted;
    uint64_t counted;
    float throttle_score; /* exhausted time, with exponential decay */
    uint64_t last_throttled;
    bool is_due;
};

struct cgroup {
    uint64_t parent_id;
    char *path;
    struct member *member;
    struct cgroup_settings settings;
    struct quota_count count;
    struct cpuset *cpuset; /* NULL without one of its own */
    uint64_t created;
    uint64_t removed;
    uint64_t last_needed; /* its removal, or the last late charge that named it */
    bool is_removed;
    bool is_own;     /* its member's topmost cgroup, not one that folds in */
    bool is_outside; /* as in struct layout */
    bool was_charged;
};

/* What turns a member's CPU time into a demand curve. */
struct member_demand {
    uint32_t *bins; /* of the reading under way, from all its cgroups; or NULL */
    bool lacks_bins;
    struct quota_replay replay;
    struct demand_curve held; /* until its account has a series */
};

/* One run of a pod's container, the rest of a pod, or a workload outside pods. */
struct member {
    enum kind kind;
    enum qos qos;
    struct pod *pod; /* NULL outside pods */
    char container_id[CONTAINER_ID_DIGITS + 1];
    char *container; /* its name, once a link has given it */
    uint32_t group_number;
    size_t pod_length; /* as in struct layout */
    uint64_t created;
    struct account *account; /* NULL while it waits for a name */
    struct table held;       /* of struct charge: what waits for that account */
    struct table held_blame; /* of uint64_t, by the victim's cgroup id: the same, as a culprit */
    uint64_t held_inflicted;
    uint64_t inner_id; /* the cgroup inside it whose quota last held threads back, or 0 */
    struct member_demand *demand; /* NULL until it runs */
    bool was_throttled;           /* in the reading under way */
    bool is_older_than_agent;

    /* Each advance recomputes these. */
    const struct cgroup *own; /* NULL once that is removed */
    struct cpuset *cpuset;
    bool has_claim; /* its cpuset shapes the pools */
    bool is_used;
    bool is_alive;
    bool was_brief; /* one of its cgroups came, ran and went within HOLD_BACK */
};

struct link {
    struct log_link parsed;
    struct pod *pod;
    struct link *next; /* of that pod */
    bool is_removed;
    uint64_t removed;
};

struct pod {
    uint32_t group_number;
    struct group_account *named; /* the group of its name, which another pod may own */
    struct group_account *by_uid;

    /* Each advance recomputes these. */
    struct link *links;
    unsigned live_containers;
    unsigned limited_containers;
    double container_cores; /* the sum of their quotas */
    bool has_held_container;
    bool has_pinned_container;
    bool is_used;
};

/* One workload's counters. */
struct account {
    struct group_account *group;
    uint64_t serial; /* 0 while it has no series */
    uint64_t born;   /* the reading in which it got its serial */
    enum kind kind;
    enum qos qos;
    char *uid;
    char *container_id;                    /* if it is named after the first digits of one */
    char last_id[CONTAINER_ID_DIGITS + 1]; /* of its newest container in a pod, or empty */
    bool is_sandbox;
    bool wants_series;
    bool was_refused;
    bool is_lingering;
    uint64_t lingering_since;
    uint64_t ended; /* the reading at that time */

    union {
        uint64_t counters[COUNTER_COUNT];
        struct times times; /* the first of them */
    };
    struct demand_curve curve;

    /* Each advance recomputes these. */
    const struct member *current; /* its newest live member, or NULL */
    bool is_used;
};

struct group_account {
    struct name name;
    struct table accounts; /* by the `container` label */
    struct pod *owner;     /* of the pods with this name, the one that uses it */
    uint64_t serial;       /* 0 while none of its accounts has a series */
    uint64_t born;
    size_t series_count;
    /* As of the last advance. */
    size_t index;         /* among the groups with a serial */
    size_t culprit_index; /* among those that are anyone's culprit */
    bool is_culprit;

    struct histogram contention_latency;
    struct histogram throttled_latency;
    struct culprit *culprits;
    size_t culprit_count;
    uint64_t unlisted_blame;
    uint64_t fresh_inflicted; /* what the next advance adds to its namespace */

    bool is_used;
};

enum loss {
    LOSS_MAX_WORKLOADS,
    LOSS_UNKNOWN_CGROUP,
    LOSS_OUTSIDE_ROOT,
    LOSS_UNSCRAPED_BLAME,
    LOSS_COUNT,
};

struct registry {
    struct registry_options options;
    bool expects_links;
    struct quota outer_quota;
    uint64_t now;     /* of the last advance */
    uint64_t age;     /* from the first advance to the last */
    uint64_t reading; /* the one under way, which the next advance ends */
    size_t bin_count; /* of that reading */
    struct retention retention;

    struct table cgroups;    /* by id */
    struct table members;    /* by path, or in a pod by UID/ID */
    struct table pods;       /* by UID */
    struct table links;      /* by file name */
    struct table groups;     /* by name */
    struct table cpusets;    /* by struct cpu_list */
    struct table namespaces; /* by name */
    struct account *other;
    struct pools pools;

    /* Pointers to the accounts and groups that have a serial, by serial and in its order. */
    struct table shown_accounts;
    struct table shown_groups;

    bool has_unmatched_overhead; /* some overhead may still lack its pod */
    bool has_regrouped;
    size_t held_pairs;
    uint64_t last_serial;
    uint64_t last_blame_serial;
    uint32_t last_group_number;
    uint64_t losses[LOSS_COUNT];
};

/* Whether a scraper may still lack what changed in that reading. */
static inline bool is_unscraped(const struct registry *registry, uint64_t reading)
{
    return reading > registry->retention.scraped && registry->now < registry->retention.until;
}

/* cgroups.c */
struct cgroup *cgroup_find(const struct registry *registry, uint64_t id);
struct pod *pod_ensure(struct registry *registry, const char *uid);
/* Forgets expired cgroups, and marks members and pods from the others. */
void cgroups_mark(struct registry *registry);
void cgroups_sweep(struct registry *registry);
void member_free(struct member *member);
bool cgroup_is_idle(const struct registry *registry, const struct cgroup *cgroup);

/* naming.c */
/* The group of the pod's name, or NULL while it has none or another pod uses it. */
struct group_account *pod_named_group(const struct pod *pod);
void links_mark(struct registry *registry);
/* Gives each member the account that it should have now, and marks that. */
void members_name(struct registry *registry);

/* accounts.c */
struct group_account *group_ensure(struct registry *registry, const char *namespace,
                                   const char *pod, const char *cgroup);
struct account *account_ensure(struct group_account *group, const char *container);
/* Gives it a series and returns it. Without room, it counts a loss and returns `_other`. */
struct account *account_show(struct registry *registry, struct account *account);
struct account *account_other(struct registry *registry);
/* Moves all counters, out of an account that has no series. */
void account_move(struct account *from, struct account *to);
void accounts_unmark(struct registry *registry);
void accounts_sweep(struct registry *registry);
void group_free(struct group_account *group);

/* quotas.c */
/* INFINITY without a quota. */
double quota_cores(struct quota quota);
/* Threads of this cgroup were throttled. */
void quotas_mark_throttled(struct registry *registry, uint64_t id);
/* Of a member that has its own cgroup. `holder` gets the cgroup with that quota, or NULL. */
struct limit quotas_limit(const struct registry *registry, const struct member *member,
                          const struct cgroup **holder);
void quotas_advance(struct registry *registry, uint64_t elapsed);

/* curves.c */
void curves_charge(struct member *member, const struct charge *charge);
void curves_advance(struct registry *registry);
void curves_free(struct member *member);

/* charges.c */
/* Books what was held back for a member that now has an account. */
void charges_release(struct registry *registry, struct member *member);
/* Keeps the cgroups that held charges name. */
void charges_mark(struct registry *registry);

/* blame.c. A victim has a serial, and `group` is the culprit's: NULL if that is unknown. */
void blame_add(struct registry *registry, struct group_account *victim, struct group_account *group,
               uint64_t ns);
/* Ranks each victim's culprits, and marks their groups. */
void blame_advance(struct registry *registry, uint64_t elapsed);
void blame_clear(struct group_account *victim);
void blame_describe(const struct group_account *victim, struct group *group);

/* namespaces.c */
void namespaces_advance(struct registry *registry);
void namespaces_describe(const struct registry *registry, struct snapshot *snapshot);

/* cpusets.c */
void cpusets_assign(struct registry *registry);
/* Sets `pool` and `cpus`. */
void cpusets_describe(const struct member *member, struct workload *workload);
