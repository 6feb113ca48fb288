/* The plan for a node in words: who waits with the subject or behind it, and why these changes. */
#include "render/explanation/prose.h"

#define SHOWN_VICTIMS 3
#define SHOWN_PROCESSES 3

/* A plan is for all the victims of an incident, some of which may not have waited in the window. */
static void say_count(struct prose *prose, const struct advice *advice, size_t count,
                      const char *other)
{
    const struct contenders *contenders = &advice->plan.contenders;
    bool are_pods = true;
    size_t absent = 0;

    for (size_t i = 0; i < contenders->victim_count; i++) {
        const struct row *row = view_row_named(advice->view, contenders->items[i].row->name);

        are_pods &= contenders->items[i].row->kind == KIND_POD;
        absent += !row || !verdict_has_contention(row->verdict);
    }
    say(prose, "%zu %s%s%s", count, other, are_pods ? "pod" : "workload", count == 1 ? "" : "s");
    if (absent > 0)
        say(prose, " (%zu at other times)", absent);
}

void say_fellow_victims(struct prose *prose, const struct advice *advice)
{
    const struct contenders *contenders = &advice->plan.contenders;

    if (!advice_follows_plan(advice) || contenders->victim_count < 2)
        return;
    say(prose, ", along with ");
    say_count(prose, advice, contenders->victim_count - 1, "other ");
}

void say_whom_it_stalls(struct prose *prose, const struct diagnosis *diagnosis)
{
    const struct node_plan *plan = &diagnosis->advice.plan;

    say(prose, " %s %s ", diagnosis->window.is_past ? "was" : "is",
        plan->subject->blame > MAJOR_BLAME ? "stalling" : "helping to stall");
    if (plan->contenders.victim_count == 1)
        say_name(prose, plan->contenders.items[0].row->group->sum.name);
    else
        say_count(prose, &diagnosis->advice, plan->contenders.victim_count, "");
}

/* Without a victim's recording, the culprit's processes are given by their own running time. */
void say_holders(struct prose *prose, const struct diagnosis *diagnosis)
{
    struct processes own = advice_processes(&diagnosis->advice, diagnosis->advice.threads);
    struct culprit_process first[SHOWN_PROCESSES];
    struct culprit_entry running = {.processes = first};

    if (own.report) {
        running.held = processes_sum(own).running;
        PROCESSES_FOR_EACH(process, own)
            if (running.process_count < SHOWN_PROCESSES)
                first[running.process_count++] =
                    (struct culprit_process){process->name, .held = process->times.running};
    }
    if (!diagnosis->holders && running.held == 0)
        return;
    say(prose, " It held the CPUs with ");
    list_processes(diagnosis->holders ? diagnosis->holders : &running, &prose->paragraph);
    say(prose, ".");
}

void put_victims(struct prose *prose, const struct advice *advice, bool is_complete)
{
    const struct contenders *contenders = &advice->plan.contenders;
    size_t count = contenders->victim_count;
    size_t shown = is_complete || count <= SHOWN_VICTIMS + 1 ? count : SHOWN_VICTIMS;
    struct prose table = {.brevity = prose->brevity};

    for (size_t i = 0; i < shown; i++) {
        const struct row *row = contenders->items[i].row;

        say(&table, "waits %3.0f%%  ", 100 * rates_contention(&row->rates) / row->rates.runnable);
        say_name(&table, row->group->sum.name);
        say(&table, "\n");
    }
    if (shown < count)
        say(&table, "and %zu more\n", count - shown);
    put_block(prose, buffer_text(&table.paragraph));
    buffer_free(&table.paragraph);
}

void say_shortfall(struct prose *prose, const struct advice *advice)
{
    const struct node_plan *plan = &advice->plan;
    double freed;

    if (!advice_follows_plan(advice) || !plan->move)
        return;
    freed = contender_cores(plan->move);
    say(prose, " %s node is too small by %s ",
        advice->fix_count > 0 ? "That may not be enough: the" : "The",
        plan->shortfall_bound == BOUND_LOWER ? "at least" : "about");
    say_cores(prose, plan->shortfall);
    say(prose, "%s. %s ", plan->is_short_of_requests ? " of requests" : "",
        advice->fix_count > 0 ? "Move" : "Fix: move");
    if (plan->move == plan->subject)
        say(prose, "this %s", plan->move->row->kind == KIND_POD ? "pod" : "workload");
    else
        say_name(prose, plan->move->row->group->sum.name);
    say(prose, ", which %s %.2g, %sto another node.", plan->move->is_victim ? "needs" : "uses",
        freed, freed < plan->shortfall ? "and more work " : "");
    /* A job that pauses looks like a service, so only its owner knows whether it may yield. */
    if (plan->move == plan->culprit && plan->move->blame > MAJOR_BLAME &&
        plan->move->row->qos == QOS_BURSTABLE && !plan->move->row->is_batch)
        say(prose, " If it can wait, lower its request instead.");
}

void say_batch_caveat(struct prose *prose, const struct advice *advice)
{
    if (advice->remedy == REMEDY_YIELD && !advice->is_culprit)
        say(prose, " It looks like batch work, which can wait for services.");
    if (advice_follows_plan(advice) && advice->plan.relies_on_batch)
        say(prose,
            " Batch work is inferred: %s never seen to sleep between jobs, but nor is an "
            "overloaded server.%s",
            advice->is_culprit ? "it was" : "the culprit was",
            advice->plan.changes[0].setting == CHANGE_LIMIT ? "" : " It keeps any spare CPU.");
}

void say_alternative(struct prose *prose, const struct diagnosis *diagnosis)
{
    const struct advice alternative = advice_alternative(&diagnosis->advice);

    if (alternative.fix_count == 0)
        return;
    say(prose, advice_follows_plan(&alternative) && alternative.plan.change_count > 0
                   ? " If the culprit is not yours, "
                   : " At its neighbors' cost, you could ");
    say_changes_of(prose, &alternative);
    say(prose, ".");
}
