/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The accounting rule. The reader applies split_interval() to its own copies. The rest needs the
 * run queue lock. */
#pragma once

#include "bins.h"
#include "blame.h"
#include "cgroup_rq.h"
#include "recorder.h"
#include "throttle.h"

/* So many waiting cgroups are accounted when a quota stops more than the runner's. */
#define MAX_LISTED_AT_ONCE 32
#define MAX_LEVELS 8

/*
 * Splits the time since `open` began, and begins it anew.
 *
 * A waiter was throttled as long as its throttle clock ran. The rest was wakeup as long as the CPU
 * was idle, and otherwise contention. The CPU may also have been idle during the throttling. But a
 * queue is accounted each time that it is stopped, so it was free in one stretch: from its refill
 * to now or to the next throttling. The CPU was idle at most at the start of that. Where too many
 * were stopped to account them all, that stretch is not known, and none of it is taken for wakeup.
 *
 * If the interval was `never_throttled`, its clocks must all be this CPU's own.
 */
INLINE struct split split_interval(struct interval *open, const struct cpu_clocks *clocks,
                                   __u32 cpu, bool never_throttled)
{
    __u64 now = never_throttled ? clocks->now : later(clocks->now, open->since);
    __u64 elapsed = now - open->since;
    __u64 idle = stopwatch_read(clocks->idle, now);
    struct split split = {0};
    __u64 latest = 0;
    __u64 free;

    if (!never_throttled && open->waiting)
        split.throttled = throttled_time(open, cpu, elapsed, &latest);
    split.contended_until = now - latest;
    free = elapsed - split.throttled;
    if (open->is_running) {
        split.stolen = bounded(clocks->stolen - open->stolen, elapsed);
        split.running = elapsed - split.stolen;
    } else {
        split.wakeup = never_throttled ? idle - open->idle : bounded(idle - open->idle, free);
    }
    if (split.throttled) {
        __u64 into_free =
            (clocks->idle & 1 ? now : clocks->idle_until) - (split.contended_until - free);

        split.wakeup = into_free <= free && open->since >= clocks->unaccounted_at
                           ? earlier(into_free, split.wakeup)
                           : 0;
    }
    split.contention = free - split.wakeup;
    open->since = now;
    open->idle = idle;
    open->stolen = clocks->stolen;
    return split;
}

/* Brings an unexpired cgroup_rq up to this event. It must precede any change to its threads. */
INLINE struct split account(struct cpu_state *pcpu, __u32 cpu, struct cgroup_rq *crq, __u32 slot,
                            bool never_throttled)
{
    __u64 since = crq->open.since;
    struct split split = split_interval(&crq->open, &pcpu->clocks, cpu, never_throttled);

    /* The reader has taken the last epoch's sample. */
    if (crq->epoch != pcpu->epoch) {
        crq->epoch = pcpu->epoch;
        crq->sample.ns = 0;
    }
    if (crq->open.is_running || crq->open.waiting) {
        sums_add(&crq->sums, &crq->open, &split, 1);
        crq->throttled_clock += split.throttled;
        crq->contention_clock += split.contention;
        if (!crq->open.is_running && split.contention)
            blame(pcpu, cpu, crq, slot, &split, crq->open.waiting, crq->open.switches);
    }
    log_checkpoint(pcpu, cpu, crq, slot, since);
    crq->open.switches = pcpu->switches;
    return split;
}

/* The same for any cgroup_rq, with its version. */
GLOBAL int account_slot(__u32 cpu, __u32 slot)
{
    struct cpu_state *pcpu = cpu_at(cpu);
    struct cgroup_rq *crq = cgroup_rq_at(cpu, slot);
    struct split split;

    if (!pcpu || !crq)
        return 0;
    if (has_expired(pcpu, crq))
        start_from_zero(pcpu, crq);
    split = account(pcpu, cpu, crq, slot, false);
    set_version(crq);
    log_throttling(cpu, crq->key, &crq->open, &split);
    return 0;
}

/*
 * Before 6.18 a quota stops whole queues, and only the runner's has an event. Returns whether the
 * throttled queues above `task` hold more threads than the `known` ones of its own cgroup.
 */
INLINE bool quota_stopped_others(const struct task_struct *task, __u32 known)
{
    const struct sched_entity *entity = &task->se;

    if (task->prio < MAX_RT_PRIO)
        return false;
    for (__u64 level = 0; level < MAX_LEVELS; level++) {
        int count = entity->cfs_rq->throttle_count;

        if (!count)
            return false;
        if (queued_threads(entity->cfs_rq) > known)
            return true;
        entity = entity->parent;
        if (!entity)
            return false;
        /* A queue that is itself throttled is no longer counted in its parent. */
        if (entity->cfs_rq->throttle_count < count)
            known = 0;
    }
    return true;
}

GLOBAL int account_listed(__u32 cpu)
{
    struct cpu_state *pcpu = cpu_at(cpu);

    if (pcpu && pcpu->listed > MAX_LISTED_AT_ONCE)
        pcpu->clocks.unaccounted_at = pcpu->clocks.now;
    for (__u64 i = 0; pcpu && i < MAX_LISTED_AT_ONCE && i < pcpu->listed; i++) {
        const __u16 *slot = slot_at(&waiting_list, cpu, pcpu->list_cursor++ % pcpu->listed);

        if (slot)
            account_slot(cpu, *slot);
    }
    return 0;
}
