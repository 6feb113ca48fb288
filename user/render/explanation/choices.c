/* The tables of what could be changed, and what the model expects of each change. */
#include <math.h>

#include "render/explanation/prose.h"

#define ROW_FORMAT "%-28s %9.3f %10.3f %9s\n"

static void add_row(struct buffer *table, const char *label, const struct prediction *prediction)
{
    AUTO_BUFFER struct buffer wait = {0};

    if (isfinite(prediction->p99_wait))
        format_wait(prediction->p99_wait, &wait);
    else
        buffer_add(&wait, isnan(prediction->p99_wait) ? "-" : "backlog");
    buffer_format(table, ROW_FORMAT, label, prediction->throttled, prediction->contention,
                  wait.data);
}

static char *label_of(const struct advice *advice, const struct choice *choice)
{
    switch (choice->change) {
    case CHANGE_LIMIT:
        return format_text("limit %.4g", choice->value);
    case CHANGE_BURST:
        return format_text("limit %.4g, with burst", choice->value);
    case CHANGE_REQUEST:
        return format_text("request %.4g", advice_container_request(advice, choice->value));
    case CHANGE_WEIGHT:
        return format_text("weight %.0f", choice->value);
    default:
        return format_text("the culprit limited to %.4g", choice->value);
    }
}

static void put_choices(struct prose *prose, const struct advice *advice, const struct load *load,
                        const struct choices *choices)
{
    struct prediction now = load_predict(load, &load->present);
    AUTO_BUFFER struct buffer table = {0};

    buffer_format(&table, "%-28s %9s %10s %9s\n", "What if", "throttled", "contention", "p99 wait");
    for (size_t i = 0; i < choices->count; i++) {
        AUTO_FREE char *label = label_of(advice, &choices->items[i]);

        add_row(&table, label, &choices->items[i].prediction);
    }
    add_row(&table, "as it is", &now);
    put_block(prose, table.data);
}

void say_limit_choices(struct prose *prose, const struct advice *advice,
                       const struct quota_advice *quota)
{
    const struct setup *present = &quota->load.present;
    const struct choices *choices = &quota->choices;

    if (choices->count == 0)
        return;
    put_choices(prose, advice, &quota->load, choices);
    if (choices->items[choices->count - 1].change != CHANGE_BURST || !load_has_jobs(&quota->load))
        return;
    say(prose, "Burst lets it save up unused quota: write %.0f to the cgroup's %s (Linux 5.14).",
        present->limit * present->period * 1e6,
        advice->view->later->cgroup_version == 1 ? "cpu.cfs_burst_us" : "cpu.max.burst");
    if (quota->row->kind == KIND_POD)
        say(prose, " Kubernetes has no field for it, and the pod's cgroup needs it too.");
    end_paragraph(prose);
}

void say_weight_choices(struct prose *prose, const struct advice *advice)
{
    if (advice->weights.choices.count > 0)
        put_choices(prose, advice, &advice->weights.load, &advice->weights.choices);
}
