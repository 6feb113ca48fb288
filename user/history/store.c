#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/text.h"
#include "history/database.h"
#include "history/stream.h"

#define APPLICATION_ID 0x53545350 /* "STSP" */
#define BUSY_TIMEOUT_MS 2000
#define FOREIGN "it is not a stallsplit history"

/* `by_time` has all but the data, so that retention need not read the entries. */
static const char schema[] =
    "CREATE TABLE entries (id INTEGER PRIMARY KEY AUTOINCREMENT, kind INTEGER NOT NULL,"
    " run INTEGER NOT NULL, subject INTEGER NOT NULL, number INTEGER NOT NULL,"
    " since INTEGER NOT NULL, until INTEGER NOT NULL, peak INTEGER NOT NULL,"
    " size INTEGER NOT NULL, bytes INTEGER NOT NULL, data BLOB NOT NULL,"
    " UNIQUE (kind, run, subject, number));"
    "CREATE INDEX by_time ON entries (kind, since, until, run, subject, number, peak, bytes);";

/* All that version 2 adds to version 1's schema. names.c explains these tables. */
static const char schema_of_names[] =
    "CREATE TABLE names (name BLOB PRIMARY KEY, hash INTEGER NOT NULL, seen INTEGER NOT NULL)"
    " WITHOUT ROWID;"
    "CREATE TABLE mentions (entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE,"
    " place INTEGER NOT NULL, hash INTEGER NOT NULL, PRIMARY KEY (entry, place)) WITHOUT ROWID;"
    "CREATE INDEX by_hash ON mentions (hash);"
    "PRAGMA user_version = 2;";

int store_fail(const struct store *store, struct error *error)
{
    /* SQLite does not note the cause of a commit that failed, but leaves it in errno. */
    int cause = sqlite3_extended_errcode(store->database) == SQLITE_IOERR_WRITE
                    ? errno
                    : sqlite3_system_errno(store->database);
    AUTO_FREE char *detail = text_printable(sqlite3_errmsg(store->database));

    switch (sqlite3_errcode(store->database)) {
    case SQLITE_NOTADB:
        return fail(error, -EBADMSG, FOREIGN ", or its start is damaged");
    case SQLITE_CORRUPT:
    case SQLITE_ERROR:
    case SQLITE_TOOBIG:
    case SQLITE_CONSTRAINT:
        return fail(error, -EBADMSG, "it is damaged (%.200s)", detail);
    case SQLITE_INTERRUPT:
        return fail(error, -EBADMSG, "it takes too long to search, and may be damaged");
    case SQLITE_FULL:
        return fail(error, -ENOSPC, "the disk is full");
    case SQLITE_READONLY:
        return fail(error, -EROFS, "it or its folder is read-only");
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
        return fail(error, -EBUSY, "another program has locked it");
    default:
        if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG)
            return fail(error, -ENOSPC, "%s", strerror(cause));
        return fail(error, cause == EROFS || cause == EACCES ? -EROFS : -EIO, "%.200s",
                    cause ? strerror(cause) : detail);
    }
}

static void bind_numbers(sqlite3_stmt *statement, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count && (int)i < sqlite3_bind_parameter_count(statement); i++)
        sqlite3_bind_int64(statement, (int)i + 1, (sqlite3_int64)MIN(numbers[i], INT64_MAX));
}

sqlite3_stmt *store_prepare(const struct store *store, const char *sql, const uint64_t *numbers,
                            size_t count)
{
    sqlite3_stmt *statement = NULL;

    sqlite3_prepare_v2(store->database, sql, -1, &statement, NULL);
    bind_numbers(statement, numbers, count);
    return statement;
}

sqlite3_stmt *store_cached(struct store *store, enum statement which, const char *sql)
{
    if (!store->statements[which])
        store->statements[which] = store_prepare(store, sql, NO_NUMBERS);
    return store->statements[which];
}

int store_write(struct store *store, enum statement which, const char *sql, const uint64_t *numbers,
                size_t count, const struct buffer *bytes, struct error *error)
{
    sqlite3_stmt *statement = store_cached(store, which, sql);
    int result;

    if (!statement)
        return store_fail(store, error);
    bind_numbers(statement, numbers, count);
    if (bytes)
        sqlite3_bind_blob64(statement, (int)count + 1, buffer_text(bytes), bytes->length,
                            SQLITE_STATIC);
    result = sqlite3_step(statement) == SQLITE_DONE ? 0 : store_fail(store, error);
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return result;
}

int store_run(const struct store *store, const char *sql, const uint64_t *numbers, size_t count,
              uint64_t *result, struct error *error)
{
    AUTO(statement_release) sqlite3_stmt *statement = store_prepare(store, sql, numbers, count);
    int code = statement ? sqlite3_step(statement) : SQLITE_ERROR;

    if (result)
        *result = code == SQLITE_ROW ? column_number(statement, 0) : 0;
    return code == SQLITE_ROW || code == SQLITE_DONE ? 0 : store_fail(store, error);
}

int store_run_script(const struct store *store, const char *sql, struct error *error)
{
    return sqlite3_exec(store->database, sql, NULL, NULL, NULL) == SQLITE_OK
               ? 0
               : store_fail(store, error);
}

static int is_overdue(void *context)
{
    const struct store *store = context;

    return store->deadline && clock_ns(CLOCK_THREAD_CPUTIME_ID) > store->deadline;
}

/* A name that starts with "file:" or a colon would mean something else to SQLite. */
static int connect_to(struct store *store, const char *path, int flags, struct error *error)
{
    AUTO_FREE char *name = format_text("%s%s", path && path[0] && path[0] != '/' ? "./" : "",
                                       path ? path : ":memory:");
    static const int off[] = {SQLITE_DBCONFIG_ENABLE_TRIGGER, SQLITE_DBCONFIG_ENABLE_VIEW,
                              SQLITE_DBCONFIG_TRUSTED_SCHEMA};

    if (sqlite3_open_v2(name, &store->database, flags | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        return store_fail(store, error);
    for (size_t i = 0; i < COUNT_OF(off); i++)
        sqlite3_db_config(store->database, off[i], 0, NULL);
    sqlite3_db_config(store->database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(store->database, SQLITE_DBCONFIG_ENABLE_FKEY, 1, NULL);
    sqlite3_db_config(store->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_drop_modules(store->database, NULL);
    sqlite3_limit(store->database, SQLITE_LIMIT_LENGTH, MAX_ENTRY_BYTES);
    sqlite3_limit(store->database, SQLITE_LIMIT_SQL_LENGTH, 1 << 16);
    sqlite3_busy_timeout(store->database, BUSY_TIMEOUT_MS);
    sqlite3_progress_handler(store->database, 1000, is_overdue, store);
    return 0;
}

static int configure(const struct store *store, struct error *error)
{
    return store_run_script(store,
                            "PRAGMA cell_size_check = ON; PRAGMA temp_store = MEMORY;"
                            "PRAGMA secure_delete = OFF; PRAGMA cache_size = -256",
                            error);
}

static int create(const struct store *store, struct error *error)
{
    AUTO_FREE char *script =
        format_text("PRAGMA auto_vacuum = INCREMENTAL; BEGIN; PRAGMA application_id = %d;"
                    "%s %s COMMIT",
                    APPLICATION_ID, schema, schema_of_names);

    return store_run_script(store, script, error);
}

static int identify(const struct store *store, struct error *error)
{
    uint64_t application = 0;
    uint64_t version = 0;
    int result = store_run(store, "PRAGMA application_id", NO_NUMBERS, &application, error);

    if (result == 0)
        result = store_run(store, "PRAGMA user_version", NO_NUMBERS, &version, error);
    if (result < 0)
        return result;
    if (application != APPLICATION_ID || version == 0)
        return fail(error, -EBADMSG, FOREIGN);
    if (version > HISTORY_VERSION)
        return fail(error, -EPROTONOSUPPORT,
                    "it has format version %" PRIu64 ", and this stallsplit reads up to version "
                    "%d: use a newer one",
                    version, HISTORY_VERSION);
    return configure(store, error);
}

static int hand_over(struct store *made, int result, struct store **store)
{
    if (result < 0)
        store_close(made);
    else
        *store = made;
    return result;
}

/* Only a lack of memory can fail it, and then every later call reports that. */
struct store *store_new(void)
{
    struct store *store = allocate(1, sizeof(*store));
    struct error error;

    if (connect_to(store, NULL, SQLITE_OPEN_READWRITE, &error) == 0 && create(store, &error) == 0)
        configure(store, &error);
    return store;
}

int store_open(const char *path, struct store **store, struct error *error)
{
    struct store *made = allocate(1, sizeof(*made));
    int result = connect_to(made, path, SQLITE_OPEN_READONLY, error);

    return hand_over(made, result < 0 ? result : identify(made, error), store);
}

/* SQLite removes the file of a database without a name, however the process ends. */
int store_load_stream(FILE *file, struct store **store, struct error *error)
{
    struct store *made = allocate(1, sizeof(*made));
    int result = connect_to(made, "", SQLITE_OPEN_READWRITE, error);

    if (result == 0)
        result = create(made, error);
    if (result == 0)
        result = store_begin(made, error);
    if (result == 0)
        result = store_end(made, stream_read(file, store_put, made, error), error);
    return hand_over(made, result, store);
}

int store_open_to_write(const char *path, struct store **store, struct error *error)
{
    struct store *made = allocate(1, sizeof(*made));
    int result = connect_to(made, path, SQLITE_OPEN_READWRITE, error);
    uint64_t pages = 0;
    struct stat status;

    if (result == 0)
        result = store_run(made, "PRAGMA page_count", NO_NUMBERS, &pages, error);
    /* SQLite takes a file of one byte for an empty one. */
    if (result == 0 && pages == 0 && stat(path, &status) == 0 && status.st_size == 0)
        result = create(made, error);
    return hand_over(made, result < 0 ? result : identify(made, error), store);
}

int store_share(struct store *store, size_t log_bytes, struct error *error)
{
    AUTO_FREE char *script = format_text(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = %zu;"
        "PRAGMA journal_size_limit = %zu",
        MAX(log_bytes / 4096, 1), log_bytes);
    int result = store_run_script(store, script, error);
    uint64_t version = 0;

    if (result == 0)
        result = store_run(store, "PRAGMA user_version", NO_NUMBERS, &version, error);
    if (result < 0 || version != 1)
        return result;
    result = store_begin(store, error);
    return store_end(store, result < 0 ? result : store_run_script(store, schema_of_names, error),
                     error);
}

static int check_pages(struct store *store, struct error *error)
{
    AUTO(statement_release)
    sqlite3_stmt *check = store_prepare(store, "PRAGMA integrity_check(1)", NO_NUMBERS);
    const char *verdict;

    if (!check || sqlite3_step(check) != SQLITE_ROW)
        return store_fail(store, error);
    verdict = (const char *)sqlite3_column_text(check, 0);
    return verdict && strcmp(verdict, "ok") == 0
               ? 0
               : fail(error, -EBADMSG, "it is damaged (its pages do not fit together)");
}

/*
 * SQLite refuses to delete a row that disagrees with an index, which would stop retention. So the
 * indexes are rebuilt. Either copy may be the wrong one, so the row gets a wrong size and stays
 * damaged.
 */
int store_check(struct store *store, struct error *error)
{
    static const char repair[] =
        "CREATE TEMP TABLE damaged AS SELECT id FROM (SELECT " HEADER_COLUMNS ", id FROM entries "
        "INDEXED BY by_time) AS copy WHERE (" HEADER_COLUMNS ") != (SELECT " HEADER_COLUMNS
        " FROM entries WHERE id = copy.id);"
        "REINDEX; UPDATE entries SET size = size + 1 WHERE id IN damaged; DROP TABLE damaged";
    int result = check_pages(store, error);

    if (result != -EBADMSG)
        return result;
    result = store_begin(store, error);
    if (result == 0)
        result = store_run_script(store, repair, error);
    return store_end(store, result < 0 ? result : check_pages(store, error), error);
}

void store_unshare(struct store *store)
{
    struct error ignored; /* with a reader in it the log stays, which does no harm */

    store_run_script(store, "PRAGMA wal_checkpoint; PRAGMA journal_mode = DELETE", &ignored);
}

void store_close(struct store *store)
{
    if (!store)
        return;
    for (size_t i = 0; i < STATEMENT_COUNT; i++)
        sqlite3_finalize(store->statements[i]);
    sqlite3_close(store->database);
    free(store);
}

void store_release(struct store **store)
{
    store_close(TAKE(*store));
}

int store_begin(struct store *store, struct error *error)
{
    return store_run_script(store, "BEGIN IMMEDIATE", error);
}

int store_end(struct store *store, int result, struct error *error)
{
    if (result == 0)
        result = store_run_script(store, "COMMIT", error);
    if (!sqlite3_get_autocommit(store->database))
        sqlite3_exec(store->database, "ROLLBACK", NULL, NULL, NULL);
    return result;
}

int store_put_unindexed(struct store *store, const struct entry *entry, struct error *error)
{
    return store_write(store, STATEMENT_PUT,
                       "INSERT OR REPLACE INTO entries (" ENTRY_COLUMNS ", bytes) VALUES "
                       "(?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, length(?9))",
                       NUMBERS(entry->kind, entry->run, entry->subject, entry->number, entry->since,
                               entry->until, entry->peak, entry->size),
                       &entry->data, error);
}

int store_put(void *store, struct entry *entry, struct error *error)
{
    struct store *into = store;
    int result = store_put_unindexed(into, entry, error);
    uint64_t id = (uint64_t)sqlite3_last_insert_rowid(into->database);

    return result < 0 ? result : index_names(into, entry, id, error);
}

void store_read_on(struct store *store, int64_t *place, size_t max_bytes, struct entries *entries)
{
    AUTO(statement_release)
    sqlite3_stmt *rows = store_prepare(
        store, "SELECT " ENTRY_COLUMNS ", id FROM entries WHERE id > ?1 AND +kind != 8 ORDER BY id",
        NUMBERS((uint64_t)*place));
    struct error ignored; /* the bound on a list is far above any that is given */

    while (rows && entries->bytes < max_bytes && sqlite3_step(rows) == SQLITE_ROW) {
        AUTO(entry_free) struct entry entry = entry_from_row(rows);

        entries_take(entries, &entry, &ignored);
        *place = sqlite3_column_int64(rows, 9);
    }
}

size_t store_bytes(struct store *store)
{
    static const char *const pragmas[] = {"PRAGMA page_count", "PRAGMA freelist_count",
                                          "PRAGMA page_size"};
    uint64_t values[COUNT_OF(pragmas)] = {0};
    struct error ignored;

    for (size_t i = 0; i < COUNT_OF(pragmas); i++)
        store_run(store, pragmas[i], NO_NUMBERS, &values[i], &ignored);
    return (values[0] - MIN(values[0], values[1])) * values[2];
}
