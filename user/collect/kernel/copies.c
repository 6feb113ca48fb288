/*
 * A cgroup_rq may start from zero once the reader has its last sums. The reader loads the CPU's
 * epoch before it copies anything, and publishes it afterwards, with acquire and release. Hooks of
 * earlier epochs had all released the run queue's lock by then, so their stores are in the copies.
 * A hook overwrites sums only after it has loaded that epoch and branched on it.
 */
#include "collect/kernel/copies.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "collect/kernel/calls.h"

#define PREFETCH_DISTANCE 8

bool copy_whole(struct cgroup_rq *whole, const struct maps *maps, unsigned cpu, unsigned slot,
                uint64_t deadline)
{
    const struct cpu_state *state = &maps->cpus[cpu];

    for (unsigned tries = 0;; tries++) {
        uint64_t sequence = __atomic_load_n(&state->sequence, __ATOMIC_RELAXED);

        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        *whole = *cgroup_rq_of(maps, cpu, slot);
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        if (sequence ? sequence % 2 == 0 &&
                           sequence == __atomic_load_n(&state->sequence, __ATOMIC_RELAXED)
                     : whole->version == cgroup_rq_checksum(whole))
            return true;
        if (!wait_for_cpu(tries, deadline))
            return false;
    }
}

static void drop(struct copies *copies, unsigned slot)
{
    copies->by_slot[slot]->stats->users--;
    free(TAKE(copies->by_slot[slot]));
    copies->count--;
}

static struct sums_copy *copy_for(struct copies *copies, unsigned slot, const struct cgroup_rq *crq,
                                  struct stats_table *table)
{
    struct sums_copy *copy = copies->by_slot[slot];

    if (copy && copy->resets == crq->resets)
        return copy;
    if (copy)
        drop(copies, slot);
    copy = copies->by_slot[slot] = allocate(1, sizeof(*copy));
    copy->resets = crq->resets;
    copy->has_bins = !(crq->key & KEY_REAL_TIME);
    copy->stats = stats_of(table, crq->key >> KEY_SHIFT);
    copy->stats->users++;
    copies->count++;
    return copy;
}

/* The checksum leaves these out. They only grow, so one that is behind catches up. */
static void add_waits(struct sums_copy *copy, const struct cgroup_rq *crq)
{
    struct wait_histogram *before = &copy->contention_waits;
    struct cgroup_stats *stats = copy->stats;
    uint32_t gains[HISTOGRAM_BUCKETS];

    stats->sleeps += crq->sleeps - copy->sleeps;
    copy->sleeps = crq->sleeps;
    stats->throttled_waits.ns += time_since(crq->throttled_wait_ns, copy->throttled_wait_ns);
    copy->throttled_wait_ns = crq->throttled_wait_ns;
    stats->contention_waits.ns += time_since(crq->contention_wait_ns, before->ns);
    before->ns = crq->contention_wait_ns;
    /* With a local array the compiler knows that nothing overlaps, and adds four at a time. */
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        gains[i] = crq->contention_waits[i] - before->counts[i];
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        stats->contention_waits.counts[i] += gains[i];
    memcpy(before->counts, crq->contention_waits, sizeof(before->counts));
}

static void make_room(struct copies *copies, size_t slots)
{
    if (slots <= copies->slots)
        return;
    copies->by_slot =
        (struct sums_copy **)reallocate((void *)copies->by_slot, slots, sizeof(void *));
    while (copies->slots < slots)
        copies->by_slot[copies->slots++] = NULL;
}

static inline void prefetch(const void *start, size_t size)
{
#pragma GCC unroll 8
    for (size_t offset = 0; offset < size; offset += 64)
        __builtin_prefetch((const char *)start + offset);
    __builtin_prefetch((const char *)start + size - 1);
}

/* On a large node none of this is in a cache. A copy must arrive before its stats can be found. */
__attribute__((always_inline)) static inline void
prefetch_ahead(const struct copies *copies, const struct cgroup_rq *crqs, unsigned slot)
{
    const struct sums_copy *far = copies_at(copies, slot + PREFETCH_DISTANCE);
    const struct sums_copy *near = copies_at(copies, slot + PREFETCH_DISTANCE / 4);

    if (far) {
        prefetch(far, sizeof(*far));
        prefetch(&crqs[slot + PREFETCH_DISTANCE], sizeof(*crqs));
    }
    if (near)
        prefetch(near->stats, offsetof(struct cgroup_stats, throttled_waits.counts));
}

bool copies_update(struct copies *copies, const struct maps *maps, unsigned cpu,
                   const struct cpu_state *state, struct stats_table *table, uint64_t deadline,
                   copy_handler *handle, void *context)
{
    struct cgroup_rq *crqs = cgroup_rq_of(maps, cpu, 0);
    bool has_all = true;

    make_room(copies, SLOT_FIRST + state->slots);
    for (unsigned slot = SLOT_OTHER; slot < copies->slots; slot++) {
        struct sums_copy *copy = copies->by_slot[slot];
        bool is_old = (int32_t)(crqs[slot].epoch - state->read.epoch) < 0;
        struct cgroup_rq crq;
        struct sums growth;

        prefetch_ahead(copies, crqs, slot);
        if (copy ? !copy->has_threads && copy->version == crqs[slot].version : is_old) {
            if (copy && is_old)
                drop(copies, slot);
            continue;
        }
        /* A CPU that is stopped within a hook would hold up each of its other slots too. */
        if (!copy_whole(&crq, maps, cpu, slot, deadline))
            return false;
        if (!crq.key) {
            has_all = false;
            continue;
        }
        copy = copy_for(copies, slot, &crq, table);
        /* The hooks look a group up only once, and a new cgroup may run before it has one. */
        if (crq.group != copy->stats->group)
            __atomic_store_n(&crqs[slot].group, copy->stats->group, __ATOMIC_RELAXED);
        growth = crq.sums;
        sums_merge(&growth, &copy->sums, -1);
        add_waits(copy, &crq);
        handle(context, slot, copy->stats, &crq, &growth, crq.version != copy->version);
        copy->sums = crq.sums;
        copy->until = crq.open.since;
        copy->version = crq.version;
        copy->has_threads = crq.open.waiting || crq.open.is_running;
    }
    return has_all;
}

void copies_free(struct copies *copies)
{
    for (size_t slot = 0; slot < copies->slots; slot++)
        free(copies->by_slot[slot]);
    free((void *)copies->by_slot);
}
