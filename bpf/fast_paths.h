/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * When an event can take the fast path. A hook guesses a thread's cgroup_rq from the last waiter in
 * the thread's bucket, which is usually the same thread. If the guess is right, no quota interfered
 * and no correction is due, the hook needs no hash table. slow_paths.h has the rest.
 *
 * The CPU's run queue is locked.
 */
#pragma once

#include "event.h"

/* A hook's time is mostly cache misses. These start the loads that do not depend on each other. */
INLINE void prefetch_for_wakeup(const struct cpu_state *pcpu, const struct waiter *bucket)
{
    prefetch(pcpu->runner);
    prefetch(pcpu->posted);
    prefetch(bucket->task);
}

INLINE void prefetch_for_switch(const struct cpu_state *pcpu, const struct waiter *bucket)
{
    prefetch_for_wakeup(pcpu, bucket);
    prefetch(pcpu->turn.slot);
    prefetch(pcpu->samples);
}

/* `tag` is the thread's. An expired cgroup_rq has to start from zero first. */
INLINE bool can_wake_quickly(const struct cpu_state *pcpu, __u32 cpu, const struct cgroup_rq *crq,
                             const struct task_struct *task, __u64 tag)
{
    return crq->tag == tag && stayed_unthrottled(&crq->open, cpu, task) && !has_expired(pcpu, crq);
}

/* `crq` is the runner's. If the runner `stays`, it is about to wait in `bucket`. */
INLINE bool can_stop_quickly(__u32 cpu, const struct cgroup_rq *crq, const struct waiter *bucket,
                             const struct task_struct *prev, bool stays)
{
    bool has_waiters = stays || crq->open.waiting;

    if (has_waiters && !stayed_unthrottled(&crq->open, cpu, prev))
        return false;
    return !stays || (bucket && !bucket->task && crq->tag == task_tag(prev) &&
                      !task_is_throttled((__u64)prev, true));
}

/* Whether the thread waits in its bucket and in `crq`, and has changed neither cgroup nor class. */
INLINE bool waits_in_bucket(const struct cpu_state *pcpu, const struct waiter *bucket,
                            const struct cgroup_rq *crq, const struct task_struct *task)
{
    return bucket->task == (__u64)task && bucket->generation == crq->generation &&
           crq->tag == task_tag(task) && !has_pending(pcpu);
}

/* The slot of a thread for which waits_in_bucket() holds, or else 0. */
INLINE __u32 quick_waiting_slot(const struct cpu_state *pcpu, struct thread thread,
                                const struct task_struct *task)
{
    const struct waiter *bucket = bucket_at(thread);
    const struct cgroup_rq *crq = bucket ? cgroup_rq_at(thread.cpu, bucket->slot) : NULL;

    return crq && waits_in_bucket(pcpu, bucket, crq, task) ? bucket->slot : 0;
}
