#include "analyze/plan/plan.h"

#include <math.h>
#include <stdlib.h>

#include "analyze/findings.h"
#include "analyze/plan/draft.h"
#include "base/memory.h"

/* A prediction should be within a quarter of what is then measured, or within this many s/s. */
#define TOLERANCE 0.25
#define MIN_TOLERANCE 0.02

static enum obstacle find_obstacle(const struct node_plan *plan, const struct view *view)
{
    const struct contenders *contenders = &plan->contenders;
    const struct contender *victim = plan->subject->is_victim ? plan->subject : contenders->items;
    double weighted = 0;

    if (is_real_time(view, victim->row->group) ||
        (plan->culprit && is_real_time(view, plan->culprit->row->group)))
        return OBSTACLE_REAL_TIME;
    for (size_t i = 0; i < contenders->count; i++)
        weighted += contenders->items[i].leaf != TREE_ROOT ? contenders->items[i].blame : 0;
    return victim->leaf == TREE_ROOT || weighted == 0 ||
                   (plan->culprit && plan->culprit->leaf == TREE_ROOT && weighted < MAJOR_BLAME)
               ? OBSTACLE_UNKNOWN_WEIGHTS
               : OBSTACLE_NONE;
}

/*
 * The services of a pool need their mean use, and room for one victim's peak on top. Batch work can
 * yield to them, so it does not count.
 */
static double lacking_cpus(const struct contenders *contenders)
{
    double spare = contenders->idle;
    double headroom = 0;

    for (size_t i = contenders->victim_count; i < contenders->count; i++)
        spare += contenders->items[i].row->is_batch ? contenders->items[i].row->rates.running : 0;
    for (size_t i = 0; i < contenders->victim_count; i++) {
        const struct contender *victim = &contenders->items[i];

        if (victim->row->is_batch)
            return 0;
        spare -= victim->use.mean - victim->row->rates.running;
        headroom = fmax(headroom, usual_peak(&victim->use) - victim->use.mean);
    }
    return fmax(headroom - spare, 0);
}

/* A service with a backlog may want any amount more than it gets, or than it used before. */
static enum bound bound_of_demand(const struct contenders *contenders)
{
    for (size_t i = 0; i < contenders->count; i++)
        if (contenders->items[i].is_backlogged && !contenders->items[i].row->is_batch)
            return BOUND_LOWER;
    return BOUND_ESTIMATE;
}

/* Moving batch work makes room for requests, but frees no CPU time that services could not take. */
static const struct contender *largest_user(const struct contenders *contenders, bool may_be_batch)
{
    const struct contender *largest = contenders->items;

    for (const struct contender *each = largest; each < contenders->items + contenders->count;
         each++)
        if ((each->row->kind == KIND_POD || largest->row->kind != KIND_POD) &&
            each->leaf != TREE_ROOT && (may_be_batch || !each->row->is_batch) &&
            contender_cores(each) > contender_cores(largest))
            largest = each;
    return largest;
}

/* A pod's request must fit under its limit, and a limit on the kubelet would stall the node. */
static bool may_be_limited(const struct contender *culprit)
{
    return culprit && culprit->row->is_batch && culprit->leaf != TREE_ROOT &&
           culprit->row->kind != KIND_POD && !is_node_daemon(culprit->workload);
}

static void choose_changes(struct node_plan *plan, struct draft *draft)
{
    const struct contenders *contenders = &plan->contenders;
    double lacking = lacking_cpus(contenders);
    double unrequestable = 0;

    for (size_t i = contenders->victim_count; i < contenders->count; i++)
        lower_batch(draft, &contenders->items[i]);
    plan->relies_on_batch = draft->change_count > 0;
    /* On a full node more weight only passes the stall on, unless the culprit has one already. */
    if (lacking == 0 ||
        (plan->culprit && plan->culprit->is_backlogged && plan->culprit->blame > MAJOR_BLAME)) {
        unrequestable = raise_requests(draft);
        change_weights(draft);
    }
    if (draft->change_count == 0 && may_be_limited(plan->culprit)) {
        limit_culprit(draft, plan->culprit);
        plan->relies_on_batch = draft->change_count > 0;
    }
    plan->shortfall = round_cores(fmax(lacking, unrequestable));
    plan->shortfall_bound = bound_of_demand(contenders);
    plan->is_short_of_requests = unrequestable > lacking;
    if (plan->shortfall > 0)
        plan->move = largest_user(contenders, plan->is_short_of_requests);
    plan->change_count = draft->change_count;
    plan->changes = TAKE(draft->changes);
}

static bool agrees(double predicted, double measured)
{
    return fabs(predicted - measured) <= fmax(TOLERANCE * measured, MIN_TOLERANCE);
}

/* The tree must first give the share of waiting that was measured. */
static bool reproduces_stall(const struct weight_tree *tree, const struct contender *victim)
{
    const struct rates *rates = &victim->row->rates;
    double ratio = tree_wait_ratio(tree, victim->leaf, victim->use.threads);
    double others = rates_contention(rates) - rates->contention[SOURCE_SELF];
    double own = rates->running + rates->contention[SOURCE_SELF];

    return agrees((own + others) * ratio / (1 + ratio), others);
}

/*
 * Threads that never sleep share a CPU exactly by weight. A thread that wakes is often let ahead,
 * and a pool of them splits its weight, so a service waits from half to twice as long as the tree
 * says. It gets a prediction only where that error is within the tolerance. Its usual waiting is
 * added.
 */
static void add_choice(struct node_plan *plan, const struct draft *draft, enum change change)
{
    const struct contender *victim = plan->subject;
    const struct rates *rates = &victim->row->rates;
    double ratio = tree_wait_ratio(&draft->tree, victim->leaf, victim->use.threads);
    double running = victim->row->is_batch ? victim->use.threads / (1 + ratio) : victim->use.mean;
    double contention =
        victim->row->is_batch ? fmax(rates->runnable - running, 0) : running * ratio;

    if (draft->change_count == 0 || rates->throttled > MIN_TOLERANCE ||
        running > victim->row->limit_cores ||
        (!victim->row->is_batch && (victim->use.is_hidden || contention > MIN_TOLERANCE)))
        return;
    plan->choices.items[plan->choices.count++] = (struct choice){
        draft->changes[0].setting == CHANGE_WEIGHT ? CHANGE_WEIGHT : change,
        draft->changes[0].to,
        {running, rates->throttled, contention + victim->use.usual_contention, NAN}};
}

static void advise_victim(struct node_plan *plan, const struct weight_tree *tree, double max_wait)
{
    const struct contenders *contenders = &plan->contenders;
    const struct contender *culprit = plan->culprit;
    AUTO(draft_free) struct draft own = draft_new(contenders, tree, plan->subject, max_wait);
    AUTO(draft_free) struct draft lowered = draft_new(contenders, tree, plan->subject, max_wait);
    AUTO(draft_free) struct draft limited = draft_new(contenders, tree, plan->subject, max_wait);

    raise_requests(&own);
    change_weights(&own);
    if (own.change_count > 0)
        plan->own_change = own.changes[0];
    plan->choices.present.p99_wait = NAN;
    if (!reproduces_stall(tree, plan->subject))
        return;
    if (culprit && culprit->row->kind == KIND_POD)
        lower_batch(&lowered, culprit);
    /* A limit stops the culprit only at the end of each period, which is too late for a service. */
    if (culprit && culprit->leaf != TREE_ROOT && plan->subject->row->is_batch)
        limit_culprit(&limited, culprit);
    add_choice(plan, &lowered, CHANGE_CULPRIT_REQUEST);
    add_choice(plan, &own, CHANGE_REQUEST);
    add_choice(plan, &limited, CHANGE_CULPRIT_LIMIT);
}

struct node_plan node_plan_new(const struct view *view, const struct basis *basis,
                               const struct name *subject, const struct row *waiting)
{
    struct node_plan plan = {.contenders = find_contenders(view, basis, subject, waiting)};
    AUTO(tree_free) struct weight_tree tree = {0};
    AUTO(draft_free) struct draft draft = {0};

    plan.subject = contender_named(&plan.contenders, subject);
    if (!plan.subject)
        return plan;
    plan.culprit = main_culprit(&plan.contenders);
    tree = contenders_tree(&plan.contenders, view);
    plan.obstacle = find_obstacle(&plan, view);
    if (plan.obstacle != OBSTACLE_NONE)
        return plan;
    draft = draft_new(&plan.contenders, &tree, NULL, basis_max_wait(basis));
    choose_changes(&plan, &draft);
    if (plan.subject->is_victim)
        advise_victim(&plan, &tree, basis_max_wait(basis));
    return plan;
}

void node_plan_free(struct node_plan *plan)
{
    contenders_free(&plan->contenders);
    free(plan->changes);
    *plan = (struct node_plan){0};
}
