#include "analyze/plan/batch.h"

#include <stdlib.h>

#include "analyze/analyzer.h"
#include "base/clock.h"
#include "base/memory.h"
#include "model/quota_replay.h"
#include "sample.h"
#include "unit.h"

/* On two CPUs that are never idle. */
static bool looks_like_batch(const struct workload *workload, const struct usage *usage)
{
    return is_batch(&(struct workload_delta){.after = workload, .usage = *usage},
                    &(struct startup){0}, &(struct pool_rates){.cpus = 2, .busy = 1});
}

TEST(batch_work_has_never_slept_between_jobs)
{
    struct workload job = {.times.running = 20 * SECOND, .wakeup_stats.sleeps = 100};
    struct workload server = {.times.running = 20 * SECOND, .wakeup_stats.sleeps = 10000};
    struct usage busy = {.running = 0.5, .others = 3.5, .runnable = 4};

    CHECK(looks_like_batch(&job, &busy));
    CHECK(!looks_like_batch(&server, &busy));
    /* Starved from its start. */
    CHECK(looks_like_batch(
        &(struct workload){.times.running = MILLISECOND, .wakeup_stats.sleeps = 3}, &busy));
    /* Rare long jobs. */
    CHECK(!looks_like_batch(&job, &(struct usage){.running = 0.2, .runnable = 0.2}));
    /* A server whose backlog is older than the agent. */
    busy.delayed_work = 0.5;
    CHECK(!looks_like_batch(&job, &busy));
}

/* Both use one core on average, in two workers that sleep twice a second. */
TEST(workers_that_all_pause_together_are_no_batch_work)
{
    for (int has_pauses = 0; has_pauses < 2; has_pauses++) {
        struct workload workload = {.times.running = 10 * SECOND, .wakeup_stats.sleeps = 40};
        struct usage usage = {.running = 1, .runnable = 1, .sleeps = 4};
        AUTO(quota_replay_free) struct quota_replay replay = {0};
        uint32_t bins[1200];

        for (size_t i = 0; i < COUNT_OF(bins); i++)
            bins[i] = has_pauses ? (i % 60 < 30) * 2 * BIN_LENGTH : BIN_LENGTH;
        quota_replay_run(&replay, &(struct replay_input){bins, .count = COUNT_OF(bins)},
                         &workload.curve);
        CHECK_INT(looks_like_batch(&workload, &usage), !has_pauses);
        demand_curve_free(&workload.curve);
    }
}

/* For ten seconds it has used the CPUs as it does now, and has slept after every millisecond. */
static struct workload steady(const struct usage *usage)
{
    return (struct workload){
        .times = {.running = (uint64_t)(usage->running * 10 * SECOND),
                  .contention[SOURCE_NEIGHBOR] = (uint64_t)(usage->others * 10 * SECOND)},
        .wakeup_stats.sleeps = (uint64_t)(usage->running * 10000),
        .curve = {.time = 10 * SECOND, .busy = 10 * SECOND}};
}

TEST(work_that_sleeps_often_is_batch_work_if_it_has_always_filled_the_pool)
{
    static const struct {
        struct usage usage;
        bool is_batch;
    } cases[] = {
        /* A build, two builds that share the CPUs, and pipelines. */
        {{.running = 1.8, .others = 0.2, .runnable = 2}, true},
        {{.running = 0.9, .others = 1.1, .runnable = 2}, true},
        {{.running = 1.8, .others = 0.2, .runnable = 2, .delayed_work = 1.5}, true},
        /* A busy service, and one that has been a victim for as long as the agent has seen it. */
        {{.running = 1.2, .others = 0.3, .runnable = 1.5}, false},
        {{.running = 0.2, .others = 1.8, .runnable = 2, .delayed_work = 0.2}, false},
        /* Starved servers whose requests are shared among workers, so that few bursts are late. */
        {{.running = 0.2, .others = 2.3, .runnable = 2.5, .delayed_work = 0.08}, false},
        {{.running = 0.1, .others = 7.9, .runnable = 8}, false},
    };
    struct workload workload = steady(&cases[0].usage);

    CHECK(!is_batch(&(struct workload_delta){.after = &workload, .usage = cases[0].usage},
                    &(struct startup){0}, &(struct pool_rates){.cpus = 2, .busy = 0.7}));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        workload = steady(&cases[i].usage);
        CHECK_INT(looks_like_batch(&workload, &cases[i].usage), cases[i].is_batch);
    }
    /* The busy service now gets more requests, or now waits behind others. */
    workload = steady(&cases[3].usage);
    CHECK(!looks_like_batch(&workload, &cases[0].usage));
    CHECK(!looks_like_batch(&workload, &cases[1].usage));
}

TEST(a_quota_shows_whether_compilers_or_a_server_do_the_work)
{
    struct usage usage = {.running = 0.5, .throttled = 0.5, .runnable = 1, .stopped_runners = 10};
    struct workload workload = steady(&usage);

    usage.exhausted = usage.counted = 1;
    usage.stopped_sleepers = 1;
    CHECK(looks_like_batch(&workload, &usage));
    usage.stopped_sleepers = 9;
    CHECK(!looks_like_batch(&workload, &usage));
}

/* It sleeps after every millisecond of work, and uses `cores` of 16, but `once` in second 10. */
static bool is_batch_after_ten_minutes(bool is_new, double cores, double once)
{
    struct analyzer *analyzer = analyzer_new(NULL);
    AUTO(snapshot_release) struct snapshot *analyzed = NULL;

    for (int second = 0; second <= 600; second++) {
        AUTO(snapshot_release) struct snapshot *sample = sample_node(second);
        struct workload *workload = sample_container(sample, "ci", "job", "app");
        double work = cores * second + (second >= 10) * (once - cores);
        struct capture_request request;

        sample->node.pools[POOL_SHARED].cpus = 16;
        workload->is_older_than_agent = !is_new;
        workload->times.running = sample_ns(work);
        workload->wakeup_stats.sleeps = (uint64_t)(1000 * work);
        snapshot_unref(analyzed);
        analyzed = analyzer_step(analyzer, sample, &request);
        free(request.groups);
    }
    analyzer_free(analyzer);
    return workload_analysis(analyzed, analyzed->workloads)->is_batch;
}

TEST(a_small_build_is_batch_work_if_it_has_never_let_up_since_its_start)
{
    CHECK(is_batch_after_ten_minutes(true, 1.2, 1));
    CHECK(is_batch_after_ten_minutes(true, 4, 3));
    /* Servers: one that waited for its first requests, one whose load ebbed, and an old one. */
    CHECK(!is_batch_after_ten_minutes(true, 1.2, 0.5));
    CHECK(!is_batch_after_ten_minutes(true, 4, 1.5));
    CHECK(!is_batch_after_ten_minutes(false, 4, 4));
}
