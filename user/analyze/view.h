/* What happened between two snapshots: the one calculation behind every table, screen and answer.
 */
#pragma once

#include "analyze/severity.h"
#include "analyze/verdict.h"
#include "model/rates.h"
#include "model/snapshot.h"
#include "model/threads/report.h"

struct view_group;

/* A workload, or the sum of a group's workloads. */
struct row {
    const struct name *name;
    const struct view_group *group; /* that it is in, or is the sum of */
    /* For a workload, its two readings. `before` is NULL if it is new, and both are for a sum. */
    const struct workload *before;
    const struct workload *after;
    const struct workload_analysis *analysis; /* of `after` */

    enum kind kind;
    enum qos qos;
    bool alive;
    /* It is some of a workload's threads. Their contention has no source, and is kept as `self`. */
    bool is_task;
    struct rates rates;
    double limit_cores; /* NAN without one; a pod has one if all its containers do */
    enum verdict verdict;
    enum severity severity; /* a sum has its worst workload's */
    bool is_batch;          /* see analyze/plan/batch.h; false for a sum */
    uint32_t findings;
    struct suggestion suggestion; /* none, unless the view's user works one out */
};

/* The other side of some contention: a culprit, or a victim. */
struct blame_share {
    const struct name *name;
    const struct view_group *group; /* of a victim only */
    double rate; /* seconds per second that the victim waited behind the culprit */
    /* 0 to 1: of the victim's contention, `self` included, or of all that the culprit inflicted. */
    double share;
};

struct view_group {
    struct row sum;
    struct row **members; /* at least one */
    size_t member_count;
    struct blame_share *culprits; /* the largest first */
    size_t culprit_count;
    struct blame_share *victims; /* the same */
    size_t victim_count;
    struct waits contention_waits;
    struct waits throttled_waits;
    /* If the view's user watches the group, one of these. The view frees them. */
    struct thread_report *threads;
    char *no_threads; /* why there is no report */
};

struct view {
    struct snapshot *earlier;
    struct snapshot *later;
    /* Optional: one between the two, for the weights of a culprit that has ended. It is unreffed
     * too. */
    struct snapshot *midway;
    double seconds;
    struct node_rates node;
    /* Both in order of serial. What was deleted and did nothing in the interval is left out. */
    struct row *workloads;
    size_t workload_count;
    struct view_group *groups;
    size_t group_count;
};

/* NULL unless snapshots_follow(). The view holds a reference to each snapshot. */
struct view *view_new(struct snapshot *earlier, struct snapshot *later,
                      const struct verdict_rule *rule);
/* Accepts NULL. */
void view_free(struct view *view);
/* For AUTO(). */
void view_release(struct view **view);

/* Sets `midway` from a shorter view with the same start, if the chief culprit lived then. */
void view_inherit(struct view *view, const struct view *shorter, const struct name *name);

/* NULL if the view has none of that name, or is NULL. */
struct view_group *view_group_named(const struct view *view, const struct name *name);
/* A group's sum, or else a workload. NULL if the view has neither, or is NULL. */
const struct row *view_row_named(const struct view *view, const struct name *name);
/* The group of that row, or NULL. */
struct view_group *view_group_of(const struct view *view, const struct name *name);
uint64_t group_serial(const struct view *view, const struct view_group *group);

/* Of a workload's row. */
struct usage row_usage(const struct view *view, const struct row *row);
/* The share of the view's time for which the agent had a workload's group at severity `high`. */
double severe_share(const struct view *view, const struct row *row);

#define CHIEF_CULPRITS 5
#define CHIEF_CULPRIT_FLOOR 0.001 /* seconds per second */

/*
 * How many of row->group->culprits are worth naming for this row. Blame is kept by pod, so a
 * container has its pod's culprits, but only if it waited behind outsiders itself.
 */
size_t row_chief_culprits(const struct row *row);

/* Below this, in seconds per second, every figure shows as zero and shares are noise. */
#define IDLE_RATE 0.005
/* And nothing stood out within the last minute. */
bool row_is_idle(const struct row *row);

/* Whether it is a pod that is `ok` as a whole, though one of its containers is not. */
bool row_hides_stall(const struct row *row);
