/*
 * Everything that an agent knows at one time. Counters are cumulative, times are in nanoseconds,
 * and no counter falls within one agent process. Every view is a function of one snapshot, or of
 * two.
 *
 * The collector publishes a sample: a snapshot of measurements alone. The analysis pass shares that
 * sample's memory in a second snapshot, which adds its conclusions in `analysis`.
 *
 * Text is never NULL, and has been through text_label() or text_printable(). A double that is not
 * known is NAN.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "model/counters.h"
#include "model/demand_curve.h"

/* The `cgroup` label of whatever exceeds a cap, and the `container` label of a pod's remainder. */
#define OTHER_NAME "_other"
#define SANDBOX_NAME "_sandbox"

/* Of the JSON form. It rises only when an older reader would misread: new fields do not count. */
#define SNAPSHOT_SCHEMA_VERSION 1

enum source {
    SOURCE_SELF,
    SOURCE_NEIGHBOR,
    SOURCE_SYSTEM,
    SOURCE_COUNT,
};

enum kind {
    KIND_POD,
    KIND_CONTAINER,
    KIND_UNIT,
    KIND_CGROUP,
    KIND_COUNT,
};

enum qos {
    QOS_NONE,
    QOS_GUARANTEED,
    QOS_BURSTABLE,
    QOS_BEST_EFFORT,
    QOS_COUNT,
};

enum pool {
    POOL_SHARED,
    POOL_RESERVED,
    POOL_EXCLUSIVE,
    POOL_COUNT,
};

/* The cgroup that has the quota, as seen from a workload. */
enum limit_owner {
    LIMIT_NONE,
    LIMIT_OWN,
    LIMIT_POD,
    LIMIT_ANCESTOR,
    LIMIT_OWNER_COUNT,
};

/* A set of findings has the bit 1 << finding for each. */
enum finding {
    /* Of a workload. */
    FINDING_THROTTLED_BELOW_LIMIT,
    FINDING_THROTTLED_BY_PARENT,
    FINDING_THROTTLED_ON_EXCLUSIVE_CPUS,
    FINDING_EXCLUSIVE_CPUS_DISTURBED,
    FINDING_RUNS_ON_RESERVED_CPUS,
    FINDING_LONG_WAITS,
    FINDING_CPU_STOLEN,
    /* Of the node. */
    FINDING_SHARED_POOL_EXHAUSTED,
    FINDING_SYSTEM_STARVED,
    /* Stored samples depend on the order of those above. New ones go here. */
    FINDING_COUNT,
};

_Static_assert(FINDING_COUNT <= 32, "a set of findings is a uint32_t");

enum bound {
    BOUND_NONE, /* there is no suggestion */
    BOUND_ESTIMATE,
    BOUND_LOWER,
    BOUND_COUNT,
};

/* What a workload at severity `high` loses most to. */
enum cause {
    CAUSE_THROTTLED,
    CAUSE_CONTENTION,
    CAUSE_COUNT,
};

/* What stalls the victims of an incident. */
enum incident_kind {
    INCIDENT_OWN_LIMIT,    /* of one pod or its containers */
    INCIDENT_SHARED_QUOTA, /* on a cgroup above them */
    INCIDENT_OWN_THREADS,
    INCIDENT_CULPRIT,
    INCIDENT_OVERLOAD, /* they wait behind many, or behind each other */
    INCIDENT_KIND_COUNT,
};

static inline bool kind_is_throttling(enum incident_kind kind)
{
    return kind == INCIDENT_OWN_LIMIT || kind == INCIDENT_SHARED_QUOTA;
}

static inline bool kind_is_behind_others(enum incident_kind kind)
{
    return kind == INCIDENT_CULPRIT || kind == INCIDENT_OVERLOAD;
}

/* How each value is spelled in labels and JSON. */
extern const char *const source_names[SOURCE_COUNT];
extern const char *const kind_names[KIND_COUNT];
extern const char *const qos_names[QOS_COUNT];
extern const char *const pool_names[POOL_COUNT];
extern const char *const limit_owner_names[LIMIT_OWNER_COUNT];
extern const char *const finding_names[FINDING_COUNT];
extern const char *const bound_names[BOUND_COUNT];
extern const char *const cause_names[CAUSE_COUNT];
extern const char *const incident_kind_names[INCIDENT_KIND_COUNT];

/* The finding of that name as a set, which is empty if the name is unknown. */
uint32_t finding_named(const char *name);

/* The four labels of a series. Those that do not apply are empty. */
struct name {
    char *namespace;
    char *pod;
    char *container;
    char *cgroup;
};

/* The five states, summed over threads. */
struct times {
    uint64_t running;
    uint64_t stolen;
    uint64_t throttled;
    uint64_t contention[SOURCE_COUNT];
    uint64_t wakeup;
};

/* Bucket i holds waits of up to WAIT_FIRST_BOUND << i, and the last one all longer waits. */
#define WAIT_BUCKETS 16
#define WAIT_FIRST_BOUND UINT64_C(250000)

struct histogram {
    uint64_t counts[WAIT_BUCKETS]; /* each wait is in one bucket only */
    uint64_t sum;
};

/* The quota that throttles a workload: the one that ran out most of late, or else the tightest. */
struct limit {
    enum limit_owner owner;
    double cores;    /* NAN without a quota */
    uint64_t period; /* of that quota */
    uint64_t burst;
    double tightest; /* see limit_tightest(); 0 where that is `cores` */
    bool is_inner;   /* it is on a cgroup inside the workload, which counts as its own */
};

/* How a workload's threads slept and were stopped. */
struct wakeup_stats {
    uint64_t sleeps;
    uint64_t late_work;        /* CPU time in bursts that waited 50 ms longer than they ran */
    uint64_t stops;            /* finished waits for a quota */
    uint64_t stopped_runners;  /* threads that ran when the quota was gone */
    uint64_t stopped_sleepers; /* those of them that have often slept */
    uint64_t real_time;        /* running that no quota or weight binds */
    uint64_t exhausted;        /* the length of the periods in which its quota ran out */
    uint64_t counted;          /* the time over which `exhausted` was counted */
};

struct suggestion {
    enum bound bound;
    double cores;
};

/* When a series appeared, and its value just before. See model/scrapers.h. */
struct birth {
    uint64_t reading;
    uint64_t value;
};

struct workload {
    struct name name;
    uint64_t serial; /* never reused in one agent process: counters of equal serials compare */
    size_t group;    /* index into snapshot.groups */
    uint64_t born;   /* the reading in which it first appeared */
    enum kind kind;
    enum qos qos;
    char *uid;
    char *container_id; /* of a pod's container in its latest run, or NULL */
    bool alive;         /* false while it lingers after deletion: counters only, no gauges */
    bool is_idle;       /* it, or a cgroup above it, has cpu.idle */
    /* Its present run began before the agent did. Only the agent's own samples say so. */
    bool is_older_than_agent;

    /* The members are other names for the first counters. */
    union {
        uint64_t counters[COUNTER_COUNT];
        struct {
            struct times times;
            uint64_t reserved_running;
            uint64_t inflicted;
            struct wakeup_stats wakeup_stats;
        };
    };

    struct limit limit;
    char *quota_cgroup; /* the path of a quota above its pod or inside it, or NULL */
    double cpu_weight;
    enum pool pool;
    unsigned cpus; /* how many it may use */

    struct demand_curve curve;
    bool has_old_demand; /* in its stored sample, which the next delta is coded against */
};

_Static_assert(offsetof(struct workload, wakeup_stats.counted) ==
                   offsetof(struct workload, counters[COUNTER_COUNTED]),
               "the named counters must follow enum counter");

/* Contention that one group has caused another. */
struct blame {
    size_t culprit;   /* index into snapshot.culprits */
    uint64_t serial;  /* a culprit that is forgotten and comes back has a new one */
    uint64_t total;   /* since this entry was made: for views that compare two snapshots */
    bool listed;      /* among the victim's top five, and so a series */
    bool is_retained; /* it has left those, and a scraper still lacks its last value */
    uint64_t series;  /* that series' value: the time while it was listed */
    struct birth birth;
};

/* A cgroup's weight and its place in the hierarchy. */
struct level {
    char *cgroup;  /* NULL for a group's own */
    double weight; /* on cgroup v2's scale, but not rounded; 0: not known */
    size_t parent; /* 1 + an index into snapshot.levels, before this one; 0 below the root */
};

/* A pod, or a workload outside any pod: what `self` means, and the unit of blame. */
struct group {
    struct name name; /* `container` is empty */
    uint64_t serial;
    uint64_t born;
    struct histogram contention_latency;
    struct histogram throttled_latency;
    struct blame *blames;
    size_t blame_count;
    uint64_t unlisted_blame; /* the series of the culprit `_other` */
    struct level level;
};

/* A counter with one label. */
struct named_count {
    char *name;
    uint64_t value;
    uint64_t born;
};

#define PRESSURE_WINDOWS 3
extern const unsigned pressure_window_seconds[PRESSURE_WINDOWS];

struct pool_usage {
    unsigned cpus;
    uint64_t contended;
    uint64_t busy;
    uint64_t capacity; /* 0 if the pool never had a CPU */
    double pressure[PRESSURE_WINDOWS];
};

struct node {
    struct pool_usage pools[POOL_COUNT];
    bool has_psi;
    bool has_steal;
    uint64_t psi;
    uint64_t steal;
};

struct map_usage {
    char *name;
    uint64_t entries;
    uint64_t capacity;
    uint64_t bytes;
};

struct process_usage {
    double cpu_seconds;
    double resident_bytes;
    double virtual_bytes;
    double open_fds;
    double max_fds;
};

/* How a container's latest start went, if the agent saw it. Otherwise all are 0 or NAN. */
struct startup {
    double limit;    /* its own, in cores, if that has throttled the start */
    double until;    /* the `uptime`, in seconds, after which its demand is steady */
    double seconds;  /* in which it was busy: throttled, or else working without a pause */
    double work;     /* its CPU time in those */
    double wanted;   /* the CPU time that its threads could have used in those */
    double peak;     /* its highest use in any interval until the start was over, in cores */
    double calm;     /* the seconds since the last of those, until the start is over */
    double later;    /* its CPU time in busy seconds after that */
    double failures; /* runs in a row that ended while they were throttled in their start */
    double flat_out; /* its highest use, in cores, for as long as it has never let up */
};

struct workload_analysis {
    uint32_t findings; /* over the last minute */
    struct startup startup;
    uint64_t limit_since; /* the `uptime` of the first sample with this `limit`, or 0 if it never
                             changed */
    struct suggestion needed; /* these two limits are from the last 5 minutes */
    struct suggestion suggestion;
    bool is_batch; /* in the last second: see analyze/plan/batch.h */
};

struct group_analysis {
    uint64_t severe[CAUSE_COUNT]; /* wall time at severity `high` */
    double suggested_request;     /* cores, from the last 5 minutes; 0: none */
    uint64_t cause_id;            /* of the ongoing incident that it is stalled in, or 0 */
};

/* An incident that has been announced and has not ended, for the metrics. */
struct ongoing_incident {
    uint64_t id;
    uint64_t cause_id; /* cause_id_of() its kind and culprit when it was announced */
    enum incident_kind kind;
    size_t victim_count;
    struct name culprit; /* see incident_group_culprit() */
};

/* What the agent concluded from its samples so far. The lists follow the snapshot's own. */
struct analysis {
    uint32_t findings;       /* of the node, over the last minute */
    uint64_t max_wait;       /* that the limits aim for; 0 outside the agent */
    uint64_t incidents;      /* that have begun */
    uint64_t unnamed_severe; /* wall time for which the workload `_other` was at severity `high` */
    struct ongoing_incident *ongoing;
    size_t ongoing_count;
    struct workload_analysis *workloads;
    size_t workload_count;
    struct group_analysis *groups;
    size_t group_count;
};

struct snapshot {
    atomic_uint references;
    struct snapshot *sample; /* NULL, or the owner of everything here but `analysis` */
    struct analysis analysis;

    char *node_name; /* the first of the measurements */
    char *version;
    char *kernel;
    char *throttle_source;
    unsigned cgroup_version;
    bool has_stolen; /* the kernel accounts for steal or interrupt time */
    bool has_split;  /* false: only running, stolen and the sum of all states are known */
    /* The kernel gave no way to find the threads that already waited when the agent started. */
    bool is_incomplete;

    uint64_t start_time; /* on the wall clock; it identifies the agent process */
    uint64_t time;       /* on the wall clock, for display only */
    uint64_t uptime;     /* since start_time, on a monotonic clock: rates divide by this */
    uint64_t reading;    /* counts from 1; 0 outside the agent */

    struct node node;
    struct workload *workloads; /* in order of serial */
    size_t workload_count;
    struct group *groups; /* in order of serial */
    size_t group_count;
    struct name *culprits; /* `container` is empty */
    size_t culprit_count;
    struct level *levels; /* the cgroups above groups */
    size_t level_count;
    struct named_count *namespace_inflicted;
    size_t namespace_count;
    struct named_count *lost_events; /* by reason */
    size_t lost_event_count;
    struct map_usage *maps;
    size_t map_count;
    struct process_usage process;

    struct sample_layout *layout; /* of a stored sample, to read the delta after it */
};

/* A snapshot owns all that it points to, and does not change once it is shared. */
struct snapshot *snapshot_new(void);
struct snapshot *snapshot_ref(struct snapshot *snapshot);
/* Accepts NULL and half-built snapshots. */
void snapshot_unref(struct snapshot *snapshot);
/* For AUTO(). */
void snapshot_release(struct snapshot **snapshot);

/* A snapshot that shares the sample's measurements, and has an empty analysis to fill. */
struct snapshot *snapshot_of_sample(struct snapshot *sample);
/* These give zeros where the snapshot has no analysis. */
const struct workload_analysis *workload_analysis(const struct snapshot *snapshot,
                                                  const struct workload *workload);
const struct group_analysis *group_analysis(const struct snapshot *snapshot,
                                            const struct group *group);
/* These are for a snapshot that is not shared yet. The result is valid until the next call. */
struct workload_analysis *workload_analysis_edit(struct snapshot *snapshot,
                                                 const struct workload *workload);
struct group_analysis *group_analysis_edit(struct snapshot *snapshot, const struct group *group);

/* Adds a copy of the incident, with names of its own. */
void analysis_add_ongoing(struct analysis *analysis, struct ongoing_incident incident);

struct name name_new(const char *namespace, const char *pod, const char *container,
                     const char *cgroup);
struct name name_copy(const struct name *name);
int name_compare(const struct name *a, const struct name *b);
/* Whether both are of one pod, or of one workload outside pods. */
bool names_share_group(const struct name *a, const struct name *b);
void name_free(struct name *name);
/* Appends bytes that differ for any two names, as the key of a table. */
void name_key(const struct name *name, struct buffer *out);

/* Whether `name` is the workload's own name, or its group's. */
bool workload_is_named(const struct workload *workload, const struct name *name);
/* The first living workload with that name or in that group, or NULL. `snapshot` may be NULL. */
const struct workload *snapshot_living(const struct snapshot *snapshot, const struct name *name);
/* Accepts a half-built workload. */
void workload_free(struct workload *workload);

uint64_t times_contention(const struct times *times);
uint64_t times_behind_others(const struct times *times);
uint64_t times_runnable(const struct times *times);
void times_add(struct times *sum, const struct times *more);
/* Each state stops at 0. */
void times_subtract(struct times *sum, const struct times *less);

/* The cores of the tightest quota over the whole workload, or NAN. */
static inline double limit_tightest(const struct limit *limit)
{
    return limit->tightest != 0 ? limit->tightest : limit->cores;
}

static inline bool limit_is_shared(const struct limit *limit)
{
    return limit->owner == LIMIT_POD || limit->owner == LIMIT_ANCESTOR;
}

/* Whether both are the same quota, with the same setting. */
bool limits_equal(const struct limit *one, const struct limit *other);

/* Whether the quota that throttles `workload` also applies to `other`, as far as is known. */
bool shares_quota(const struct workload *workload, const struct workload *other);
/* The CPUs that all under a workload's quota may use, or 0 if that is not known. */
unsigned usable_cpus(const struct snapshot *snapshot, const struct workload *workload);

/* The pool whose pressure is "the node's": shared, or reserved when that is empty. */
enum pool node_pool(const struct node *node);
