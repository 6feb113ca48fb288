/*
 * One plan for a stall behind others: the fewest changes that relieve all its victims. Whichever
 * victim or culprit is asked about, the plan is the same. docs/advice.md describes the method.
 */
#pragma once

#include "analyze/fix.h"
#include "analyze/plan/contenders.h"

/* Why no request or weight can be worked out. */
enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_UNKNOWN_WEIGHTS,
    OBSTACLE_REAL_TIME,
};

/* It points into the view and the basis. Zeroed, it has no victims and changes nothing. */
struct node_plan {
    struct contenders contenders;
    const struct contender *subject;
    const struct contender *culprit; /* as from main_culprit() */
    enum obstacle obstacle;

    struct fix *changes; /* the most important first */
    size_t change_count;
    bool relies_on_batch; /* it holds a culprit back because that is inferred to be batch work */

    /* The cores by which the pool is too small, or 0, and what to move to another node then. */
    double shortfall;
    enum bound shortfall_bound;
    bool is_short_of_requests; /* rather than of CPU time */
    const struct contender *move;

    /* For a subject that is a victim: what it could change alone, where `to` is 0 for nothing. */
    struct fix own_change;
    struct choices choices; /* each is that one change alone */
};

/* `view` covers the stall. The other arguments are as for find_contenders(). */
struct node_plan node_plan_new(const struct view *view, const struct basis *basis,
                               const struct name *subject, const struct row *waiting);
void node_plan_free(struct node_plan *plan);
