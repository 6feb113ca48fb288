/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the programs and the reader in user space both see. Times are on rq->clock.
 * docs/how-it-works.md defines the terms. */
#pragma once

#include <linux/types.h>

#include "turn.h"

enum throttle_source {
    THROTTLE_SELF,
    THROTTLE_HOOKS,
    THROTTLE_PELT,
};

/* Entries for each CPU. All but the first are powers of two. */
struct cpu_sizes {
    __u32 cgroups;
    __u32 index;
    __u32 waiters;
    __u32 switches;
    __u32 events; /* or 0 */
    __u32 turns;
    __u32 samples;
    __u32 counts;
    __u32 checkpoints;
    __u32 throttle_clocks;
    __u32 instant_shift; /* see turn.h */
};

/* Fixed before loading, so the verifier drops the branches that they rule out. */
struct settings {
    __u64 root_id;
    __u32 hierarchy_id; /* 0: cgroup v2 */
    __u32 source;
    __u32 can_probe_read;
    __u32 queues_are_per_cpu;
    __u32 keeps_store_order; /* other CPUs see stores in the order of the program, as on x86 */
    struct cpu_sizes sizes;
};

/*
 * A key is a cgroup id and a bit for threads that no quota binds. A thread's state on a CPU is 0 if
 * it is not runnable there, and otherwise its key, with another bit if it runs.
 */
#define STATE_RUNNING 1ULL
#define KEY_REAL_TIME 2ULL
#define KEY_SHIFT 2
#define KEY_OTHER KEY_REAL_TIME

/* A cgroup_rq goes by its slot in the CPU's array. Cgroups that find no room share two slots. */
#define SLOT_IDLE 0
#define SLOT_OTHER 1
#define SLOT_OTHER_THROTTLED 2
#define SLOT_FIRST 3
#define SLOT_UNKNOWN 0xffff

struct cpu_clocks {
    __u64 now;
    __u64 stolen;         /* rq->clock less rq->clock_task */
    __u64 idle;           /* a stopwatch */
    __u64 idle_until;     /* when that last stopped */
    __u64 unaccounted_at; /* the last throttling that left waiting cgroups unaccounted */
};

/* A stopwatch is one word, so that it can be read without a lock. The lowest bit says it runs. */
SHARED __u64 stopwatch_read(__u64 stopwatch, __u64 now)
{
    __u64 value = (__s64)stopwatch >> 1;

    return stopwatch & 1 ? now - value : value;
}

SHARED __u64 stopwatch_set(__u64 stopwatch, __u64 now, __u64 runs)
{
    __u64 value = stopwatch_read(stopwatch, now);

    return runs ? (now - value) << 1 | 1 : value << 1;
}

enum throttling {
    NOT_THROTTLED,
    THROTTLED,
    THROTTLED_BY_PELT, /* with no throttle clock running: see throttle.h */
};

/* Threads of one cgroup on one CPU that have had no event since a moment, and the clocks then. */
struct interval {
    __u64 queue; /* the cfs_rq, or with THROTTLE_HOOKS the task_group; 0: `throttling` is fixed */
    __u64 since;
    __u64 throttle_clock;
    __u64 idle;
    __u64 stolen;
    union {
        struct {
            __u32 waiting;
            __u8 is_running;
            __u8 throttling;
            __u16 switches; /* cpu_state.switches */
        };
        __u64 threads;
    };
};

/* How an interval passed: for the thread that ran, and for each one that waited. */
struct split {
    __u64 running;
    __u64 stolen;
    __u64 throttled;
    __u64 wakeup;
    __u64 contention;
    __u64 contended_until;
};

/* Sums over threads. A correction can lower them. */
struct sums {
    __u64 running;
    __u64 stolen;
    __u64 throttled;
    __u64 wakeup;
    __u64 self; /* contention behind the same cgroup_rq */
    __u64 contention;
};

/* `sign` is 1, or -1 to take the time back. */
SHARED void sums_add(struct sums *sums, const struct interval *threads, const struct split *split,
                     __s64 sign)
{
    __u64 waiting = sign * threads->waiting;

    if (threads->is_running) {
        sums->running += sign * split->running;
        sums->stolen += sign * split->stolen;
        sums->self += waiting * split->contention;
    } else {
        sums->wakeup += waiting * split->wakeup;
        sums->contention += waiting * split->contention;
    }
    sums->throttled += waiting * split->throttled;
}

/* Contention behind `culprit`, or behind whoever ran in the `length` before `until`. */
struct sample {
    __u64 ns;
    __u64 until;
    __u32 length;
    __u16 victim;
    __u16 culprit; /* or SLOT_UNKNOWN */
};

#define HISTOGRAM_BUCKETS 16
#define HISTOGRAM_FIRST_BOUND 250000ULL

/* One cgroup on one CPU, as a cfs_rq is. The last cache line is seldom touched. */
struct cgroup_rq {
    __u64 tag; /* see task_tag() */
    struct interval open;
    __u32 epoch; /* of its last use */
    __u32 group;

    struct sums sums;
    __u64 key;
    __u32 version; /* see cgroup_rq_checksum() */
    __u32 sleeps;

    __u16 resets;     /* how often its sums and counts have started from zero */
    __u16 generation; /* waiters of an earlier one are stale */
    __u16 index_probe;
    __u16 list_position;
    /* What one thread would have gathered had it waited here whenever any did. */
    __u64 throttled_clock;
    __u64 contention_clock;
    struct sample sample; /* not yet in the log */
    __u64 contention_wait_ns;
    __u32 contention_waits[HISTOGRAM_BUCKETS];
    __u64 throttled_wait_ns;
};

/*
 * The reader copies a cgroup_rq without a lock. Where stores keep their order, the CPU's `sequence`
 * is a seqlock for that, and `version` only counts changes.
 *
 * Elsewhere a seqlock needs barriers, which BPF lacks before 6.15, and `version` is this checksum.
 * In whatever order stores become visible, a copy that mixes two versions fails it.
 */
SHARED __u32 cgroup_rq_checksum(const struct cgroup_rq *crq)
{
    const struct interval *open = &crq->open;
    const struct sums *sums = &crq->sums;
    __u64 sum = crq->key * 0x2545f491 + crq->resets * 0x4f6cdd1dULL + open->queue * 0x3c6ef373 +
                open->since * 0x61c88647 + open->throttle_clock * 0x1b873593 +
                open->idle * 0x27d4eb2f + open->stolen * 0x165667b1 + open->threads * 0x5bd1e995 +
                sums->running * 0x7feb352d + sums->stolen * 0x21f0aaad +
                sums->throttled * 0x735a2d97 + sums->wakeup * 0x2c1b3c6d + sums->self * 0x297a2d39 +
                sums->contention * 0x45d9f3b5;

    return sum ^ sum >> 32;
}

/*
 * Counts too sparse for a cgroup_rq are single words: a slot, an item, and the count above those.
 * Hooks add and the reader subtracts, both atomically. Only a word whose count is 0 gets another
 * slot or item, and the reader leaves such words alone.
 */
#define COUNT_ITEM_SHIFT 16
#define COUNT_SHIFT 31
#define ITEM_THROTTLED_WAITS 0    /* plus the bucket */
#define ITEM_LATE_WORK 0x20       /* see lag.h */
#define ITEM_STOPPED_RUNNERS 0x21 /* plus 1 for those that have often slept */
#define ITEM_DELAYED_WORK 0x23
#define ITEM_BACKGROUND_WORK 0x24

/* A thread on a CPU. `bucket` is the low bits of its pid. */
struct thread {
    __u64 task;
    __u32 cpu;
    __u32 bucket;
};

/* A waiting thread. Its wait so far is its cgroup_rq's two clocks less these. */
struct waiter {
    __u64 task; /* 0: unused */
    __u64 throttled_start;
    __u64 contention_start;
    __u64 since; /* on this CPU and in this cgroup */
    __u32 pid;
    __u16 slot; /* it stays, as a guess at the next waiter's */
    __u16 generation;
    __u16 spilled; /* threads of this bucket that are in the spill map */
    __s32 lag;     /* see lag.h */
};

/* One thread's wait so far. */
struct wait {
    __u64 throttled;
    __u64 contention;
    __u64 since;
    __u32 pid;
    __s64 lag;
};

/* A CPU has `thread` in `state`... */
struct correction_key {
    struct thread thread;
    __u64 state;
};

/* ...but it left that state, and joined another. For a state of 0 the interval has no threads. */
struct correction {
    struct interval left;
    struct interval joined;
    __u64 state;
    __u64 switches; /* the thread's count of them: one more, and this is out of date */
    struct wait wait;
};

/* An entry in the log of switches: the time, shifted, and below it the slot of who then ran. */
#define SWITCH_TIME_SHIFT 16

/* See bins.h. A checkpoint is a slot, and above it 17 seconds' worth of a time and of a sum. */
#define BIN_SHIFT 23
#define CHECKPOINT_SHIFT 10
#define CHECKPOINT_BITS 24

SHARED __u64 checkpoint_pack(__u32 slot, __u64 until, __u64 running)
{
    return slot | (until >> CHECKPOINT_SHIFT & ((1 << CHECKPOINT_BITS) - 1)) << 16 |
           running >> CHECKPOINT_SHIFT << (64 - CHECKPOINT_BITS);
}

enum event_kind {
    EVENT_RUN,        /* since the last such event, after a wait `since`. Pid 0 is the idle task */
    EVENT_WAIT,       /* that ended with a migration or a move */
    EVENT_THROTTLING, /* of a cgroup's waiters */
    EVENT_UNCHARGED,  /* the end of the run that is logged next, in which it was throttled */
};

#define EVENT_KERNEL 1
#define EVENT_REAL_TIME KEY_REAL_TIME
#define EVENT_ENDED 4
#define EVENT_DELAYED 8 /* see lag.h */

/* See recorder.h. A name has 15 bytes. A `tgid` of 0 says that both names are unknown. */
struct event {
    __u64 since;
    __u64 until;
    __u32 stolen; /* the clock's low bits */
    __u32 cgroup; /* the id's low bits */
    __u32 pid;
    __u32 tgid;
    union {
        __u64 thread[2];
        struct {
            char thread_name[15];
            __u8 kind;
        };
    };
    union {
        __u64 process[2];
        struct {
            char process_name[15];
            __u8 flags;
        };
    };
};

enum loss {
    LOSS_CGROUPS_FULL,
    LOSS_THREADS_FULL,
    LOSS_COUNTS_FULL,
    LOSS_CORRECTION,
    LOSS_CGROUP_EVENT,
    LOSS_MISSED_EVENT,
    LOSS_CLASS_CHANGE,
    LOSS_CPU_ADDED,
    LOSS_THROTTLE_EVENT,
    LOSS_BINS,
    LOSS_COUNT,
};

/* What the reader has dealt with on a CPU. A new `until` starts a new epoch there. */
struct progress {
    __u64 until; /* blame and pressure up to this time; 0: the hooks are not all attached */
    __u32 epoch; /* all that was written before this epoch */
    __u32 samples;
};

#define PULLED_AWAY 1
#define PENDING_SIZE 64
#define RECENT_SLOTS 32

/* A wakeup needs only the first two cache lines. `switches`, `checkpoints`, `events`, `samples` and
 * `turns` count the entries ever written to those logs. */
struct cpu_state {
    struct cpu_clocks clocks; /* at the latest event */
    __u64 runner;             /* a task */
    __u64 address;            /* scratch: see address_of() */

    struct progress read;      /* as of the latest event */
    struct progress published; /* by the reader */
    __u32 posted;              /* entries of `pending` that other CPUs have added */
    __u32 taken;               /* and that this one has dealt with */
    __u32 epoch;
    __u32 switches;
    __u32 random;
    __u32 checkpoints;
    __u64 sequence; /* odd during an event; 0 while it is not used */
    __u64 pulled;   /* a task, or PULLED_AWAY: see corrections.h */

    struct turn turn;
    __u64 contended;
    __u64 events;
    __u64 runner_since; /* when its wait began */
    __u64 runner_key;
    __u64 lag_zero; /* when the runner's lag will be 0 */
    __u64 run_began;
    __u32 runner_pid;
    __u8 run_flags; /* for the event of its run */
    __u8 sample_shift;
    __u64 next_instant;
    __u64 samples_due; /* see blame.h */
    __u32 samples;
    __u32 turns;
    __u32 listed; /* cgroups with waiters */
    __u32 list_cursor;
    __u32 slots; /* from SLOT_FIRST on, that were ever used */
    __u32 slot_cursor;
    __u32 counted;
    __u32 spilled;
    __u32 dropped[2];   /* waiters that found no room, by whether they were throttled */
    __u64 rq;           /* its address */
    __u64 clock_offset; /* rq->clock less CLOCK_MONOTONIC, as this epoch began */
    __u64 epoch_began;  /* on CLOCK_MONOTONIC */
    __u16 recent_slots[RECENT_SLOTS]; /* by tag: a guess for a new thread */
    __u64 lost[LOSS_COUNT];
    struct correction scratch; /* the one being made or applied, or just a wait: see GLOBAL */
    struct correction pull;    /* that of `pulled` */
    struct thread pending[PENDING_SIZE]; /* a ring of threads that have corrections */
} __attribute__((aligned(128)));

/* The reader's requests, a batch at a time: see reading.h. */
#define BATCH_SIZE 256

struct request {
    struct correction_key key; /* for an interval that is no correction's, `task` is 0 */
    __u64 joined_at;           /* that correction's `joined.since` */
    __u32 is_stale;
    __u32 is_answered;
    struct interval interval;
    struct split split;
};

struct node_state {
    __u64 started;      /* on CLOCK_MONOTONIC */
    __u64 clock_offset; /* the best of the CPUs' */
    __u32 has_clock_offset;
    __u32 is_counting_all; /* an audit has found the threads that waited before the start */

    /* The audit's place in the kernel's lists, and what it met. */
    __u64 first_process;
    __u64 process;
    __u64 task;
    __u64 undecided;
    /* For the reader's audit, and for the hook on moves, which may run beside it. */
    struct audit_scratch {
        __u64 address;                /* see address_of() */
        struct correction correction; /* too large for the stack */
    } scratch[2];

    struct cpu_clocks clocks;
    __u64 unanswered;
    struct request batch[BATCH_SIZE];
    struct event described[BATCH_SIZE]; /* the threads in `batch` */
};

#define UNKNOWN_GROUP 0x80000000U

SHARED __u32 unknown_group(__u64 cgroup_id)
{
    return UNKNOWN_GROUP | cgroup_id % GROUP_IS_IDLE;
}

struct cgroup_record {
    __u64 id; /* 0: only a call for an audit */
    __u64 parent_id;
    __u32 removed;
    char name[260]; /* the record ends with the name's NUL */
};
