/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Splits every thread's time into running, stolen, throttled, contention and wakeup.
 *
 * For each CPU and cgroup, a cgroup_rq says whether one of its threads runs there and how many
 * wait. That changes only at the cgroup's own events. Each of those first accounts for the interval
 * since the last one, from the growth of three clocks: the queue's throttled time, and the CPU's
 * idle and stolen time. So a hook does the same work in any crowd. It touches other cgroups, and
 * then a bounded number, only for corrections and, before 6.18, when a quota stops several at once.
 *
 *   at  0 ms  two threads of A wait, A's throttle clock reads 500, B gets the CPU
 *   at  7 ms  A's quota is refilled; no hook fires
 *   at  9 ms  C gets the CPU; B is accounted, and A is not
 *   at 10 ms  A gets the CPU, and its throttle clock reads 507
 *
 *   A: 2 x 7 ms throttled, 2 x 3 ms contention. Who caused that is sampled: two thirds go to B.
 *
 * The reader, in user space, copies the sums and has the same rule applied to its copy of each open
 * interval. So it sees waits in progress and interrupts no CPU.
 *
 * A CPU's data is protected by its run queue lock, which the scheduler holds around these hooks.
 * docs/how-it-works.md draws that data and defines the terms. accounting.h has the rule.
 */
#include "cgroups.h"
#include "fast_paths.h"
#include "migration.h"
#include "reading.h"
#include "slow_paths.h"

char program_license[] SEC("license") = "Dual BSD/GPL";

#define MAX_NAMELESS_RUN 50000000

/*
 * On a wakeup, the thread starts to wait.
 *
 * ttwu_do_activate(), ttwu_runnable() and wake_up_new_task() hold the lock of the thread's run
 * queue, often from another CPU. try_to_wake_up() holds none for a thread that wakes itself.
 */
INLINE int wake(const struct task_struct *task, bool is_new)
{
    __u32 cpu = task_cpu(task);
    struct thread thread = {(__u64)task, cpu, bucket_of(task->pid)};
    struct cpu_state *pcpu = cpu_at(cpu);
    struct waiter *bucket = bucket_at(thread);
    struct cgroup_rq *crq;
    const struct rq *rq;
    __u32 slot;
    __u64 tag;

    if (!pcpu || !bucket)
        return count_loss(0, LOSS_CPU_ADDED);
    prefetch_for_wakeup(pcpu, bucket);
    tag = task_tag(task);
    rq = task->se.cfs_rq->rq;
    slot = is_new ? *recent_slot(pcpu, tag) : bucket->slot;
    crq = cgroup_rq_at(cpu, slot);
    if (!crq)
        return 0;
    prefetch_cgroup_rq(crq);
    if (task == rq->curr || !begin_event(pcpu, cpu, rq, rq->curr))
        return 0;
    if (may_be_waiting(pcpu, bucket) || !can_wake_quickly(pcpu, cpu, crq, task, tag)) {
        wake_slowly(pcpu, cpu, task, slot);
        return end_event(pcpu);
    }

    account(pcpu, cpu, crq, slot, true);
    fill_waiter(pcpu, thread, bucket, crq, slot, &NEW_WAIT(pcpu, task, 0));
    set_version(crq);
    return end_event(pcpu);
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(on_wakeup, const struct task_struct *task)
{
    return wake(task, false);
}

SEC("tp_btf/sched_wakeup_new")
int BPF_PROG(on_wakeup_new, const struct task_struct *task)
{
    return wake(task, true);
}

/* The first half of a switch: the runner sleeps, or if it `stays` runnable it starts to wait. */
INLINE void stop_running(struct cpu_state *pcpu, __u32 cpu, const struct task_struct *prev,
                         bool stays)
{
    struct thread thread = {(__u64)prev, cpu, bucket_of(prev->pid)};
    __u32 slot = pcpu->turn.slot;
    struct cgroup_rq *crq = cgroup_rq_at(cpu, slot);
    struct waiter *bucket = NULL;

    if (!crq)
        return;
    /* Before 6.18, throttle_cfs_rq() stops whole queues, and this switch is their only event. */
    if (!THROTTLES_THREADS &&
        quota_stopped_others(prev, (slot >= SLOT_FIRST) * crq->open.waiting + stays)) {
        apply_pending(cpu, READ_ONCE(pcpu->posted), PENDING_PER_THROTTLING);
        account_listed(cpu);
    }
    if (stays) {
        pause_burst(pcpu, cpu, prev);
        bucket = bucket_at(thread);
    } else {
        end_burst(pcpu, cpu, crq, prev);
    }
    if (!can_stop_quickly(cpu, crq, bucket, prev, stays)) {
        stop_slowly(pcpu, cpu, prev, stays);
        return;
    }

    /* It is so already. Knowing it, the compiler leaves the other case out. */
    crq->open.is_running = true;
    account(pcpu, cpu, crq, slot, true);
    crq->open.is_running = false;
    if (bucket)
        fill_waiter(pcpu, thread, bucket, crq, slot, &NEW_WAIT(pcpu, prev, runner_lag(pcpu)));
    set_version(crq);
}

/* The second half, for a thread that waits in its `bucket`: its wait ends, and is counted. */
INLINE void stop_waiting(struct cpu_state *pcpu, __u32 cpu, const struct task_struct *next,
                         struct waiter *bucket, struct cgroup_rq *crq, __u32 slot)
{
    struct wait wait;

    /* This too is so already. */
    crq->open.is_running = false;
    if (stayed_unthrottled(&crq->open, cpu, next))
        account(pcpu, cpu, crq, slot, true);
    else
        account_slot(cpu, slot);
    wait = empty_waiter(pcpu, cpu, bucket, crq);
    pcpu->runner_since = wait.since;
    count_wait(pcpu, cpu, crq, slot, &wait);
}

/*
 * On a switch, one thread stops running and another stops waiting.
 *
 * __schedule() holds this CPU's lock. It has updated rq->clock, and counted the switch in `prev`.
 * It dequeues `prev` unless that was preempted or is in TASK_RUNNING. on_rq cannot tell us, since
 * it stays set for some sleepers: see task_sleeps_queued().
 */
SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool is_preempted, const struct task_struct *prev,
             const struct task_struct *next)
{
    __u32 cpu = task_cpu(prev);
    struct thread thread = {(__u64)next, cpu, bucket_of(next->pid)};
    struct cpu_state *pcpu = cpu_at(cpu);
    struct waiter *bucket = bucket_at(thread);
    struct cgroup_rq *crq;
    __u32 slot;

    if (!pcpu || !bucket)
        return count_loss(0, LOSS_CPU_ADDED);
    prefetch_for_switch(pcpu, bucket);
    if (!begin_event(pcpu, cpu, prev->se.cfs_rq->rq, prev))
        return 0;
    if (pcpu->pulled) {
        apply_pull(cpu);
        pcpu->pulled = 0;
    }
    slot = bucket->slot;
    crq = cgroup_rq_at(cpu, slot);
    if (!crq)
        return end_event(pcpu);
    prefetch_cgroup_rq(crq);

    if (pcpu->turn.slot != SLOT_IDLE)
        stop_running(pcpu, cpu, prev,
                     is_preempted || task_state((__u64)prev, true) == TASK_RUNNING);
    log_run(pcpu, cpu, (__u64)prev, true);

    if (is_idle_task(next)) {
        crq = NULL;
        slot = SLOT_IDLE;
    } else if (slot == bucket->slot && waits_in_bucket(pcpu, bucket, crq, next)) {
        stop_waiting(pcpu, cpu, next, bucket, crq, slot);
    } else {
        run_slowly(pcpu, cpu, next);
        return end_event(pcpu);
    }
    set_runner(pcpu, thread, next->pid, crq, slot);
    return end_event(pcpu);
}

/*
 * On a migration, a wait ends on one CPU and goes on at another.
 *
 * For a queued thread, the callers of set_task_cpu() hold the source's lock, and the event comes
 * before se.cfs_rq changes. The destination is not locked, so it gets a correction.
 */
SEC("tp_btf/sched_migrate_task")
int BPF_PROG(on_migrate, const struct task_struct *task, int destination)
{
    struct cpu_state *pcpu;
    struct thread thread;
    const struct rq *rq;
    __u32 slot;

    /* try_to_wake_up() moves a thread that is on no queue, and locks none. Its wakeup follows. */
    if (task_state((__u64)task, true) == TASK_WAKING)
        return 0;
    rq = task->se.cfs_rq->rq;
    pcpu = cpu_at(rq->cpu);
    if (!pcpu || !begin_event(pcpu, rq->cpu, rq, rq->curr))
        return 0;
    thread = thread_of(pcpu, rq->cpu, task);
    slot = quick_waiting_slot(pcpu, thread, task);
    if (!slot)
        slot = find_leaver(pcpu, thread, task);
    if (slot || task_state((__u64)task, true) == TASK_RUNNING)
        post_arrival(pcpu, leave_cpu(pcpu, thread, task, slot), destination, task);
    return end_event(pcpu);
}

/*
 * Whenever the runner is charged, as at a tick, but only where peeking is impossible. Nothing else
 * would then show its name, its stolen time or its move to another cgroup. update_curr() holds the
 * lock.
 */
SEC("tp_btf/sched_stat_runtime")
int BPF_PROG(on_runtime, const struct task_struct *task)
{
    const struct rq *rq = task->se.cfs_rq->rq;
    __u32 cpu = rq->cpu;
    struct cpu_state *pcpu = cpu_at(cpu);
    __u64 key = task_key((__u64)task, true);
    const struct cgroup_rq *crq;

    if (!pcpu || !begin_event(pcpu, cpu, rq, rq->curr))
        return 0;
    crq = cgroup_rq_at(cpu, pcpu->turn.slot);
    if (!crq || pcpu->runner != (__u64)task || pcpu->turn.slot < SLOT_FIRST)
        return end_event(pcpu);
    if (crq->key != key || pcpu->clocks.now - pcpu->runner_since > MAX_NAMELESS_RUN) {
        log_run(pcpu, cpu, (__u64)task, true);
        pcpu->runner_since = pcpu->clocks.now;
    }
    if (crq->key != key) {
        end_run(cpu, READ_ONCE(pcpu->runner), 0);
        begin_run(READ_ONCE(pcpu->runner), cpu, task->pid, key);
    }
    return end_event(pcpu);
}
