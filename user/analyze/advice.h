/* What to change for one pod or other workload, given what a view shows. It has no words. */
#pragma once

#include "analyze/basis.h"
#include "analyze/cases.h"
#include "analyze/plan/plan.h"
#include "analyze/setting_changes.h"
#include "analyze/view.h"
#include "analyze/whatif/limit_choices.h"
#include "base/clock.h"

/* Advice rests on this much time, unless another window is asked for. */
#define USUAL_WINDOW (5 * SECOND)

/* One quota that throttles the workload. */
struct quota_advice {
    const struct row *row; /* under it; the first, if several share it */
    size_t row_count;
    double throttled; /* of all those rows */
    bool has_changed; /* within the view */
    bool is_in_force; /* at its end, and known */

    /* Of all that are under it. The rest is empty if the quota is not known. */
    bool is_backlogged; /* it kept threads that normally sleep from catching up */
    struct suggestion needed;
    struct suggestion suggestion; /* the same, if that is more than the quota */
    struct choices choices;
    double more_use; /* the cores by which average use may rise under the suggested limit */
    double idle;     /* the cores that were idle in its pool, or NAN */
};

enum remedy {
    REMEDY_NONE,         /* contention does not count */
    REMEDY_HARMLESS,     /* it does, but nobody would notice */
    REMEDY_YIELD,        /* it is batch work behind services */
    REMEDY_HIGHER_LIMIT, /* it waits behind its own backlog */
    REMEDY_MORE_CPUS,
    REMEDY_WEIGHTS,       /* see `plan` */
    REMEDY_MOVE_NEIGHBOR, /* off its exclusive CPUs */
};

/* What the kernel's steal counter says about stolen time. */
enum stolen_by {
    STOLEN_BY_EITHER, /* it does not tell */
    STOLEN_BY_HYPERVISOR,
    STOLEN_BY_INTERRUPTS,
};

struct advice {
    const struct view *view;
    const struct row *subject; /* a group's sum, or one of its workloads */
    struct row *rows;          /* copies of the subject's workloads, with their suggestions */
    size_t row_count;
    /* The subject's, joined with its workloads': a busy container must not hide a starved one. */
    enum verdict verdict;
    enum stolen_by stolen_by;

    struct suggestion *needed; /* for each row: the smallest limit that keeps within `max_wait` */
    double max_wait;           /* seconds */
    /* For each row, the curve that `needed` was read from. It is empty if demand is hidden. */
    struct demand_curve *curves;

    /* To be applied together. The most important is first, and one pod's are next to each other. */
    struct fix *fixes;
    size_t fix_count;

    struct quota_advice *quotas;
    size_t quota_count;

    enum remedy remedy;
    bool is_exclusive;            /* it waits on CPUs that are meant to be its own */
    bool is_culprit;              /* the subject stalls others, and the fixes are for their sake */
    bool is_alternative_outdated; /* one of `changes` bears on the alternative */
    const struct row *most_contended;
    /* The chief culprit among those that the remedy is about, or NULL. */
    const struct blame_share *culprit;

    struct node_plan plan;
    /* What a victim can change by itself, where the fixes are the culprit's or there are none. */
    struct fix *alternative;
    size_t alternative_count;
    /* What the plan points into, besides the view. Each may be NULL. */
    struct view *stall;
    struct snapshot *settings;

    /* See advice_find_changes() and is_fix_outdated(). */
    struct setting_change *changes;
    size_t change_count;

    /* Those of the subject's group in the view. At most one is set. */
    const struct thread_report *threads;
    const char *no_threads;
};

/* It points into the view. */
struct advice advice_new(const struct view *view, const struct row *subject,
                         const struct verdict_rule *rule, const struct basis *basis);
void advice_free(struct advice *advice);

/* Puts a fix first. It replaces any other fix of the same setting and target. */
void advice_add_fix(struct advice *advice, struct fix fix);
/* The same for a pod's request or limit, with the change to the other that Kubernetes demands. */
void advice_add_resource(struct advice *advice, struct fix fix);
/* The fix of that setting and target, or NULL. */
struct fix *advice_find_fix(const struct advice *advice, enum change setting,
                            const struct name *target);
/* A shallow copy whose fixes are the alternative's. It must not be freed. */
struct advice advice_alternative(const struct advice *advice);

static inline bool advice_follows_plan(const struct advice *advice)
{
    return advice->is_culprit || (advice->remedy == REMEDY_WEIGHTS && advice->plan.subject &&
                                  advice->plan.subject->is_victim);
}

/* The target of a fix that has only a path, which may be NULL. */
struct name cgroup_target(const char *path);

/* Whether two readings of a workload report the quota of the same cgroup. */
bool is_same_quota(const struct workload *before, const struct workload *after);
/* The advice on the quota that throttles one of `rows`, or NULL. */
const struct quota_advice *advice_quota_of(const struct advice *advice, const struct row *row);

/* The subject's, in a report of its group. */
struct processes advice_processes(const struct advice *advice, const struct thread_report *report);
/* Those of its group that share the quota over a workload. */
struct processes under_quota_of(const struct row *row, const struct thread_report *report);
