#include <errno.h>

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "analyze/view.h"
#include "format/sample.h"
#include "history/export.h"
#include "made_node.h"
#include "sample.h"
#include "unit.h"

#define START (1800000000 * SECOND)
#define MINUTE (60 * SECOND)

struct rig {
    struct made_node node;
    struct history_writer *writer;
    struct history_reader *history;
    struct incidents incidents;
    struct error error;
};

static struct rig rig_new(struct made_node node, size_t memory_bytes)
{
    struct rig rig = {.node = node};

    rig.node.time = START;
    rig.writer = history_writer_new(&(struct history_writer_options){.memory_bytes = memory_bytes});
    rig.history =
        history_reader_new((struct history_source){history_writer_select, NULL, rig.writer});
    return rig;
}

static void rig_free(struct rig *rig)
{
    incidents_free(&rig->incidents);
    history_reader_close(rig->history);
    history_writer_stop(rig->writer);
    made_node_free(&rig->node);
}

static size_t find_incidents(struct rig *rig)
{
    struct incident_query query = {.has_threads = true};

    CHECK_INT(history_incident_page(rig->history, &query, &rig->incidents, &rig->error), 0);
    CHECK(!query.has_more);
    return rig->incidents.count;
}

/* The view between the samples around that moment. NULL in a gap. */
static struct view *view_at(struct history_reader *history, uint64_t time)
{
    AUTO(neighbors_free) struct neighbors found = {0};
    struct error error;

    CHECK_INT(history_seek(history, time, &found, &error), 0);
    CHECK(found.before && found.after && found.before->time <= time && found.after->time > time);
    return view_new(found.before, found.after, &default_verdict_rule);
}

static double step_at(struct history_reader *history, uint64_t time)
{
    AUTO(view_release) struct view *view = view_at(history, time);

    return view->seconds;
}

static int start_at(struct rig *rig, uint64_t time)
{
    AUTO(snapshot_release) struct snapshot *snapshot = NULL;

    return history_start_at(rig->history, time, 0, &snapshot, &rig->error);
}

static bool stalls_once(unsigned pod, uint64_t second)
{
    return pod == 2 && second >= 100 && second < 104;
}

TEST(history_gives_back_each_second)
{
    AUTO(rig_free)
    struct rig rig = rig_new((struct made_node){.pods = 12, .stalls = stalls_once}, MEMORY_BYTES);

    made_run(&rig.node, rig.writer, 200);
    for (uint64_t second = 198; second > 0; second--) {
        AUTO(view_release) struct view *view = view_at(rig.history, START + second * SECOND);
        const struct row *row = &view->workloads[2];

        CHECK_NEAR(view->seconds, 1, 1e-9);
        CHECK_NEAR(row->rates.running, 0.003, 2e-6);
        CHECK_NEAR(rates_contention(&row->rates), stalls_once(2, second) ? 0.9015 : 0.0015, 2e-6);
        CHECK_INT(row->severity == SEVERITY_HIGH, stalls_once(2, second));
    }
    CHECK_INT(find_incidents(&rig), 1);
    CHECK_INT(rig.incidents.items[0].since, START + 100 * SECOND);
    CHECK_INT(rig.incidents.items[0].until, START + 104 * SECOND);
    CHECK_NEAR(to_seconds(incident_lost(rig.incidents.items)), 4 * 0.9015, 1e-6);
    CHECK_TEXT(rig.incidents.items[0].culprits[0].name.pod, "p3");
    CHECK_NEAR(rig.incidents.items[0].settings.containers[0].limit_cores, 0.5, 0);
}

TEST(history_samples_keep_unrelated_snapshots)
{
    for (unsigned seed = 0; seed < 200; seed++) {
        AUTO(snapshot_release) struct snapshot *one = sample_random(seed);
        AUTO(snapshot_release) struct snapshot *other = sample_random(seed + 1000);
        AUTO(snapshot_release) struct snapshot *first = NULL;
        AUTO(snapshot_release) struct snapshot *second = NULL;
        AUTO_BUFFER struct buffer bytes = {0};
        size_t offset = 0;

        sample_write(NULL, one, &bytes);
        sample_write(one, other, &bytes);
        first = sample_read(NULL, &bytes, &offset);
        second = sample_read(first, &bytes, &offset);
        CHECK(second && offset == bytes.length);
        CHECK_INT(second->workload_count, other->workload_count);
        for (size_t i = 0; i < other->workload_count; i++) {
            CHECK_INT(name_compare(&second->workloads[i].name, &other->workloads[i].name), 0);
            CHECK(limits_equal(&second->workloads[i].limit, &other->workloads[i].limit));
            CHECK_NEAR(to_seconds(times_runnable(&second->workloads[i].times)),
                       to_seconds(times_runnable(&other->workloads[i].times)), 1e-5);
        }
    }
}

TEST(history_in_memory_is_ten_minutes_or_says_why_not)
{
    AUTO(rig_free)
    struct rig roomy = rig_new((struct made_node){.pods = 10, .has_noise = true}, MEMORY_BYTES);
    AUTO(rig_free)
    struct rig tight = rig_new((struct made_node){.pods = 10, .has_noise = true}, 128 << 10);

    made_run(&roomy.node, roomy.writer, 1000);
    made_run(&tight.node, tight.writer, 1000);
    CHECK_INT(start_at(&roomy, START + 400 * SECOND), 0);
    CHECK_INT(start_at(&roomy, START + 270 * SECOND), -ENODATA);
    CHECK_CONTAINS(roomy.error.text, "only the last 10 minutes");
    CHECK(history_writer_status(tight.writer).memory.bytes <= 128 << 10);
    CHECK_INT(start_at(&tight, START + 990 * SECOND), 0);
    CHECK_INT(start_at(&tight, START + 400 * SECOND), -ENODATA);
    CHECK_CONTAINS(tight.error.text, "cap on memory");
}

/* Pod 0 always, pod 1 for 2 s in every 20, and pod 2 once. */
static bool stalls_in_three_ways(unsigned pod, uint64_t second)
{
    return pod == 0 || (pod == 1 && second % 20 < 2) || stalls_once(pod, second);
}

TEST(history_has_few_incidents_for_a_pod_that_keeps_stalling)
{
    AUTO(rig_free)
    struct rig rig =
        rig_new((struct made_node){.pods = 10, .stalls = stalls_in_three_ways}, MEMORY_BYTES);
    unsigned counts[3] = {0};

    made_run(&rig.node, rig.writer, 3600);
    find_incidents(&rig);
    for (size_t i = 0; i < rig.incidents.count; i++)
        counts[rig.incidents.items[i].name.pod[1] - '0']++;
    CHECK(counts[0] == 1 && counts[1] == 2 && counts[2] == 1);
    CHECK(rig.incidents.items[0].is_ongoing);
    CHECK_NEAR(to_seconds(incident_lost(rig.incidents.items)), 3599 * 0.9005, 1e-3);
}

TEST(history_survives_steps_of_the_clock)
{
    AUTO(rig_free) struct rig rig = rig_new((struct made_node){.pods = 10}, MEMORY_BYTES);

    made_run(&rig.node, rig.writer, 100);
    rig.node.time += 60 * MINUTE;
    made_run(&rig.node, rig.writer, 100);
    CHECK_INT(start_at(&rig, START + 30 * MINUTE), -ENODATA);
    CHECK_CONTAINS(rig.error.text, "which the clock skipped");
    rig.node.time -= 50 * SECOND;
    made_run(&rig.node, rig.writer, 100);
    for (uint64_t second = 101; second < 248; second++) {
        AUTO(view_release)
        struct view *view = view_at(rig.history, START + 60 * MINUTE + second * SECOND);

        CHECK_NEAR(view->workloads[4].rates.running, 0.005, 2e-6);
    }
}

/* Memory would drop what the folder's thread has not yet copied. */
static void run_onto_disk(struct rig *rig, unsigned seconds)
{
    uint64_t length = history_writer_status(rig->writer).disk.length + (seconds - 10) * SECOND;

    made_run(&rig->node, rig->writer, seconds);
    for (int tries = 0; history_writer_status(rig->writer).disk.length < length; tries++) {
        CHECK(tries < 30000);
        usleep(1000);
    }
}

TEST(history_reads_the_disk_where_the_clock_was_set_back_past_the_memory)
{
    char folder[] = "/tmp/stallsplit-test-XXXXXX";
    AUTO_FREE char *file = format_text("%s/" HISTORY_FILE_NAME, mkdtemp(folder));
    struct rig rig = rig_new((struct made_node){.pods = 9}, MEMORY_BYTES);
    int result;

    CHECK_INT(history_writer_use_directory(rig.writer, folder, 64 << 20, &rig.error), 0);
    run_onto_disk(&rig, 500);
    run_onto_disk(&rig, 500);
    rig.node.time = START;
    made_run(&rig.node, rig.writer, 10);
    result = start_at(&rig, START + 150 * SECOND);
    rig_free(&rig);
    unlink(file);
    CHECK_INT(rmdir(folder), 0);
    CHECK_INT(result, 0);
}

static bool stalls_for_ten_minutes(unsigned pod, uint64_t second)
{
    return second >= 7230 && second < 7830 && pod == 1;
}

TEST(history_thins_all_but_the_last_hour_and_incidents)
{
    AUTO(made_node_free) struct made_node node = {9, true, stalls_for_ten_minutes, .time = START};
    AUTO(store_release) struct store *store = store_new();
    AUTO(history_reader_release)
    struct history_reader *history =
        history_reader_new((struct history_source){store_select, NULL, store});
    struct error error;

    CHECK_INT(made_fill(&node, store, 5 << 20, 360, &error), 0);
    CHECK(store_bytes(store) <= 5 << 20);
    CHECK_NEAR(step_at(history, START + 10 * SECOND), 60, 0);
    CHECK_NEAR(step_at(history, START + 7231 * SECOND), 1, 0);
    CHECK_NEAR(step_at(history, START + 7289 * SECOND), 1, 0);
    CHECK_NEAR(step_at(history, START + 9000 * SECOND), 60, 0);
    for (uint64_t minute = 300; minute < 360; minute++)
        CHECK_NEAR(step_at(history, START + minute * MINUTE), 1, 0);
}

static bool stalls_in_turn(unsigned pod, uint64_t second)
{
    return pod == 2 ? stalls_once(pod, second) : pod == 1 && second % 500 == 0;
}

TEST(history_keeps_one_pods_incident_among_many_of_another)
{
    AUTO(rig_free)
    struct rig rig = rig_new((struct made_node){.pods = 9, .stalls = stalls_in_turn}, 16 << 10);

    made_run(&rig.node, rig.writer, 10000);
    CHECK(find_incidents(&rig) < 12);
    CHECK_TEXT(rig.incidents.items[0].name.pod, "p2");
}

static struct store *export_and_load(struct rig *rig, struct export *export)
{
    AUTO_FCLOSE FILE *file = tmpfile();
    struct store *copy = NULL;

    CHECK_INT(export_to_stream(rig->history, export, file, &rig->error), 0);
    rewind(file);
    CHECK_INT(store_load_stream(file, &copy, &rig->error), 0);
    return copy;
}

TEST(history_of_two_runs_has_a_gap_that_an_export_keeps)
{
    AUTO(made_node_free) struct made_node first = {.pods = 9, .time = START};
    AUTO(made_node_free) struct made_node second = {.pods = 9, .time = START + 1000000 * MINUTE};
    AUTO(store_release) struct store *store = store_new();
    AUTO(store_release) struct store *copy = NULL;
    AUTO(rig_free)
    struct rig rig = {.history =
                          history_reader_new((struct history_source){store_select, NULL, store})};
    struct export export = {.until = END_OF_TIME};

    CHECK_INT(made_fill(&first, store, SIZE_MAX / 2, 12, &rig.error), 0);
    CHECK_INT(made_fill(&second, store, SIZE_MAX / 2, 12, &rig.error), 0);
    copy = export_and_load(&rig, &export);
    history_reader_close(rig.history);
    rig.history = history_reader_new((struct history_source){store_select, NULL, copy});
    for (uint64_t time = 0; time < 719 * SECOND; time += 7 * SECOND)
        CHECK(step_at(rig.history, START + time) == 1 &&
              step_at(rig.history, START + 1000000 * MINUTE + time) == 1);
    CHECK_INT(start_at(&rig, START + 20 * MINUTE), -ENODATA);
    CHECK_CONTAINS(rig.error.text, "when no agent ran");
}

static bool stalls_behind_the_last(unsigned pod, uint64_t second)
{
    return pod == 10 && second >= 100 && second < 400;
}

TEST(history_finds_a_culprit_that_was_alive_at_a_reboot)
{
    AUTO(made_node_free)
    struct made_node first = {12, false, stalls_behind_the_last, .time = START};
    AUTO(made_node_free) struct made_node second = {.pods = 9, .time = START + 10 * MINUTE};
    AUTO(name_free) struct name culprit = name_new("shop", "p11", "", "");
    AUTO(store_release) struct store *store = store_new();
    AUTO(rig_free)
    struct rig rig = {.history =
                          history_reader_new((struct history_source){store_select, NULL, store})};
    AUTO(name_index_free) struct name_index index = {0};

    CHECK_INT(made_fill(&first, store, SIZE_MAX / 2, 8, &rig.error), 0);
    CHECK_INT(made_fill(&second, store, SIZE_MAX / 2, 1, &rig.error), 0);
    CHECK_INT(find_incidents(&rig), 1);
    CHECK_INT(history_find_names(rig.history, "p11", NULL, &index, &rig.error), 0);
    CHECK_INT(name_index_active(&index, &culprit), START + 400 * SECOND);
}

TEST(history_exported_in_part_calls_no_ended_incident_ongoing)
{
    AUTO(store_release) struct store *copy = NULL;
    AUTO(rig_free)
    struct rig rig =
        rig_new((struct made_node){.pods = 12, .stalls = stalls_behind_the_last}, MEMORY_BYTES);
    struct export export = {START + 90 * SECOND, .until = START + 110 * SECOND};

    made_run(&rig.node, rig.writer, 500);
    copy = export_and_load(&rig, &export);
    history_reader_close(rig.history);
    rig.history = history_reader_new((struct history_source){store_select, NULL, copy});
    CHECK_INT(find_incidents(&rig), 1);
    CHECK(!rig.incidents.items[0].is_ongoing);
}

static bool stalls_always(unsigned pod, uint64_t second)
{
    return pod == 0 && second > 0;
}

TEST(history_incident_finds_a_late_culprit_among_many)
{
    AUTO(rig_free)
    struct rig rig = rig_new((struct made_node){.pods = 40, .stalls = stalls_always}, MEMORY_BYTES);

    for (uint64_t second = 0; second < 500; second++) {
        struct snapshot *sample = made_sample(&rig.node);
        struct group *victim = sample->groups;

        /* 20 steady ones have 6 s each when the last begins, at 3 s a second. */
        for (size_t pod = 10; pod <= 30; pod++)
            *APPEND(victim->blames, victim->blame_count) =
                (struct blame){pod, pod,
                               .total = pod < 30 ? second * 20 * MILLISECOND
                                                 : counter_gain(300, second) * 3 * SECOND};
        made_analyze(&rig.node, rig.writer, sample);
    }
    CHECK_INT(find_incidents(&rig), 2);
    CHECK_TEXT(rig.incidents.items[1].culprits[0].name.pod, "p30");
}

TEST(history_drops_last_weeks_incidents_before_todays)
{
    const uint64_t today = START + 7 * 86400 * SECOND;
    AUTO(store_release) struct store *store = store_new();
    AUTO(entries_free) struct entries kept = {0};
    struct error error;

    for (uint64_t n = 1; n <= 102; n++) {
        uint64_t time = n > 100 ? today : START;

        for (enum entry_kind kind = ENTRY_INCIDENT; kind <= ENTRY_TIMELINE; kind++) {
            AUTO(entry_free) struct entry entry = {kind, 1, MIN(n, 101), n, time, .until = time};

            entry_pack(&entry, &(struct buffer){0});
            CHECK_INT(store_put(store, &entry, &error), 0);
        }
    }
    CHECK_INT(store_trim_incidents(store, 10000, &error), 0);
    CHECK_INT(store_select(store,
                           &(struct history_query){
                               today, today, .parts = PART(ENTRY_INCIDENT) | PART(ENTRY_TIMELINE)},
                           entries_take, &kept, &error),
              0);
    entries_settle(&kept);
    for (uint64_t n = 101; n <= 102; n++)
        CHECK(entries_find(&kept, ENTRY_TIMELINE, 1, 101, n));
}

static void note_time(void *last, struct snapshot *sample)
{
    *(uint64_t *)last = sample->time;
}

TEST(history_by_the_minute_reaches_the_present)
{
    AUTO(rig_free)
    struct rig rig = rig_new((struct made_node){.pods = 9, .stalls = stalls_always}, MEMORY_BYTES);
    const uint64_t end = START + 999 * SECOND;
    uint64_t last = 0;

    made_run(&rig.node, rig.writer, 1000);
    CHECK_INT(history_walk(rig.history, START, end, MINUTE, note_time, &last, &rig.error), 0);
    CHECK_INT(last, end);
    /* The incident began before the ten minutes that are left. */
    CHECK_INT(find_incidents(&rig), 1);
    CHECK_INT(start_at(&rig, history_nearest(rig.history, rig.incidents.items[0].since, SECOND)),
              0);
}

TEST(history_newest_sample_is_the_last_written)
{
    AUTO(rig_free) struct rig rig = rig_new((struct made_node){.pods = 9}, MEMORY_BYTES);
    AUTO(snapshot_release) struct snapshot *newest = NULL;

    made_run(&rig.node, rig.writer, 100);
    rig.node.time -= 120 * MINUTE;
    made_run(&rig.node, rig.writer, 20);
    CHECK_INT(history_newest(rig.history, &newest, &rig.error), 0);
    CHECK_INT(newest->time, START + 119 * SECOND - 120 * MINUTE);
}
