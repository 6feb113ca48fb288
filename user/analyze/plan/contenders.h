/* Who takes part in a stall: the workloads that wait, and those that hold the CPUs meanwhile. */
#pragma once

#include "analyze/basis.h"
#include "analyze/plan/requests.h"
#include "analyze/plan/weight_tree.h"

/* A workload with more of the blame than this is the cause of a stall by itself. */
#define MAJOR_BLAME 0.5

/* A pod, or a workload outside pods. */
struct contender {
    const struct row *row; /* its container that waited most, or for a culprit that ran most */
    const struct workload *workload; /* the same in the sample of the settings, or NULL */
    bool is_victim;
    bool is_only_slowed;       /* it is a victim only because it was asked about */
    bool is_backlogged;        /* it hardly sleeps, be it batch work or not */
    double blame;              /* its share of all the victims' waiting behind others */
    struct unhindered_use use; /* for a victim */
    size_t leaf; /* its node in the weight tree, or TREE_ROOT where no weight counts */
};

/* It points into the view and the basis. */
struct contenders {
    struct contender *items; /* the victims, the worst first; then the rest, by their blame */
    size_t count;
    size_t victim_count;
    double idle; /* the cores of their pool that were idle, or went to background work */
    const struct snapshot *settings; /* the sample that has their weights */
};

/*
 * The victims are the services of the subject's CPU pool that others stall. `waiting` is the
 * subject's container that waits behind others, or NULL. It counts even if it is only slowed, and
 * if it is batch work it is the only victim. There are no contenders if the subject is neither a
 * victim nor a main culprit.
 */
struct contenders find_contenders(const struct view *view, const struct basis *basis,
                                  const struct name *subject, const struct row *waiting);
void contenders_free(struct contenders *contenders);

/* Their weights and demands. It sets each contender's `leaf`. */
struct weight_tree contenders_tree(struct contenders *contenders, const struct view *view);

/* The cores that it uses, or that a victim would. */
double contender_cores(const struct contender *contender);
/* The contender of that pod or workload, or NULL. */
const struct contender *contender_named(const struct contenders *contenders,
                                        const struct name *name);
/* The most blamed of those that are no victims, unless the blame is spread thin. It may be NULL. */
const struct contender *main_culprit(const struct contenders *contenders);

const struct row *busiest_member(const struct view_group *group);
/* Whether weights count for nothing with most of its work. The group may be NULL. */
bool is_real_time(const struct view *view, const struct view_group *group);
