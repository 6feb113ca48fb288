/* A view for each interval, across an agent's absences and restarts. Not thread-safe. */
#pragma once

#include "model/view.h"
#include "source/feed.h"

struct view_stream {
    struct feed *feed;
    struct verdict_rule rule;
    uint64_t interval;
    uint64_t due;            /* the monotonic_ns() at which to call view_stream_step() */
    struct snapshot *latest; /* never NULL once it is open */
};

/* Opens the feed and takes the first snapshot. Close the stream even after a failure. */
int view_stream_open(struct view_stream *stream, const struct feed_options *options,
                     const struct verdict_rule *rule, struct error *error);
void view_stream_close(struct view_stream *stream);

/* Sleeps until it is due. */
void view_stream_wait(const struct view_stream *stream);

/*
 * Gives the view since the latest snapshot, and sets the next `due` whatever happens. After a
 * failure it can be called again. -ESTALE: the agent has restarted, and the next view starts now.
 * -EAGAIN: the agent gave the same moment as before.
 */
int view_stream_step(struct view_stream *stream, struct view **view, struct error *error);
