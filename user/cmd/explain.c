/* stallsplit explain: why one pod waits, and what to change. */
#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/log.h"
#include "cmd/inquiry.h"
#include "cmd/view_options.h"
#include "render/explanation/explanation.h"
#include "render/view_json.h"

/* An agent files a burst only once a later reading shows it over, so a short window needs some. */
#define FEWEST_READINGS 8
#define SHORTEST_INTERVAL (250 * MILLISECOND)
/* Without --window. */
#define USUAL_WINDOW (5 * SECOND)
#define LONGEST_WINDOW (15 * SECOND)

struct explain_settings {
    uint64_t window; /* or 0 */
    bool json;
    struct verdict_rule rule;
    struct feed_options feed;
};

static const struct option_spec explain_options[] = {
    {.name = "window",
     .letter = 'w',
     .type = OPTION_DURATION,
     .offset = offsetof(struct explain_settings, window),
     .placeholder = "TIME",
     .help = "how long to watch (default: 5s, and up to 15s while there are too few samples)",
     .minimum = 100 * MILLISECOND},
    {.name = "json",
     .type = OPTION_FLAG,
     .offset = offsetof(struct explain_settings, json),
     .help = "print the figures and the advice as one line of JSON"},
    {0},
};

struct observation {
    const struct explain_settings *settings;
    struct inquiry inquiry;
    struct snapshot *first;        /* of the window */
    struct view *view;             /* from that to the latest snapshot that has the name */
    struct thread_report *threads; /* over the same time */
    struct error no_threads;
    bool is_refused;
};

static void observation_free(struct observation *observation)
{
    thread_report_free(observation->threads);
    view_free(observation->view);
    snapshot_unref(observation->first);
    inquiry_close(&observation->inquiry);
}

/* The counters alone give an answer too, so a failure here only leaves the names out. */
static void ask_for_threads(struct observation *observation)
{
    struct thread_report *report = NULL;
    int result;

    if (observation->is_refused)
        return;
    result = feed_watch(observation->inquiry.stream.feed, &observation->inquiry.watch, &report,
                        &observation->no_threads);
    observation->is_refused = result == -EACCES || result == -ENOTSUP;
    if (result == 0) {
        thread_report_free(observation->threads);
        observation->threads = report;
    } else if (observation->threads && observation->threads->length == 0) {
        thread_report_release(&observation->threads);
    } else if (observation->threads) {
        const struct view *view = observation->view;

        observation->threads->length =
            MAX(observation->threads->length, view->later->uptime - view->earlier->uptime);
    }
}

static bool needs_more_samples(const struct observation *observation)
{
    const struct view *view = observation->view;
    AUTO(advice_free)
    struct advice advice = advice_new(view, view_row_named(view, &observation->inquiry.name),
                                      &observation->settings->rule);
    bool is_rough = false;

    for (size_t i = 0; i < advice.quota_count; i++)
        is_rough |= advice.quotas[i].is_in_force && load_is_rough(&advice.quotas[i].load);
    return is_rough;
}

/* It stops early if the agent forgets a workload that was deleted. */
static bool watch_window(struct observation *observation)
{
    struct inquiry *inquiry = &observation->inquiry;
    uint64_t given = observation->settings->window;

    observation->first = snapshot_ref(inquiry->stream.latest);
    inquiry_begin(inquiry, given ? given : USUAL_WINDOW);
    ask_for_threads(observation);
    while (!inquiry->watch.is_last) {
        AUTO(view_release) struct view *view = NULL;

        if (!inquiry_step(inquiry))
            return false;
        view = view_new(observation->first, inquiry->stream.latest, &observation->settings->rule);
        if (!view_row_named(view, &inquiry->name))
            break;
        view_free(observation->view);
        observation->view = TAKE(view);
        if (inquiry->watch.is_last && !given && inquiry->window < LONGEST_WINDOW &&
            needs_more_samples(observation)) {
            inquiry->window += USUAL_WINDOW;
            inquiry->watch.is_last = false;
        }
        ask_for_threads(observation);
    }
    inquiry_clear_progress(inquiry);
    if (!observation->view)
        log_error("'%s' has ended: ask about one that still runs", inquiry->wanted);
    return observation->view;
}

static void print_answer(const struct observation *observation)
{
    const struct view *view = observation->view;
    AUTO(advice_free)
    struct advice advice = advice_new(view, view_row_named(view, &observation->inquiry.name),
                                      &observation->settings->rule);
    AUTO_BUFFER struct buffer text = {0};

    advice.threads = observation->threads;
    advice.no_threads = advice.threads ? NULL : observation->no_threads.text;
    if (observation->settings->json)
        render_advice_json(&advice, &text);
    else
        render_explanation(&advice, inquiry_text_width(), &text);
    fputs(buffer_text(&text), stdout);
}

static int run_explain(const struct invocation *invocation)
{
    const struct explain_settings *settings = invocation->settings;
    struct feed_options feed = settings->feed;
    const char *wanted = invocation->operands[0];
    AUTO(observation_free) struct observation observation = {.settings = settings};

    if (!wanted[0])
        return usage_error(invocation->command, "the name is empty: give NAMESPACE/POD");
    setlocale(LC_CTYPE, "");
    warn_of_unused_options(invocation, &feed);
    feed.interval = MIN(MAX((settings->window ? settings->window : USUAL_WINDOW) / FEWEST_READINGS,
                            SHORTEST_INTERVAL),
                        SECOND);
    if (!inquiry_open(&observation.inquiry, wanted, &feed, &settings->rule) ||
        !watch_window(&observation))
        return EXIT_FAILURE;
    print_answer(&observation);
    return EXIT_SUCCESS;
}

const struct command explain_command = {
    .name = "explain",
    .summary = "say why a pod waits for a CPU, and what to change",
    .description =
        "Watches one pod, then says how severe its waiting is, where its time went, down to "
        "processes and threads, and what to change: a limit, a request or a weight, with the "
        "command and a table of what else could be done. It changes nothing "
        "itself. Without --url it loads its own BPF programs, which needs root.\n\n"
        "In place of NAMESPACE/POD it takes NAMESPACE/POD/CONTAINER, a pod's UID, a cgroup's path, "
        "or the bare name of a pod or a unit where that is unique on the node.",
    .operands = "NAMESPACE/POD",
    .min_operands = 1,
    .max_operands = 1,
    .groups =
        (const struct option_group[]){
            {NULL, explain_options, 0},
            VERDICT_OPTION_GROUP(struct explain_settings, rule),
            FEED_OPTION_GROUPS(struct explain_settings, feed),
            {0},
        },
    .settings_size = sizeof(struct explain_settings),
    .run = run_explain,
};
