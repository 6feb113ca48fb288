/* An agent's history folder: what never waits for a query, and what stays within the size. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/incident_json.h"
#include "history/database.h"
#include "history/directory.h"
#include "history/disk_writer.h"
#include "history/reader.h"
#include "made_node.h"
#include "unit.h"

#define START (1700000000 * SECOND)
#define MEBIBYTE (1 << 20)
#define AWAIT(condition)                                                                           \
    for (int tries = 0; !(condition); usleep(1000))                                                \
    CHECK(++tries < 60000)

struct folder {
    char path[32];
};

/* A query on a thread of its own, which blocks in its handler at the first keyframe. */
struct held_query {
    struct history_source source;
    pthread_t thread;
    sem_t entered;
    sem_t released;
    bool has_entered;
    int result;
};

static struct folder folder_new(void)
{
    struct folder folder = {"/tmp/stallsplit-test-XXXXXX"};

    CHECK(mkdtemp(folder.path));
    return folder;
}

static size_t visit_files(const struct folder *folder, bool removes)
{
    DIR *listing = opendir(folder->path);
    const struct dirent *file;
    struct stat status;
    size_t bytes = 0;

    while (listing && (file = readdir(listing))) {
        if (fstatat(dirfd(listing), file->d_name, &status, 0) == 0 && S_ISREG(status.st_mode))
            bytes += (size_t)status.st_size;
        if (removes)
            unlinkat(dirfd(listing), file->d_name, 0);
    }
    if (listing)
        closedir(listing);
    return bytes;
}

static void folder_remove(struct folder *folder)
{
    visit_files(folder, true);
    rmdir(folder->path);
}

static bool has_file(const struct folder *folder, const char *name)
{
    AUTO_FREE char *path = format_text("%s/%s", folder->path, name);

    return access(path, F_OK) == 0;
}

/* The time of the last sample that another process would find in the folder, or 0. */
static uint64_t last_on_disk(const struct folder *folder)
{
    AUTO_FREE char *path = format_text("%s/" HISTORY_FILE_NAME, folder->path);
    AUTO(store_release) struct store *store = NULL;
    struct error error;
    uint64_t since;
    uint64_t until;

    return store_open(path, &store, &error) == 0 && store_extent(store, &since, &until) ? until : 0;
}

static struct history_writer *writer_on(const struct folder *folder, size_t bytes)
{
    struct history_writer *writer =
        history_writer_new(&(struct history_writer_options){.memory_bytes = MEMORY_BYTES});
    struct error error;

    CHECK_INT(history_writer_use_directory(writer, folder->path, bytes, &error), 0);
    return writer;
}

static int note_first_extent(void *until, struct entry *entry, struct error *error)
{
    (void)error;
    if (*(uint64_t *)until == 0)
        *(uint64_t *)until = entry->subject == NOTE_EXTENT ? entry->until : 1;
    return 0;
}

/* As last_on_disk(), without opening the file, which would keep SQLite from reusing its log. */
static uint64_t last_written(struct history_writer *writer, uint64_t now)
{
    uint64_t until = 0;
    struct error error;

    if (history_writer_status(writer).disk.bytes > 0)
        history_writer_select(writer, &(struct history_query){now, .until = now}, note_first_extent,
                              &until, &error);
    return until;
}

/* Runs in batches, and waits each time until no more than one batch is missing on the disk. */
static void run_onto_disk(struct made_node *node, struct history_writer *writer, unsigned seconds)
{
    for (; seconds > 0; seconds -= 5) {
        made_run(node, writer, 5);
        AWAIT(last_written(writer, node->time) + 5 * SECOND >= node->time);
    }
}

static int hold(void *context, struct entry *entry, struct error *error)
{
    struct held_query *held = context;

    (void)error;
    if (entry->kind == ENTRY_KEYFRAME && !held->has_entered) {
        held->has_entered = true;
        sem_post(&held->entered);
        sem_wait(&held->released);
    }
    return 0;
}

static void *run_query(void *context)
{
    struct history_query all = {0, END_OF_TIME, .parts = PART_SAMPLES};
    struct held_query *held = context;
    struct error error;

    held->result = held->source.select(held->source.context, &all, hold, held, &error);
    return NULL;
}

static void query_hold(struct held_query *held, struct history_source source)
{
    *held = (struct held_query){.source = source};
    sem_init(&held->entered, 0, 0);
    sem_init(&held->released, 0, 0);
    CHECK_INT(pthread_create(&held->thread, NULL, run_query, held), 0);
    sem_wait(&held->entered);
}

static int query_release(struct held_query *held)
{
    sem_post(&held->released);
    pthread_join(held->thread, NULL);
    return held->result;
}

static int select_from_memory(void *memory, const struct history_query *query,
                              entry_handler *handle, void *context, struct error *error)
{
    return memory_store_select(memory, query, handle, context, error);
}

static void add_keyframe(struct memory_store *memory, struct disk_writer *disk, uint64_t uptime)
{
    AUTO(entry_free)
    struct entry entry = {ENTRY_KEYFRAME, START, uptime, .since = START + uptime,
                          .until = START + uptime};
    AUTO_BUFFER struct buffer content = {0};

    buffer_add(&content, "a sample");
    entry_pack(&entry, &content);
    memory_store_add(memory, &entry);
    memory_store_flush(memory);
    disk_writer_add(disk, &entry);
    disk_writer_wake(disk);
}

static uint64_t length_on_disk(struct disk_writer *disk)
{
    struct history_status status = {0};

    disk_writer_describe(disk, &status);
    return status.disk.length;
}

TEST(disk_writer_goes_on_while_a_query_holds_the_memory_store)
{
    AUTO(folder_remove) struct folder folder = folder_new();
    struct memory_store *memory = memory_store_new(MEMORY_BYTES);
    struct disk_writer *disk;
    struct held_query held;
    struct error error;

    CHECK_INT(disk_writer_start(&(struct disk_writer_options){folder.path, 64 * MEBIBYTE, memory},
                                &disk, &error),
              0);
    add_keyframe(memory, disk, 0);
    add_keyframe(memory, disk, SECOND);
    AWAIT(length_on_disk(disk) == SECOND);
    query_hold(&held, (struct history_source){select_from_memory, NULL, memory});
    add_keyframe(memory, disk, 2 * SECOND);
    AWAIT(length_on_disk(disk) == 2 * SECOND);
    CHECK_INT(query_release(&held), 0);
    memory_store_flush(memory);
    CHECK_INT(memory_store_size(memory).length, 2 * SECOND);
    CHECK(disk_writer_stop(disk));
    memory_store_free(memory);
}

TEST(disk_writer_and_other_queries_go_on_while_a_query_holds_the_file)
{
    AUTO(folder_remove) struct folder folder = folder_new();
    AUTO(made_node_free) struct made_node node = {.pods = 9, .time = START};
    struct history_writer *writer = writer_on(&folder, 64 * MEBIBYTE);
    struct history_source source = {history_writer_select, NULL, writer};
    AUTO(history_reader_release) struct history_reader *history = history_reader_new(source);
    AUTO(neighbors_free) struct neighbors found = {0};
    struct held_query held;
    struct error error;

    run_onto_disk(&node, writer, 10);
    AWAIT(last_on_disk(&folder) > START);
    query_hold(&held, source);
    run_onto_disk(&node, writer, 30);
    CHECK_INT(history_seek(history, START + 39 * SECOND, &found, &error), 0);
    CHECK(found.before && found.before->time == START + 39 * SECOND);
    CHECK_INT(query_release(&held), 0);
    history_writer_stop(writer);
    CHECK_INT(last_on_disk(&folder), START + 39 * SECOND);
}

TEST(disk_writer_ends_a_query_that_makes_the_log_outgrow_its_share)
{
    AUTO(folder_remove) struct folder folder = folder_new();
    AUTO(made_node_free) struct made_node node = {.pods = 9, .time = START};
    struct history_writer *writer = writer_on(&folder, MEBIBYTE);
    struct held_query held;

    run_onto_disk(&node, writer, 10);
    AWAIT(last_on_disk(&folder) > START);
    query_hold(&held, (struct history_source){history_writer_select, NULL, writer});
    /* Each of 30 writes adds three pages or more to a log that may have 43. */
    run_onto_disk(&node, writer, 150);
    CHECK_INT(query_release(&held), -ECANCELED);
    history_writer_stop(writer);
}

TEST(disk_writer_keeps_250_pods_within_one_mebibyte)
{
    AUTO(folder_remove) struct folder folder = folder_new();
    AUTO(made_node_free) struct made_node node = {.pods = 250, .has_noise = true, .time = START};
    struct history_writer *writer = writer_on(&folder, MEBIBYTE);
    size_t largest = 0;

    for (int batch = 0; batch < 40; batch++) {
        size_t bytes;

        run_onto_disk(&node, writer, 5);
        bytes = visit_files(&folder, false);
        largest = bytes > largest ? bytes : largest;
    }
    CHECK_INT(history_writer_status(writer).faults[FAULT_FULL], 0);
    history_writer_stop(writer);
    CHECK(largest > MEBIBYTE / 2);
    CHECK_NEAR((double)largest, 0, MEBIBYTE);
}

TEST(disk_writer_counts_what_is_too_large_for_the_size)
{
    AUTO(folder_remove) struct folder folder = folder_new();
    AUTO(made_node_free) struct made_node node = {.pods = 2000, .has_noise = true, .time = START};
    struct history_writer *writer = writer_on(&folder, MEBIBYTE);

    made_run(&node, writer, 6);
    AWAIT(history_writer_status(writer).faults[FAULT_FULL] > 0);
    history_writer_stop(writer);
    CHECK(visit_files(&folder, false) <= MEBIBYTE);
}

/* On a starved machine, a writer can outlast the timeout of history_writer_stop(). */
static bool is_unlocked(const struct folder *folder)
{
    AUTO_CLOSE int fd = directory_lock(folder->path, &(struct error){0});

    return fd >= 0;
}

TEST(disk_writer_counts_set_aside_files_against_the_size_and_keeps_the_newest)
{
    AUTO(folder_remove) struct folder folder = folder_new();
    AUTO_FREE char *path = format_text("%s/" HISTORY_FILE_NAME, folder.path);

    for (int start = 1; start <= 5; start++) {
        AUTO(made_node_free)
        struct made_node node = {.pods = 110, .has_noise = true, .time = START};
        AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
        struct history_writer *writer;

        CHECK_INT(ftruncate(fd, MEBIBYTE + MEBIBYTE / 4), 0);
        writer = writer_on(&folder, 2 * MEBIBYTE);
        /* The last run makes more history than is left of the size. */
        made_run(&node, writer, start == 5 ? 240 : 5);
        AWAIT(last_on_disk(&folder) + 5 * SECOND >= node.time);
        history_writer_stop(writer);
        AWAIT(is_unlocked(&folder));
        CHECK(visit_files(&folder, false) <= 2 * MEBIBYTE);
    }
    CHECK(has_file(&folder, HISTORY_FILE_NAME ".set-aside-5"));
    CHECK(!has_file(&folder, HISTORY_FILE_NAME ".set-aside-4"));
}

static int count_second_run(void *count, struct entry *entry, struct error *error)
{
    (void)error;
    *(int *)count += entry->kind == ENTRY_KEYFRAME && entry->run != START;
    return 0;
}

TEST(disk_writer_that_waited_for_the_folder_repeats_only_the_last_minute)
{
    AUTO(folder_remove) struct folder folder = folder_new();
    AUTO(made_node_free) struct made_node first = {.pods = 9, .time = START};
    AUTO(made_node_free) struct made_node second = {.pods = 9, .time = START + 30 * SECOND};
    AUTO(history_reader_release) struct history_reader *history = NULL;
    struct history_writer *owner = writer_on(&folder, 64 * MEBIBYTE);
    struct history_writer *waiter;
    struct error error;
    int keyframes = 0;

    made_run(&first, owner, 300);
    AWAIT(last_on_disk(&folder) > 0);
    waiter = writer_on(&folder, 64 * MEBIBYTE);
    made_run(&second, waiter, 320);
    AWAIT(history_writer_status(waiter).faults[FAULT_IN_USE] > 0);
    history_writer_stop(owner);
    history_writer_stop(waiter);
    CHECK_INT(last_on_disk(&folder), START + 349 * SECOND);
    CHECK_INT(history_reader_open_path(folder.path, &history, &error), 0);
    CHECK_INT(history_select(history,
                             &(struct history_query){0, END_OF_TIME, .parts = PART_SAMPLES},
                             count_second_run, &keyframes, &error),
              0);
    /* The first agent covers up to 299 s, so only those at 270 s and 330 s are needed. */
    CHECK_INT(keyframes, 2);
}

static bool stalls_briefly_in_turn(unsigned pod, uint64_t second)
{
    return second % 10 >= 5 && pod == second / 10;
}

TEST(disk_writer_keeps_the_incidents_that_memory_drops_and_reports_no_loss)
{
    AUTO(folder_remove) struct folder folder = folder_new();

    for (int has_disk = 0; has_disk <= 1; has_disk++) {
        AUTO(made_node_free)
        struct made_node node = {20, false, stalls_briefly_in_turn, .time = START};
        struct history_writer *writer =
            history_writer_new(&(struct history_writer_options){.memory_bytes = 16 << 10});
        AUTO(history_reader_release)
        struct history_reader *history =
            history_reader_new((struct history_source){history_writer_select, NULL, writer});
        AUTO(entries_free) struct entries entries = {0};
        struct error error;

        if (has_disk) {
            CHECK_INT(history_writer_use_directory(writer, folder.path, 64 << 20, &error), 0);
            AWAIT(history_writer_status(writer).disk.bytes > 0);
        }
        made_run(&node, writer, 240);
        CHECK_INT(history_select(
                      history,
                      &(struct history_query){START, END_OF_TIME, .parts = PART(ENTRY_INCIDENT)},
                      entries_take, &entries, &error),
                  0);
        history_writer_stop(writer);
        CHECK_INT(history_note(history, NOTE_DROPPED) != NULL, !has_disk);
    }
}

TEST(disk_writer_reports_the_incidents_that_memory_dropped_while_the_folder_was_unusable)
{
    AUTO(folder_remove) struct folder folder = folder_new();
    AUTO(made_node_free) struct made_node node = {20, false, stalls_briefly_in_turn, .time = START};
    AUTO(history_reader_release) struct history_reader *history = NULL;
    AUTO(incidents_free) struct incidents page = {0};
    struct history_writer *writer =
        history_writer_new(&(struct history_writer_options){.memory_bytes = 16 << 10});
    struct error error;
    int lock = directory_lock(folder.path, &error);

    CHECK_INT(history_writer_use_directory(writer, folder.path, 64 << 20, &error), 0);
    made_run(&node, writer, 240);
    history = history_reader_new((struct history_source){history_writer_select, NULL, writer});
    CHECK_INT(history_extent(history, &(uint64_t){0}, &(uint64_t){0}, &error), 0);
    CHECK_CONTAINS(history_loss(history), "cannot read its history file");
    history_reader_release(&history);
    close(lock);
    history_writer_stop(writer);
    CHECK_INT(history_reader_open_path(folder.path, &history, &error), 0);
    CHECK_INT(
        history_incident_page(history, &(struct incident_query){.since = START}, &page, &error), 0);
    CHECK(page.count > 0 && page.count < node.pods);
    CHECK_CONTAINS(history_loss(history), "dropped for lack of room");
}

/* Exit records without the index of names, as an upgrade from version 1 finds them. */
static void put_unindexed_jobs(struct store *store, unsigned count)
{
    struct error error;

    CHECK_INT(store_begin(store, &error), 0);
    for (unsigned job = 1; job <= count; job++) {
        AUTO_FREE char *pod = format_text("job-%u", job * 2654435761U);
        AUTO(entry_free)
        struct entry entry = {ENTRY_EXIT_RECORD, 1, job, .since = START, .until = START};
        AUTO_BUFFER struct buffer text = {0};

        exit_record_write(&(struct workload){.name = {"ci", pod, "", ""}, .uid = ""}, &text);
        entry_pack(&entry, &text);
        CHECK_INT(store_put(store, &entry, &error), 0);
    }
    CHECK_INT(store_run_script(store, "DELETE FROM names; DELETE FROM mentions; COMMIT", &error),
              0);
}

static uint64_t indexed_jobs(struct store *store)
{
    struct error error;
    uint64_t count;

    CHECK_INT(store_run(store, "SELECT count(*) FROM mentions", NO_NUMBERS, &count, &error), 0);
    return count;
}

TEST(disk_writer_pauses_an_upgrade_while_a_query_holds_the_log)
{
    const unsigned jobs = 4000;
    AUTO(folder_remove) struct folder folder = folder_new();
    AUTO_FREE char *path = format_text("%s/" HISTORY_FILE_NAME, folder.path);
    AUTO_FREE char *log = format_text("%s-wal", path);
    AUTO(made_node_free) struct made_node node = {.pods = 9, .time = START};
    AUTO(store_release) struct store *store = NULL;
    struct history_writer *writer;
    struct stat status;
    struct error error;

    CHECK_INT(directory_make_file(path, &error), 0);
    CHECK_INT(store_open_to_write(path, &store, &error), 0);
    put_unindexed_jobs(store, jobs);
    CHECK_INT(store_share(store, MEBIBYTE, &error), 0);
    CHECK_INT(store_run_script(store, "BEGIN", &error), 0);
    CHECK_INT(indexed_jobs(store), 0);
    writer = writer_on(&folder, 6 * MEBIBYTE);
    /* An upgrade that did not pause would be done after these 32 writes, at 128 jobs in each. */
    run_onto_disk(&node, writer, 160);
    CHECK_INT(stat(log, &status), 0);
    CHECK_NEAR((double)status.st_size, 0, 2 * MEBIBYTE);
    CHECK_INT(store_run_script(store, "COMMIT", &error), 0);
    for (int writes = 0; indexed_jobs(store) < jobs; run_onto_disk(&node, writer, 5))
        CHECK(++writes < 200);
    store_release(&store);
    history_writer_stop(writer);
}
