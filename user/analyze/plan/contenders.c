#include "analyze/plan/contenders.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* Shares of the blame. Below the first, a workload mostly runs on other CPUs or is too small. */
#define MIN_BLAME 0.01
#define MAIN_BLAME 0.1

bool is_real_time(const struct view *view, const struct view_group *group)
{
    double real_time = 0;

    for (size_t i = 0; group && i < group->member_count; i++)
        real_time += row_usage(view, group->members[i]).real_time;
    return group && 2 * real_time > group->sum.rates.running;
}

/* The mean over a long stall can hide a victim that joined late, which the agent has judged. */
static bool is_stalled(const struct view *view, const struct row *row, const struct usage *usage)
{
    return row->severity == SEVERITY_HIGH ||
           (severe_share(view, row) > 0 &&
            verdict_counts(&default_verdict_rule, usage->others, usage->runnable));
}

/* The group's container that others stall most, or NULL. */
static const struct row *stalled_service(const struct view *view, const struct view_group *group)
{
    const struct row *worst = NULL;

    for (size_t i = 0; i < group->member_count; i++) {
        const struct row *row = group->members[i];
        struct usage usage = row_usage(view, row);

        if (is_stalled(view, row, &usage) && cause_of(&usage) == CAUSE_CONTENTION &&
            usage.others >= usage.self && !row->after->is_idle && !row->is_batch &&
            (!worst || rates_contention(&row->rates) > rates_contention(&worst->rates)))
            worst = row;
    }
    return worst;
}

const struct row *busiest_member(const struct view_group *group)
{
    const struct row *busiest = group->members[0];

    for (size_t i = 1; i < group->member_count; i++)
        if (group->members[i]->rates.running > busiest->rates.running)
            busiest = group->members[i];
    return busiest;
}

/* A plain cgroup may hold any mix of programs, so a plan for pods or units leaves it alone. */
static void mark_stalled(const struct view *view, const struct row *subject, struct contender *all)
{
    for (size_t i = 0; i < view->group_count; i++) {
        const struct row *row = stalled_service(view, &view->groups[i]);

        if (row && row->after->pool == subject->after->pool &&
            strcmp(row->name->cgroup, "/") != 0 && strcmp(row->name->cgroup, OTHER_NAME) != 0 &&
            (row->kind != KIND_CGROUP || subject->kind == KIND_CGROUP))
            all[i] = (struct contender){row, .is_victim = true};
    }
}

/* A workload that causes most of the waiting is the culprit, even if it is stalled too. */
static void share_out_blame(const struct view *view, struct contender *all)
{
    size_t victim_count = 0;
    double total = 0;

    for (size_t i = 0; i < view->group_count; i++) {
        const struct view_group *group = &view->groups[i];

        all[i].blame = 0;
        for (size_t k = 0; k < group->victim_count; k++)
            if (all[group->victims[k].group - view->groups].is_victim)
                all[i].blame += group->victims[k].rate;
        total += all[i].blame;
        victim_count += all[i].is_victim;
    }
    for (size_t i = 0; total > 0 && i < view->group_count; i++) {
        all[i].blame /= total;
        if (victim_count > 1 && all[i].blame > MAJOR_BLAME)
            all[i].is_victim = false;
    }
}

static int victims_first(const void *a, const void *b)
{
    const struct contender *one = a;
    const struct contender *other = b;
    double more = one->is_victim
                      ? rates_contention(&other->row->rates) - rates_contention(&one->row->rates)
                      : other->blame - one->blame;

    if (one->is_victim != other->is_victim)
        return other->is_victim - one->is_victim;
    return more != 0 ? (more > 0) - (more < 0) : name_compare(one->row->name, other->row->name);
}

static const struct workload *living(const struct snapshot *sample, const struct row *row)
{
    const struct workload *workload = same_workload(sample, row->after);

    return workload && workload->alive ? workload : NULL;
}

/* The weights of a culprit that has ended are known only from while it lived. */
static const struct snapshot *choose_settings(const struct view *view, const struct basis *basis,
                                              const struct contenders *found)
{
    const struct snapshot *samples[] = {basis->settings, view->later, view->midway, view->earlier};

    for (size_t i = 0; found->count > found->victim_count && i < COUNT_OF(samples); i++)
        if (living(samples[i], found->items[found->victim_count].row))
            return samples[i];
    return view->later;
}

static void measure_victim(const struct view *view, const struct basis *basis,
                           struct contender *victim)
{
    const struct basis of_view = {.before = basis->cause.last ? basis->before_cause : basis->before,
                                  .max_wait = basis->max_wait};
    AUTO(measured_demand_free)
    struct measured_demand demand = basis_demand(&of_view, view, victim->row, false);

    victim->use = unhindered_use_of(&demand, victim->row->is_batch);
}

static double idle_cores(const struct view *view, enum pool pool)
{
    double cores = view->node.pools[pool].cpus * (1 - view->node.pools[pool].busy);

    for (size_t i = 0; i < view->workload_count; i++) {
        const struct row *row = &view->workloads[i];
        struct usage usage = row_usage(view, row);

        if (row->after->pool == pool)
            cores += row->after->is_idle ? usage.running : usage.background_work;
    }
    return cores;
}

/* Marks the victims among all the view's groups. Returns whether the subject takes part. */
static bool mark_victims(const struct view *view, const struct view_group *subject,
                         const struct row *waiting, struct contender *all)
{
    struct contender *own = &all[subject - view->groups];

    mark_stalled(view, busiest_member(subject), all);
    share_out_blame(view, all);
    if (own->is_victim || own->blame >= MAIN_BLAME || !waiting)
        return own->is_victim || own->blame >= MAIN_BLAME;
    if (waiting->is_batch)
        memset(all, 0, view->group_count * sizeof(*all));
    *own = (struct contender){waiting, .is_victim = true, .is_only_slowed = true};
    share_out_blame(view, all);
    return true;
}

struct contenders find_contenders(const struct view *view, const struct basis *basis,
                                  const struct name *subject, const struct row *waiting)
{
    const struct view_group *group = view_group_of(view, subject);
    struct contender *all = allocate(view->group_count, sizeof(*all));
    struct contenders found = {.items = all};

    if (!group || !mark_victims(view, group, waiting, all))
        return found;
    for (size_t i = 0; i < view->group_count; i++) {
        struct contender each = all[i];
        struct usage usage;

        if (!each.is_victim && each.blame < MIN_BLAME)
            continue;
        if (!each.is_victim)
            each.row = busiest_member(&view->groups[i]);
        usage = row_usage(view, each.row);
        each.is_backlogged = is_cpu_bound(&usage);
        if (each.is_victim)
            measure_victim(view, basis, &each);
        found.victim_count += each.is_victim;
        all[found.count++] = each;
    }
    qsort(all, found.count, sizeof(*all), victims_first);
    found.idle = idle_cores(view, all[0].row->after->pool);
    found.settings = choose_settings(view, basis, &found);
    for (size_t i = 0; i < found.count; i++)
        all[i].workload = living(found.settings, all[i].row);
    return found;
}

void contenders_free(struct contenders *contenders)
{
    free(contenders->items);
    *contenders = (struct contenders){0};
}

/* Work that a weight cannot hold back takes its CPU time first, and the leaves share the rest. */
struct weight_tree contenders_tree(struct contenders *contenders, const struct view *view)
{
    struct weight_tree tree = tree_new(contenders->settings);

    for (size_t i = 0; i < contenders->count; i++) {
        struct contender *each = &contenders->items[i];
        const struct rates *rates = &each->row->group->sum.rates;
        const struct group *group =
            each->workload ? &contenders->settings->groups[each->workload->group] : NULL;
        double demand = rates->runnable;

        if (!group || !tree_can_hold(&tree, group) || is_real_time(view, each->row->group))
            continue;
        if (each->is_victim && !each->row->is_batch)
            demand = rates->running - each->row->rates.running + each->use.mean;
        each->leaf = tree_add_leaf(&tree, group, demand);
        tree.cpus += rates->running + fmax(rates->stolen, 0);
    }
    tree.cpus = fmax(tree.cpus, 1);
    tree_update(&tree);
    return tree;
}

const struct contender *contender_named(const struct contenders *contenders,
                                        const struct name *name)
{
    for (size_t i = 0; i < contenders->count; i++)
        if (names_share_group(contenders->items[i].row->name, name))
            return &contenders->items[i];
    return NULL;
}

const struct contender *main_culprit(const struct contenders *contenders)
{
    const struct contender *first = &contenders->items[contenders->victim_count];

    return contenders->count > contenders->victim_count && first->blame >= MAIN_BLAME ? first
                                                                                      : NULL;
}

double contender_cores(const struct contender *contender)
{
    return contender->is_victim ? contender->use.mean : contender->row->group->sum.rates.running;
}
