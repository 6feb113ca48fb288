/* Sentences, gathered into paragraphs that are safe on a terminal. */
#pragma once

#include "analyze/diagnosis.h"
#include "analyze/other_cause.h"
#include "base/buffer.h"
#include "render/explanation/explanation.h"

/* A workload that wants less CPU than this, in seconds per second, counts as idle. */
#define IDLE_BELOW 0.0005

/* The steps by which a dense answer shrinks to fit the screen. Each includes those before. */
enum brevity {
    BREVITY_NONE,
    BREVITY_FIRST_PATCH,    /* the other patches of a plan are left to the details */
    BREVITY_SHORT_NAMES,    /* but not in commands */
    BREVITY_NO_ALTERNATIVE, /* the details have it */
};

struct prose {
    struct buffer *out;
    unsigned width;
    bool is_dense; /* no blank line sets the parts apart */
    enum brevity brevity;
    struct buffer paragraph;
    /* There is no `out`: paragraphs stay in `paragraph`, a line each. The page lists the fixes. */
    bool is_for_page;
};

/* Adds to the paragraph. Runs of spaces count as one. */
void say(struct prose *prose, const char *format, ...) __attribute__((format(printf, 2, 3)));
void say_name(struct prose *prose, const struct name *name);
void say_container(struct prose *prose, const char *container);
/* "0.25 cores" or "1 core" */
void say_cores(struct prose *prose, double cores);
/* "250m" for a pod, and otherwise as say_cores(). */
void say_cpu(struct prose *prose, const struct name *whose, double cores);
/* "3.2 ms", "150 ms" or "2.5 s" */
void format_wait(double seconds, struct buffer *out);
/* A share below 1, as a percentage that reads as neither none nor all. */
void say_part(struct prose *prose, double share);
/* The local time of day, and its zone. */
void say_clock(struct prose *prose, uint64_t time, bool has_milliseconds);
void end_paragraph(struct prose *prose);
/* The same, for a line that hangs right under the paragraph before. */
void end_caption(struct prose *prose);
/* Ends the paragraph, and sets indented lines apart. */
void put_block(struct prose *prose, const char *lines);

/* explanation.c: the workload that the first fix is for, or else the one that is worst off. */
const struct row *worst_row(const struct advice *advice);
const struct row *most_severe_row(const struct advice *advice);
/* It returns whether all is well. */
bool say_headline(struct prose *prose, const struct diagnosis *diagnosis);
/* fixes.c */
void say_value(struct prose *prose, enum change setting, const struct name *whose, double value);
/* Of the requests that fit a weight, the one that people are most likely to have written. */
double likely_request(double cores, bool is_exact);
/* False for a sandbox, and for a workload that has ended. */
bool row_has_settings(const struct row *row);
/* "request 100m, limit 500m", and then ", needs a limit of 300m" if that is known. */
void say_settings(struct prose *prose, const struct advice *advice, const struct row *row);
void say_need(struct prose *prose, const struct advice *advice, const struct row *row);
/* The limit that the row needs, or NULL if there is no figure worth giving. */
const struct suggestion *shown_need(const struct advice *advice, const struct row *row);
/* "raise the limit of app from 100m to 300m, and ...". There must be a fix. */
void say_changes_of(struct prose *prose, const struct advice *advice);
/* All the sentences between the bars and the commands. It leaves the paragraph open. */
void say_advice(struct prose *prose, const struct diagnosis *diagnosis);
/* The commands that the short answer has room for, or the rest. Their notes go to `notes`. */
void put_instructions(struct prose *prose, const struct advice *advice, bool are_shown,
                      struct buffer *notes);

/* A table of predictions. If it has any rows, the first is the present. */
struct effects {
    struct effect {
        char label[64];
        char added_p99[32];
        /* Shares of the time for which the row wants a CPU now, so they compare with the bars. */
        double throttled;
        double contention;
    } items[2 * MAX_CHOICES + 1];
    size_t count;
};

/* The effects of the changes that are recommended for `row`, or of the others. */
struct effects effects_of(const struct advice *advice, const struct row *row, bool recommended);
/* The same as lines of text. */
void format_choices(const struct advice *advice, const struct row *row, bool recommended,
                    struct buffer *table);
/* plan.c. The first two continue a headline, and the others leave their paragraph open. */
void say_fellow_victims(struct prose *prose, const struct advice *advice);
void say_whom_it_stalls(struct prose *prose, const struct diagnosis *diagnosis);
void say_holders(struct prose *prose, const struct diagnosis *diagnosis);
void say_shortfall(struct prose *prose, const struct advice *advice);
void say_batch_caveat(struct prose *prose, const struct advice *advice);
void say_alternative(struct prose *prose, const struct diagnosis *diagnosis);
/* A table of all the plan's victims, or of the worst few. */
void put_victims(struct prose *prose, const struct advice *advice, bool is_complete);
/* resize.c */
#define LOWER_ALPHANUMERIC "0123456789abcdefghijklmnopqrstuvwxyz"
/* And it has no leading dash, which would make it an option. */
bool is_made_of(const char *name, const char *characters);
/* Whether one command applies both fixes. */
bool is_same_patch(const struct fix *one, const struct fix *other);
/* Empty for a pod-level setting. */
const char *container_to_resize(const struct fix *fix);
struct instructions nice_instructions(const struct fix *fix);
struct instructions pod_instructions(const struct advice *advice, const struct fix *fix);
/* other_causes.c. If there is a cause and `where` is not NULL, it gets the cause's row. */
struct other_cause chief_other_cause(const struct advice *advice, const struct row **where);
void say_other_cause(struct prose *prose, const struct advice *advice);
/* It leaves the paragraph open. */
void say_startup(struct prose *prose, const struct diagnosis *diagnosis);
/* remedies.c */
void say_remedies(struct prose *prose, const struct advice *advice);
void say_stolen(struct prose *prose, const struct advice *advice);
/* Says so, and returns true, if most of the contention passed while another CPU was idle. */
bool say_beside_idle(struct prose *prose, const struct advice *advice);
/* The culprit's process that held the CPUs most, or NULL. */
const struct culprit_process *chief_process(const struct advice *advice);
/* details.c */
void say_details(struct prose *prose, const struct diagnosis *diagnosis);
/* severity.c */
void say_severity(struct prose *prose, const struct advice *advice);
/* past.c: which settings have changed since the window, if any have. */
void say_changes(struct prose *prose, const struct advice *advice);
/* Returns whether the subject had an incident of its own. */
bool say_incidents(struct prose *prose, const struct diagnosis *diagnosis);
/* How to ask about the subject's last incident, if that lies outside the window, or else that it
 * caused one. */
void say_other_stall(struct prose *prose, const struct diagnosis *diagnosis);
/* What is unusual about the window, if anything is. */
void say_window_facts(struct prose *prose, const struct diagnosis *diagnosis);
/* processes.c */
/* Says why processes are not named, or what part of the window their figures cover. */
void say_process_coverage(struct prose *prose, const struct advice *advice);
/* Whether a row for its one busy kind of thread would only repeat the process's row. */
bool threads_repeat(const struct process_entry *process);
void say_processes(struct prose *prose, const struct advice *advice);
void say_last_capture(struct prose *prose, const struct advice *advice);
/* "xz 98%, [kworker/1:0] 2%" */
void list_processes(const struct culprit_entry *culprit, struct buffer *out);
/* cases.c. It leaves the sentence open. */
void say_kernel_thread(struct prose *prose, const struct culprit_process *process);
