/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A migration holds only the source CPU's lock. A move between cgroups, and the audit, hold none.
 * Each posts a correction instead: since this moment, that thread is not in the state that the CPU
 * has, but in this one. Corrections of one thread form a chain, each keyed by the state before.
 *
 * Readings count a correction from the moment that it is posted. The CPU applies it, backdated, at
 * the thread's next event at the latest. The ring `pending` names those threads, so that
 * most are applied sooner. Posters race for that ring and may overrun it, which only delays them.
 * Posting needs no lock, and applying needs the CPU's own.
 *
 * Most migrations are by a CPU that has run out of work and pulls a thread. It is then sure to
 * switch before it takes an interrupt, so it keeps that one correction to itself, in `pull`. Only
 * it fills that, and only at the switch is it free again. Whoever else meets the thread first has
 * taken the CPU's lock after the thread was queued there, and so after those stores.
 */
#pragma once

#include "waiters.h"

#define MAX_CHAIN 4

GLOBAL int mark_pending(__u64 task, __u32 cpu, __u32 bucket)
{
    struct cpu_state *pcpu = cpu_at(cpu);

    if (pcpu) {
        pcpu->pending[READ_ONCE(pcpu->posted) % PENDING_SIZE] = (struct thread){task, cpu, bucket};
        ATOMIC_ADD(pcpu->posted, 1);
    }
    return 0;
}

INLINE int post(const struct correction_key *key, const struct correction *correction)
{
    if (bpf_map_update_elem(&corrections, key, correction, BPF_ANY))
        return count_loss(key->thread.cpu, LOSS_CORRECTION);
    return mark_pending(key->thread.task, key->thread.cpu, key->thread.bucket);
}

/*
 * Completes an interval that has its `queue`, `throttling` and `stolen`, for one thread in
 * `thread_state`. From `since` to `now` the clocks are taken to have gone as they go now.
 */
INLINE void begin_interval(struct interval *open, const struct cpu_state *pcpu, __u32 cpu,
                           __u64 thread_state, __u64 since, __u64 now)
{
    open->since = since;
    open->idle = stopwatch_read(READ_ONCE(pcpu->clocks.idle), since);
    open->switches = READ_ONCE(pcpu->switches);
    open->is_running = thread_state & STATE_RUNNING;
    open->waiting = thread_state && !open->is_running;
    if (!open->waiting || (thread_state & KEY_REAL_TIME && thread_state != KEY_OTHER)) {
        open->queue = 0;
        open->throttling = NOT_THROTTLED;
    }
    if (mark_throttling(open, cpu, now).throttling == THROTTLED)
        open->throttle_clock -= now - since;
}

/* A thread's state as the CPU's tables have it, and its cgroup_rq. */
INLINE __u64 state_in_tables(const struct cpu_state *pcpu, struct thread thread,
                             const struct cgroup_rq **crq)
{
    struct waiter *waiter;
    bool runs = READ_ONCE(pcpu->runner) == thread.task;

    *crq = runs ? cgroup_rq_at(thread.cpu, pcpu->turn.slot) : find_waiter(thread, &waiter);
    return *crq && (*crq)->key ? (*crq)->key | runs : 0;
}

/*
 * Adds the interval that the CPU's `scratch` joined to a cgroup_rq that is accounted, or with a
 * `sign` of -1 takes back the one that it left. The thread's wait follows.
 */
GLOBAL int add_interval(__u32 cpu, __u32 slot, int sign)
{
    struct cpu_state *pcpu = cpu_at(cpu);
    struct cgroup_rq *crq = cgroup_rq_at(cpu, slot);
    struct interval *open;
    struct split split;
    struct wait *wait;

    if (!pcpu || !crq)
        return 0;
    open = sign > 0 ? &pcpu->scratch.joined : &pcpu->scratch.left;
    wait = &pcpu->scratch.wait;
    wait->since = open->since;
    split = split_interval(open, &pcpu->clocks, cpu, false);
    sums_add(&crq->sums, open, &split, sign);
    wait->throttled = bounded(wait->throttled + sign * split.throttled, NEVER / 2);
    wait->contention = bounded(wait->contention + sign * split.contention, NEVER / 2);
    if (sign > 0 && split.contention)
        blame(pcpu, cpu, crq, slot, &split, 1, open->switches);
    if (sign > 0 && slot >= SLOT_FIRST) {
        crq->open.queue = open->queue;
        crq->open.throttle_clock = open->throttle_clock;
        crq->open.throttling = open->throttling;
    }
    set_version(crq);
    if (sign > 0)
        log_throttling(cpu, crq->key, open, &split);
    return 0;
}

/*
 * Moves a thread's next correction into the CPU's state, if it is one that makes it `running` or
 * not. `switches` is the thread's count, or NEVER if we cannot tell. Returns whether it did.
 */
GLOBAL int take_correction(__u64 task, __u32 cpu, __u32 bucket, __u64 switches, __u32 running)
{
    struct correction_key key = {{task, cpu, bucket}};
    struct cpu_state *pcpu = cpu_at(cpu);
    const struct correction *correction;
    const struct cgroup_rq *crq;

    if (!pcpu)
        return false;
    key.state = state_in_tables(pcpu, key.thread, &crq);
    correction = bpf_map_lookup_elem(&corrections, &key);
    if (!correction || (correction->state & STATE_RUNNING) != running ||
        (key.state & STATE_RUNNING) > running)
        return false;
    /* A switch is counted before its hook runs. */
    if (correction->state && switches != NEVER && switches - correction->switches > running)
        return false;
    pcpu->scratch = *correction;
    bpf_map_delete_elem(&corrections, &key);
    return true;
}

/* Makes a thread wait as the CPU's `scratch` says. */
INLINE void join(const struct cpu_state *pcpu, struct thread thread)
{
    __u32 slot = find_slot(thread.cpu, pcpu->scratch.state, pcpu->scratch.joined.throttling);

    account_slot(thread.cpu, slot);
    add_interval(thread.cpu, slot, 1);
    add_waiter(thread.task, thread.cpu, thread.bucket, slot);
}

GLOBAL int apply_pull(__u32 cpu)
{
    struct cpu_state *pcpu = cpu_at(cpu);
    __u64 task = pcpu ? pcpu->pulled : PULLED_AWAY;

    /* If we missed the CPU's switch, the thread may have run since. */
    if (!pcpu || task == PULLED_AWAY || task_switches(task, false) != pcpu->pull.switches)
        return 0;
    pcpu->pulled = PULLED_AWAY;
    pcpu->scratch = pcpu->pull;
    join(pcpu, (struct thread){task, cpu, bucket_of(PEEK(task_struct, task, pid))});
    return 0;
}

/* For a thread that does not run. Returns the slot in which it then waits, or 0. */
GLOBAL int apply_corrections(__u64 task, __u32 cpu, __u32 bucket, __u64 switches)
{
    const struct cpu_state *pcpu = cpu_at(cpu);
    int slot = waiting_slot(task, cpu, bucket);

    /* Its entry may be a stale one. */
    if (!slot)
        remove_waiter(task, cpu, bucket);
    for (__u64 i = 0; i < MAX_CHAIN; i++) {
        if (!pcpu || !take_correction(task, cpu, bucket, switches, false))
            break;
        if (slot) {
            account_slot(cpu, slot);
            remove_waiter(task, cpu, bucket);
            log_wait(task, cpu, slot, pcpu->scratch.left.since);
            add_interval(cpu, slot, -1);
        }
        if (pcpu->scratch.state)
            join(pcpu, (struct thread){task, cpu, bucket});
        slot = waiting_slot(task, cpu, bucket);
    }
    return slot;
}

/*
 * For a thread that leaves a queue in which we never had it. If it found no room, its wait by the
 * kernel's count goes to `_other`. Otherwise we have missed an event.
 */
GLOBAL int account_unknown_waiter(__u32 cpu, __u64 queued)
{
    const struct node_state *shared = entry_at(&node, 0);
    struct cpu_state *pcpu = cpu_at(cpu);
    bool was_throttled;

    if (!shared || !pcpu)
        return 0;
    was_throttled = pcpu->dropped[1];
    if (was_throttled)
        pcpu->dropped[1]--;
    else if (pcpu->dropped[0])
        pcpu->dropped[0]--;
    else
        return shared->is_counting_all ? count_loss(cpu, LOSS_MISSED_EVENT) : 0;
    pcpu->scratch.joined = (struct interval){.throttling = was_throttled};
    begin_interval(&pcpu->scratch.joined, pcpu, cpu, KEY_OTHER,
                   queued ? later(queued, shared->started + pcpu->clock_offset) : pcpu->clocks.now,
                   pcpu->clocks.now);
    account_slot(cpu, SLOT_OTHER);
    return add_interval(cpu, SLOT_OTHER, 1);
}
