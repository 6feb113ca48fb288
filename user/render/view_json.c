#include "render/view_json.h"

#include <math.h>

#include "analyze/other_cause.h"
#include "base/timestamp.h"
#include "format/json_write.h"
#include "model/fields.h"
#include "render/explanation/explanation.h"
#include "render/incident_line.h"
#include "render/processes_json.h"

static void put_text_or_null(struct json_writer *json, const char *key, const char *text)
{
    if (text)
        put_text(json, key, text);
    else
        put_null(json, key);
}

static void put_culprits(struct json_writer *json, const struct row *row,
                         const struct thread_report *threads)
{
    size_t count = row_chief_culprits(row);

    put_array(json, "culprits");
    for (size_t i = 0; i < count; i++) {
        const struct culprit_entry *seen = culprit_named(threads, row->group->culprits[i].name);

        put_object(json, NULL);
        put_group_name(json, row->group->culprits[i].name);
        put_number(json, "share", row->group->culprits[i].share);
        if (seen)
            put_culprit_processes(json, seen);
        end_object(json);
    }
    end_array(json);
}

static void put_choices(struct json_writer *json, const struct advice *advice,
                        const struct row *row, const struct choices *choices)
{
    for (size_t i = 0; i < choices->count; i++) {
        struct choice choice = choice_for_row(advice, row, &choices->items[i]);

        put_object(json, NULL);
        put_text(json, "change", change_names[choice.change]);
        put_number(json, choice.change == CHANGE_WEIGHT ? "value" : "cores", choice.value);
        put_number(json, "throttled", choice.prediction.throttled);
        put_number(json, "contention", choice.prediction.contention);
        put_number(json, "p99_wait_seconds", choice.prediction.p99_wait);
        end_object(json);
    }
}

static void put_advice(struct json_writer *json, const struct advice *advice, const struct row *row)
{
    const struct quota_advice *quota =
        row->suggestion.bound != BOUND_NONE ? advice_quota_of(advice, row) : NULL;
    const struct node_plan *plan = row == advice->most_contended ? &advice->plan : NULL;
    const struct suggestion *needed = &advice->needed[row - advice->rows];

    if (needed->bound != BOUND_NONE) {
        put_number(json, "needed_limit_cores", needed->cores);
        put_text(json, "needed_limit_bound", bound_names[needed->bound]);
    }
    put_text_or_null(json, "other_cause",
                     other_cause_names[other_cause_of(row, advice->threads).kind]);
    put_suggestion(json, &row->suggestion);
    if (plan && plan->own_change.setting == CHANGE_REQUEST) {
        put_number(json, "suggested_request_cores", plan->own_change.to);
    } else if (plan && plan->own_change.setting == CHANGE_WEIGHT) {
        put_object(json, "suggested_weight");
        put_text(json, "cgroup", plan->own_change.target.cgroup);
        put_number(json, "value", plan->own_change.to);
        end_object(json);
    }
    put_array(json, "what_if");
    if (quota)
        put_choices(json, advice, row, &quota->choices);
    if (plan)
        put_choices(json, advice, row, &plan->choices);
    end_array(json);
}

/* `advice` is NULL for a plain view. */
static void put_row(struct json_writer *json, const struct row *row, const struct advice *advice)
{
    const struct thread_report *threads = advice ? advice->threads : NULL;

    put_object(json, NULL);
    put_name(json, row->name);
    put_text(json, "qos_class", qos_names[row->qos]);
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
        const struct field *field = counter_field(counter);

        put_parent(json, field->json_parent);
        if (field->column)
            put_number(json, field->name, row->rates.counters[counter]);
        if (counter == COUNTER_WAKEUP)
            put_number(json, "runnable", row->rates.runnable);
    }
    put_parent(json, NULL);
    put_number(json, "limit_cores", row->limit_cores);
    put_text(json, "verdict", verdict_names[row->verdict]);
    put_text_or_null(json, "severity",
                     row->severity == SEVERITY_UNKNOWN ? NULL : severity_names[row->severity]);
    put_findings(json, row->findings);
    put_culprits(json, row, threads);
    if (threads && threads->seen > 0)
        put_processes(json, (struct processes){threads, row->name->container});
    if (advice)
        put_advice(json, advice, row);
    end_object(json);
}

static void put_head(struct json_writer *json, const struct view *view)
{
    char time[TIMESTAMP_SIZE];

    put_text(json, "time", format_timestamp(view->later->time, time));
    put_number(json, "interval_seconds", view->seconds);
    put_object(json, "node");
    put_number(json, "cpus", view->node.cpus > 0 ? (double)view->node.cpus : NAN);
    put_number(json, "busy", view->node.busy);
    put_number(json, "pressure", view->node.pressure);
    put_number(json, "psi", view->node.psi);
    put_findings(json, view->node.findings);
    put_bool(json, "is_incomplete", view->later->is_incomplete);
    end_object(json);
}

void render_view_json(const struct view *view, const struct row *const *rows, size_t count,
                      struct buffer *out)
{
    struct json_writer json = {.out = out};

    put_object(&json, NULL);
    put_head(&json, view);
    put_array(&json, "workloads");
    for (size_t i = 0; i < count; i++)
        put_row(&json, rows[i], NULL);
    end_array(&json);
    end_object(&json);
    buffer_add(out, "\n");
}

static void put_related(struct json_writer *json, const char *key, struct related related)
{
    if (related.count == 0)
        return;
    put_array(json, key);
    for (size_t i = 0; i < related.count; i++) {
        put_object(json, NULL);
        put_incident(json, related.items[i]);
        end_object(json);
    }
    end_array(json);
}

static void put_changes(struct json_writer *json, const struct advice *advice)
{
    if (advice->change_count == 0)
        return;
    put_array(json, "changed_since");
    for (size_t i = 0; i < advice->change_count; i++) {
        const struct setting_change *change = &advice->changes[i];

        put_object(json, NULL);
        put_text(json, "setting", change_names[change->setting]);
        put_name(json, &change->name);
        put_number(json, "from", change->then);
        if (!isnan(change->now))
            put_number(json, "to", change->now);
        end_object(json);
    }
    end_array(json);
}

void put_fixes(struct json_writer *json, const char *key, const struct advice *advice)
{
    put_array(json, key);
    for (const struct fix *fix = advice->fixes; fix && fix < advice->fixes + advice->fix_count;
         fix++) {
        AUTO(instructions_free) struct instructions how = instructions_for(advice, fix);

        put_object(json, NULL);
        put_text(json, "setting", change_names[fix->setting]);
        put_name(json, &fix->target);
        if (fix->process)
            put_text(json, "process", fix->process);
        put_number(json, "from", fix_present_value(advice, fix));
        put_number(json, "to", fix->to);
        put_text_or_null(json, "command", how.command);
        end_object(json);
    }
    end_array(json);
}

static void put_plan(struct json_writer *json, const struct diagnosis *diagnosis)
{
    const struct advice alternative = advice_alternative(&diagnosis->advice);
    const struct node_plan *plan = &diagnosis->advice.plan;

    if (!advice_follows_plan(&diagnosis->advice))
        return;
    put_fixes(json, "alternative", &alternative);
    put_bool(json, "is_culprit", diagnosis->advice.is_culprit);
    put_bool(json, "is_batch_inferred", plan->relies_on_batch);
    put_array(json, "victims");
    for (size_t i = 0; i < plan->contenders.victim_count; i++) {
        const struct row *row = plan->contenders.items[i].row;

        put_object(json, NULL);
        put_name(json, row->name);
        put_number(json, "contention", rates_contention(&row->rates));
        end_object(json);
    }
    end_array(json);
    if (diagnosis->holders)
        put_culprit_processes(json, diagnosis->holders);
    if (plan->move) {
        put_object(json, "node_too_small");
        put_number(json, "cores", plan->shortfall);
        put_text(json, "bound", bound_names[plan->shortfall_bound]);
        put_object(json, "move");
        put_group_name(json, plan->move->row->name);
        end_object(json);
        end_object(json);
    }
}

static void put_startup(struct json_writer *json, const struct startup_advice *startup)
{
    if (startup->kind == STARTUP_NONE)
        return;
    put_object(json, "startup");
    put_text(json, "container", startup->container);
    put_bool(json, "is_failing", startup->kind == STARTUP_FAILING);
    put_number(json, "seconds", startup->seconds);
    put_number(json, "limit_cores", startup->limit_cores);
    put_number(json, "seconds_with_limit", startup->seconds_with_limit);
    end_object(json);
}

void render_diagnosis_json(const struct diagnosis *diagnosis, struct buffer *out)
{
    const struct advice *advice = &diagnosis->advice;
    struct json_writer json = {.out = out};

    put_object(&json, NULL);
    put_head(&json, advice->view);
    put_array(&json, "workloads");
    for (size_t i = 0; i < advice->row_count; i++)
        put_row(&json, &advice->rows[i], advice);
    end_array(&json);
    put_fixes(&json, "fixes", advice);
    put_plan(&json, diagnosis);
    put_startup(&json, &diagnosis->startup);
    put_changes(&json, advice);
    put_recording(&json, advice->threads, advice->no_threads);
    put_related(&json, "incidents", diagnosis->incidents[ROLE_VICTIM].nearest);
    put_related(&json, "incidents_caused", diagnosis->incidents[ROLE_CULPRIT].nearest);
    end_object(&json);
    buffer_add(out, "\n");
}
