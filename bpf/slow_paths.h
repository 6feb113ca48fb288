/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Wakeups and switches in the general case: for a thread that is throttled, is new to the CPU, has
 * changed its cgroup or class, or shares its bucket. The CPU's run queue is locked.
 */
#pragma once

#include "event.h"

/* The slot in which a cgroup was last found. It is the guess for a new thread, which has no past.
 */
INLINE __u16 *recent_slot(struct cpu_state *pcpu, __u64 tag)
{
    return &pcpu->recent_slots[(tag >> KEY_SHIFT) % RECENT_SLOTS];
}

/* Finds the thread's cgroup_rq, which may be in the slot `guess`, and accounts it up to now. */
INLINE __u32 account_task_slot(struct cpu_state *pcpu, __u32 cpu, const struct task_struct *task,
                               __u32 guess)
{
    struct cgroup_rq *crq = cgroup_rq_at(cpu, guess);
    __u64 tag = task_tag(task);
    __u32 slot = guess;

    if (!crq || crq->tag != tag) {
        slot = find_slot(cpu, task_key((__u64)task, true),
                         tag & KEY_REAL_TIME ? 0 : task_throttle_count((__u64)task, true));
        *recent_slot(pcpu, tag) = slot;
        crq = cgroup_rq_at(cpu, slot);
        if (crq && slot >= SLOT_FIRST)
            crq->tag = tag;
    }
    account_slot(cpu, slot);
    return slot;
}

/* Makes the slot's open interval follow the throttle clock of the thread's queue from now on. */
COLD void follow_queue(struct cpu_state *pcpu, __u32 cpu, const struct task_struct *task,
                       __u32 slot)
{
    struct cgroup_rq *crq = cgroup_rq_at(cpu, slot);
    __u64 queue;

    if (!crq || crq->key & KEY_REAL_TIME)
        return;
    queue = address_of(task_queue((__u64)task, true), &pcpu->address);
    if (SOURCE == THROTTLE_HOOKS && queue)
        set_throttle_count(cpu, queue, (int)task_throttle_count((__u64)task, true), 0,
                           pcpu->clocks.now);
    if (!crq->open.waiting || crq->open.queue != queue)
        crq->open.throttling = NOT_THROTTLED;
    crq->open.queue = queue;
    mark_throttling(&crq->open, cpu, pcpu->clocks.now);
}

/* Adds a thread to the waiters of a slot that is accounted up to now. `wait` is its wait so far. */
INLINE void start_waiting(struct cpu_state *pcpu, __u32 cpu, const struct task_struct *task,
                          __u32 slot, struct wait wait)
{
    pcpu->scratch.wait = wait;
    follow_queue(pcpu, cpu, task, slot);
    add_waiter(address_of((__u64)task, &pcpu->address), cpu, bucket_of(task->pid), slot);
}

/* False if neither the bucket, the spill map nor a correction can have a thread of this bucket. */
INLINE bool may_be_waiting(const struct cpu_state *pcpu, const struct waiter *bucket)
{
    return bucket->task || bucket->spilled || has_pending(pcpu) || pcpu->pulled;
}

/* Applies the corrections of a thread that does not run. Returns the slot where it waits, or 0. */
INLINE __u32 find_queued(const struct cpu_state *pcpu, struct thread thread,
                         const struct task_struct *task)
{
    if (pcpu->pulled == thread.task)
        apply_pull(thread.cpu);
    return apply_corrections(thread.task, thread.cpu, thread.bucket,
                             task_switches((__u64)task, true));
}

/* The same for a thread that leaves the queue, and so should be found. */
INLINE __u32 find_leaver(const struct cpu_state *pcpu, struct thread thread,
                         const struct task_struct *task)
{
    __u32 slot = find_queued(pcpu, thread, task);

    if (slot)
        return slot;
    /* When another thread calls exec, de_thread() gives the leader that one's pid. */
    thread.bucket = bucket_of(task->tgid);
    slot = waiting_slot(thread.task, thread.cpu, thread.bucket);
    if (slot) {
        account_slot(thread.cpu, slot);
        remove_waiter(thread.task, thread.cpu, thread.bucket);
    } else if (task_state((__u64)task, true) == TASK_RUNNING) {
        account_unknown_waiter(thread.cpu, TASK_TIME(true, task, last_queued));
    }
    return 0;
}

COLD int wake_slowly(struct cpu_state *pcpu, __u32 cpu, const struct task_struct *task, __u32 guess)
{
    struct thread thread = thread_of(pcpu, cpu, task);
    const struct waiter *bucket = bucket_at(thread);
    __u32 slot;

    /* ttwu_runnable() wakes a thread that was preempted on its way to sleep, and so waits. */
    if (!bucket || (may_be_waiting(pcpu, bucket) && find_queued(pcpu, thread, task)))
        return 0;
    slot = account_task_slot(pcpu, cpu, task, guess);
    start_waiting(pcpu, cpu, task, slot, NEW_WAIT(pcpu, task, 0));
    return 0;
}

/* Ends the run of `prev`. If it `stays` runnable, it starts to wait. */
COLD int stop_slowly(struct cpu_state *pcpu, __u32 cpu, const struct task_struct *prev, bool stays)
{
    __u32 slot = pcpu->turn.slot;
    struct cgroup_rq *crq = cgroup_rq_at(cpu, slot);
    __u64 throttled = 0;

    if (!crq)
        return 0;
    end_run(cpu, pcpu->runner, 0);
    if (!stays)
        return 0;
    /* Since 6.18, throttle_cfs_rq_work() dequeues a thread a moment before it leaves the CPU. */
    if (task_is_throttled((__u64)prev, true)) {
        throttled = bounded(pcpu->clocks.now - pcpu->clocks.stolen - prev->se.exec_start,
                            pcpu->clocks.now - pcpu->turn.since);
        crq->sums.running -= throttled;
        crq->sums.throttled += throttled;
        set_version(crq);
        log_stretch(cpu, EVENT_UNCHARGED, 0, pcpu->clocks.now - throttled, pcpu->clocks.now);
    }
    if (crq->tag != task_tag(prev))
        slot = account_task_slot(pcpu, cpu, prev, slot);
    start_waiting(pcpu, cpu, prev, slot,
                  (struct wait){throttled, 0, pcpu->clocks.now, prev->pid, runner_lag(pcpu)});
    crq = cgroup_rq_at(cpu, slot);
    if (crq && crq->open.throttling)
        count_stopped_runner(cpu, slot, prev);
    return 0;
}

/* Ends the wait of `next`, wherever it is kept, and gives it the CPU. */
COLD int run_slowly(struct cpu_state *pcpu, __u32 cpu, const struct task_struct *next)
{
    struct thread thread = thread_of(pcpu, cpu, next);

    find_leaver(pcpu, thread, next);
    return begin_run(thread.task, cpu, next->pid, task_key((__u64)next, true));
}
