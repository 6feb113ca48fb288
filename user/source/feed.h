/* Snapshots of one node, from an agent in this process or from one at a URL. Not thread-safe. */
#pragma once

#include "base/error.h"
#include "model/snapshot.h"
#include "source/agent.h"
#include "source/remote/client.h"

struct feed;

struct feed_options {
    struct client_options remote; /* used if it has a URL */
    struct agent_options local;   /* otherwise */
    uint64_t
        interval; /* between the caller's reads: a local agent keeps deleted workloads longer */
};

/* Loads the BPF programs, or only checks the URL: an absent agent shows in feed_read(). */
int feed_open(const struct feed_options *options, struct feed **feed, struct error *error);
/* Accepts NULL. */
void feed_close(struct feed *feed);
/* For AUTO(). */
void feed_release(struct feed **feed);

/*
 * The caller unrefs the snapshot. A remote feed blocks for up to its time-out, and can be read
 * again after a failure. Two reads within 100 ms may give the same moment: see snapshots_follow().
 */
int feed_read(struct feed *feed, struct snapshot **snapshot, struct error *error);

/* A watch of the group with that serial, under a `reader` that nobody else has. */
struct watch feed_new_watch(uint64_t group, uint64_t hold);
/*
 * As agent_watch(), and call it just after feed_read(). Also -EACCES: this client may not see that,
 * and -ENOTSUP: the agent is too old. The message says why, and what to do, in one line.
 */
int feed_watch(struct feed *feed, const struct watch *watch, struct thread_report **report,
               struct error *error);
