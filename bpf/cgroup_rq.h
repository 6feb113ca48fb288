/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Each CPU's cgroup_rqs lie close together, and an index finds them by key. One that has no threads
 * and that the reader has seen the last of has expired: it starts from zero, for whoever needs it.
 * Everything here runs under the CPU's run queue lock.
 */
#pragma once

#include "maps.h"

#define INDEX_PROBES 16
#define REUSE_PROBES 4
#define REUSE_PROBES_WHEN_FULL 32
#define COUNT_PROBES 8

INLINE bool has_expired(const struct cpu_state *pcpu, const struct cgroup_rq *crq)
{
    return (__s32)(crq->epoch - pcpu->read.epoch) < 0 && !crq->open.waiting &&
           !crq->open.is_running;
}

INLINE void prefetch_cgroup_rq(const struct cgroup_rq *crq)
{
    prefetch(crq->tag);
    prefetch(crq->key);
    prefetch(crq->generation);
}

/* Must follow the last change to a cgroup_rq in a hook. */
INLINE void set_version(struct cgroup_rq *crq)
{
    crq->version = settings.keeps_store_order ? crq->version + 1 : cgroup_rq_checksum(crq);
}

INLINE void start_from_zero(const struct cpu_state *pcpu, struct cgroup_rq *crq)
{
    __u64 id = crq->key >> KEY_SHIFT;
    const __u32 *group = bpf_map_lookup_elem(&groups, &id);

    crq->group = group ? *group : unknown_group(id);
    crq->epoch = pcpu->epoch;
    crq->resets++;
    crq->sleeps = 0;
    crq->sums = (struct sums){0};
    crq->sample.ns = crq->contention_wait_ns = crq->throttled_wait_ns = 0;
    __builtin_memset(crq->contention_waits, 0, sizeof(crq->contention_waits));
}

/* Returns an expired slot if the next in turn is one, or else 0. */
GLOBAL int try_reuse(__u32 cpu)
{
    struct cpu_state *pcpu = cpu_at(cpu);
    const struct cgroup_rq *crq;
    __u16 *entry;

    if (!pcpu || !pcpu->slots)
        return 0;
    pcpu->slot_cursor = (pcpu->slot_cursor + 1) % pcpu->slots;
    crq = cgroup_rq_at(cpu, SLOT_FIRST + pcpu->slot_cursor);
    if (!crq || !has_expired(pcpu, crq))
        return 0;
    entry = slot_at(&cgroup_index, cpu, hash(crq->key) + crq->index_probe);
    if (entry)
        *entry = 0;
    return (int)(SLOT_FIRST + pcpu->slot_cursor);
}

GLOBAL int add_cgroup_rq(__u32 cpu, __u64 key, __u32 probe)
{
    struct cpu_state *pcpu = cpu_at(cpu);
    __u16 *entry = slot_at(&cgroup_index, cpu, hash(key) + probe);
    struct cgroup_rq *crq;
    __u32 slot = 0;
    bool is_full;

    if (!pcpu || !entry)
        return 0;
    is_full = SLOT_FIRST + pcpu->slots >= settings.sizes.cgroups;
    for (__u64 i = 0; !slot && i < (is_full ? REUSE_PROBES_WHEN_FULL : REUSE_PROBES); i++)
        slot = try_reuse(cpu);
    if (!slot && !is_full)
        slot = SLOT_FIRST + pcpu->slots++;
    crq = slot ? cgroup_rq_at(cpu, slot) : NULL;
    if (!crq)
        return 0;
    *entry = slot;
    crq->key = key;
    crq->tag = crq->open.queue = 0;
    crq->open.throttling = NOT_THROTTLED;
    crq->index_probe = probe;
    start_from_zero(pcpu, crq);
    set_version(crq);
    return (int)slot;
}

/* Finds or adds one. Without room, it is one of the two that all such cgroups share. */
GLOBAL int find_slot(__u32 cpu, __u64 key, __u32 is_throttled)
{
    __u32 vacant = INDEX_PROBES;
    int slot;

    for (__u64 probe = 0; probe < INDEX_PROBES; probe++) {
        const __u16 *entry = slot_at(&cgroup_index, cpu, hash(key) + probe);
        const struct cgroup_rq *crq = entry && *entry ? cgroup_rq_at(cpu, *entry) : NULL;

        if (crq && crq->key == key)
            return *entry;
        if (!crq && vacant == INDEX_PROBES)
            vacant = probe;
    }
    slot = vacant < INDEX_PROBES ? add_cgroup_rq(cpu, key, vacant) : 0;
    if (slot)
        return slot;
    count_loss(cpu, LOSS_CGROUPS_FULL);
    return is_throttled ? SLOT_OTHER_THROTTLED : SLOT_OTHER;
}

/* Where whole queues are throttled, a list has the cgroups with waiters: see account_listed(). */
INLINE void set_waiting(struct cpu_state *pcpu, __u32 cpu, struct cgroup_rq *crq, __u32 slot,
                        __u32 waiting)
{
    if (!THROTTLES_THREADS && waiting && !crq->open.waiting) {
        __u16 *entry = slot_at(&waiting_list, cpu, pcpu->listed);

        crq->list_position = pcpu->listed++;
        if (entry)
            *entry = slot;
    } else if (!THROTTLES_THREADS && !waiting && crq->open.waiting &&
               crq->list_position != --pcpu->listed) {
        /* The list's last entry fills the gap. Usually it is the one that leaves. */
        __u16 *entry = slot_at(&waiting_list, cpu, crq->list_position);
        const __u16 *last = slot_at(&waiting_list, cpu, pcpu->listed);
        struct cgroup_rq *moved = last ? cgroup_rq_at(cpu, *last) : NULL;

        if (entry && moved) {
            *entry = *last;
            moved->list_position = crq->list_position;
        }
    }
    crq->open.waiting = waiting;
}

/* Adds to one of a slot's sparse counts: see COUNT_SHIFT. */
GLOBAL int count_item(__u32 cpu, __u32 slot, __u32 item, __u64 amount)
{
    struct cpu_state *pcpu = cpu_at(cpu);
    __u64 name = slot | item << COUNT_ITEM_SHIFT;
    __u64 addend = earlier(amount, ~0ULL >> COUNT_SHIFT) << COUNT_SHIFT;

    if (!pcpu)
        return 0;
    pcpu->counted++;
    for (__u64 i = 0; i < COUNT_PROBES; i++) {
        __u64 *word = ring_at(&counts, settings.sizes.counts, cpu, hash(name) + i);
        __u64 value = word ? READ_ONCE(*word) : 0;

        if (word && !(value >> COUNT_SHIFT)) {
            WRITE_ONCE(*word, name | addend);
            return 0;
        }
        if (word && !((value ^ name) << (64 - COUNT_SHIFT)) && value + addend >= value) {
            ATOMIC_ADD(*word, addend);
            return 0;
        }
    }
    return count_loss(cpu, LOSS_COUNTS_FULL);
}
