/*
 * Entries in one SQLite database: the agent's memory, its file, or an export. A store is
 * for one thread at a time. This folder alone uses SQLite.
 *
 * Errors are -EBADMSG for a damaged or foreign file, -EPROTONOSUPPORT for a newer version, -ENOSPC,
 * -EROFS, -EBUSY or -EIO. Their text gives the cause, and the caller says which file it is.
 */
#pragma once

#include <stdio.h>

#include "history/entry.h"

struct store;

/* An empty one in memory. */
struct store *store_new(void);
/* Nothing in the file is trusted, or changed. */
int store_open(const char *path, struct store **store, struct error *error);
/* Copies a stream (see stream.h) into a temporary database. */
int store_load_stream(FILE *file, struct store **store, struct error *error);
/* The file must exist. An empty one becomes a store; any other that is not one is left alone. */
int store_open_to_write(const char *path, struct store **store, struct error *error);
/*
 * Lets others read while it is written, through a log of about that many bytes beside it. A file of
 * version 1 becomes version 2 here, so call this before writing to a file that was not empty.
 */
int store_share(struct store *store, size_t log_bytes, struct error *error);
/*
 * Indexes a few more of the entries that version 1 wrote, in one transaction. Returns 1 if there
 * may be more, 0 when it is done, or an error. Queries are right throughout, and quick at the end.
 */
int store_upgrade(struct store *store, struct error *error);
/* Reads every page. It rebuilds indexes that disagree with the table, and fails on other damage. */
int store_check(struct store *store, struct error *error);
/* Folds the log into the file, so that the file alone is whole. Call it only on a sound store. */
void store_unshare(struct store *store);
/* Accepts NULL. */
void store_close(struct store *store);
/* For AUTO(). */
void store_release(struct store **store);

/* What is put between these two is stored whole, or with a `result` below 0 not at all. */
int store_begin(struct store *store, struct error *error);
int store_end(struct store *store, int result, struct error *error);
/* An entry_handler. It replaces the entry of the same kind, run, subject and number. */
int store_put(void *store, struct entry *entry, struct error *error);
/* For a store so small that queries by name can read all of it. Do not mix the two in one store. */
int store_put_unindexed(struct store *store, const struct entry *entry, struct error *error);

/* Fits history_source.select. A damaged entry is replaced by a NOTE_DAMAGED. */
int store_select(void *store, const struct history_query *query, entry_handler *handle,
                 void *context, struct error *error);
/* Adds all but the notes put since `*place`, up to about so many bytes, and moves `*place` on. */
void store_read_on(struct store *store, int64_t *place, size_t max_bytes, struct entries *entries);
/* False if it has no samples. */
bool store_extent(struct store *store, uint64_t *since, uint64_t *until);
/* In use: the file can be larger. */
size_t store_bytes(struct store *store);

/* retention.c */
/* For one agent's store. Drops the chunks that began before `uptime`, and their captures. */
void store_drop_before(struct store *store, uint64_t uptime);
/* The uptime of its second keyframe, or 0. */
uint64_t store_second_keyframe(struct store *store);
/* Brings incidents and exit records within so many bytes. */
int store_trim_incidents(struct store *store, size_t max_bytes, struct error *error);
/* Brings it within so many bytes, by what is least missed. `now` is on the wall clock. */
int store_thin(struct store *store, size_t max_bytes, uint64_t now, struct error *error);
