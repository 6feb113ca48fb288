/*
 * Replays a workload's CPU time through the quota of every limit on the ladder, which gives its
 * demand curve. Each period grants its allowance, and work that does not fit waits its turn.
 *
 * Take a job of 60 ms that starts 10 ms into a period of 100 ms. Under 0.4 cores it is stopped at
 * 50 ms and goes on at 100 ms. That is 50 ms of throttling, and its last 20 ms are 50 ms late.
 */
#pragma once

#include "model/demand_curve.h"

/* CPU time is measured in bins of 8.4 ms, summed over threads and CPUs. */
#define BIN_LENGTH (UINT64_C(1) << 23)
/* Where periods begin is chance, so the curve is the mean of this many evenly spaced starts. */
#define REPLAY_PHASES 4

/* Zeroed, it has seen nothing. */
struct quota_replay {
    uint32_t *bins; /* the latest, which some phase has yet to replay */
    size_t bin_count;
    size_t period; /* in bins */
    double speed;  /* the cores that it has lately used while it worked */
    struct replay_phase {
        size_t start;      /* of its next period, in `bins` */
        size_t backlogged; /* how many of the lowest rungs have a backlog */
        size_t overloaded; /* and how many of those have the largest that is kept */
        float *backlog;    /* for each rung that has ever had one */
        size_t rungs;
    } phases[REPLAY_PHASES];
};

/* The next stretch of a workload's time. */
struct replay_input {
    const uint32_t *bins; /* nanoseconds of CPU time in each, or NULL if it did not run */
    size_t count;
    uint64_t period; /* of its quota, or 0 for the kernel's default */
    bool was_throttled;
};

/* Adds every period that is now complete to the curve. */
void quota_replay_run(struct quota_replay *replay, const struct replay_input *input,
                      struct demand_curve *curve);
/* Leaves it as new. It suits AUTO(). */
void quota_replay_free(struct quota_replay *replay);
