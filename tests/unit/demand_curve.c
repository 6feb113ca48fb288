/* The replay of binned CPU time, against arithmetic and against a simulation of single requests. */
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/memory.h"
#include "model/counters.h"
#include "model/quota_replay.h"
#include "unit.h"

/* The simulation's times are in ticks. */
#define TICK (100 * MICROSECOND)
#define MS 10L
#define PERIOD (100 * MS)
#define SLICE (5 * MS)
#define MAX_WORKERS 8
#define BINS_PER_READING 119
#define MAX_WAIT 0.025

struct load {
    long length;
    int workers; /* each has a CPU of its own */
    struct request {
        long arrival;
        long work;
        long latency;
    } * requests;
    size_t count;
};

struct outcome {
    double throttled; /* as a share of the time */
    double added_p99;
};

static void load_free(struct load *load)
{
    free(load->requests);
}

static struct load random_load(int workers, double cores, long work, long seconds)
{
    struct load load = {.length = seconds * 1000 * MS, .workers = workers};
    unsigned short seed[3] = {1, 2, 3};
    double time = 0;

    while (time < (double)load.length) {
        *APPEND(load.requests, load.count) = (struct request){(long)time, work, 0};
        time -= log(1 - erand48(seed)) * (double)work / cores;
    }
    return load;
}

static struct load periodic_load(long work, long every, long seconds)
{
    struct load load = {.length = seconds * 1000 * MS, .workers = 1};

    for (long time = 0; time < load.length; time += every)
        *APPEND(load.requests, load.count) = (struct request){time, work, 0};
    return load;
}

static int compare_longs(const void *one, const void *other)
{
    return (*(const long *)one > *(const long *)other) -
           (*(const long *)one < *(const long *)other);
}

struct worker {
    size_t request;
    long left;
    long runtime;
};

/* A CPU takes a slice at a time from the period's pool. Idle, it gives back all but 1 ms. */
static void trade_runtime(struct worker *cpu, long *pool)
{
    long moved = 0;

    if (!cpu->left)
        moved = MIN(MS - cpu->runtime, 0);
    else if (!cpu->runtime)
        moved = MIN(SLICE, *pool);
    cpu->runtime += moved;
    *pool -= moved;
}

/*
 * Serves the requests in order under a CFS quota. Sets `ends`, and returns the ticks in which some
 * CPU was throttled. `bins` may be NULL.
 */
static long serve(const struct load *load, double cores, long *ends, uint32_t *bins)
{
    struct worker cpus[MAX_WORKERS] = {0};
    size_t next = 0;
    long throttled = 0;
    long pool = 0;

    for (size_t now = 0, done = 0; done < load->count; now++) {
        bool is_throttled = false;

        pool = now % PERIOD == 0 ? lround(cores * PERIOD) : pool;
        for (struct worker *cpu = cpus; cpu < cpus + load->workers; cpu++) {
            if (!cpu->left && next < load->count && load->requests[next].arrival <= (long)now)
                cpu->left = load->requests[cpu->request = next++].work;
            trade_runtime(cpu, &pool);
            is_throttled |= cpu->left && !cpu->runtime;
            if (!cpu->left || !cpu->runtime)
                continue;
            cpu->runtime--;
            if (bins && (long)now < load->length)
                bins[now * TICK / BIN_LENGTH] += TICK;
            if (--cpu->left == 0) {
                ends[cpu->request] = (long)now;
                done++;
            }
        }
        throttled += is_throttled && (long)now < load->length;
    }
    return throttled;
}

static struct outcome simulate(const struct load *load, double cores)
{
    AUTO_FREE long *added = allocate(load->count, sizeof(*added));
    long throttled = serve(load, cores, added, NULL);

    for (size_t i = 0; i < load->count; i++)
        added[i] -= load->requests[i].arrival + load->requests[i].latency;
    qsort(added, load->count, sizeof(*added), compare_longs);
    return (struct outcome){(double)throttled / (double)load->length,
                            to_seconds(added[load->count * 99 / 100] * TICK)};
}

/* Runs the load without a limit, notes each request's latency, and replays its bins. */
static struct demand_curve measure(struct load *load, uint64_t period)
{
    size_t count = load->length * TICK / BIN_LENGTH + 1;
    AUTO_FREE uint32_t *bins = allocate(count, sizeof(*bins));
    AUTO_FREE long *ends = allocate(load->count, sizeof(*ends));
    AUTO(quota_replay_free) struct quota_replay replay = {0};
    struct demand_curve curve = {0};

    serve(load, 2 * MAX_WORKERS, ends, bins);
    for (size_t i = 0; i < load->count; i++)
        load->requests[i].latency = ends[i] - load->requests[i].arrival;
    for (size_t i = 0; i < count; i += BINS_PER_READING)
        quota_replay_run(
            &replay,
            &(struct replay_input){bins + i, MIN(BINS_PER_READING, count - i), .period = period},
            &curve);
    return curve;
}

/* The needed limit must do what it promises, and a fifth less must not. */
static void check_load(struct load load)
{
    AUTO(demand_curve_free) struct demand_curve curve = measure(&load, 0);
    double needed = demand_curve_needed(&curve, MAX_WAIT);

    CHECK(demand_curve_added_p99(&curve, needed) <= MAX_WAIT + 1e-6);
    CHECK(simulate(&load, needed).added_p99 <= 2 * MAX_WAIT);
    CHECK(simulate(&load, needed / 1.25).added_p99 > MAX_WAIT);
    for (int tenths = 7; tenths <= 13; tenths += 3) {
        double throttled = simulate(&load, needed * tenths / 10).throttled;

        CHECK_NEAR(demand_curve_throttled(&curve, needed * tenths / 10), throttled,
                   fmax(throttled / 4, 0.02));
    }
    load_free(&load);
}

TEST(curve_sizes_random_arrivals)
{
    check_load(random_load(1, 0.1, 4 * MS, 60));
    check_load(random_load(1, 0.2, 20 * MS, 120));
}

TEST(curve_sizes_several_workers)
{
    check_load(random_load(4, 0.5, 10 * MS, 60));
}

TEST(curve_gives_a_rare_job_its_whole_length_at_any_phase)
{
    for (long phase = 0; phase < PERIOD; phase += 13 * MS) {
        AUTO(load_free) struct load load = periodic_load(60 * MS, 3000 * MS, 30);
        AUTO(demand_curve_free) struct demand_curve curve = {0};

        for (size_t i = 0; i < load.count; i++)
            load.requests[i].arrival += phase;
        curve = measure(&load, 0);
        CHECK_NEAR(demand_curve_needed(&curve, MAX_WAIT), 0.6, 0.05);
    }
}

TEST(curve_follows_the_period_of_the_quota)
{
    AUTO(load_free) struct load load = periodic_load(60 * MS, 3000 * MS, 30);
    AUTO(demand_curve_free) struct demand_curve curve = measure(&load, 500 * MILLISECOND);

    CHECK_NEAR(demand_curve_needed(&curve, MAX_WAIT), 0.06 / 0.5, 0.025);
}

static void run_steadily(struct quota_replay *replay, double cores, int seconds,
                         struct demand_curve *curve)
{
    uint32_t bins[BINS_PER_READING];

    for (size_t i = 0; i < COUNT_OF(bins); i++)
        bins[i] = (uint32_t)(cores * BIN_LENGTH);
    while (seconds-- > 0)
        quota_replay_run(replay, &(struct replay_input){bins, .count = COUNT_OF(bins)}, curve);
}

TEST(curve_of_spinners_is_throttled_for_the_rest_of_each_period)
{
    AUTO(quota_replay_free) struct quota_replay replay = {0};
    AUTO(demand_curve_free) struct demand_curve curve = {0};

    run_steadily(&replay, 64, 20, &curve);
    CHECK_NEAR(to_seconds(curve.time), 20, 0.1);
    CHECK_NEAR((double)curve.work / (double)curve.time, 64, 0.2);
    CHECK_NEAR(demand_curve_throttled(&curve, 16), 0.75, 0.01);
    CHECK(isinf(demand_curve_added_p99(&curve, 16)));
    CHECK_NEAR(demand_curve_throttled(&curve, 64), 0, 0);
    CHECK_NEAR(demand_curve_added_p99(&curve, 64), 0, 0);
    CHECK_NEAR(demand_curve_needed(&curve, MAX_WAIT), 64, 0.5);
}

TEST(curve_of_a_long_overload_has_all_work_late_at_each_lower_limit)
{
    AUTO(quota_replay_free) struct quota_replay replay = {0};
    AUTO(demand_curve_free) struct demand_curve window = {0};

    run_steadily(&replay, 4, 30, &window);
    demand_curve_free(&window);
    run_steadily(&replay, 4, 10, &window);
    for (size_t rung = 0; rung_cores(rung) < 3.5; rung++) {
        CHECK_INT(ladder_at(&window.late[CURVE_WAITS - 1], rung), window.work);
        CHECK_NEAR(demand_curve_throttled(&window, rung_cores(rung)), 1 - rung_cores(rung) / 4,
                   0.001);
    }
}

/* The replay rounds delays to this step. */
TEST(curve_waits_are_whole_steps_of_5_ms)
{
    for (size_t i = 0; i < CURVE_WAITS; i++)
        CHECK_NEAR(remainder(curve_waits[i], 0.005), 0, 1e-12);
    CHECK(curve_waits[CURVE_WAITS - 1] <= 1);
}

TEST(curve_of_a_window_forgets_an_earlier_overload)
{
    AUTO(quota_replay_free) struct quota_replay replay = {0};
    AUTO(demand_curve_free) struct demand_curve total = {0};
    AUTO(demand_curve_free) struct demand_curve before = {0};
    AUTO(demand_curve_free) struct demand_curve window = {0};

    run_steadily(&replay, 2, 600, &total);
    run_steadily(&replay, 0.05, 20, &total);
    demand_curve_add(&before, &total);
    run_steadily(&replay, 0.05, 10, &total);
    demand_curve_add_gain(&window, &before, &total);
    CHECK_NEAR(to_seconds(window.work), 0.5, 0.01);
    CHECK_NEAR(demand_curve_needed(&window, MAX_WAIT), 0.055, 0.01);
}

TEST(curve_without_work_predicts_nothing)
{
    AUTO(quota_replay_free) struct quota_replay replay = {0};
    AUTO(demand_curve_free) struct demand_curve curve = {0};

    quota_replay_run(&replay, &(struct replay_input){.count = BINS_PER_READING}, &curve);
    demand_curve_add(&curve, &(struct demand_curve){.time = SECOND, .work = COUNTER_ABSENT});
    CHECK_NEAR(to_seconds(curve.time), 1, 0.1);
    CHECK(isnan(demand_curve_needed(&curve, MAX_WAIT)));
    CHECK(isnan(demand_curve_added_p99(&curve, 1)));
    CHECK(isnan(demand_curve_throttled(&curve, 1)));
}
