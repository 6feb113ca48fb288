/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Holds a thread's state in our tables against the kernel's, and posts a correction if they differ.
 * That finds threads that waited before we started, that were moved, or whose event we missed.
 *
 * No lock is held, and the two differ for a moment in every event. So a difference counts only if
 * it is the same before and after a moment at which the run queue was not locked. On arm64 those
 * loads are not ordered, so a rare false correction may get through. It does no harm for long: the
 * thread's next switch makes it stale, and if it was applied by then, the next audit undoes it.
 */
#pragma once

#include "corrections.h"

#define AUDIT_TRIES 4

/* A thread's state after its corrections, and what a further one needs to know of it. */
struct recorded {
    __u64 state;
    __u64 queue;
    __u64 since;
    __u8 throttling;
    bool has_room; /* for another correction */
};

/* Follows at most `links` corrections, and stops early at the state `goal`. */
INLINE struct recorded recorded_state(const struct cpu_state *pcpu, struct thread thread,
                                      __u64 switches, __u32 links, __u64 goal)
{
    const struct cgroup_rq *crq;
    struct correction_key key = {thread, state_in_tables(pcpu, thread, &crq)};
    struct recorded recorded = {.state = key.state};
    __u64 posted = 0;

    if (crq)
        recorded =
            (struct recorded){key.state, crq->open.queue, crq->open.since, crq->open.throttling};
    for (__u64 i = 0; i < links && key.state != goal; i++) {
        const struct correction *next = bpf_map_lookup_elem(&corrections, &key);

        recorded.has_room =
            !next || (next->state && switches != NEVER && next->switches != switches);
        /* A thread that was moved back makes a circle. */
        if (!next || recorded.has_room || next->joined.since < posted)
            break;
        key.state = next->state;
        posted = next->joined.since;
        recorded =
            (struct recorded){key.state, next->joined.queue, posted, next->joined.throttling};
    }
    return recorded;
}

INLINE __u64 actual_state(__u64 task, struct thread thread, bool typed)
{
    __u32 pid = READ(typed, task_struct, task, pid);
    __u64 rq = task_rq(task, typed);

    /* The address may be that of a new thread by now. */
    if (!pid || bucket_of(pid) != thread.bucket || READ(typed, rq, rq, cpu) != thread.cpu)
        return 0;
    if (READ(typed, rq, rq, curr) == task)
        return task_key(task, typed) | STATE_RUNNING;
    if (!READ_BYTE(typed, task_struct, task, on_rq) || task_sleeps_queued(task, typed))
        return 0;
    return task_key(task, typed);
}

/*
 * `task` is the thread as the verifier sees it. `moved_to` is 0, or the cgroup id that a move gives
 * it: some kernels tell the scheduler only afterwards. Returns whether it could decide.
 */
INLINE bool audit(struct thread thread, __u64 task, bool typed, __u64 moved_to)
{
    struct node_state *shared = entry_at(&node, 0);
    struct cpu_state *pcpu = cpu_at(thread.cpu);
    __u64 migrations = READ(typed, task_struct, task, se.nr_migrations);
    __u64 switches = task_switches(task, typed);
    struct correction_key key = {thread};
    __u64 actual = actual_state(task, thread, typed);
    struct audit_scratch *scratch;
    struct correction *correction;
    struct recorded recorded;
    __u64 since, now, rq;

    if (!shared || !pcpu || !shared->has_clock_offset)
        return true;
    if (actual && moved_to)
        actual = moved_to << KEY_SHIFT | actual % (1 << KEY_SHIFT);
    rq = typed ? task_rq(task, true) : pcpu->rq;
    recorded = recorded_state(pcpu, thread, switches, MAX_CHAIN + 1, NEVER);
    if (recorded.state == actual || (!recorded.state && pcpu->dropped[0] | pcpu->dropped[1]))
        return true;
    /*
     * A change of cgroup or class alone cannot be an event in progress. Anything else is read
     * again, with the counts that show a thread that left and came back meanwhile.
     */
    if (!recorded.state != !actual || (recorded.state ^ actual) & STATE_RUNNING) {
        COMPILER_BARRIER();
        if (rq_is_locked(rq, typed) || READ_ONCE(pcpu->pulled) == thread.task ||
            READ_BYTE(typed, task_struct, task, on_rq) == TASK_ON_RQ_MIGRATING ||
            recorded_state(pcpu, thread, switches, MAX_CHAIN + 1, NEVER).state != recorded.state ||
            actual_state(task, thread, typed) != actual || task_switches(task, typed) != switches ||
            READ(typed, task_struct, task, se.nr_migrations) != migrations)
            return false;
        if (shared->is_counting_all)
            count_loss(thread.cpu, LOSS_MISSED_EVENT);
    } else if (recorded.state >> KEY_SHIFT == 0) {
        return true;
    } else if ((recorded.state ^ actual) & KEY_REAL_TIME && recorded.throttling) {
        count_loss(thread.cpu, LOSS_CLASS_CHANGE);
    } else if (!recorded.has_room) {
        count_loss(thread.cpu, LOSS_CORRECTION);
    }
    if (!recorded.has_room)
        recorded = recorded_state(pcpu, thread, switches, 0, NEVER);
    now = later(bpf_ktime_get_ns() + shared->clock_offset, READ_ONCE(pcpu->clocks.now));
    /*
     * A change of runner is dated as a hook would date it. A waiter that has vanished is taken to
     * have left at the last reading, or at the start of its interval if that is later.
     */
    if ((actual ^ recorded.state) & STATE_RUNNING)
        since = later(later(pcpu->clocks.now, shared->started + shared->clock_offset),
                      TASK_TIME(typed, READ(typed, rq, rq, curr), last_arrival));
    else
        since = actual ? now : later(recorded.since, pcpu->published.until);
    since = earlier(since, now);
    scratch = moved_to ? &shared->scratch[1] : &shared->scratch[0];
    correction = &scratch->correction;
    *correction = (struct correction){.state = actual, .switches = switches};
    key.state = recorded.state;
    correction->wait.pid = READ(typed, task_struct, task, pid);
    correction->left.stolen = correction->joined.stolen = rq_stolen(rq, typed);
    correction->left.queue = recorded.queue;
    correction->left.throttling = recorded.throttling;
    correction->joined.queue =
        typed ? address_of(task_queue(task, true), &scratch->address) : task_queue(task, false);
    correction->joined.throttling =
        first_throttling(task_is_throttled(task, typed), task_throttle_count(task, typed));
    begin_interval(&correction->left, pcpu, thread.cpu, recorded.state, since, now);
    begin_interval(&correction->joined, pcpu, thread.cpu, actual, since, now);
    post(&key, correction);
    return true;
}

GLOBAL int audit_once(__u64 task, __u32 cpu, __u32 bucket, __u64 moved_to)
{
    return audit((struct thread){task, cpu, bucket}, task, false, moved_to);
}

GLOBAL int audit_thread(__u64 task, __u32 cpu, __u32 bucket, __u64 moved_to)
{
    struct node_state *shared = entry_at(&node, 0);

    for (__u64 i = 0; i < AUDIT_TRIES; i++) {
        if (audit_once(task, cpu, bucket, moved_to))
            return 0;
    }
    if (shared)
        ATOMIC_ADD(shared->undecided, 1);
    return 0;
}

/* On the CPU where the kernel has it. A CPU may never have an event that tells us its rq. */
GLOBAL int audit_task(__u64 task, __u64 moved_to)
{
    __u64 rq = task_rq(task, false);
    __u32 cpu = PEEK(rq, rq, cpu);
    struct cpu_state *pcpu = cpu_at(cpu);

    if (!pcpu || !PEEK(rq, rq, curr))
        return 0;
    if (!pcpu->rq)
        WRITE_ONCE(pcpu->rq, rq);
    return audit_thread(task, cpu, bucket_of(PEEK(task_struct, task, pid)), moved_to);
}

/* The next thread of its process, or the `first`, or 0. A thread may exit as we pass it. */
INLINE __u64 next_thread(__u64 task, bool first)
{
    __u64 signal = PEEK(task_struct, task, signal);
    __u64 head = signal + OFFSET(signal_struct, thread_head);
    __u64 link = peek_word(first ? head : task + OFFSET(task_struct, thread_node));
    __u64 next = link - OFFSET(task_struct, thread_node);

    return signal && link != head && PEEK(task_struct, next, signal) == signal ? next : 0;
}
