#include "collect/kernel/reader.h"

#include <bpf/bpf.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/memory.h"
#include "collect/kernel/audit.h"
#include "collect/kernel/cpu_reading.h"

#define MAX_STALENESS (100 * MILLISECOND)
#define MAX_CLOCK_READ (20 * MICROSECOND)
#define CLOCK_READ_TRIES 5
/* After a longer time between two readings, the few bits of a checkpoint could mislead. */
#define MAX_BINS_PER_READING (8 * SECOND >> BIN_SHIFT)

struct kernel_reader {
    struct maps maps;
    struct stats_table table;
    struct audit audit;
    struct cpu_reader *cpus;
    struct cpu_progress {
        uint32_t epoch;
        uint32_t counted;
        bool has_counts;
    } * progress;
    uint32_t posted;
    uint64_t offset_time; /* of the last update of the clock offset */
    uint64_t slewed;      /* total_slew() at that time */
    uint64_t next_bin;
    struct reader_usage usage;
    struct instants instants;
};

static void prepare_cpu(const struct maps *maps, unsigned cpu)
{
    struct cgroup_rq *crqs = cgroup_rq_of(maps, cpu, 0);
    struct cpu_state *state = &maps->cpus[cpu];

    for (unsigned slot = SLOT_OTHER; slot < SLOT_FIRST; slot++) {
        crqs[slot].key = KEY_OTHER;
        crqs[slot].open.throttling = slot == SLOT_OTHER_THROTTLED;
        crqs[slot].version = cgroup_rq_checksum(&crqs[slot]);
    }
    state->clocks.idle = stopwatch_set(0, 0, true);
    state->turn = (struct turn){.contended_since = NEVER, .earliest.since = {NEVER, NEVER}};
    state->random = cpu;
    __atomic_store_n(&state->published.until, 1, __ATOMIC_RELEASE);
}

/* CLOCK_MONOTONIC less CLOCK_MONOTONIC_RAW. It tries again if it was interrupted in between. */
static uint64_t total_slew(void)
{
    for (unsigned tries = 1;; tries++) {
        uint64_t before = monotonic_ns();
        uint64_t raw = clock_ns(CLOCK_MONOTONIC_RAW);

        if (monotonic_ns() - before < MAX_CLOCK_READ || tries == CLOCK_READ_TRIES)
            return before - raw;
    }
}

struct kernel_reader *reader_new(const struct maps *maps)
{
    struct kernel_reader *reader = allocate(1, sizeof(*reader));

    reader->maps = *maps;
    reader->cpus = allocate(maps->sizes.cpus, sizeof(*reader->cpus));
    reader->progress = allocate(maps->sizes.cpus, sizeof(*reader->progress));
    maps->node->started = reader->offset_time = monotonic_ns();
    reader->slewed = total_slew();
    for (unsigned cpu = 0; cpu < maps->sizes.cpus; cpu++)
        prepare_cpu(maps, cpu);
    return reader;
}

void reader_free(struct kernel_reader *reader)
{
    if (!reader)
        return;
    for (unsigned cpu = 0; cpu < reader->maps.sizes.cpus; cpu++)
        copies_free(&reader->cpus[cpu].copies);
    stats_table_free(&reader->table);
    free(reader->cpus);
    free(reader->progress);
    free(reader);
}

/*
 * Estimates rq->clock less CLOCK_MONOTONIC, and returns whether that is known.
 *
 * A time daemon can slew CLOCK_MONOTONIC by a tenth, so each CPU's measurement is first brought up
 * to date against CLOCK_MONOTONIC_RAW. rq->clock is cached, so it can be stale but never early. The
 * offset may therefore rise at once, but fall only as fast as two unslewed clocks can drift apart,
 * which is under a thousandth. A larger fall is a step of one clock, as after a suspend.
 */
static bool update_clock_offset(struct kernel_reader *reader)
{
    struct node_state *node = reader->maps.node;
    uint64_t now = monotonic_ns();
    uint64_t elapsed = now - reader->offset_time;
    int64_t slew = (int64_t)(total_slew() - reader->slewed);
    int64_t known = (int64_t)(node->clock_offset - slew);
    int64_t least = known - (int64_t)(elapsed / 1024);
    int64_t best = INT64_MIN;

    for (unsigned cpu = 0; cpu < reader->maps.sizes.cpus; cpu++) {
        const struct cpu_state *state = &reader->maps.cpus[cpu];
        uint32_t epoch = __atomic_load_n(&state->epoch, __ATOMIC_ACQUIRE);
        double part = (double)bounded(now - state->epoch_began, elapsed) / (double)MAX(elapsed, 1);

        if (epoch != reader->progress[cpu].epoch)
            best = MAX(best, (int64_t)state->clock_offset - (int64_t)((double)slew * part));
        reader->progress[cpu].epoch = epoch;
    }
    reader->offset_time = now;
    reader->slewed += slew;
    if (best == INT64_MIN && !node->has_clock_offset)
        return false;
    if (best == INT64_MIN)
        best = known;
    else if (node->has_clock_offset && (uint64_t)(least - best) < MAX_STALENESS)
        best = least;
    __atomic_store_n(&node->clock_offset, best, __ATOMIC_RELAXED);
    __atomic_store_n(&node->has_clock_offset, true, __ATOMIC_RELEASE);
    return true;
}

bool reader_audit(struct kernel_reader *reader)
{
    return update_clock_offset(reader) && audit_now(&reader->audit, &reader->maps);
}

/* The counters that each item of count_item() adds to. */
static const struct {
    unsigned item;
    enum counter counter;
} item_counters[] = {
    {ITEM_LATE_WORK, COUNTER_LATE_WORK},
    {ITEM_DELAYED_WORK, COUNTER_DELAYED_WORK},
    {ITEM_BACKGROUND_WORK, COUNTER_BACKGROUND_WORK},
    {ITEM_STOPPED_RUNNERS, COUNTER_STOPPED_RUNNERS},
    {ITEM_STOPPED_RUNNERS + 1, COUNTER_STOPPED_RUNNERS},
    {ITEM_STOPPED_RUNNERS + 1, COUNTER_STOPPED_SLEEPERS},
};

static void add_count(struct kernel_reader *reader, unsigned cpu, uint64_t word)
{
    unsigned item = word % (UINT64_C(1) << COUNT_SHIFT) >> COUNT_ITEM_SHIFT;
    uint64_t id = cgroup_rq_of(&reader->maps, cpu, (uint16_t)word)->key >> KEY_SHIFT;
    struct cgroup_stats *stats = stats_of(&reader->table, id);

    if (item < ITEM_THROTTLED_WAITS + HISTOGRAM_BUCKETS)
        stats->throttled_waits.counts[item - ITEM_THROTTLED_WAITS] += word >> COUNT_SHIFT;
    for (size_t i = 0; i < COUNT_OF(item_counters); i++)
        if (item_counters[i].item == item)
            stats->counters[item_counters[i].counter] += word >> COUNT_SHIFT;
}

/* See COUNT_SHIFT. A word may be written just after `counted`, so each change gets two passes. */
static void take_counts(struct kernel_reader *reader, unsigned cpu)
{
    unsigned size = reader->maps.sizes.each.counts;
    __u64 *words = &reader->maps.counts[(size_t)cpu * size];
    struct cpu_progress *seen = &reader->progress[cpu];
    uint32_t counted = __atomic_load_n(&reader->maps.cpus[cpu].counted, __ATOMIC_ACQUIRE);

    for (unsigned i = 0; (counted != seen->counted || seen->has_counts) && i < size; i++) {
        uint64_t word = __atomic_load_n(&words[i], __ATOMIC_RELAXED);

        if (word >> COUNT_SHIFT) {
            __atomic_fetch_sub(&words[i], word >> COUNT_SHIFT << COUNT_SHIFT, __ATOMIC_RELAXED);
            add_count(reader, cpu, word);
            reader->usage.counts++;
        }
    }
    seen->has_counts = counted != seen->counted;
    seen->counted = counted;
}

static void read_cpus(struct kernel_reader *reader, const struct reading *reading)
{
    AUTO_FREE struct posted_correction *corrections = NULL;
    uint32_t posted = 0;
    size_t count = 0;
    size_t end = 0;

    for (unsigned cpu = 0; cpu < reader->maps.sizes.cpus; cpu++)
        posted += __atomic_load_n(&reader->maps.cpus[cpu].posted, __ATOMIC_ACQUIRE);
    /* The kernel skips kprobes on this CPU while it walks a hash, even an empty one. */
    if (posted != reader->posted || reader->usage.corrections > 0)
        corrections = corrections_read(&reader->maps, &count);
    reader->posted = posted;
    reader->usage.corrections = count;
    reader->usage.counts = 0;
    for (unsigned cpu = 0; cpu < reader->maps.sizes.cpus; cpu++) {
        size_t first = end;

        while (end < count && corrections[end].key.thread.cpu == cpu)
            end++;
        take_counts(reader, cpu);
        cpu_read(reading, cpu, &reader->cpus[cpu], end > first ? &corrections[first] : NULL,
                 end - first);
    }
}

/* A reading has the bins that have ended since the last one. */
static void choose_bins(struct kernel_reader *reader, struct reading *reading, uint64_t now)
{
    const struct node_state *node = reader->maps.node;
    uint64_t first =
        reader->next_bin ? reader->next_bin : (node->started + node->clock_offset) >> BIN_SHIFT;
    uint64_t end = later((now + node->clock_offset) >> BIN_SHIFT, first);

    reading->is_late = end - first > MAX_BINS_PER_READING;
    reading->bins = (struct bin_range){reading->is_late ? end - MAX_BINS_PER_READING : first, end};
    reader->next_bin = end;
}

uint64_t reader_read(struct kernel_reader *reader, charge_handler *handle, void *context)
{
    const struct charge_sink sink = {handle, context};
    struct reading reading = {&reader->maps, &reader->table, &sink, .instants = &reader->instants};
    uint64_t now;

    if (!update_clock_offset(reader))
        return monotonic_ns();
    audit_if_due(&reader->audit, &reader->maps);
    now = monotonic_ns();
    reading.deadline = now + HOOK_TIMEOUT;
    choose_bins(reader, &reading, now);
    read_cpus(reader, &reading);
    bins_emit(&reader->table, &reading.bins, &sink);
    stats_emit_all(&reader->table, &sink);
    return now;
}

void reader_set_group(struct kernel_reader *reader, uint64_t cgroup_id, uint32_t group,
                      bool is_neighbor)
{
    group &= ~UNKNOWN_GROUP;
    stats_table_set_group(&reader->table, cgroup_id, group, is_neighbor);
    if (bpf_map_update_elem(reader->maps.groups, &cgroup_id, &group, BPF_NOEXIST) == 0)
        reader->usage.groups++;
    else if (bpf_map_update_elem(reader->maps.groups, &cgroup_id, &group, BPF_EXIST))
        reader->usage.groups_refused++;
}

void reader_forget_group(struct kernel_reader *reader, uint64_t cgroup_id)
{
    stats_table_forget_group(&reader->table, cgroup_id);
    if (bpf_map_delete_elem(reader->maps.groups, &cgroup_id) == 0)
        reader->usage.groups--;
}

void reader_set_reserved(struct kernel_reader *reader, unsigned cpu, bool reserved)
{
    reader->cpus[cpu].is_reserved = reserved;
}

bool reader_is_incomplete(const struct kernel_reader *reader)
{
    bool is_incomplete = !reader->maps.node->is_counting_all;

    for (unsigned cpu = 0; cpu < reader->maps.sizes.cpus; cpu++)
        is_incomplete |= reader->cpus[cpu].lacks_open_time;
    return is_incomplete;
}

struct reader_usage reader_usage(const struct kernel_reader *reader)
{
    struct reader_usage usage = reader->usage;

    for (unsigned cpu = 0; cpu < reader->maps.sizes.cpus; cpu++) {
        const struct cpu_state *state = &reader->maps.cpus[cpu];
        uint32_t spilled = state->spilled;

        usage.cgroup_rqs += reader->cpus[cpu].copies.count;
        usage.waiters += time_since(reader->cpus[cpu].waiting, spilled);
        usage.spilled += spilled;
        usage.lost[LOSS_BINS] += reader->cpus[cpu].lost_bins;
        for (int loss = 0; loss < LOSS_COUNT; loss++)
            usage.lost[loss] += state->lost[loss];
    }
    return usage;
}
