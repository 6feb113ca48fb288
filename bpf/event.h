/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What every event on a CPU begins with, and what a switch does. Its run queue is locked. */
#pragma once

#include "corrections.h"

#define PENDING_PER_EVENT 2
#define PENDING_PER_THROTTLING 16

INLINE struct thread thread_of(struct cpu_state *pcpu, __u32 cpu, const struct task_struct *task)
{
    return (struct thread){address_of((__u64)task, &pcpu->address), cpu, bucket_of(task->pid)};
}

/* Gives the CPU to a thread whose cgroup_rq is accounted, or with NULL to the idle task. */
INLINE void set_runner(struct cpu_state *pcpu, struct thread thread, __u32 pid,
                       struct cgroup_rq *crq, __u32 slot)
{
    __u64 *record;

    if (crq) {
        crq->open.is_running = true;
        pcpu->runner_key = crq->key;
        set_version(crq);
    }
    if (slot != pcpu->turn.slot)
        next_turn(pcpu, thread.cpu, slot, crq ? crq->group : 0);
    pcpu->runner = thread.task;
    pcpu->runner_pid = pid;
    record = ring_at(&switch_log, settings.sizes.switches, thread.cpu, pcpu->switches++);
    if (record)
        *record = pcpu->clocks.now << SWITCH_TIME_SHIFT | slot;
}

/*
 * The same for any thread, wherever it waited, or with a `key` of 0 for the idle task. It may have
 * changed its class or cgroup in mid-wait, without an event.
 */
GLOBAL int begin_run(__u64 task, __u32 cpu, __u32 pid, __u64 key)
{
    __u32 slot = key ? waiting_slot(task, cpu, bucket_of(pid)) : 0;
    struct cpu_state *pcpu = cpu_at(cpu);
    struct cgroup_rq *crq = cgroup_rq_at(cpu, slot);

    if (!pcpu || !crq)
        return 0;
    set_lag(pcpu, 0);
    if (slot) {
        account_slot(cpu, slot);
        remove_waiter(task, cpu, bucket_of(pid));
        log_wait(task, cpu, slot, pcpu->clocks.now);
        count_wait(pcpu, cpu, crq, slot, &pcpu->scratch.wait);
    }
    /* Nothing says when it changed class, so since when a quota did or did not bind it. */
    if (slot >= SLOT_FIRST && (crq->key ^ key) & KEY_REAL_TIME && pcpu->scratch.wait.throttled)
        count_loss(cpu, LOSS_CLASS_CHANGE);
    if (key && crq->key != key) {
        slot = find_slot(cpu, key, false);
        account_slot(cpu, slot);
    }
    pcpu->runner_since = pcpu->clocks.now;
    set_runner(pcpu, (struct thread){task, cpu, bucket_of(pid)}, pid,
               key ? cgroup_rq_at(cpu, slot) : NULL, slot);
    return 0;
}

/*
 * Ends the run at `time`, which is since the CPU's last event. `successor` is the same thread if it
 * was moved to another cgroup, and else we have missed a switch.
 *
 * Some hardened kernels run no BPF program while certain threads are on the CPU. Others of such a
 * thread's cgroup may have run and gone to sleep after it, equally unseen. So its waiters become
 * stale, and the next audit finds those that still wait.
 */
GLOBAL int end_run(__u32 cpu, __u64 successor, __u64 time)
{
    struct cpu_state *pcpu = cpu_at(cpu);
    struct cgroup_rq *crq = pcpu ? cgroup_rq_at(cpu, pcpu->turn.slot) : NULL;

    if (pcpu)
        pcpu->clocks.now = later(time, pcpu->clocks.now);
    if (!crq || pcpu->turn.slot == SLOT_IDLE)
        return 0;
    account_slot(cpu, pcpu->turn.slot);
    crq->open.is_running = false;
    if (successor != pcpu->runner && crq->open.waiting && !crq->open.throttling) {
        set_waiting(pcpu, cpu, crq, pcpu->turn.slot, 0);
        crq->generation++;
    }
    set_version(crq);
    return 0;
}

/* A runner's corrections are applied at the very next event, so they need take nothing back. */
GLOBAL int correct_runner(__u64 task, __u32 cpu, __u32 pid, __u64 switches, __u64 now)
{
    struct cpu_state *pcpu = cpu_at(cpu);

    for (__u64 i = 0; pcpu && i < MAX_CHAIN; i++) {
        if (!take_correction(task, cpu, bucket_of(pid), switches, true))
            break;
        pcpu->clocks.stolen = pcpu->scratch.joined.stolen;
        end_run(cpu, task, bounded(pcpu->scratch.joined.since, now));
        log_unseen_run(cpu);
        begin_run(task, cpu, pid, pcpu->scratch.state & ~STATE_RUNNING);
    }
    return 0;
}

/* A call of its own, which keeps the peeks' buffers out of the deepest chain of frames. */
GLOBAL __u64 peek_switches(__u64 task)
{
    return CAN_PEEK ? task_switches(task, false) : NEVER;
}

/* Applies the corrections of at most `most` threads in the ring, up to its entry `posted`. */
GLOBAL int apply_pending(__u32 cpu, __u32 posted, __u32 most)
{
    struct cpu_state *pcpu = cpu_at(cpu);

    if (pcpu && posted - pcpu->taken > PENDING_SIZE)
        pcpu->taken = posted - PENDING_SIZE;
    for (__u64 i = 0; pcpu && i < PENDING_PER_THROTTLING && i < most && pcpu->taken != posted;
         i++) {
        struct thread thread = pcpu->pending[pcpu->taken++ % PENDING_SIZE];

        if (thread.task)
            apply_corrections(thread.task, cpu, thread.bucket, peek_switches(thread.task));
    }
    return 0;
}

/* Notes what the reader has published, so that what it has copied can be reused. */
GLOBAL int next_epoch(__u32 cpu, __u64 rq, __u64 clock, __u64 stolen)
{
    const struct node_state *shared = entry_at(&node, 0);
    struct cpu_state *pcpu = cpu_at(cpu);

    if (!shared || !pcpu)
        return 0;
    pcpu->epoch_began = bpf_ktime_get_ns();
    pcpu->clock_offset = clock - pcpu->epoch_began;
    if (!pcpu->epoch) {
        pcpu->rq = rq;
        pcpu->clocks.now = bounded(shared->started + pcpu->clock_offset, clock);
        pcpu->clocks.stolen = stolen;
        if (!CAN_PEEK)
            bpf_map_update_elem(&run_queues, &pcpu->rq, &cpu, BPF_ANY);
    }
    pcpu->read.until = READ_ONCE(pcpu->published.until);
    WRITE_ONCE(pcpu->read.epoch, READ_ONCE(pcpu->published.epoch));
    pcpu->read.samples = READ_ONCE(pcpu->published.samples);
    WRITE_ONCE(pcpu->epoch, pcpu->epoch + 1);
    return 0;
}

INLINE bool has_pending(const struct cpu_state *pcpu)
{
    return READ_ONCE(pcpu->posted) != pcpu->taken;
}

INLINE void set_clocks(struct cpu_state *pcpu, const struct rq *rq)
{
    pcpu->clocks.now = rq->clock;
    pcpu->clocks.stolen = pcpu->clocks.now - rq->clock_task;
}

/* Deals with what happened since the last event: a reading, a runner that was moved, or a switch
 * that we missed. */
COLD bool catch_up(struct cpu_state *pcpu, __u32 cpu, const struct rq *rq,
                   const struct task_struct *runner, __u32 posted)
{
    __u64 task = address_of((__u64)runner, &pcpu->address);
    __u64 until = READ_ONCE(pcpu->published.until);
    bool is_first = !pcpu->epoch;

    if (!until)
        return false;
    if (until != pcpu->read.until)
        next_epoch(cpu, address_of((__u64)rq, &pcpu->address), rq->clock,
                   rq->clock - rq->clock_task);
    if (posted != pcpu->taken && runner->pid)
        correct_runner(task, cpu, runner->pid, task_switches((__u64)runner, true), rq->clock);
    if (task != pcpu->runner) {
        if (!is_first)
            count_loss(cpu, LOSS_MISSED_EVENT);
        end_run(cpu, task, earlier(TASK_TIME(true, runner, last_arrival), rq->clock));
        log_unseen_run(cpu);
        begin_run(task, cpu, runner->pid, runner->pid ? task_key((__u64)runner, true) : 0);
    }
    set_clocks(pcpu, rq);
    return true;
}

/* Makes the sequence odd, and then adds `step`. */
INLINE void advance_sequence(struct cpu_state *pcpu, __u64 step)
{
    COMPILER_BARRIER();
    if (settings.keeps_store_order)
        WRITE_ONCE(pcpu->sequence, (pcpu->sequence | 1) + step);
    COMPILER_BARRIER();
}

/* Must follow every begin_event() that succeeds, since the reader waits for it. */
INLINE int end_event(struct cpu_state *pcpu)
{
    advance_sequence(pcpu, 1);
    return 0;
}

/* Brings the CPU's clocks and state up to this event, until which `runner` ran. The caller of each
 * hook has called update_rq_clock(). Returns false while hooks are still being attached. */
INLINE bool begin_event(struct cpu_state *pcpu, __u32 cpu, const struct rq *rq,
                        const struct task_struct *runner)
{
    __u32 posted = READ_ONCE(pcpu->posted);
    bool is_same_epoch = READ_ONCE(pcpu->published.until) == pcpu->read.until;

    advance_sequence(pcpu, 0);
    if (is_same_epoch && posted == pcpu->taken && pcpu->runner == (__u64)runner) {
        set_clocks(pcpu, rq);
        return true;
    }
    if (!catch_up(pcpu, cpu, rq, runner, posted)) {
        end_event(pcpu);
        return false;
    }
    /* This is the deepest chain of calls, so it does not go through catch_up(). */
    if (posted != pcpu->taken)
        apply_pending(cpu, posted, PENDING_PER_EVENT);
    return true;
}
