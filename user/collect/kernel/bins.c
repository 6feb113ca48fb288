#include "collect/kernel/bins.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "model/quota_replay.h"

static_assert(1 << BIN_SHIFT == BIN_LENGTH, "bins");

/* Room for the time that passes during a reading. What a slower one finds later is left out. */
#define SPARE_BINS 32
/* A checkpoint's bin is fetched into the cache so many checkpoints early. */
#define LOOKAHEAD 12

/* Checkpoints count in units of 1,024 ns, and wrap. */
#define UNIT_MASK ((1U << CHECKPOINT_BITS) - 1)
#define UNITS_PER_BIN (1U << (BIN_SHIFT - CHECKPOINT_SHIFT))

/* What binning needs of one copy, small enough for all of a CPU's to stay in the nearest cache. */
struct cursor {
    uint32_t *bins; /* NULL if there is nothing to bin */
    uint32_t binned;
    uint32_t running; /* the copy's sum */
};

static inline void make_room(struct cgroup_stats *stats, size_t count)
{
    if (count <= stats->bin_count)
        return;
    stats->bins = reallocate(stats->bins, count, sizeof(*stats->bins));
    memset(stats->bins + stats->bin_count, 0, (count - stats->bin_count) * sizeof(*stats->bins));
    stats->bin_count = count;
}

static size_t bins_with_spares(const struct bin_range *range)
{
    return range->end - range->first + SPARE_BINS;
}

static void add_to_bin(uint32_t *bin, uint32_t ns)
{
    if (__builtin_add_overflow(*bin, ns, bin))
        *bin = UINT32_MAX;
}

void bins_add_run(struct cgroup_stats *stats, const struct bin_range *range, uint64_t length,
                  uint64_t until)
{
    uint64_t start = range->first << BIN_SHIFT;
    uint64_t since = later(time_since(until, length), start);

    until = earlier(until, (range->end + SPARE_BINS) << BIN_SHIFT);
    if (since < until)
        make_room(stats, bins_with_spares(range));
    while (since < until) {
        uint64_t next = earlier((since | (BIN_LENGTH - 1)) + 1, until);

        add_to_bin(&stats->bins[(since - start) >> BIN_SHIFT], next - since);
        since = next;
    }
}

void bins_add_gain(struct sums_copy *copy, const struct bin_range *range, uint64_t running,
                   uint64_t until)
{
    if ((int64_t)(running - copy->binned) <= 0)
        return;
    bins_add_run(copy->stats, range, running - copy->binned, until);
    copy->binned = running;
}

static struct cursor cursor_of(const struct sums_copy *copy, const struct bin_range *range)
{
    if (!copy || !copy->has_bins || (int64_t)(copy->sums.running - copy->binned) <= 0)
        return (struct cursor){0};
    make_room(copy->stats, bins_with_spares(range));
    return (struct cursor){copy->stats->bins, copy->binned >> CHECKPOINT_SHIFT,
                           copy->sums.running >> CHECKPOINT_SHIFT};
}

/* A large node logs half a million checkpoints a second, nearly all of runs within one bin. */
static void follow_log(struct checkpoints checkpoints, struct cursor *cursors,
                       const struct copies *copies, const struct bin_range *range)
{
    /* Times were rounded down, which must not move a run's start into the bin before. */
    const uint32_t origin = range->first * UNITS_PER_BIN - 1;
    const size_t bin_count = bins_with_spares(range);
    const size_t slots = copies->slots;

    for (uint32_t i = checkpoints.first; i != checkpoints.end; i++) {
        uint64_t checkpoint = checkpoints.log[i & (checkpoints.size - 1)];
        uint16_t coming = checkpoints.log[(i + LOOKAHEAD) & (checkpoints.size - 1)];
        uint16_t slot = checkpoint;
        struct cursor *cursor = &cursors[slot < slots ? slot : SLOT_IDLE];
        uint32_t until = ((checkpoint >> 16) - origin) & UNIT_MASK;
        uint32_t length = ((checkpoint >> (64 - CHECKPOINT_BITS)) - cursor->binned) & UNIT_MASK;
        size_t bin = until / UNITS_PER_BIN;

        if (coming < slots && cursors[coming].bins && bin < bin_count)
            __builtin_prefetch(&cursors[coming].bins[bin], 1);
        if (!cursor->bins || length > cursor->running - cursor->binned)
            continue;
        cursor->binned += length;
        if (bin >= bin_count)
            continue;
        if (length <= until % UNITS_PER_BIN)
            add_to_bin(&cursor->bins[bin], length << CHECKPOINT_SHIFT);
        else
            bins_add_run(copies_stats(copies, slot), range, (uint64_t)length << CHECKPOINT_SHIFT,
                         (range->first * UNITS_PER_BIN + until) << CHECKPOINT_SHIFT);
    }
}

void bins_add_checkpoints(const struct copies *copies, const struct bin_range *range,
                          struct checkpoints checkpoints)
{
    AUTO_FREE struct cursor *cursors = reallocate(NULL, copies->slots, sizeof(*cursors));

    for (size_t slot = 0; slot < copies->slots; slot++)
        cursors[slot] = cursor_of(copies->by_slot[slot], range);
    follow_log(checkpoints, cursors, copies, range);
    for (size_t slot = 0; slot < copies->slots; slot++) {
        struct sums_copy *copy = copies->by_slot[slot];

        if (cursors[slot].bins)
            copy->binned +=
                (uint64_t)(cursors[slot].binned - (uint32_t)(copy->binned >> CHECKPOINT_SHIFT))
                << CHECKPOINT_SHIFT;
    }
}

static bool has_work(const uint32_t *bins, size_t count)
{
    while (count > 0 && bins[count - 1] == 0)
        count--;
    return count > 0;
}

static void emit_bins(struct cgroup_stats *stats, size_t count, const struct charge_sink *sink)
{
    free(TAKE(stats->emitted_bins));
    if (stats->lacks_bins)
        emit(sink, (struct charge){CHARGE_BINS, stats->id, .count = count});
    stats->lacks_bins = false;
    if (!stats->bins)
        return;
    make_room(stats, count + SPARE_BINS);
    stats->emitted_bins = TAKE(stats->bins);
    stats->bin_count = 0;
    if (has_work(stats->emitted_bins + count, SPARE_BINS)) {
        make_room(stats, SPARE_BINS);
        memcpy(stats->bins, stats->emitted_bins + count, SPARE_BINS * sizeof(*stats->bins));
    }
    emit(sink,
         (struct charge){CHARGE_BINS, stats->id, .count = count, .bins = stats->emitted_bins});
}

void bins_emit(struct stats_table *table, const struct bin_range *range,
               const struct charge_sink *sink)
{
    emit(sink, (struct charge){CHARGE_BIN_COUNT, .count = range->end - range->first});
    TABLE_FOR_EACH(struct cgroup_stats, stats, &table->cgroups)
        emit_bins(stats, range->end - range->first, sink);
}
