/* Made-up stores and files for the tests of the store, and the checks that they share. */
#pragma once

#include "history/database.h"
#include "history/reader.h"

#define START (1900000000 * SECOND)
#define JOBS 300
#define PAGE_BYTES 4096

void put_entry(struct store *store, struct entry entry, const struct buffer *content);
/* Times are in seconds from START. The culprit is ci/runner-N, for the serial modulo 3. */
void put_record(struct store *store, uint64_t run, uint64_t serial, const char *pod, uint64_t since,
                uint64_t until);
/* Job N is ci/job-N, and they begin three at a time. */
void put_jobs(struct store *store);
void check_list(struct history_reader *history, struct incident_query query, int first, int last,
                int step);
void check_best_name(struct history_reader *history, const char *text, bool is_exact,
                     const char *pod);
void check_jobs(struct history_reader *history);

/* A folder for one test, with a file in it. */
struct scratch {
    char folder[32];
    char *path;
    struct buffer bytes; /* that each round starts from */
};

void load_bytes(const char *path, struct buffer *bytes);
void scratch_restore(const struct scratch *scratch);
struct scratch scratch_new(void);
void scratch_free(struct scratch *scratch);
int upgrade_file(const char *path);
/* Adds the jobs to the file. It stays of version 1, if so asked. */
void add_jobs(struct scratch *scratch, bool is_version_1);
struct entries all_entries(const char *path);
