/* What each workload and group did between two samples. The analysis pass computes it once. */
#pragma once

#include "analyze/severity.h"

struct workload_delta {
    const struct workload *before; /* NULL for a workload that is new */
    const struct workload *after;
    struct times times;
    struct usage usage;
    /* The analyzer sets these two. */
    enum severity severity;
    bool is_batch;
};

struct group_delta {
    const struct group *before; /* NULL for a group that is new */
    const struct group *after;
    struct times times;
    const char *uid;
    /* The analyzer sets these two. */
    bool is_severe;    /* one of its workloads was at severity `high` */
    const char *quota; /* that workload's shared_quota_of() */
};

/* The lists follow those of `after`. It holds a reference to each snapshot. */
struct sample_delta {
    struct snapshot *before;
    struct snapshot *after;
    uint64_t length;
    uint64_t since; /* its start on the wall clock, as that clock is set at its end */
    struct workload_delta *workloads;
    struct group_delta *groups;
};

/* The snapshots must follow each other. */
struct sample_delta interval_between(struct snapshot *before, struct snapshot *after);
/* Accepts a zeroed interval, and leaves one. */
void interval_free(struct sample_delta *interval);

/* The histogram bucket of the longest wait that ended in the interval, or 0 if none did. */
int longest_wait(const struct group_delta *delta);

/* Whether the wall clock was set between two samples of one agent. */
bool has_clock_stepped(const struct snapshot *before, const struct snapshot *after);

/* Time that was throttled or in contention. */
static inline uint64_t times_lost(const struct times *times)
{
    return times->throttled + times_contention(times);
}

/* For each workload of `after`, the same one in `before` or NULL. The caller frees the list. */
const struct workload **match_workloads(const struct snapshot *before,
                                        const struct snapshot *after);
/* The same for groups. */
const struct group **match_groups(const struct snapshot *before, const struct snapshot *after);
