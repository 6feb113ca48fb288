/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Which threads wait on a CPU. A thread is here only while it waits, in the bucket that its pid
 * selects or else in the spill map, so an exit needs no clean-up and pid_max does not matter.
 * Changes need the run queue lock. The audit calls find_waiter() without it.
 */
#pragma once

#include "accounting.h"
#include "lag.h"

/* A wait that starts at the CPU's present event. */
#define NEW_WAIT(pcpu, task, its_lag)                                                              \
    ((struct wait){.since = (pcpu)->clocks.now, .pid = (task)->pid, .lag = (its_lag)})

INLINE __u32 bucket_of(__u32 pid)
{
    return pid & (settings.sizes.waiters - 1);
}

INLINE struct waiter *bucket_at(struct thread thread)
{
    return entry_at(&waiters, thread.cpu * settings.sizes.waiters + thread.bucket);
}

/* The cgroup_rq in which it waits, or NULL if it is stale. */
INLINE struct cgroup_rq *waiter_cgroup_rq(const struct waiter *waiter, __u32 cpu)
{
    struct cgroup_rq *crq = cgroup_rq_at(cpu, waiter->slot);

    return crq && crq->generation == waiter->generation ? crq : NULL;
}

/* Where a thread waits, with its entry in `*waiter`, or NULL. */
INLINE struct cgroup_rq *find_waiter(struct thread thread, struct waiter **waiter)
{
    struct waiter *found = bucket_at(thread);

    if (found && found->task != thread.task) {
        struct thread key = thread;

        found = found->spilled ? bpf_map_lookup_elem(&spill, &key) : NULL;
    }
    *waiter = found;
    return found && found->task == thread.task ? waiter_cgroup_rq(found, thread.cpu) : NULL;
}

/* The slot in which a thread waits, or 0. */
GLOBAL int waiting_slot(__u64 task, __u32 cpu, __u32 bucket)
{
    struct waiter *waiter;

    return find_waiter((struct thread){task, cpu, bucket}, &waiter) ? waiter->slot : 0;
}

/* Fills a waiter's entry, for a cgroup_rq that is accounted and whose throttling is marked. */
INLINE void fill_waiter(struct cpu_state *pcpu, struct thread thread, struct waiter *waiter,
                        struct cgroup_rq *crq, __u32 slot, const struct wait *wait)
{
    waiter->task = thread.task;
    waiter->throttled_start = crq->throttled_clock - wait->throttled;
    waiter->contention_start = crq->contention_clock - wait->contention;
    waiter->since = wait->since;
    waiter->pid = wait->pid;
    waiter->slot = slot;
    waiter->generation = crq->generation;
    waiter->lag = (__s32)(wait->lag >> LAG_SHIFT);
    set_waiting(pcpu, thread.cpu, crq, slot, crq->open.waiting + 1);
}

/* Adds a waiter to its bucket or else the spill map. Its wait so far is in the CPU's `scratch`. */
GLOBAL int add_waiter(__u64 task, __u32 cpu, __u32 bucket, __u32 slot)
{
    struct thread thread = {task, cpu, bucket};
    struct cpu_state *pcpu = cpu_at(cpu);
    struct cgroup_rq *crq = cgroup_rq_at(cpu, slot);
    struct waiter *waiter = bucket_at(thread);

    if (!pcpu || !crq || !waiter)
        return 0;
    if (waiter->task && waiter_cgroup_rq(waiter, cpu)) {
        /* For the moment a copy of the bucket will do. */
        if (bpf_map_update_elem(&spill, &thread, waiter, BPF_NOEXIST) == 0) {
            waiter->spilled++;
            pcpu->spilled++;
        }
        waiter = bpf_map_lookup_elem(&spill, &thread);
    }
    if (waiter) {
        fill_waiter(pcpu, thread, waiter, crq, slot, &pcpu->scratch.wait);
    } else {
        count_loss(cpu, LOSS_THREADS_FULL);
        pcpu->dropped[crq->open.throttling ? 1 : 0]++;
    }
    set_version(crq);
    return 0;
}

/* Empties a waiter's entry, whose cgroup_rq is accounted. Returns its wait so far. */
INLINE struct wait empty_waiter(struct cpu_state *pcpu, __u32 cpu, struct waiter *waiter,
                                struct cgroup_rq *crq)
{
    waiter->task = 0;
    set_waiting(pcpu, cpu, crq, waiter->slot, crq->open.waiting - 1);
    return (struct wait){
        .throttled = crq->throttled_clock - waiter->throttled_start,
        .contention = crq->contention_clock - waiter->contention_start,
        .since = waiter->since,
        .pid = waiter->pid,
        .lag = waiter->lag * (1LL << LAG_SHIFT),
    };
}

/* Removes a waiter, wherever it is. Unless it was stale, its wait is left in the CPU's `scratch`.
 */
GLOBAL int remove_waiter(__u64 task, __u32 cpu, __u32 number)
{
    struct thread thread = {task, cpu, number};
    struct cpu_state *pcpu = cpu_at(cpu);
    struct waiter *bucket = bucket_at(thread);
    struct waiter *waiter;
    struct cgroup_rq *crq = find_waiter(thread, &waiter);

    if (!pcpu || !bucket || !waiter)
        return 0;
    waiter->task = 0;
    if (crq) {
        pcpu->scratch.wait = empty_waiter(pcpu, cpu, waiter, crq);
        set_version(crq);
    }
    if (waiter != bucket && bpf_map_delete_elem(&spill, &thread) == 0) {
        bucket->spilled--;
        pcpu->spilled--;
    }
    return 0;
}

/* The least n for which `ns` is at most HISTOGRAM_FIRST_BOUND << n. */
INLINE __u64 histogram_bucket(__u64 ns)
{
    __u64 bucket = 0;

    if (ns <= HISTOGRAM_FIRST_BOUND)
        return 0;
    /* A branch would be a coin toss. */
    for (__u32 step = HISTOGRAM_BUCKETS / 2; step; step /= 2) {
        __u64 short_by = (HISTOGRAM_FIRST_BOUND << (bucket + step - 1)) - ns;

        OPAQUE(short_by);
        bucket += (short_by >> 63) * step;
    }
    OPAQUE(bucket);
    return bucket % HISTOGRAM_BUCKETS;
}

GLOBAL int count_throttled_wait(__u32 cpu, __u32 slot, __u64 ns)
{
    struct cgroup_rq *crq = cgroup_rq_at(cpu, slot);

    if (crq)
        crq->throttled_wait_ns += ns;
    count_item(cpu, slot, ITEM_THROTTLED_WAITS + histogram_bucket(ns), 1);
    return 0;
}

/* Counts a wait that ends in a run. */
INLINE void count_wait(struct cpu_state *pcpu, __u32 cpu, struct cgroup_rq *crq, __u32 slot,
                       const struct wait *wait)
{
    begin_lag(pcpu, wait);
    if (wait->contention) {
        crq->contention_waits[histogram_bucket(wait->contention)]++;
        crq->contention_wait_ns += wait->contention;
    }
    if (wait->throttled)
        count_throttled_wait(cpu, slot, wait->throttled);
}
