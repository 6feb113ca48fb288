#include "analyze/plan/draft.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analyze/advice.h"
#include "analyze/findings.h"
#include "base/memory.h"

/* What is left to batch work. It still gets all the CPU time that others do not want. */
#define BATCH_REQUEST 0.01
#define MIN_WEIGHT 1
#define MAX_WEIGHT 10000
#define SEARCH_STEPS 12
#define USUAL_PERIOD 0.1
/* No weight gives a wait ratio of zero. This one is as good. */
#define SMALL_WAIT_RATIO 0.05
/* A change is made only if the victims' jobs take this many times as long without it. */
#define WORTHWHILE 1.25
/* Of the CPU time that the victims leave unused, a limited culprit keeps this much. */
#define KEPT_BY_CULPRIT 0.8

/*
 * The work of one period at a service's peak, if it all comes at once, may wait for --max-wait.
 * With its peak hidden, a service gets half of a CPU.
 */
static double tolerable_ratio(const struct contender *victim, double max_wait)
{
    if (victim->row->is_batch)
        return SMALL_WAIT_RATIO;
    if (victim->use.is_hidden)
        return 1;
    return max_wait / (usual_peak(&victim->use) / victim->use.threads * USUAL_PERIOD);
}

static double wait_ratio(const struct weight_tree *tree, const struct contender *victim)
{
    return tree_wait_ratio(tree, victim->leaf, victim->use.threads);
}

/* The victims were measured to wait too long, so whatever the tree says they need less waiting. */
struct draft draft_new(const struct contenders *contenders, const struct weight_tree *tree,
                       const struct contender *only, double max_wait)
{
    enum pool pool = contenders->items[0].row->after->pool;
    struct draft draft = {contenders, tree_copy(tree),
                          allocate(contenders->victim_count, sizeof(*draft.aims)), .only = only,
                          .unrequested = unrequested_cores(contenders->settings, pool)};

    if (only && draft.unrequested < 0)
        draft.unrequested = contenders->settings->node.pools[pool].cpus;
    for (size_t i = 0; i < contenders->victim_count; i++) {
        const struct contender *victim = &contenders->items[i];

        draft.aims[i] = INFINITY;
        if (victim->leaf != TREE_ROOT && (!only || victim == only))
            draft.aims[i] = fmin(tolerable_ratio(victim, max_wait), wait_ratio(tree, victim) / 2);
    }
    return draft;
}

void draft_free(struct draft *draft)
{
    tree_free(&draft->tree);
    free(draft->aims);
    free(draft->changes);
}

/* Some of the victims. */
struct selection {
    const struct contender **items;
    size_t count;
};

static void selection_free(struct selection *selection)
{
    free((void *)selection->items);
}

static void select_victim(struct selection *selection, const struct contender *victim)
{
    selection->items = (const struct contender **)grow_array((void *)selection->items,
                                                             selection->count, sizeof(void *));
    selection->items[selection->count++] = victim;
}

static bool is_relieved(const struct draft *draft, const struct weight_tree *tree,
                        const struct contender *victim)
{
    double aim = draft->aims[victim - draft->contenders->items];

    return isinf(aim) || tree_keeps_ratio(tree, victim->leaf, victim->use.threads, aim);
}

static struct selection unrelieved(const struct draft *draft)
{
    struct selection selection = {0};

    for (size_t i = 0; i < draft->contenders->victim_count; i++)
        if (!is_relieved(draft, &draft->tree, &draft->contenders->items[i]))
            select_victim(&selection, &draft->contenders->items[i]);
    return selection;
}

static bool relieves(const struct draft *draft, const struct weight_tree *tree,
                     const struct selection *victims)
{
    for (size_t i = 0; i < victims->count; i++)
        if (!is_relieved(draft, tree, victims->items[i]))
            return false;
    return true;
}

/* A job takes 1 + the wait ratio times as long as it runs. */
static double total_slowdown(const struct weight_tree *tree, const struct selection *victims)
{
    double sum = 0;

    for (size_t i = 0; i < victims->count; i++)
        sum += 1 + wait_ratio(tree, victims->items[i]);
    return sum;
}

/* Whether a service can have the CPU time that it uses now, counting what is idle. */
static bool has_its_use(const struct draft *draft, struct weight_tree tree,
                        const struct contender *service)
{
    tree.cpus += draft->contenders->idle;
    return tree_keeps_ratio(&tree, service->leaf, tree.cpus,
                            WORTHWHILE * (tree.cpus / contender_cores(service) - 1));
}

/* A service whose backlog already takes all that it can get is not newly stalled. */
static bool starves_a_service(const struct draft *draft, const struct weight_tree *tree)
{
    const struct contenders *contenders = draft->contenders;

    for (size_t i = contenders->victim_count; i < contenders->count; i++) {
        const struct contender *each = &contenders->items[i];

        if (each->leaf != TREE_ROOT && !each->is_backlogged && each->row->kind != KIND_CGROUP &&
            has_its_use(draft, draft->tree, each) && !has_its_use(draft, *tree, each))
            return true;
    }
    return false;
}

/* Takes the changed tree over, if that is worthwhile for the victims and harms no service. */
static bool adopt(struct draft *draft, struct weight_tree *tree, const struct selection *victims)
{
    if (total_slowdown(&draft->tree, victims) < WORTHWHILE * total_slowdown(tree, victims) ||
        (!draft->only && starves_a_service(draft, tree)))
        return false;
    tree_free(&draft->tree);
    draft->tree = *tree;
    tree->nodes = NULL;
    return true;
}

/* A pod with a pod-level limit has its request at that level too. */
static double fixed_request(const struct draft *draft, const struct contender *pod)
{
    return pod->workload->limit.owner == LIMIT_POD
               ? 0
               : others_request(draft->contenders->settings, pod->workload);
}

static struct fix request_change(const struct draft *draft, const struct contender *pod)
{
    const struct workload *workload = pod->workload;
    const struct row *row = pod->row;
    double from = pod_request(draft->contenders->settings, workload) - fixed_request(draft, pod);

    if (workload->qos == QOS_BEST_EFFORT)
        from = 0;
    else if (workload->qos == QOS_GUARANTEED && workload->limit.cores > 0)
        from = workload->limit.cores;
    return (struct fix){CHANGE_REQUEST,
                        workload->limit.owner == LIMIT_POD ? *row->group->sum.name : *row->name,
                        row, .from = from};
}

static void add_weight_change(struct draft *draft, const struct row *row, size_t node, double from)
{
    const struct tree_node *changed = &draft->tree.nodes[node];

    *APPEND(draft->changes, draft->change_count) = (struct fix){
        CHANGE_WEIGHT, cgroup_target(changed->cgroup), row, .from = from, .to = changed->weight};
}

/* Whether the own weight of `leaf`, which for a pod is its request, counts against `other`. */
static bool weight_counts(const struct weight_tree *tree, const struct contender *own, size_t other)
{
    size_t parting = tree_parting(tree, own->leaf, other);

    return parting == own->leaf ||
           (own->row->kind == KIND_POD && parting == tree->nodes[own->leaf].parent &&
            (own->row->qos == QOS_BURSTABLE || own->row->qos == QOS_BEST_EFFORT));
}

/* Whether it is batch work among the culprits. The kubelet and the runtime never count as that. */
static bool may_be_held_back(const struct draft *draft, const struct workload *workload)
{
    const struct contender *contender = contender_named(draft->contenders, &workload->name);

    return contender && contender->row->is_batch && !is_node_daemon(workload);
}

/* With less weight for a cgroup, any service in it could starve, even one that is quiet now. */
static bool holds_a_service(const struct draft *draft, size_t node)
{
    const struct snapshot *sample = draft->contenders->settings;
    const char *cgroup = draft->tree.nodes[node].cgroup;
    size_t length = strlen(cgroup);

    for (size_t i = 0; length > 0 && i < sample->workload_count; i++) {
        const struct workload *each = &sample->workloads[i];
        const char *path = each->name.cgroup;

        if (each->alive && strncmp(path, cgroup, length) == 0 &&
            (path[length] == '/' || !path[length]) && !may_be_held_back(draft, each))
            return true;
    }
    return false;
}

void lower_batch(struct draft *draft, const struct contender *culprit)
{
    AUTO(selection_free) struct selection victims = unrelieved(draft);
    struct weight_tree *tree = &draft->tree;
    double weight = tree->nodes[culprit->leaf].weight;
    bool counts = false;
    struct fix change;

    for (size_t i = 0; culprit->leaf != TREE_ROOT && i < victims.count; i++)
        counts |= !victims.items[i]->row->is_batch &&
                  weight_counts(tree, culprit, victims.items[i]->leaf);
    if (!counts || !culprit->row->is_batch || weight <= WORTHWHILE * MIN_WEIGHT ||
        holds_a_service(draft, culprit->leaf))
        return;
    if (culprit->row->kind != KIND_POD) {
        tree->nodes[culprit->leaf].weight = MIN_WEIGHT;
        add_weight_change(draft, culprit->row, culprit->leaf, weight);
        return;
    }
    change = request_change(draft, culprit);
    change.to = BATCH_REQUEST;
    if (culprit->row->qos != QOS_BURSTABLE || change.from < 2 * change.to)
        return;
    tree_set_request(tree, culprit->leaf, QOS_BURSTABLE, fixed_request(draft, culprit) + change.to);
    tree_update(tree);
    draft->unrequested += change.from - change.to;
    *APPEND(draft->changes, draft->change_count) = change;
}

/* The contender in the tree behind which a victim waits most, or NULL. */
static const struct contender *chief_culprit(const struct draft *draft,
                                             const struct contender *victim)
{
    const struct view_group *group = victim->row->group;

    for (size_t i = 0; i < group->culprit_count; i++) {
        const struct contender *culprit =
            contender_named(draft->contenders, group->culprits[i].name);

        if (culprit && culprit->leaf != TREE_ROOT)
            return culprit;
    }
    return NULL;
}

static bool request_counts(const struct draft *draft, const struct contender *victim)
{
    const struct contender *culprit = chief_culprit(draft, victim);

    return victim->row->kind == KIND_POD && culprit &&
           weight_counts(&draft->tree, victim, culprit->leaf);
}

/* Fills in `to` for each pod, within the pool's room. Returns the tree with those requests. */
static struct weight_tree try_requests(const struct draft *draft, const struct selection *pods,
                                       struct fix *changes,
                                       double (*request_for)(const struct unhindered_use *, double))
{
    struct weight_tree tree = tree_copy(&draft->tree);
    double raise = 0;

    for (size_t i = 0; i < pods->count; i++) {
        changes[i].to = request_for(&pods->items[i]->use, changes[i].from);
        raise += changes[i].to - changes[i].from;
    }
    for (size_t i = 0; i < pods->count; i++) {
        const struct contender *pod = pods->items[i];

        changes[i].to =
            granted_request(changes[i].from, changes[i].to, fmax(draft->unrequested, 0) / raise);
        if (changes[i].to > changes[i].from)
            tree_set_request(&tree, pod->leaf, pod->row->qos,
                             fixed_request(draft, pod) + changes[i].to);
    }
    tree_update(&tree);
    return tree;
}

double raise_requests(struct draft *draft)
{
    AUTO(selection_free) struct selection victims = unrelieved(draft);
    AUTO(selection_free) struct selection pods = {0};
    AUTO_FREE struct fix *changes = allocate(victims.count, sizeof(*changes));
    AUTO(tree_free) struct weight_tree tree = {0};
    AUTO(tree_free) struct weight_tree ample = {0};
    double lacking = 0;

    for (size_t i = 0; i < victims.count; i++) {
        const struct contender *victim = victims.items[i];

        if (!request_counts(draft, victim))
            continue;
        changes[pods.count] = request_change(draft, victim);
        if (!victim->row->is_batch)
            lacking += fmax(usual_peak(&victim->use) - changes[pods.count].from, 0);
        select_victim(&pods, victim);
    }
    if (pods.count == 0)
        return 0;
    ample = try_requests(draft, &pods, changes, ample_request);
    tree = try_requests(draft, &pods, changes, modest_request);
    if (!relieves(draft, &tree, &pods) &&
        total_slowdown(&tree, &pods) >= WORTHWHILE * total_slowdown(&ample, &pods)) {
        tree_free(&tree);
        tree = try_requests(draft, &pods, changes, ample_request);
    }
    if (adopt(draft, &tree, &pods))
        for (size_t i = 0; i < pods.count; i++)
            if (changes[i].to > changes[i].from)
                *APPEND(draft->changes, draft->change_count) = changes[i];
    if (lacking == 0 || relieves(draft, &draft->tree, &pods))
        return 0;
    return fmax(lacking - draft->unrequested, 0);
}

/*
 * The cgroup whose weight is to change for a victim, or TREE_ROOT. The kubelet would undo a change
 * above its pods, so for a pod it is the culprit's side that must give way.
 */
static size_t weight_to_change(const struct draft *draft, const struct contender *victim)
{
    const struct contender *culprit = chief_culprit(draft, victim);

    if (!culprit || (victim->row->kind == KIND_POD && culprit->row->kind == KIND_POD))
        return TREE_ROOT;
    return victim->row->kind == KIND_POD ? tree_parting(&draft->tree, culprit->leaf, victim->leaf)
                                         : tree_parting(&draft->tree, victim->leaf, culprit->leaf);
}

/* A weight reserves nothing, so it changes until the utmost would gain the victims little more. */
static void change_weight(struct draft *draft, size_t node, const struct selection *victims)
{
    AUTO(tree_free) struct weight_tree tree = tree_copy(&draft->tree);
    bool is_lowered = victims->items[0]->row->kind == KIND_POD;
    double present = tree.nodes[node].weight;
    double bad = present;
    double good = is_lowered ? MIN_WEIGHT : MAX_WEIGHT;

    if (is_lowered && holds_a_service(draft, node))
        return;
    tree.nodes[node].weight = good;
    for (size_t i = 0; i < victims->count; i++)
        draft->aims[victims->items[i] - draft->contenders->items] =
            wait_ratio(&tree, victims->items[i]) + SMALL_WAIT_RATIO;
    for (int step = 0; step < SEARCH_STEPS; step++) {
        tree.nodes[node].weight = sqrt(bad * good);
        *(relieves(draft, &tree, victims) ? &good : &bad) = tree.nodes[node].weight;
    }
    tree.nodes[node].weight = is_lowered ? floor(good) : round(100 * round_cores(ceil(good) / 100));
    if (adopt(draft, &tree, victims))
        add_weight_change(draft, victims->items[0]->row, node, present);
}

void change_weights(struct draft *draft)
{
    AUTO(selection_free) struct selection victims = unrelieved(draft);
    AUTO_FREE size_t *nodes = allocate(victims.count, sizeof(*nodes));

    for (size_t i = 0; i < victims.count; i++)
        nodes[i] = weight_to_change(draft, victims.items[i]);
    for (size_t i = 0; i < victims.count; i++) {
        AUTO(selection_free) struct selection alike = {0};
        size_t node = nodes[i];

        if (node == TREE_ROOT)
            continue;
        for (size_t k = i; k < victims.count; k++) {
            if (nodes[k] == node && (victims.items[k]->row->kind == KIND_POD) ==
                                        (victims.items[i]->row->kind == KIND_POD)) {
                select_victim(&alike, victims.items[k]);
                nodes[k] = TREE_ROOT;
            }
        }
        change_weight(draft, node, &alike);
    }
}

void limit_culprit(struct draft *draft, const struct contender *culprit)
{
    const struct limit *limit = &culprit->workload->limit;
    double unused = draft->tree.cpus;
    double cores;

    for (size_t i = 0; i < draft->contenders->victim_count; i++)
        unused -= draft->contenders->items[i].use.mean;
    cores = round_cores(KEPT_BY_CULPRIT * fmax(unused, BATCH_REQUEST));
    if (cores >= culprit->row->rates.running)
        return;
    draft->tree.nodes[culprit->leaf].demand = cores;
    tree_update(&draft->tree);
    *APPEND(draft->changes, draft->change_count) =
        (struct fix){CHANGE_LIMIT, *culprit->row->name, culprit->row,
                     .from = limit->owner == LIMIT_OWN ? limit->cores : INFINITY, .to = cores};
}
