#include "made_store.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "format/incident_json.h"
#include "model/lookup.h"
#include "unit.h"

/* It has one incident, with its processes and timeline, and one exit record. */
#define VERSION_1 "tests/stored/history-1.db"

void put_entry(struct store *store, struct entry entry, const struct buffer *content)
{
    struct error error;

    entry_pack(&entry, content);
    CHECK_INT(store_put(store, &entry, &error), 0);
    entry_free(&entry);
}

void put_record(struct store *store, uint64_t run, uint64_t serial, const char *pod, uint64_t since,
                uint64_t until)
{
    AUTO_FREE char *runner = format_text("runner-%d", (int)(serial % 3));
    struct incident_culprit culprit = {.name = {"ci", runner, "", ""}};
    const struct incident incident = {.name = {"ci", (char *)pod, "", ""},
                                      .uid = "",
                                      .since = START + since * SECOND,
                                      .until = START + until * SECOND,
                                      .culprits = &culprit,
                                      .culprit_count = 1};
    AUTO_BUFFER struct buffer text = {0};

    incident_write(&incident, &text);
    put_entry(
        store,
        (struct entry){ENTRY_INCIDENT, run, serial, since, incident.since, .until = incident.until},
        &text);
}

void put_jobs(struct store *store)
{
    for (unsigned job = 1; job <= JOBS; job++) {
        AUTO_FREE char *pod = format_text("job-%u", job);

        put_record(store, 1, job, pod, job / 3 * 10, job / 3 * 10 + 5);
    }
}

/* The serials of all incidents that a query finds, page by page. */
static char *list(struct history_reader *history, struct incident_query query)
{
    AUTO(incidents_free) struct incidents page = {0};
    struct buffer text = {0};
    struct error error;

    do {
        CHECK_INT(history_incident_page(history, &query, &page, &error), 0);
        CHECK(!query.has_more || page.count == (query.limit ? query.limit : MAX_INCIDENT_PAGE));
        for (size_t i = 0; i < page.count; i++)
            buffer_format(&text, "%d ", (int)page.items[i].group);
    } while (query.has_more);
    return buffer_take(&text);
}

void check_list(struct history_reader *history, struct incident_query query, int first, int last,
                int step)
{
    AUTO_FREE char *got = list(history, query);
    AUTO_BUFFER struct buffer want = {0};

    for (int serial = first; serial != last + step; serial += step)
        buffer_format(&want, "%d ", serial);
    CHECK_TEXT(got, buffer_text(&want));
}

void check_best_name(struct history_reader *history, const char *text, bool is_exact,
                     const char *pod)
{
    AUTO(name_index_free) struct name_index index = {0};
    AUTO(lookup_free) struct lookup found = {0};
    struct error error;

    CHECK_INT(history_find_names(history, text, NULL, &index, &error), 0);
    found = lookup_name(index.names, text);
    CHECK(found.count > 0 && found.is_exact == is_exact);
    CHECK_TEXT(found.names[0]->pod, pod);
}

void check_jobs(struct history_reader *history)
{
    check_list(history, (struct incident_query){.since = START}, 1, JOBS, 1);
    check_list(history, (struct incident_query){.victim = "ci/job-7"}, 7, 7, 1);
    check_best_name(history, "ci/job-7", true, "job-7");
}

void load_bytes(const char *path, struct buffer *bytes)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char block[PAGE_BYTES];

    buffer_free(bytes);
    for (ssize_t length; (length = read(fd, block, sizeof(block))) > 0;)
        buffer_append(bytes, block, (size_t)length);
    CHECK(bytes->length > 0);
}

static void remove_files(const struct scratch *scratch)
{
    static const char *const suffixes[] = {"", "-wal", "-shm", "-journal"};

    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        AUTO_FREE char *path = format_text("%s%s", scratch->path, suffixes[i]);

        unlink(path);
    }
}

void scratch_restore(const struct scratch *scratch)
{
    AUTO_CLOSE int fd = -1;

    remove_files(scratch);
    fd = open(scratch->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    CHECK_INT(write(fd, scratch->bytes.data, scratch->bytes.length), scratch->bytes.length);
}

struct scratch scratch_new(void)
{
    struct scratch scratch = {.folder = "/tmp/stallsplit-test-XXXXXX"};

    scratch.path = format_text("%s/" HISTORY_FILE_NAME, mkdtemp(scratch.folder));
    load_bytes(VERSION_1, &scratch.bytes);
    scratch_restore(&scratch);
    return scratch;
}

void scratch_free(struct scratch *scratch)
{
    remove_files(scratch);
    rmdir(scratch->folder);
    free(scratch->path);
    buffer_free(&scratch->bytes);
}

int upgrade_file(const char *path)
{
    AUTO(store_release) struct store *store = NULL;
    struct error error;
    int result = store_open_to_write(path, &store, &error);

    if (result == 0)
        result = store_share(store, 1 << 16, &error);
    while (result >= 0 && (result = store_upgrade(store, &error)) > 0)
        continue;
    if (result == 0)
        store_unshare(store);
    return result;
}

void add_jobs(struct scratch *scratch, bool is_version_1)
{
    AUTO(store_release) struct store *store = NULL;
    struct error error;

    CHECK_INT(upgrade_file(scratch->path), 0);
    CHECK_INT(store_open_to_write(scratch->path, &store, &error), 0);
    CHECK_INT(store_begin(store, &error), 0);
    put_jobs(store);
    CHECK_INT(store_end(store, 0, &error), 0);
    if (is_version_1)
        CHECK_INT(store_run_script(store,
                                   "DROP TABLE names; DROP TABLE mentions; PRAGMA user_version = 1",
                                   &error),
                  0);
    load_bytes(scratch->path, &scratch->bytes);
}

struct entries all_entries(const char *path)
{
    AUTO(store_release) struct store *store = NULL;
    struct entries entries = {0};
    struct error error;

    /* As an agent would open it, which may roll a journal back. */
    CHECK_INT(store_open_to_write(path, &store, &error), 0);
    store_read_on(store, &(int64_t){0}, SIZE_MAX, &entries);
    return entries;
}
