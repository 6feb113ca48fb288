#include "analyze/contention_advice.h"

#include <string.h>

#include "base/memory.h"

static const struct blame_share *chief_culprit(const struct advice *advice, enum source source)
{
    const struct view_group *group = advice->subject->group;
    size_t count = row_chief_culprits(advice->subject);

    for (size_t i = 0; i < count; i++) {
        const struct name *name = group->culprits[i].name;
        const struct view_group *culprit = view_group_named(advice->view, name);
        bool is_neighbor = name->pod[0] || (culprit && culprit->sum.kind == KIND_CONTAINER);

        if (is_neighbor == (source == SOURCE_NEIGHBOR) && strcmp(name->cgroup, OTHER_NAME) != 0)
            return &group->culprits[i];
    }
    return NULL;
}

/* Whether the threads that a quota stopped, and that then all want a CPU at once, explain it. */
static bool waits_behind_backlog(const struct advice *advice, const struct row *row)
{
    const struct quota_advice *quota = advice_quota_of(advice, row);

    return quota && quota->suggestion.cores > 0 && quota->is_in_force && quota->is_backlogged;
}

bool is_in_own_way(const struct row *row)
{
    const double *by = row->rates.contention;

    return by[SOURCE_SELF] > by[SOURCE_NEIGHBOR] + by[SOURCE_SYSTEM];
}

/* More weight for batch work that is only slowed by services would undo the fix of their stall. */
static bool yields_to_services(const struct advice *advice, const struct row *row)
{
    const struct view_group *culprit =
        advice->culprit ? view_group_named(advice->view, advice->culprit->name) : NULL;

    return culprit && row->severity != SEVERITY_HIGH && row->is_batch &&
           culprit->sum.kind == KIND_POD && !is_real_time(advice->view, culprit) &&
           !busiest_member(culprit)->is_batch;
}

static enum remedy choose_remedy(struct advice *advice)
{
    const struct row *row = advice->most_contended;
    bool is_behind_system =
        row->rates.contention[SOURCE_SYSTEM] > row->rates.contention[SOURCE_NEIGHBOR];

    advice->is_exclusive = row->after->pool == POOL_EXCLUSIVE;
    if (!is_in_own_way(row))
        advice->culprit = chief_culprit(advice, is_behind_system ? SOURCE_SYSTEM : SOURCE_NEIGHBOR);
    if (row->severity == SEVERITY_NONE || (row->after->is_idle && !is_in_own_way(row)))
        return REMEDY_HARMLESS;
    if (is_in_own_way(row))
        return waits_behind_backlog(advice, row) ? REMEDY_HIGHER_LIMIT : REMEDY_MORE_CPUS;
    if (advice->is_exclusive && !is_behind_system)
        return REMEDY_MOVE_NEIGHBOR;
    return yields_to_services(advice, row) ? REMEDY_YIELD : REMEDY_WEIGHTS;
}

/* The same workload in another view, or NULL. The row may be NULL. */
static const struct row *same_row(const struct view *view, const struct row *row)
{
    for (size_t i = 0; row && i < view->workload_count; i++)
        if (view->workloads[i].after->serial == row->after->serial)
            return &view->workloads[i];
    return NULL;
}

/* Within one incident a new culprit can take over, whose weights the plan then lacks. */
static bool misses_culprit(const struct advice *advice)
{
    const struct contender *culprit;

    if (!advice->culprit || advice->culprit->share <= MAJOR_BLAME)
        return false;
    culprit = contender_named(&advice->plan.contenders, advice->culprit->name);
    return advice->plan.obstacle != OBSTACLE_NONE || !culprit || culprit->leaf == TREE_ROOT;
}

/* Batch work is the only victim of its plan, so unless it is starved its window will do. */
static void make_plan(struct advice *advice, const struct basis *basis,
                      const struct verdict_rule *rule, const struct row *waiting)
{
    bool is_stalled = advice->subject->severity == SEVERITY_HIGH;
    struct sample_pair stall =
        basis->cause.last || !is_stalled ? basis->cause : basis_of_contention(basis).stall;
    const struct basis of_window = {.before = basis->before, .max_wait = basis->max_wait};
    const struct name *name = advice->subject->name;
    struct node_plan *plan = &advice->plan;

    advice->settings = basis->settings ? snapshot_ref(basis->settings) : NULL;
    advice->stall = stall.last ? view_new(stall.first, stall.last, rule) : NULL;
    if (advice->stall)
        *plan = node_plan_new(advice->stall, basis, name, same_row(advice->stall, waiting));
    if (plan->subject && !misses_culprit(advice) &&
        (!plan->subject->is_victim || !plan->subject->row->is_batch || is_stalled))
        return;
    node_plan_free(plan);
    *plan = node_plan_new(advice->view, &of_window, name, waiting);
}

void advise_on_contention(struct advice *advice, const struct basis *basis,
                          const struct verdict_rule *rule)
{
    const struct row *waiting = advice->most_contended;
    const struct node_plan *plan = &advice->plan;

    if (waiting)
        advice->remedy = choose_remedy(advice);
    if (waiting && (is_in_own_way(waiting) || waiting->after->is_idle))
        waiting = NULL;
    make_plan(advice, basis, rule, waiting);
    /* A stall can come and go within its incident, and any window of that gets the same plan. */
    if (advice->remedy == REMEDY_HARMLESS && waiting && basis->cause.last && plan->subject &&
        plan->subject->is_victim && !plan->subject->is_only_slowed &&
        basis->cause.last->uptime > advice->view->earlier->uptime)
        advice->remedy = REMEDY_WEIGHTS;
    /* A service that its own limit holds back is told about that first. */
    advice->is_culprit = plan->subject && !plan->subject->is_victim &&
                         (plan->subject->row->is_batch || advice->quota_count == 0);
    if (plan->shortfall > 0 && !(plan->culprit && plan->culprit->blame > MAJOR_BLAME))
        advice->culprit = NULL;
}

/* A fix for the subject refers to the advice's own copy of the row. */
static void add_change(struct advice *advice, struct fix change)
{
    for (size_t i = 0; i < advice->row_count; i++)
        if (advice->rows[i].after->serial == change.row->after->serial)
            change.row = &advice->rows[i];
    if (change.setting == CHANGE_REQUEST)
        advice_add_resource(advice, change);
    else
        advice_add_fix(advice, change);
}

void add_plan_fixes(struct advice *advice)
{
    for (size_t i = advice->plan.change_count; advice_follows_plan(advice) && i-- > 0;)
        add_change(advice, advice->plan.changes[i]);
}

void add_alternative(struct advice *advice)
{
    const struct node_plan *plan = &advice->plan;
    struct advice other = {.rows = advice->rows, .row_count = advice->row_count};
    /* A culprit's changes come first, and they are the only ones that lower a setting. */
    bool lacks_own_change = !advice_follows_plan(advice) || plan->change_count == 0 ||
                            plan->changes[0].to < plan->changes[0].from;

    if ((advice->remedy != REMEDY_WEIGHTS && advice->remedy != REMEDY_YIELD) || !lacks_own_change ||
        !(plan->own_change.to > plan->own_change.from))
        return;
    add_change(&other, plan->own_change);
    advice->alternative = other.fixes;
    advice->alternative_count = other.fix_count;
}
