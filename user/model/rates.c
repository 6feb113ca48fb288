#include "model/rates.h"

#include <math.h>

#include "base/clock.h"
#include "model/fields.h"

bool snapshots_follow(const struct snapshot *earlier, const struct snapshot *later)
{
    return earlier->start_time == later->start_time && earlier->uptime < later->uptime;
}

static double gain(uint64_t before, uint64_t after)
{
    return (double)counter_gain(before, after);
}

struct rates rates_between(const struct workload *before, const struct workload *after,
                           const struct snapshot *later, uint64_t interval)
{
    struct rates rates = {.runnable = 0};

    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
        const struct field *field = counter_field(counter);
        uint64_t old = before ? before->counters[counter] : 0;
        uint64_t now = after->counters[counter];
        double rate = gain(old, now) /
                      (field->type == TYPE_DURATION ? (double)interval : to_seconds(interval));
        bool is_known =
            field_is_measured(field, later) && old != COUNTER_ABSENT && now != COUNTER_ABSENT;

        rates.counters[counter] = is_known ? rate : NAN;
        if (counter <= COUNTER_WAKEUP)
            rates.runnable += rate;
    }
    return rates;
}

void rates_add(struct rates *sum, const struct rates *more)
{
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
        sum->counters[counter] += more->counters[counter];
    sum->runnable += more->runnable;
}

double rates_contention(const struct rates *rates)
{
    return rates->contention[SOURCE_SELF] + rates->contention[SOURCE_NEIGHBOR] +
           rates->contention[SOURCE_SYSTEM];
}

double rates_waiting(const struct rates *rates)
{
    return fmax(0, rates->runnable - rates->running);
}

static double percentile(const uint64_t counts[WAIT_BUCKETS], uint64_t total, double fraction)
{
    double rank = fraction * (double)total;
    double lower = 0;

    for (int i = 0; i < WAIT_BUCKETS - 1; i++) {
        double upper = to_seconds(WAIT_FIRST_BOUND << i);

        if (rank <= (double)counts[i])
            return lower + (upper - lower) * rank / (double)counts[i];
        rank -= (double)counts[i];
        lower = upper;
    }
    return lower;
}

/*
 * A length that the longest wait surely had: the mean of the highest bucket, were all other waits
 * as long as their buckets allow.
 */
static double longest_at_least(const uint64_t counts[WAIT_BUCKETS], double sum)
{
    int highest = WAIT_BUCKETS - 1;

    while (counts[highest] == 0)
        highest--;
    for (int i = 0; i < highest; i++)
        sum -= (double)counts[i] * to_seconds(WAIT_FIRST_BOUND << i);
    return fmax(sum / (double)counts[highest],
                highest > 0 ? to_seconds(WAIT_FIRST_BOUND << (highest - 1)) : 0);
}

struct waits waits_between(const struct histogram *before, const struct histogram *after)
{
    uint64_t counts[WAIT_BUCKETS];
    double sum = to_seconds(counter_gain(before ? before->sum : 0, after->sum));
    double longest;
    uint64_t total = 0;

    for (int i = 0; i < WAIT_BUCKETS; i++) {
        counts[i] = counter_gain(before ? before->counts[i] : 0, after->counts[i]);
        total += counts[i];
    }
    if (total == 0)
        return (struct waits){0, NAN, NAN, NAN, NAN};
    longest = longest_at_least(counts, sum);
    return (struct waits){
        .count = total,
        .mean = sum / (double)total,
        .p50 = fmin(percentile(counts, total, 0.5), longest),
        .p90 = fmin(percentile(counts, total, 0.9), longest),
        .p99 = fmin(percentile(counts, total, 0.99), longest),
    };
}

/* The part and the whole are read a moment apart, so the part can come out a little larger. */
static double share(double part, double whole)
{
    return whole > 0 ? fmin(1, part / whole) : NAN;
}

struct node_rates node_rates_between(const struct snapshot *earlier, const struct snapshot *later)
{
    const struct node *old = &earlier->node;
    const struct node *new = &later->node;
    struct node_rates rates = {.psi = NAN, .steal = NAN, .findings = later->analysis.findings};
    double all_capacity = 0;
    double all_busy = 0;

    for (int pool = 0; pool < POOL_COUNT; pool++) {
        double capacity = gain(old->pools[pool].capacity, new->pools[pool].capacity);
        double busy = gain(old->pools[pool].busy, new->pools[pool].busy);
        double contended = gain(old->pools[pool].contended, new->pools[pool].contended);

        rates.pools[pool] = (struct pool_rates){
            .cpus = new->pools[pool].cpus,
            .busy = share(busy, capacity),
            .pressure = later->has_split ? share(contended, capacity) : NAN,
        };
        rates.cpus += new->pools[pool].cpus;
        all_capacity += capacity;
        all_busy += busy;
    }
    rates.busy = share(all_busy, all_capacity);
    rates.pressure = rates.pools[node_pool(new)].pressure;
    if (old->has_psi && new->has_psi)
        rates.psi = share(gain(old->psi, new->psi), gain(earlier->uptime, later->uptime));
    if (old->has_steal && new->has_steal)
        rates.steal = share(gain(old->steal, new->steal), all_capacity);
    return rates;
}

/* A blame seldom moves far in its list, so the search begins at the same index. */
uint64_t blame_gain(const struct group *before, const struct group *after, size_t index)
{
    const struct blame *blame = &after->blames[index];

    for (size_t i = 0; before && i < before->blame_count; i++) {
        const struct blame *old = &before->blames[(index + i) % before->blame_count];

        if (old->serial == blame->serial)
            return counter_gain(old->total, blame->total);
    }
    return blame->total;
}
