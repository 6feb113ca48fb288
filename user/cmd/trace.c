/* stallsplit trace: a timeline of one workload's threads and CPUs, and its worst stall. */
#include <errno.h>
#include <libgen.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "cmd/inquiry.h"
#include "cmd/view_options.h"
#include "model/threads/splice.h"
#include "render/explanation/explanation.h"
#include "render/trace_json.h"

/* Often enough that a busy node's events fit in one reply. */
#define INTERVAL (250 * MILLISECOND)
#define STANDARD_OUTPUT "-"

struct trace_settings {
    uint64_t window;
    const char *output;
    struct feed_options feed;
};

static const struct option_spec trace_options[] = {
    {.name = "window",
     .letter = 'w',
     .type = OPTION_DURATION,
     .offset = offsetof(struct trace_settings, window),
     .placeholder = "TIME",
     .help = "how long to record",
     .preset = "5s",
     .minimum = 100 * MILLISECOND},
    {.name = "output",
     .letter = 'o',
     .type = OPTION_PATH,
     .offset = offsetof(struct trace_settings, output),
     .placeholder = "FILE",
     .help = "write the timeline here, or with - to standard output; by default to "
             "stallsplit-DATE-TIME.json"},
    {0},
};

static char *default_file_name(void)
{
    char name[sizeof("stallsplit-20000101-000000.json")];
    struct tm parts = {0};

    localtime_r(&(time_t){time(NULL)}, &parts);
    strftime(name, sizeof(name), "stallsplit-%Y%m%d-%H%M%S.json", &parts);
    return copy_text(name);
}

static bool report_write_error(const char *path)
{
    log_error("cannot write '%s' (%s): give another --output", path, strerror(errno));
    return false;
}

/* The moment may not come again, so this is asked first. It leaves an older file as it is. */
static bool can_write(const char *path)
{
    AUTO_FREE char *copy = copy_text(path);
    struct stat status;

    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        errno = EISDIR;
    else if (access(path, W_OK) == 0 || (errno == ENOENT && access(dirname(copy), W_OK) == 0))
        return true;
    return report_write_error(path);
}

/* A failure after the first piece leaves a gap, or ends the trace early. */
static bool record(struct inquiry *inquiry, struct splice *splice)
{
    for (;;) {
        AUTO(thread_report_release) struct thread_report *report = NULL;
        struct error error;
        int result = feed_watch(inquiry->stream.feed, &inquiry->watch, &report, &error);

        if (result < 0 && !splice->whole) {
            log_error("%s", error.text);
            return false;
        }
        if (result == 0 && !splice_add(splice, report->timeline))
            result = fail(&error, -EFBIG, "a trace holds no more than %d events", MOST_SPLICED);
        if (result == -EFBIG || result == -ENOENT || (result < 0 && inquiry->watch.is_last)) {
            inquiry_clear_progress(inquiry);
            log_warning("the trace ends early: %s", error.text);
            return true;
        }
        if (inquiry->watch.is_last || !inquiry_step(inquiry))
            return true;
    }
}

static void write_piece(void *file, const struct buffer *piece)
{
    fwrite(piece->data, 1, piece->length, file);
}

/* A timeline can show keystrokes, so a new file is its owner's alone. */
static bool write_trace(const struct inquiry *inquiry, const struct timeline *timeline,
                        const char *path)
{
    bool has_failed;
    FILE *file;

    umask(S_IRWXG | S_IRWXO);
    file = path ? fopen(path, "we") : stdout;
    if (!file)
        return report_write_error(path);
    render_trace_json(timeline, &inquiry->name, inquiry->stream.latest->node_name, write_piece,
                      file);
    if (!path)
        return true;
    has_failed = ferror(file);
    return (fclose(file) == 0 && !has_failed) || report_write_error(path);
}

/* `path` is NULL for standard output. */
static bool trace(struct inquiry *inquiry, uint64_t window, const char *path)
{
    AUTO(splice_free) struct splice splice = {0};
    AUTO_BUFFER struct buffer text = {0};
    const struct timeline *timeline;

    if (!inquiry->stream.latest->has_split) {
        log_error("this node cannot tell throttling from contention: 'stallsplit doctor' says why");
        return false;
    }
    splice.container = inquiry->name.container[0] ? inquiry->name.container : NULL;
    inquiry->watch.restarts = inquiry->watch.has_timeline = true;
    inquiry_begin(inquiry, window);
    if (!record(inquiry, &splice))
        return false;
    inquiry_clear_progress(inquiry);
    timeline = splice_finish(&splice);
    if (timeline_seen(timeline) == 0) {
        log_error("the recorder saw none of that time, so there is no trace: ask again");
        return false;
    }
    if (!write_trace(inquiry, timeline, path))
        return false;
    render_worst_stall(timeline, &inquiry->name, path ? path : "standard output",
                       inquiry_text_width(), &text);
    fputs(buffer_text(&text), path ? stdout : stderr);
    return true;
}

static int run_trace(const struct invocation *invocation)
{
    const struct trace_settings *settings = invocation->settings;
    AUTO_FREE char *file = settings->output ? copy_text(settings->output) : default_file_name();
    const char *path = strcmp(file, STANDARD_OUTPUT) == 0 ? NULL : file;
    AUTO(inquiry_close) struct inquiry inquiry = {0};
    struct feed_options feed = settings->feed;
    const char *wanted = invocation->operands[0];

    if (!wanted[0])
        return usage_error(invocation->command, "the name is empty: give NAMESPACE/POD");
    setlocale(LC_CTYPE, "");
    warn_of_unused_options(invocation, &feed);
    feed.interval = INTERVAL;
    if ((path && !can_write(path)) ||
        !inquiry_open(&inquiry, wanted, &feed, &default_verdict_rule) ||
        !trace(&inquiry, settings->window, path))
        return EXIT_FAILURE;
    return EXIT_SUCCESS;
}

const struct command trace_command = {
    .name = "trace",
    .summary = "write a timeline of a pod's threads, and describe its worst stall",
    .description =
        "Records one pod, and writes a timeline that Perfetto opens: its threads in their states, "
        "who ran on each of their CPUs, and the moments of throttling and refill. Then it "
        "describes the longest wait. With --url, the agent's --traces must allow it. Without, it "
        "loads its own BPF programs, which needs root.\n\n"
        "It takes the same names as 'stallsplit explain'.",
    .operands = "NAMESPACE/POD",
    .min_operands = 1,
    .max_operands = 1,
    .groups =
        (const struct option_group[]){
            {NULL, trace_options, 0},
            FEED_OPTION_GROUPS(struct trace_settings, feed),
            {0},
        },
    .settings_size = sizeof(struct trace_settings),
    .run = run_trace,
};
