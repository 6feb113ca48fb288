/*
 * The past of one node, wherever its entries come from. Not thread-safe. Times are on the wall
 * clock. -ENODATA means that there is nothing there, and -EBADMSG that the history makes no sense.
 * A damaged entry is skipped, and history_loss() then says so.
 */
#pragma once

#include "analyze/incidents/grouping.h"
#include "history/entry.h"
#include "model/threads/timeline_merge.h"

struct history_reader;

/* It takes the source over. */
struct history_reader *history_reader_new(struct history_source source);
/* A history folder, its file, or an exported one. */
int history_reader_open_path(const char *path, struct history_reader **history,
                             struct error *error);
/* Accepts NULL. */
void history_reader_close(struct history_reader *history);
/* For AUTO(). */
void history_reader_release(struct history_reader **history);

/* As history_source.select, but it keeps the extent to itself. */
int history_select(struct history_reader *history, const struct history_query *query,
                   entry_handler *handle, void *context, struct error *error);
/* From its first sample to its newest. */
int history_extent(struct history_reader *history, uint64_t *since, uint64_t *until,
                   struct error *error);
/* What the source has said so far, or NULL. */
const char *history_note(const struct history_reader *history, enum note note);
/*
 * Says what the answers so far lack: the agent's file, damaged entries, or dropped incidents. It is
 * NULL if they lack nothing, and lasts until the next call.
 */
const char *history_loss(struct history_reader *history);
/* The start of the window nearest to that one which is within the samples. */
uint64_t history_nearest(const struct history_reader *history, uint64_t time, uint64_t window);
/* Why it has no older history, or NULL. */
const char *history_why_short(const struct history_reader *history);

/* The samples on both sides of a time. Each may be NULL. */
struct neighbors {
    struct snapshot *before; /* at it, or earlier */
    struct snapshot *after;
    uint64_t run; /* the caller may set it, to stay with that run where two agents overlap */
};

int history_seek(struct history_reader *history, uint64_t time, struct neighbors *neighbors,
                 struct error *error);
void neighbors_free(struct neighbors *neighbors);
/* The sample that a window begins with. In a gap, the next one if it comes within `timeout`. */
int history_start_at(struct history_reader *history, uint64_t time, uint64_t timeout,
                     struct snapshot **snapshot, struct error *error);
/* The sample that was written last, even if the clock was set back. */
int history_newest(struct history_reader *history, struct snapshot **snapshot, struct error *error);

/* walk.c. The handler gets samples in order, about `step` apart. */
typedef void sample_handler(void *context, struct snapshot *sample);
/* From CHUNK_LENGTH on, the step reads only keyframes, which is far quicker. */
int history_walk(struct history_reader *history, uint64_t since, uint64_t until, uint64_t step,
                 sample_handler *handle, void *context, struct error *error);
/* The last keyframe up to a time, which is quick to read. */
int history_last_keyframe(struct history_reader *history, uint64_t time, struct snapshot **keyframe,
                          struct error *error);

/* incidents.c */
#define MAX_INCIDENT_PAGE 256

/* Which incidents to read, and how far reading has come. */
struct incident_query {
    uint64_t since; /* it selects those that overlap this range; an `until` of 0 is no bound */
    uint64_t until;
    /* Each is NULL or a group_text(). With both, an incident need fit only one of them. */
    const char *victim;
    const char *culprit;
    bool is_newest_first; /* by their starts */
    bool has_threads;     /* whether to read their reports on threads too */
    bool ends_at_until;   /* whether a visit leaves out the victims that joined after `until` */
    size_t limit;         /* of one page; 0 or anything larger means MAX_INCIDENT_PAGE */

    /* Zeros begin at the first. With only `since` set, it begins at that time, in either order. */
    struct incident_position after;
    bool has_more; /* only a result */
};

/*
 * Replaces `page` with the next incidents, in the query's order, and moves the query on. A page is
 * full unless it is the last. A stall that two agents recorded is listed once.
 */
int history_incident_page(struct history_reader *history, struct incident_query *query,
                          struct incidents *page, struct error *error);
/* Adds its timeline. The error of -ENODATA or -EACCES says why there is none. */
int history_timeline(struct history_reader *history, const struct incident *incident,
                     struct timeline_merge *merge, struct error *error);
/* What the recorder saw of a group between two samples. The same holds. */
int history_threads(struct history_reader *history, const struct snapshot *earlier,
                    const struct snapshot *later, uint64_t group, struct thread_report **report,
                    struct error *error);

/* incident_groups.c. The group lasts only for the call. Returning false ends the visit. */
typedef bool incident_handler(void *context, const struct incident_group *group);
/*
 * Gives the handler each incident that has a record which fits the query, once, in the order of
 * those records. The incident comes with the records that do not fit, but see `ends_at_until`.
 */
int history_visit_incidents(struct history_reader *history, struct incident_query query,
                            incident_handler *handle, void *context, struct error *error);

/* name_index.c. Workloads that a history names. The snapshot has only what lookup_name() needs. */
struct name_index {
    struct snapshot *names;
    uint64_t *active; /* for each workload, the last time at which it is known to have been there */
    bool is_partial;  /* more names fit than it holds, so it has those that were seen last */
};

/*
 * Finds what a user's text may mean: the workloads of the last sample, and the best fits among
 * those that ended or that an incident names. None is marked as alive, so lookup_with_process() on
 * `index->names` lets an exact name win. Free the index in any case.
 */
int history_find_names(struct history_reader *history, const char *text, const char *process,
                       struct name_index *index, struct error *error);

/* The latest `active` of the workloads of that name, or in the group of that name. */
uint64_t name_index_active(const struct name_index *index, const struct name *name);
void name_index_free(struct name_index *index);

/* For this folder. The largest time of a sample, and the newest one's, as of the last selection. */
uint64_t history_end(const struct history_reader *history);
uint64_t history_newest_time(const struct history_reader *history);
/* The list is settled. */
int history_load(struct history_reader *history, const struct history_query *query,
                 struct entries *entries, struct error *error);
/* Counts an entry that was skipped, once however often it is met. */
void history_count_damage(struct history_reader *history, const struct entry *entry);
int read_keyframe(const struct entry *keyframe, struct snapshot **snapshot, struct error *error);
int fail_damaged(const struct entry *entry, const char *detail, struct error *error);
