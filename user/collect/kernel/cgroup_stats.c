#include "collect/kernel/cgroup_stats.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"
#include "collect/kernel/culprits.h"

static_assert(HISTOGRAM_BUCKETS == WAIT_BUCKETS && HISTOGRAM_FIRST_BOUND == WAIT_FIRST_BOUND,
              "buckets");
static_assert(GROUP_IS_IDLE == IDLE_GROUP, "groups");

/* An overcount that outlives its cgroup's time on every CPU by this many readings is forgotten. */
#define OVERCOUNT_LIFETIME 600

struct known_group {
    uint32_t group;
    bool is_neighbor;
};

struct cgroup_stats *stats_of(struct stats_table *table, uint64_t cgroup_id)
{
    struct cgroup_stats *stats = table_find(&table->cgroups, &cgroup_id, sizeof(cgroup_id));
    const struct known_group *known;

    if (stats)
        return stats;
    known = table_find(&table->memberships, &cgroup_id, sizeof(cgroup_id));
    stats = table_ensure(&table->cgroups, &cgroup_id, sizeof(cgroup_id), sizeof(*stats));
    stats->id = cgroup_id;
    stats->group = known ? known->group : unknown_group(cgroup_id);
    stats->is_neighbor = known && known->is_neighbor;
    return stats;
}

void stats_table_set_group(struct stats_table *table, uint64_t cgroup_id, uint32_t group,
                           bool is_neighbor)
{
    struct known_group *known =
        table_ensure(&table->memberships, &cgroup_id, sizeof(cgroup_id), sizeof(*known));
    struct cgroup_stats *stats = table_find(&table->cgroups, &cgroup_id, sizeof(cgroup_id));

    *known = (struct known_group){group, is_neighbor};
    if (stats) {
        stats->group = group;
        stats->is_neighbor = is_neighbor;
    }
}

void stats_table_forget_group(struct stats_table *table, uint64_t cgroup_id)
{
    struct known_group *known = table_find(&table->memberships, &cgroup_id, sizeof(cgroup_id));

    if (known)
        table_remove(&table->memberships, known);
}

void stats_add(struct cgroup_stats *stats, const struct sums *sums, bool is_open, bool is_reserved)
{
    sums_merge(&stats->unreported, sums, 1);
    if (is_reserved)
        stats->reserved_unreported += sums->running;
    if (is_open)
        sums_merge(&stats->open, sums, 1);
    if (is_open && is_reserved)
        stats->reserved_open += sums->running;
}

void sums_merge(struct sums *sums, const struct sums *more, int sign)
{
    sums->running += sign * more->running;
    sums->stolen += sign * more->stolen;
    sums->throttled += sign * more->throttled;
    sums->wakeup += sign * more->wakeup;
    sums->self += sign * more->self;
    sums->contention += sign * more->contention;
}

uint64_t take_positive(__u64 *unreported)
{
    uint64_t ns = (int64_t)*unreported > 0 ? *unreported : 0;

    *unreported -= ns;
    return ns;
}

/* The hooks keep one sum for all buckets. Each gets its part by count and bound. */
static void emit_waits(const struct charge_sink *sink, enum charge_type type, uint64_t id,
                       struct wait_histogram *waits)
{
    double rest = 0;

    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        rest += (double)waits->counts[i] * (1 << i);
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS && rest > 0; i++) {
        double part = (double)waits->counts[i] * (1 << i);
        uint64_t ns = part < rest ? (uint64_t)((double)waits->ns * part / rest) : waits->ns;

        emit(sink, (struct charge){type, id, i, ns, .count = waits->counts[i]});
        waits->ns -= ns;
        waits->counts[i] = 0;
        rest -= part;
    }
}

static void emit_counters(const struct charge_sink *sink, struct cgroup_stats *stats)
{
    stats->counters[COUNTER_REAL_TIME] += take_positive(&stats->real_time_unreported);
    stats->counters[COUNTER_SLEEPS] += take_positive(&stats->sleeps);
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
        emit(sink,
             (struct charge){CHARGE_COUNTER, stats->id, counter, .ns = stats->counters[counter]});
        stats->counters[counter] = 0;
    }
}

/* A correction may take back as one kind of contention what was counted as the other. */
static void share_contention_overcounts(struct sums *unreported)
{
    if ((int64_t)unreported->contention < 0) {
        unreported->self += unreported->contention;
        unreported->contention = 0;
    }
    if ((int64_t)unreported->self < 0) {
        unreported->contention += unreported->self;
        unreported->self = 0;
    }
}

static void emit_stats(struct stats_table *table, struct cgroup_stats *stats, size_t victims,
                       const struct charge_sink *sink)
{
    struct sums *unreported = &stats->unreported;
    const struct {
        enum charge_type type;
        __u64 *unreported;
    } states[] = {
        {CHARGE_RUNNING, &unreported->running},
        {CHARGE_RESERVED_RUNNING, &stats->reserved_unreported},
        {CHARGE_STOLEN, &unreported->stolen},
        {CHARGE_THROTTLED, &unreported->throttled},
        {CHARGE_WAKEUP, &unreported->wakeup},
        {CHARGE_SELF, &unreported->self},
    };

    share_contention_overcounts(unreported);
    for (size_t i = 0; i < COUNT_OF(states); i++)
        emit(sink, (struct charge){states[i].type, stats->id, 0,
                                   .ns = take_positive(states[i].unreported)});
    culprits_emit(stats, take_positive(&unreported->contention), victims, table->random, sink);
    emit_waits(sink, CHARGE_CONTENTION_WAIT, stats->id, &stats->contention_waits);
    emit_waits(sink, CHARGE_THROTTLED_WAIT, stats->id, &stats->throttled_waits);
    emit_counters(sink, stats);
    sums_merge(unreported, &stats->open, -1);
    stats->reserved_unreported -= stats->reserved_open;
    stats->open = (struct sums){0};
    stats->reserved_open = 0;
}

static bool has_time(const struct sums *sums)
{
    return sums->running | sums->stolen | sums->throttled | sums->wakeup | sums->self |
           sums->contention;
}

void stats_emit_all(struct stats_table *table, const struct charge_sink *sink)
{
    size_t victims = 0;

    TABLE_FOR_EACH(struct cgroup_stats, stats, &table->cgroups)
        victims += stats->sample_count > 0;
    TABLE_FOR_EACH(struct cgroup_stats, stats, &table->cgroups) {
        stats->idle =
            stats->users || stats->emitted_bins || has_time(&stats->open) ? 0 : stats->idle + 1;
        emit_stats(table, stats, victims, sink);
    }
    TABLE_FOR_EACH(struct cgroup_stats, stats, &table->cgroups) {
        if (stats->idle > (has_time(&stats->unreported) ? OVERCOUNT_LIFETIME : 0)) {
            free(stats->samples);
            table_remove(&table->cgroups, stats);
        }
    }
}

void stats_table_free(struct stats_table *table)
{
    TABLE_FOR_EACH(struct cgroup_stats, stats, &table->cgroups) {
        free(stats->samples);
        free(stats->bins);
        free(stats->emitted_bins);
    }
    table_free(&table->cgroups);
    table_free(&table->memberships);
}
