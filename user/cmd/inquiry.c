#include "cmd/inquiry.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/log.h"
#include "model/lookup.h"
#include "model/registry/registry.h"
#include "render/columns.h"

#define MAX_OUTAGE (10 * SECOND)
#define MOST_LISTED 20
#define BAR_CELLS 20
#define WIDEST_TEXT 80
/* How long the agent records for a reader that has died. */
#define HOLD (4 * SECOND)

static const char erase_progress[] = "\r                                        \r";

void inquiry_clear_progress(const struct inquiry *inquiry)
{
    if (inquiry->shows_progress)
        fputs(erase_progress, stderr);
}

static void show_progress(const struct inquiry *inquiry, uint64_t watched, uint64_t window)
{
    static const char done[BAR_CELLS + 1] = "####################";

    if (inquiry->shows_progress)
        fprintf(stderr, "\rWatching [%-*.*s] %.0f s ", BAR_CELLS,
                (int)(BAR_CELLS * to_seconds(watched) / to_seconds(window)), done,
                ceil(to_seconds(window - watched)));
}

static void clear_progress_and_die(int number)
{
    ssize_t ignored = write(STDERR_FILENO, erase_progress, sizeof(erase_progress) - 1);

    (void)ignored;
    signal(number, SIG_DFL);
    raise(number);
}

static void report_no_single_match(const struct inquiry *inquiry, const struct lookup *lookup)
{
    const char *node = inquiry->stream.latest->node_name;
    AUTO_BUFFER struct buffer list = {0};

    for (size_t i = 0; i < MIN(lookup->count, MOST_LISTED); i++) {
        buffer_add(&list, i > 0 ? ", " : "");
        format_name(lookup->names[i], &list);
    }
    if (lookup->count > MOST_LISTED)
        buffer_format(&list, " and %zu more", lookup->count - MOST_LISTED);
    inquiry_clear_progress(inquiry);
    if (lookup->is_exact)
        log_error("'%s' is ambiguous: give one of %s", inquiry->wanted, list.data);
    else if (lookup->count > 0)
        log_error("no pod or cgroup '%s' on node %s; near matches: %s", inquiry->wanted, node,
                  list.data);
    else
        log_error("no pod or cgroup '%s' on node %s: ask on the pod's own node, where "
                  "'stallsplit top' lists what runs",
                  inquiry->wanted, node);
}

/*
 * An agent lists pods at once, but a pod without a name only after HOLD_BACK, and a plain cgroup
 * once it has run.
 */
static bool may_yet_appear(const struct inquiry *inquiry)
{
    const char *wanted = inquiry->wanted;
    bool is_like_uid = strlen(wanted) >= 32 && !wanted[strspn(wanted, "0123456789abcdef-")];
    uint64_t patience = 0;

    if (is_like_uid || (wanted[0] == '/' && strstr(wanted, "pod")))
        patience = HOLD_BACK + SECOND;
    else if (wanted[0] == '/')
        patience = SECOND;
    return inquiry->stream.latest->uptime < patience;
}

/* Short outages cost nothing, since counters are cumulative. */
static bool read_on(struct inquiry *inquiry)
{
    uint64_t deadline = inquiry->stream.due + MAX_OUTAGE;

    for (;;) {
        AUTO(view_release) struct view *view = NULL;
        struct error error;
        int result;

        view_stream_wait(&inquiry->stream);
        result = view_stream_step(&inquiry->stream, &view, &error);
        if (result == 0)
            return true;
        if (result == -ESTALE || monotonic_ns() > deadline) {
            inquiry_clear_progress(inquiry);
            log_error("%s%s", error.text, result == -ESTALE ? ": ask again" : "");
            return false;
        }
    }
}

static uint64_t group_serial(const struct snapshot *snapshot, const struct name *name)
{
    uint64_t serial = 0;

    for (size_t i = 0; i < snapshot->workload_count; i++) {
        const struct group *group = &snapshot->groups[snapshot->workloads[i].group];

        if (name_compare(&snapshot->workloads[i].name, name) == 0 ||
            name_compare(&group->name, name) == 0)
            serial = group->serial;
    }
    return serial;
}

static bool find_name(struct inquiry *inquiry)
{
    for (;;) {
        AUTO(lookup_free)
        struct lookup found = lookup_name(inquiry->stream.latest, inquiry->wanted);

        if (found.is_exact && found.count == 1) {
            inquiry->name = name_copy(found.names[0]);
            inquiry->watch =
                feed_new_watch(group_serial(inquiry->stream.latest, &inquiry->name), HOLD);
            return true;
        }
        if (found.is_exact || !may_yet_appear(inquiry)) {
            report_no_single_match(inquiry, &found);
            return false;
        }
        if (!read_on(inquiry))
            return false;
    }
}

bool inquiry_open(struct inquiry *inquiry, const char *wanted, const struct feed_options *feed,
                  const struct verdict_rule *rule)
{
    struct error error;

    *inquiry = (struct inquiry){.wanted = wanted};
    if (view_stream_open(&inquiry->stream, feed, rule, &error) < 0) {
        log_error("%s", error.text);
        return false;
    }
    inquiry->shows_progress = isatty(STDERR_FILENO);
    if (inquiry->shows_progress)
        signal(SIGINT, clear_progress_and_die);
    return find_name(inquiry);
}

void inquiry_close(struct inquiry *inquiry)
{
    name_free(&inquiry->name);
    view_stream_close(&inquiry->stream);
}

void inquiry_begin(struct inquiry *inquiry, uint64_t window)
{
    inquiry->began = monotonic_ns();
    inquiry->window = window;
}

bool inquiry_step(struct inquiry *inquiry)
{
    struct view_stream *stream = &inquiry->stream;
    uint64_t end = inquiry->began + inquiry->window;

    show_progress(inquiry, MIN(monotonic_ns(), end) - inquiry->began, inquiry->window);
    if (stream->due + stream->interval / 2 > end)
        stream->due = end;
    if (!read_on(inquiry))
        return false;
    inquiry->watch.is_last = monotonic_ns() >= end;
    return true;
}

unsigned inquiry_text_width(void)
{
    struct winsize size;

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0)
        return 0;
    return size.ws_col > 0 ? MIN(size.ws_col, WIDEST_TEXT) : WIDEST_TEXT;
}
