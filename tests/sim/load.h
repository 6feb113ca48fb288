/* Likely loads: threads with habits, time slices, and quotas that are refilled each period. */
#pragma once

#include "tests/sim/kernel/model.h"

struct load_options {
    uint64_t slice;
    unsigned preempt_one_in; /* wakeups; 0: none does */
};

struct habit {
    uint64_t run; /* 0: it never sleeps */
    uint64_t sleep;
    bool is_periodic; /* with exactly these times, and a period of their sum; else they are means */
    bool is_pinned;

    uint64_t left;
    uint64_t due;
};

void load_begin(const struct load_options *options);
void load_end(void);
/* It first wakes within one period. */
struct sim_task *load_add_thread(struct sim_cgroup *cgroup, unsigned cpu, struct habit habit);
void load_set_quota(struct sim_cgroup *cgroup, uint64_t quota, uint64_t period);
void load_run(uint64_t ns);

/* Makes a pod with one container, and returns that. */
struct sim_cgroup *load_add_pod(void);
