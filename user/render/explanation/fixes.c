/* Settings in the user's units, the one recommendation, and what each change would do. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "render/explanation/explanation.h"
#include "render/explanation/prose.h"

/* On cgroup v2 one weight stands for all the requests within a range of this many cores. */
#define REQUEST_STEP 0.026
#define ROUND_REQUEST 0.05
#define SMALL_REQUEST 0.01

bool row_has_settings(const struct row *row)
{
    return row->alive && strcmp(row->name->container, SANDBOX_NAME) != 0;
}

static bool is_request_exact(const struct advice *advice, const struct row *row)
{
    return advice->view->later->cgroup_version == 1 || row->qos != QOS_BURSTABLE;
}

double likely_request(double cores, bool is_exact)
{
    double rounded = round(cores / ROUND_REQUEST) * ROUND_REQUEST;

    /* The kubelet rounds down when it turns millicores into shares. */
    if (is_exact)
        return fmax(ceil(cores * 1000 - 0.01), 0) / 1000;
    if (rounded == 0 || fabs(rounded - cores) > REQUEST_STEP / 2)
        rounded = fmax(round(cores / SMALL_REQUEST), 1) * SMALL_REQUEST;
    return round(rounded * 1000) / 1000;
}

double fix_present_value(const struct advice *advice, const struct fix *fix)
{
    if (fix->setting == CHANGE_LIMIT && isnan(fix->from))
        return INFINITY;
    return fix->setting == CHANGE_REQUEST
               ? likely_request(fix->from, is_request_exact(advice, fix->row))
               : fix->from;
}

void say_value(struct prose *prose, enum change setting, const struct name *whose, double value)
{
    if (setting == CHANGE_WEIGHT || setting == CHANGE_NICE)
        say(prose, "%.*f", value != round(value) && value < 10, value);
    else if (isinf(value) || value == 0)
        say(prose, "none");
    else
        say_cpu(prose, whose, value);
}

static void say_request(struct prose *prose, const struct advice *advice, const struct row *row)
{
    const struct snapshot *sample = advice->view->later;
    double cores = container_request(sample, row->after);

    if (row->qos == QOS_GUARANTEED && row->after->limit.owner == LIMIT_OWN)
        cores = row->limit_cores;
    if (row->qos == QOS_BEST_EFFORT) {
        say(prose, "no request, ");
    } else if (sample->groups[row->after->group].level.weight > 0) {
        say(prose, "request %s", is_request_exact(advice, row) ? "" : "about ");
        say_cpu(prose, row->name, likely_request(cores, is_request_exact(advice, row)));
        say(prose, ", ");
    }
}

void say_settings(struct prose *prose, const struct advice *advice, const struct row *row)
{
    const struct limit *limit = &row->after->limit;

    if (row->kind == KIND_POD)
        say_request(prose, advice, row);
    else if (row->after->cpu_weight > 0)
        say(prose, "weight %.0f, ", fmax(row->after->cpu_weight, 1));
    if (!(limit->cores > 0)) {
        say(prose, "no limit");
        return;
    }
    say(prose, "%slimit ", limit_is_shared(limit) ? "shared " : "");
    say_cpu(prose, row->name, limit->cores);
}

const struct suggestion *shown_need(const struct advice *advice, const struct row *row)
{
    const struct suggestion *needed = &advice->needed[row - advice->rows];

    /* A workload that is fine has shown more than the rough figure from an earlier backlog. */
    if (needed->bound == BOUND_NONE || (needed->bound == BOUND_LOWER && row->verdict == VERDICT_OK))
        return NULL;
    return needed;
}

void say_need(struct prose *prose, const struct advice *advice, const struct row *row)
{
    const struct suggestion *needed = shown_need(advice, row);

    if (!needed)
        return;
    say(prose, ", needs a limit of %s", needed->bound == BOUND_LOWER ? "at least " : "");
    say_cpu(prose, row->name, needed->cores);
}

/* "its limit", "the limit of istio-proxy", or "the weight of /system.slice" */
static void say_whose(struct prose *prose, const struct advice *advice, const struct fix *fix,
                      const struct fix *previous)
{
    const struct name *target = &fix->target;
    const char *setting = change_names[fix->setting];
    bool is_own = names_share_group(target, advice->subject->name);

    /* The alternative follows a mention of the culprit, so "its" would point there. */
    if (previous ? name_compare(target, &previous->target) == 0
                 : is_own && !target->pod[0] && advice->fixes != advice->alternative) {
        say(prose, "its %s", setting);
        return;
    }
    say(prose, "the %s of ", setting);
    if (!target->pod[0] && !target->cgroup[0])
        say(prose, "that cgroup");
    else if (!is_own && fix->row->group->member_count == 1 && target->pod[0])
        say_name(prose, fix->row->group->sum.name);
    else if (!is_own || !target->pod[0])
        say_name(prose, target);
    else
        say_container(prose, container_to_resize(fix)[0] ? container_to_resize(fix) : "the pod");
    if (is_own && target->container[0] && previous && !names_share_group(target, &previous->target))
        say(prose, " in this pod");
}

static const char *verb_of(const struct advice *advice, const struct fix *fix)
{
    return fix->to < fix_present_value(advice, fix) ? "lower" : "raise";
}

static void say_fix(struct prose *prose, const struct advice *advice, const struct fix *fix,
                    const struct fix *previous)
{
    double from = fix_present_value(advice, fix);

    if (fix->setting == CHANGE_NICE) {
        say(prose, "run %s at nice %.0f", fix->process, fix->to);
        return;
    }
    if (!previous || previous->setting == CHANGE_NICE ||
        strcmp(verb_of(advice, previous), verb_of(advice, fix)) != 0)
        say(prose, "%s ", verb_of(advice, fix));
    say_whose(prose, advice, fix, previous);
    if (!isnan(from)) {
        say(prose, " from %s",
            fix->setting == CHANGE_REQUEST && !is_request_exact(advice, fix->row) ? "about " : "");
        say_value(prose, fix->setting, &fix->target, from);
    }
    say(prose, " to %s", fix->is_lower_bound ? "at least " : "");
    say_value(prose, fix->setting, &fix->target, fix->to);
}

/* A screen has room for two of a plan's patches: the first, and the subject's own or the next. */
static const struct fix *second_patch(const struct prose *prose, const struct advice *advice)
{
    const struct fix *second = advice->fixes;

    for (size_t i = 1; i < advice->fix_count && prose->brevity < BREVITY_FIRST_PATCH; i++) {
        const struct fix *fix = &advice->fixes[i];

        if (!is_same_patch(advice->fixes, fix) && !is_fix_outdated(advice, fix) &&
            (second == advice->fixes || names_share_group(fix->row->name, advice->subject->name)))
            second = fix;
    }
    return second;
}

static bool is_shown(const struct advice *advice, const struct fix *second, const struct fix *fix)
{
    return advice->plan.change_count < 2 || is_same_patch(advice->fixes, fix) ||
           is_same_patch(second, fix);
}

void say_changes_of(struct prose *prose, const struct advice *advice)
{
    const struct fix *second = second_patch(prose, advice);
    const struct fix *previous = NULL;
    size_t unsaid = 0;

    for (const struct fix *fix = advice->fixes; fix < advice->fixes + advice->fix_count; fix++) {
        if (fix->is_implied && fix->row->qos == QOS_GUARANTEED)
            continue;
        /* Where rows are short, the patch alone has the changes to the pod's other containers. */
        if (!is_shown(advice, second, fix) ||
            (prose->brevity >= BREVITY_FIRST_PATCH && previous && is_same_patch(previous, fix) &&
             name_compare(&previous->target, &fix->target) != 0)) {
            unsaid += !fix->is_implied;
            continue;
        }
        say(prose, previous ? ", and " : "");
        say_fix(prose, advice, fix, previous);
        previous = fix;
    }
    if (unsaid > 0)
        say(prose, ", and make %zu more %s", unsaid, unsaid == 1 ? "change" : "changes");
}

static void say_recommendation(struct prose *prose, const struct advice *advice)
{
    const struct quota_advice *quota =
        advice->quota_count > 0 && !advice->is_culprit ? &advice->quotas[0] : NULL;
    bool stays_guaranteed = false;
    bool is_lower_bound = false;

    for (const struct fix *fix = advice->fixes; fix < advice->fixes + advice->fix_count; fix++) {
        stays_guaranteed |= fix->is_implied && fix->row->qos == QOS_GUARANTEED;
        is_lower_bound |= fix->is_lower_bound;
    }
    if (!prose->is_for_page) {
        say(prose, " Fix: ");
        say_changes_of(prose, advice);
        say(prose, ".");
    }
    say(prose, "%s", stays_guaranteed ? " Request and limit stay equal." : "");
    if (is_lower_bound)
        say(prose, " Its full demand is hidden, so ask again afterwards.");
    else if (quota && quota->idle >= quota->more_use && advice->remedy <= REMEDY_HIGHER_LIMIT)
        say(prose, " The node has room.");
    if (quota && quota->idle < quota->more_use &&
        !(advice_follows_plan(advice) && advice->plan.move))
        say(prose, " The node may lack room.");
}

struct choice choice_for_row(const struct advice *advice, const struct row *row,
                             const struct choice *choice)
{
    const struct view *view = advice->view;
    struct choice own = *choice;
    struct rates all = {0};

    if (own.change >= CHANGE_REQUEST)
        return own;
    for (size_t i = 0; i < view->workload_count; i++)
        if (shares_quota(row->after, view->workloads[i].after))
            rates_add(&all, &view->workloads[i].rates);
    if (all.throttled > 0)
        own.prediction.throttled *= row->rates.throttled / all.throttled;
    if (rates_contention(&all) > 0)
        own.prediction.contention *= rates_contention(&row->rates) / rates_contention(&all);
    return own;
}

static bool is_recommended(const struct advice *advice, const struct row *row,
                           const struct choice *choice)
{
    for (const struct fix *fix = advice->fixes; fix && fix < advice->fixes + advice->fix_count;
         fix++)
        if (fix->to == choice->value &&
            (fix->row == row ? fix->setting == choice->change
                             : choice->change >= CHANGE_CULPRIT_LIMIT &&
                                   !names_share_group(&fix->target, row->name)))
            return true;
    return false;
}

static void add_effect(struct effects *table, const char *label, const struct row *row,
                       const struct prediction *effect)
{
    struct effect *added = &table->items[table->count++];
    AUTO_BUFFER struct buffer wait = {0};

    if (isfinite(effect->p99_wait))
        format_wait(effect->p99_wait, &wait);
    else
        buffer_add(&wait, isnan(effect->p99_wait) ? "-" : "backlog");
    snprintf(added->label, sizeof(added->label), "%s", label);
    snprintf(added->added_p99, sizeof(added->added_p99), "%s", wait.data);
    added->throttled = effect->throttled / row->rates.runnable;
    added->contention = effect->contention / row->rates.runnable;
}

/* Adds either the recommended rows or the others. Each predicts its own change alone. */
static void add_choices(struct effects *table, const struct advice *advice, const struct row *row,
                        const struct choices *choices, bool recommended)
{
    static const char *const labels[CHANGE_COUNT] = {
        [CHANGE_NO_LIMIT] = "no limit",
        [CHANGE_CULPRIT_LIMIT] = "the culprit limited to",
        [CHANGE_CULPRIT_REQUEST] = "the culprit's request",
    };
    const struct prediction now = {row->rates.running, row->rates.throttled,
                                   rates_contention(&row->rates), choices->present.p99_wait};

    for (size_t i = 0; i < choices->count; i++) {
        struct choice each = choice_for_row(advice, row, &choices->items[i]);
        struct prose label = {0};

        if (is_recommended(advice, row, &each) != recommended)
            continue;
        if (table->count == 0)
            add_effect(table, "now", row, &now);
        say(&label, "%s ", labels[each.change] ? labels[each.change] : change_names[each.change]);
        if (each.change != CHANGE_NO_LIMIT)
            say_value(&label, each.change, row->name, each.value);
        if (recommended && row == advice->most_contended && advice->plan.change_count > 0 &&
            (advice_quota_of(advice, row) || advice->plan.change_count > 1))
            say(&label, " alone");
        add_effect(table, label.paragraph.data, row, &each.prediction);
        buffer_free(&label.paragraph);
    }
}

struct effects effects_of(const struct advice *advice, const struct row *row, bool recommended)
{
    struct effects table = {0};
    const struct quota_advice *quota = advice_quota_of(advice, row);

    if (quota && quota->row == row && !quota->has_changed)
        add_choices(&table, advice, row, &quota->choices, recommended);
    if (row == advice->most_contended && advice->remedy != REMEDY_HARMLESS)
        add_choices(&table, advice, row, &advice->plan.choices, recommended);
    return table;
}

#define EFFECT_FORMAT "%-30s %9s %11s %10s\n"

static char *percent_of(double share)
{
    return isnan(share) ? copy_text("-") : format_text("%.0f%%", 100 * share);
}

void format_choices(const struct advice *advice, const struct row *row, bool recommended,
                    struct buffer *table)
{
    const struct effects effects = effects_of(advice, row, recommended);

    if (effects.count > 0)
        buffer_format(table, EFFECT_FORMAT, recommended ? "Predicted" : "What if", "Throttled",
                      "Contention", "Added p99");
    for (const struct effect *each = effects.items; each < effects.items + effects.count; each++) {
        AUTO_FREE char *throttled = percent_of(each->throttled);
        AUTO_FREE char *contention = percent_of(each->contention);

        buffer_format(table, EFFECT_FORMAT, each->label, throttled, contention, each->added_p99);
    }
}

void say_advice(struct prose *prose, const struct diagnosis *diagnosis)
{
    const struct advice *advice = &diagnosis->advice;

    if (!advice->is_culprit) {
        say_other_cause(prose, advice);
        say_startup(prose, diagnosis);
        /* Under a shortage of memory, the waits for a CPU are only a symptom. */
        if (advice->fix_count == 0 && chief_other_cause(advice, NULL).kind == OTHER_CAUSE_MEMORY)
            return;
    }
    if (advice->fix_count > 0)
        say_recommendation(prose, advice);
    say_batch_caveat(prose, advice);
    say_shortfall(prose, advice);
    if (!advice->is_culprit)
        say_remedies(prose, advice);
    else if (advice->fix_count == 0 && !advice->plan.move)
        say(prose, " No request or weight would help. Ask about a victim to see what would.");
    say_changes(prose, advice);
}

void put_instructions(struct prose *prose, const struct advice *advice, bool are_shown,
                      struct buffer *notes)
{
    const struct fix *second = second_patch(prose, advice);

    for (const struct fix *fix = advice->fixes; fix && fix < advice->fixes + advice->fix_count;
         fix++) {
        AUTO(instructions_free) struct instructions how = {0};
        const struct fix *first = advice->fixes;

        if (is_shown(advice, second, fix) != are_shown)
            continue;
        while (!is_same_patch(first, fix))
            first++;
        if (first != fix)
            continue;
        how = instructions_for(advice, fix);
        /* The note of a command can wait, but any other is needed to apply the fix. */
        if (how.note && !how.command)
            say(prose, " %s", how.note);
        else if (how.note && !strstr(buffer_text(notes), how.note))
            buffer_format(notes, " %s", how.note);
        if (how.command || how.fragment)
            put_block(prose, how.command ? how.command : how.fragment);
    }
}
