/* Whether anyone would notice, and the figures behind that. */
#include <math.h>

#include "render/explanation/prose.h"

#define MIN_SHOWN_WAIT 0.0005

static void say_harm(struct prose *prose, enum harm harm, const struct usage *usage)
{
    if (harm == HARM_FAILING_START) {
        say(prose, "it is throttled while it starts, and its last start did not finish.");
    } else if (harm == HARM_STARVED) {
        say(prose, "it waits behind others at least four times as long as it runs.");
    } else {
        double late = harm == HARM_DELAYED_WORK ? usage->delayed_work : usage->late_work;

        say(prose, "%.0f%% of its work is in bursts that fall more than 50 ms behind.",
            100 * fmin(late / usage->running, 1));
    }
}

static void say_p99(struct prose *prose, const char *kind, const struct waits *waits)
{
    if (waits->count == 0 || waits->p99 < MIN_SHOWN_WAIT)
        return;
    say(prose, " The p99 wait for %s is about ", kind);
    format_wait(waits->p99, &prose->paragraph);
    say(prose, ".");
}

void say_severity(struct prose *prose, const struct advice *advice)
{
    const struct row *row = most_severe_row(advice);
    struct usage usage = row_usage(advice->view, row);

    if (row->severity == SEVERITY_UNKNOWN)
        return;
    say(prose, "Severity %s", severity_names[row->severity]);
    if (advice->row_count > 1 && row->severity != SEVERITY_NONE)
        say(prose, " in container %s", row->name->container);
    say(prose, ": ");
    if (row->severity == SEVERITY_HIGH)
        say_harm(prose, harm_of(&usage, row->after->is_idle), &usage);
    else if (row->severity == SEVERITY_NONE)
        say(prose, "none of the waiting that was seen would be noticed.");
    else if (is_cpu_bound(&usage))
        say(prose, "it hardly sleeps, like a batch job that is only slower.");
    else
        say(prose, "it is slowed, but keeps up.");
    say_p99(prose, "the quota", &row->group->throttled_waits);
    say_p99(prose, "a busy CPU", &row->group->contention_waits);
    end_paragraph(prose);
}
