/* Turns what the hooks keep into charges. The simulator runs it too. */
#pragma once

#include <stdbool.h>

#include "bpf/shared.h"
#include "collect/kernel/kernel.h"
#include "collect/kernel/sizes.h"

/* A hook takes under a microsecond, unless a hypervisor has stopped its CPU. */
#define HOOK_TIMEOUT (50 * MILLISECOND)

/* The reader's way to the programs: their arrays as mapped, and descriptors. */
struct maps {
    struct sizes sizes;
    struct node_state *node;
    struct cpu_state *cpus;
    struct cgroup_rq *cgroup_rqs;
    const struct waiter *waiters;
    const struct turn_record *turn_log;
    const struct sample *sample_log;
    const __u64 *checkpoint_log;
    const struct event *events;
    __u64 *counts;

    int spill;
    int corrections;
    int groups;
    int split_batch;
    int describe_batch;
    /* Either these two programs, or -1 for them and a link to audit_visible. */
    int audit_batch;
    int audit_all;
    int audit_visible;
    bool sees_all_threads; /* false if only those of its own PID namespace */
};

/* A slot that was read without a lock may be torn, so it is kept within the CPU's array. */
static inline struct cgroup_rq *cgroup_rq_of(const struct maps *maps, unsigned cpu, unsigned slot)
{
    unsigned size = maps->sizes.each.cgroups;

    return &maps->cgroup_rqs[(size_t)cpu * size + (slot < size ? slot : SLOT_IDLE)];
}

struct reader_usage {
    uint64_t cgroup_rqs;
    uint64_t waiters;
    uint64_t spilled;
    uint64_t counts;
    uint64_t corrections;
    uint64_t groups;
    uint64_t groups_refused;
    uint64_t lost[LOSS_COUNT];
};

struct kernel_reader;

/* Sets the hooks going, so all of them must be attached. */
struct kernel_reader *reader_new(const struct maps *maps);
/* Accepts NULL. */
void reader_free(struct kernel_reader *reader);

/*
 * Compares every thread's state with what the hooks have, and corrects that. Returns whether it
 * could decide them all, which takes one scheduler event on any CPU first. Readings call it too.
 */
bool reader_audit(struct kernel_reader *reader);
/*
 * Reports all time since the previous call, waits and runs in progress included, and returns the
 * monotonic_ns() up to which it did. Call it about every second, which keeps the kernel's tables
 * small. A removed cgroup can still be charged for a moment, while its last threads exit.
 */
uint64_t reader_read(struct kernel_reader *reader, charge_handler *handle, void *context);

/*
 * Says which group a cgroup belongs to, so that waiting within a group is no node pressure.
 * `group` is above 0, and may have IDLE_GROUP. `is_neighbor`: it is a pod or a container. Until
 * then a cgroup is a group of its own.
 */
void reader_set_group(struct kernel_reader *reader, uint64_t cgroup_id, uint32_t group,
                      bool is_neighbor);
void reader_forget_group(struct kernel_reader *reader, uint64_t cgroup_id);
void reader_set_reserved(struct kernel_reader *reader, unsigned cpu, bool reserved);

/* Whether threads that wait may be missing from the charges. */
bool reader_is_incomplete(const struct kernel_reader *reader);
/* As of the last reading, but for the losses. */
struct reader_usage reader_usage(const struct kernel_reader *reader);
