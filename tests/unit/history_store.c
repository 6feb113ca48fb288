/* The store's queries for incidents and names. */
#include "format/incident_json.h"
#include "made_store.h"
#include "model/lookup.h"
#include "unit.h"

static struct history_reader *reader_of(struct store *store)
{
    return history_reader_new((struct history_source){store_select, NULL, store});
}

TEST(store_pages_through_incidents_in_both_orders)
{
    AUTO(store_release) struct store *store = store_new();
    AUTO(history_reader_release) struct history_reader *history = reader_of(store);

    put_jobs(store);
    check_jobs(history);
    check_list(history, (struct incident_query){.limit = 7}, 1, JOBS, 1);
    check_list(history, (struct incident_query){.is_newest_first = true, .limit = 7}, JOBS, 1, -1);
    check_list(history, (struct incident_query){START + 15 * SECOND, .until = START + 30 * SECOND},
               3, 11, 1);
    check_list(history, (struct incident_query){.after.since = START + 990 * SECOND}, 297, 300, 1);
    check_list(history, (struct incident_query){.culprit = "ci/runner-2", .limit = 9}, 2, 299, 3);
    check_list(history, (struct incident_query){.victim = "ci/runner-2"}, 1, 0, 1);
    check_list(history, (struct incident_query){.victim = "ci/job-3", .culprit = "ci/runner-0"}, 3,
               JOBS, 3);
}

TEST(store_finds_a_whole_name_among_more_short_ones_than_it_keeps)
{
    AUTO(store_release) struct store *store = store_new();
    AUTO(history_reader_release) struct history_reader *history = reader_of(store);
    AUTO(name_index_free) struct name_index index = {0};
    struct error error;

    put_jobs(store);
    CHECK_INT(history_find_names(history, "ci/job", NULL, &index, &error), 0);
    CHECK(index.is_partial && index.names->workload_count == MAX_FOUND_NAMES);
    put_record(store, 1, 1000, "job", 0, 1);
    check_best_name(history, "ci/job", true, "job");
    check_best_name(history, "CI/Job-12", true, "job-12");
    check_best_name(history, "ci/jab-123", false, "job-123");
    check_best_name(history, "runner-1", true, "runner-1");
}

TEST(store_finds_a_restarted_container_as_one_name)
{
    AUTO(store_release) struct store *store = store_new();
    AUTO(history_reader_release) struct history_reader *history = reader_of(store);
    AUTO(name_index_free) struct name_index index = {0};
    AUTO(lookup_free) struct lookup found = {0};
    struct error error;

    for (uint64_t serial = 1; serial <= 2; serial++) {
        AUTO_FREE char *id = format_text("%064d", (int)serial);
        AUTO_BUFFER struct buffer text = {0};

        exit_record_write(
            &(struct workload){.name = {"shop", "db", "pg", ""}, .uid = "", .container_id = id},
            &text);
        put_entry(store,
                  (struct entry){ENTRY_EXIT_RECORD, 1, serial, .since = START, .until = START},
                  &text);
    }
    CHECK_INT(history_find_names(history, "shop/db/pg", NULL, &index, &error), 0);
    CHECK_INT(index.names->workload_count, 2);
    found = lookup_name(index.names, "shop/db/pg");
    CHECK(found.is_whole);
    CHECK_INT(found.count, 1);
}

TEST(store_takes_a_culprits_end_from_its_exit_record)
{
    const struct workload runner = {.name = {"ci", "runner-1", "", ""}, .uid = ""};
    AUTO(store_release) struct store *store = store_new();
    AUTO(history_reader_release) struct history_reader *history = reader_of(store);
    AUTO(name_index_free) struct name_index index = {0};
    AUTO_BUFFER struct buffer text = {0};
    struct error error;

    put_record(store, 1, 1, "job", 0, 500);
    exit_record_write(&runner, &text);
    put_entry(store, (struct entry){ENTRY_EXIT_RECORD, 1, 2, .since = START + 9 * SECOND}, &text);
    CHECK_INT(history_find_names(history, "runner-1", NULL, &index, &error), 0);
    CHECK_INT(name_index_active(&index, &runner.name), START + 9 * SECOND);
}

TEST(store_forgets_the_names_of_incidents_that_it_drops)
{
    AUTO(store_release) struct store *store = store_new();
    struct error error;
    uint64_t extra;

    put_jobs(store);
    CHECK_INT(store_trim_incidents(store, 20000, &error), 0);
    CHECK_INT(store_run(store, "SELECT (SELECT count(*) FROM names) - sum(kind = 4) FROM entries",
                        NO_NUMBERS, &extra, &error),
              0);
    CHECK_INT(extra, 3); /* the runners */
}

TEST(store_says_when_incidents_were_dropped)
{
    AUTO(store_release) struct store *store = store_new();
    AUTO(history_reader_release) struct history_reader *history = reader_of(store);
    struct error error;

    put_jobs(store);
    CHECK_INT(store_trim_incidents(store, 20000, &error), 0);
    check_list(history, (struct incident_query){.since = START + 990 * SECOND}, 297, JOBS, 1);
    CHECK(!history_loss(history));
    check_list(history, (struct incident_query){.victim = "ci/job-7"}, 1, 0, 1);
    CHECK(history_loss(history));
    CHECK_CONTAINS(history_loss(history), "dropped for lack of room");
}

TEST(store_lists_a_stall_that_two_agents_recorded_once)
{
    AUTO(store_release) struct store *store = store_new();
    AUTO(history_reader_release) struct history_reader *history = reader_of(store);

    put_record(store, 1, 1, "same", 0, 10);
    put_record(store, 2, 91, "same", 0, 10);
    put_record(store, 2, 2, "other", 1, 10);
    put_record(store, 1, 3, "joined", 20, 90);
    put_record(store, 2, 92, "joined", 60, 91);
    put_record(store, 2, 4, "outlasted", 100, 500);
    put_record(store, 1, 93, "outlasted", 100, 120);
    put_record(store, 1, 5, "handed-over", 600, 700);
    put_record(store, 2, 6, "handed-over", 695, 750);
    check_list(history, (struct incident_query){0}, 1, 6, 1);
    check_list(history, (struct incident_query){.is_newest_first = true, .limit = 1}, 6, 1, -1);
}

TEST(store_passes_over_unknown_kinds_and_members)
{
    AUTO(store_release) struct store *store = store_new();
    AUTO(history_reader_release) struct history_reader *history = reader_of(store);
    AUTO_BUFFER struct buffer text = {0};

    put_jobs(store);
    incident_write(&(struct incident){.name = {"ci", "job-7", "", ""}, .uid = ""}, &text);
    text.length--;
    buffer_add(&text, ",\"cause\":{\"id\":[1]}}");
    put_entry(store, (struct entry){ENTRY_INCIDENT, 1, 7, 20, START + 20 * SECOND, .until = START},
              &text);
    put_entry(store, (struct entry){ENTRY_KIND_END + 3, 1, .since = START, .until = START}, &text);
    put_entry(store, (struct entry){ENTRY_NOTE, .subject = NOTE_COUNT + 3}, &text);
    check_jobs(history);
    CHECK(!history_note(history, NOTE_DAMAGED));
}
