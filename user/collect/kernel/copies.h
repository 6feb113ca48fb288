/* The reader's copies of one CPU's cgroup_rqs, from which it tells what has changed. */
#pragma once

#include "collect/kernel/cgroup_stats.h"
#include "collect/kernel/reader.h"

/* What the last reading found in one cgroup_rq. Binning needs only the first 48 bytes. */
struct sums_copy {
    struct cgroup_stats *stats;
    uint64_t binned; /* the part of `sums.running` that is in bins, and any open run's */
    uint64_t until;  /* the time up to which the sums count */
    uint32_t version;
    uint32_t sleeps;
    uint16_t resets;
    bool has_threads;
    bool has_bins; /* false for threads that no quota binds */
    struct sums sums;
    uint64_t throttled_wait_ns;
    struct wait_histogram contention_waits;
};

/* Zeroed, it is empty. */
struct copies {
    struct sums_copy **by_slot; /* NULL for one that has expired */
    size_t slots;
    size_t count;
};

/* What to do with a cgroup_rq that has changed or has threads. `growth` is that of its sums. */
typedef void copy_handler(void *context, unsigned slot, struct cgroup_stats *stats,
                          const struct cgroup_rq *crq, const struct sums *growth, bool has_changed);

/*
 * `state` is the reading's copy of the CPU's. Also adds finished waits to the cgroups' stats.
 * Returns false if a hook kept one from being copied until `deadline`. Its time is not lost: the
 * next reading has it.
 */
bool copies_update(struct copies *copies, const struct maps *maps, unsigned cpu,
                   const struct cpu_state *state, struct stats_table *table, uint64_t deadline,
                   copy_handler *handle, void *context);
void copies_free(struct copies *copies);

/* NULL for the idle slot, and for any other without a copy. */
static inline struct sums_copy *copies_at(const struct copies *copies, unsigned slot)
{
    return slot < copies->slots ? copies->by_slot[slot] : NULL;
}

static inline struct cgroup_stats *copies_stats(const struct copies *copies, unsigned slot)
{
    return copies_at(copies, slot) ? copies_at(copies, slot)->stats : NULL;
}

/* False if a hook kept it from being copied until `deadline`. */
bool copy_whole(struct cgroup_rq *whole, const struct maps *maps, unsigned cpu, unsigned slot,
                uint64_t deadline);
