/* The short answer: who waits, why, the fix and its effect, within one screen. */
#include "render/explanation/explanation.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "analyze/contention_advice.h"
#include "base/timestamp.h"
#include "render/explanation/prose.h"
#include "render/node_words.h"
#include "render/terminal_text.h"

#define USUAL_WIDTH 80
#define BAR_CELLS 20
/* Other states than running, throttled and contention get a bar from this share on. */
#define MIN_SHOWN_SHARE 0.05

const struct row *most_severe_row(const struct advice *advice)
{
    const struct row *worst = &advice->rows[0];

    for (const struct row *row = worst; row < advice->rows + advice->row_count; row++)
        if (row->severity != worst->severity
                ? row->severity > worst->severity
                : rates_waiting(&row->rates) > rates_waiting(&worst->rates))
            worst = row;
    return worst;
}

const struct row *worst_row(const struct advice *advice)
{
    for (const struct row *row = advice->rows; row < advice->rows + advice->row_count; row++)
        if (advice->is_culprit ? row->after->serial == advice->plan.subject->row->after->serial
                               : advice->fix_count > 0 && row == advice->fixes[0].row)
            return row;
    return most_severe_row(advice);
}

static bool waits_too_long(const struct advice *advice)
{
    return advice->fix_count > 0 || advice->quota_count > 0 || advice->remedy > REMEDY_HARMLESS ||
           advice->subject->severity > SEVERITY_NONE;
}

static const char *quota_words(const struct limit *limit)
{
    if (limit->owner == LIMIT_POD)
        return "the pod's CPU limit";
    if (limit->owner == LIMIT_ANCESTOR)
        return "the CPU limit of a cgroup above it";
    return limit->is_inner ? "the CPU limit of a cgroup inside it" : "its CPU limit";
}

static void say_culprit(struct prose *prose, const struct advice *advice)
{
    if (advice->culprit)
        say_name(prose, advice->culprit->name);
    else if (!is_in_own_way(advice->most_contended ? advice->most_contended : worst_row(advice)))
        say(prose, "other work on its CPUs");
    else
        say(prose,
            advice->subject->group->member_count > 1 ? "the pod's own threads" : "its own threads");
}

/* The larger cause comes first. */
static void say_causes(struct prose *prose, const struct advice *advice)
{
    const struct rates *worst = &worst_row(advice)->rates;
    bool has_both = advice->quota_count > 0 && advice->remedy > REMEDY_HIGHER_LIMIT;
    bool is_quota_first =
        has_both ? worst->throttled >= rates_contention(worst) : advice->quota_count > 0;

    for (int i = 0; i <= has_both; i++) {
        say(prose, i == 0 ? " by " : ", and by ");
        if (is_quota_first == (i == 0)) {
            say(prose, "%s", quota_words(&advice->quotas[0].row->after->limit));
        } else {
            say_culprit(prose, advice);
            say_fellow_victims(prose, advice);
        }
    }
}

static void say_why_fine(struct prose *prose, const struct diagnosis *diagnosis, const char *is)
{
    const struct advice *advice = &diagnosis->advice;

    if (advice->subject->rates.runnable < IDLE_BELOW)
        say(prose, " was idle: ask %s while it works",
            diagnosis->window.is_past ? "about a time" : "again");
    else if (advice->remedy == REMEDY_NONE)
        say(prose, " %s fine", is);
    else if (advice->most_contended->after->is_idle)
        say(prose, " %s fine: with cpu.idle, it asks only for spare time", is);
    else
        say(prose, " %s fine: its waits for a CPU are short", is);
}

/* Incomplete figures can show a wait, but not that there is none. */
bool say_headline(struct prose *prose, const struct diagnosis *diagnosis)
{
    static const char *const other_causes[OTHER_CAUSE_COUNT] = {NULL, "frozen", "short of memory",
                                                                "waiting for I/O", "CPU-bound"};
    const struct advice *advice = &diagnosis->advice;
    enum other_cause_kind other = chief_other_cause(advice, NULL).kind;
    const char *is = diagnosis->window.is_past ? "was" : "is";
    const char *harm = advice->subject->severity == SEVERITY_HIGH ? "stalled" : "slowed";
    bool is_fine = false;

    say_name(prose, advice->subject->name);
    if (advice->is_culprit) {
        say_whom_it_stalls(prose, diagnosis);
    } else if (other != OTHER_CAUSE_NONE) {
        say(prose, " %s %s", is, other_causes[other]);
        if (waits_too_long(advice) && other != OTHER_CAUSE_MEMORY) {
            say(prose, ", and %s", harm);
            say_causes(prose, advice);
        } else if (advice->verdict == VERDICT_STOLEN) {
            say(prose, ", and slowed by stolen time");
        }
    } else if (diagnosis->startup.kind == STARTUP_FAILING) {
        say(prose, " keeps restarting, throttled by its CPU limit");
    } else if (diagnosis->startup.kind == STARTUP_ONLY && advice->fix_count == 0 &&
               advice->remedy <= REMEDY_HIGHER_LIMIT) {
        if (!waits_too_long(advice))
            say(prose, " %s fine, and", is);
        say(prose, " was throttled only while starting");
        is_fine = true;
    } else if (advice->verdict == VERDICT_UNKNOWN) {
        say(prose, " has no verdict: this node cannot tell throttling from contention");
    } else if (waits_too_long(advice)) {
        say(prose, " %s %s", is, harm);
        say_causes(prose, advice);
    } else if (advice->verdict == VERDICT_STOLEN) {
        say(prose, " %s slowed by stolen time", is);
    } else if (advice->view->later->is_incomplete) {
        say(prose, " may have waited for a CPU, unseen by the agent");
    } else {
        is_fine = true;
        say_why_fine(prose, diagnosis, is);
    }
    end_paragraph(prose);
    return is_fine;
}

static void say_time(struct prose *prose, const struct diagnosis *diagnosis)
{
    const struct view *view = diagnosis->advice.view;
    char since[LOCAL_TIME_SIZE];

    if (diagnosis->window.is_past)
        say(prose, "%s, for", format_local_time(view->earlier->time, since));
    else
        say(prose, "The last");
    say(prose, " %.10g s", round(view->seconds * 10) / 10);
}

/* Two more lines: what it used, and its settings beside what it needs. */
static void say_healthy(struct prose *prose, const struct diagnosis *diagnosis)
{
    const struct advice *advice = &diagnosis->advice;
    const char *separator = "";

    say_time(prose, diagnosis);
    say(prose, ", using ");
    say_cpu(prose, advice->subject->name, advice->subject->rates.running);
    say(prose, ".");
    say_window_facts(prose, diagnosis);
    say_startup(prose, diagnosis);
    say_other_stall(prose, diagnosis);
    end_caption(prose);
    for (const struct row *row = advice->rows; row < advice->rows + advice->row_count; row++) {
        if (advice->row_count > 1 && !row_has_settings(row))
            continue;
        if (advice->row_count > 1)
            say(prose, "%s%s: ", separator, row->name->container);
        say_settings(prose, advice, row);
        say_need(prose, advice, row);
        separator = "; ";
    }
    say(prose, separator[0] ? "." : "");
    end_caption(prose);
}

/* Who spent the quota, or with `held` who held the CPUs. Nothing, unless one process did most. */
static void add_chief_process(struct buffer *note, const struct advice *advice,
                              const struct row *row, bool held)
{
    const struct culprit_process *holder = chief_process(advice);
    struct processes among = under_quota_of(row, advice->threads);

    if (held && holder)
        buffer_format(note, "  behind %s", holder->name);
    if (held || !advice->threads || !advice_quota_of(advice, row))
        return;
    PROCESSES_FOR_EACH(process, among)
        if (2 * process->times.spent > processes_sum(among).spent)
            buffer_format(note, "  %s used up the limit", process->name);
}

static void add_bar(struct buffer *table, const char *state, double share)
{
    const char *cell = terminal_is_utf8() ? "█" : "#";

    buffer_format(table, "\n%-11s ", state);
    for (int i = 0; i < BAR_CELLS; i++)
        buffer_add(table, i < round(share * BAR_CELLS) ? cell : " ");
    buffer_format(table, " %3.0f%%", 100 * share);
}

/* Shares of the time for which its threads wanted a CPU. */
static void put_bars(struct prose *prose, const struct advice *advice, const struct row *row)
{
    const struct rates *rates = &row->rates;
    double all = rates->runnable;
    AUTO_BUFFER struct buffer table = {0};

    if (!(all > 0))
        return;
    add_bar(&table, "running", rates->running / all);
    if (advice->verdict == VERDICT_UNKNOWN) {
        add_bar(&table, "waiting", 1 - (rates->running + fmax(rates->stolen, 0)) / all);
    } else {
        add_bar(&table, "throttled", rates->throttled / all);
        add_chief_process(&table, advice, row, false);
        add_bar(&table, "contention", rates_contention(rates) / all);
        add_chief_process(&table, advice, row, true);
    }
    if (rates->stolen >= MIN_SHOWN_SHARE * all)
        add_bar(&table, "stolen", rates->stolen / all);
    if (rates->wakeup >= MIN_SHOWN_SHARE * all)
        add_bar(&table, "wakeup", rates->wakeup / all);
    put_block(prose, table.data + 1);
}

static void say_answer(struct prose *prose, const struct diagnosis *diagnosis, const char *hint)
{
    const struct advice *advice = &diagnosis->advice;
    const struct row *row = worst_row(advice);
    const struct quota_advice *quota;
    AUTO_BUFFER struct buffer effect = {0};
    AUTO_BUFFER struct buffer notes = {0};

    if (say_headline(prose, diagnosis)) {
        say_healthy(prose, diagnosis);
        return;
    }
    if (advice->fix_count == 0 && !advice->is_culprit)
        chief_other_cause(advice, &row);
    quota = advice_quota_of(advice, row);
    say_time(prose, diagnosis);
    say(prose, row->name->container[0] ? ", container " : "");
    say_container(prose, row->name->container);
    /* The bars may be from before a change of the limit. */
    if (row->alive && !(quota && quota->has_changed)) {
        say(prose, ": ");
        say_settings(prose, advice, row);
    }
    say(prose, ".");
    say_window_facts(prose, diagnosis);
    if (advice->is_culprit)
        say_holders(prose, diagnosis);
    else
        say_other_stall(prose, diagnosis);
    end_caption(prose);
    if (advice->is_culprit)
        put_victims(prose, advice, false);
    else
        put_bars(prose, advice, row);
    if (advice->view->later->is_incomplete) {
        say(prose, "The figures are incomplete: %s", incomplete_in_full);
        end_paragraph(prose);
    }
    say_advice(prose, diagnosis);
    put_instructions(prose, advice, true, &notes);
    if (prose->brevity < BREVITY_FIRST_PATCH || advice->plan.change_count == 0)
        format_choices(advice, row, true, &effect);
    if (effect.length > 0)
        put_block(prose, effect.data);
    say(prose, "%s", buffer_text(&notes));
    if (prose->brevity < BREVITY_NO_ALTERNATIVE)
        say_alternative(prose, diagnosis);
    if (hint)
        say(prose, " %s", hint);
    end_paragraph(prose);
}

/* It includes the rows that the terminal adds when it wraps a long line. */
static unsigned rows_of_answer(struct prose prose, const struct diagnosis *diagnosis,
                               const char *hint)
{
    unsigned width = prose.width > 0 ? prose.width : USUAL_WIDTH;
    AUTO_BUFFER struct buffer text = {0};
    AUTO_BUFFER struct buffer ignored = {0};
    unsigned rows = 0;

    prose.out = &text;
    say_answer(&prose, diagnosis, hint);
    for (char *rest = text.data; rest && *rest;) {
        size_t cells = terminal_text(strsep(&rest, "\n"), &ignored);

        rows += cells > 0 ? (unsigned)(cells + width - 1) / width : 1;
    }
    return rows;
}

void render_diagnosis(const struct diagnosis *diagnosis, struct answer_layout layout,
                      struct buffer *out)
{
    const char *hint = layout.has_details ? NULL : layout.hint;
    struct prose prose = {.out = out, .width = layout.width};

    prose.is_dense = rows_of_answer(prose, diagnosis, hint) > layout.height;
    while (prose.is_dense && prose.brevity < BREVITY_NO_ALTERNATIVE &&
           rows_of_answer(prose, diagnosis, hint) > layout.height)
        prose.brevity++;
    say_answer(&prose, diagnosis, hint);
    prose.is_dense = false;
    prose.brevity = MIN(prose.brevity, BREVITY_FIRST_PATCH);
    if (layout.has_details)
        say_details(&prose, diagnosis);
}

void render_window_note(const struct diagnosis *diagnosis, struct buffer *out)
{
    struct prose prose = {.out = out};

    say(&prose, "The window: ");
    say_time(&prose, diagnosis);
    say(&prose, ".");
    say_window_facts(&prose, diagnosis);
    end_paragraph(&prose);
}
