#include "source/view_stream.h"

#include <errno.h>

#define MAX_RETRY_DELAY SECOND

int view_stream_open(struct view_stream *stream, const struct feed_options *options,
                     const struct verdict_rule *rule, struct error *error)
{
    int result;

    *stream = (struct view_stream){.rule = *rule, .interval = options->interval};
    result = feed_open(options, &stream->feed, error);
    if (result == 0)
        result = feed_read(stream->feed, &stream->latest, error);
    stream->due = monotonic_ns() + stream->interval;
    return result;
}

void view_stream_close(struct view_stream *stream)
{
    snapshot_release(&stream->latest);
    feed_release(&stream->feed);
}

void view_stream_wait(const struct view_stream *stream)
{
    struct timespec due = {(time_t)(stream->due / SECOND), (long)(stream->due % SECOND)};

    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL) == EINTR)
        continue;
}

/* The beat does not drift, but one that was missed is not made up for with a short interval. */
static void keep_beat(struct view_stream *stream)
{
    uint64_t now = monotonic_ns();

    stream->due += stream->interval;
    if (stream->due < now + stream->interval / 2)
        stream->due = now + stream->interval;
}

static int retry_soon(struct view_stream *stream, int result)
{
    stream->due =
        monotonic_ns() + (stream->interval < MAX_RETRY_DELAY ? stream->interval : MAX_RETRY_DELAY);
    return result;
}

int view_stream_step(struct view_stream *stream, struct view **view, struct error *error)
{
    AUTO(snapshot_release) struct snapshot *snapshot = NULL;
    int result = feed_read(stream->feed, &snapshot, error);
    struct view *made;

    if (result < 0)
        return retry_soon(stream, result);
    if (snapshot->start_time == stream->latest->start_time &&
        snapshot->uptime == stream->latest->uptime)
        return retry_soon(stream, fail(error, -EAGAIN,
                                       "the agent's figures stand still: check its log, and any "
                                       "cache in front of it"));
    made = view_new(stream->latest, snapshot, &stream->rule);
    snapshot_unref(stream->latest);
    stream->latest = TAKE(snapshot);
    if (!made) {
        stream->due = monotonic_ns() + stream->interval;
        return fail(error, -ESTALE, "the agent has restarted, or several share this address");
    }
    keep_beat(stream);
    *view = made;
    return 0;
}
