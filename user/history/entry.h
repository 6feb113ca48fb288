/* The unit in which history is stored, sent and exported: see docs/history-format.md. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/error.h"

#define HISTORY_PATH "/api/v1/history"
#define HISTORY_FILE_NAME "history.db"
#define HISTORY_VERSION 2
/* A chunk is a keyframe and the deltas that follow from it. It lasts no longer than this. */
#define CHUNK_LENGTH (60 * SECOND)
#define MAX_ENTRY_BYTES ((size_t)64 << 20)
/* Of what one request for /api/v1/history may ask. */
#define MAX_REPLY_BYTES ((size_t)12 << 20)
#define MAX_SAMPLE_QUERY (86400 * SECOND)
/* Of the names that one store gives for a typed one. */
#define MAX_FOUND_NAMES 256
/* Among those names, this marks a culprit, which may have ended before its incident did. */
#define CULPRIT_UID "(culprit)"
#define END_OF_TIME ((uint64_t)INT64_MAX - 86400 * SECOND)

/* The numbers are stored. Beside each: its `subject` and `number`. */
enum entry_kind {
    ENTRY_KEYFRAME = 1,    /* its uptime, 0 */
    ENTRY_DELTAS = 2,      /* the keyframe's uptime, how many of the chunk's samples come before */
    ENTRY_CAPTURE = 3,     /* a group's serial, the uptime at the end of the captured second */
    ENTRY_INCIDENT = 4,    /* a group's serial, the uptime at the start */
    ENTRY_PROCESSES = 5,   /* as for their incident */
    ENTRY_TIMELINE = 6,    /* the same */
    ENTRY_EXIT_RECORD = 7, /* a workload's serial, 0 */
    ENTRY_NOTE = 8,        /* an enum note, 0 but for NOTE_DAMAGED */
    ENTRY_KIND_END,
};

/* The numbers are stored. Those from NOTE_NO_NAMES to NOTE_UNREAD have a line of text. */
enum note {
    NOTE_EXTENT, /* of the samples' times; from a running agent, `peak` is the newest sample's */
    NOTE_NO_NAMES,
    NOTE_NO_TIMELINES,
    NOTE_SHORT,   /* why history does not reach further back */
    NOTE_UNREAD,  /* why the agent's file is left out */
    NOTE_DAMAGED, /* an entry was skipped; `number` tells it from others, and `since` is its time */
    NOTE_DROPPED, /* incidents that ended by its `until` were dropped for lack of room */
    NOTE_COUNT,
};

struct entry {
    enum entry_kind kind;
    uint64_t run; /* the agent's start_time */
    uint64_t subject;
    uint64_t number;
    uint64_t since; /* all three on the wall clock */
    uint64_t until;
    uint64_t peak; /* where an incident's worst minute begins */
    size_t size;   /* of the data once unpacked */
    struct buffer data;
};

struct entries {
    struct entry *items;
    size_t count;
    size_t bytes;
};

#define PART(kind) (1U << (kind))
#define PART_SAMPLES (PART(ENTRY_KEYFRAME) | PART(ENTRY_DELTAS))
#define PART_NAMES (PART(ENTRY_CAPTURE) | PART(ENTRY_PROCESSES))
#define PART_INCIDENTS (PART(ENTRY_INCIDENT) | PART(ENTRY_PROCESSES) | PART(ENTRY_TIMELINE))

/* How a query's parts are called in a URL, by kind. `samples` stands for two. */
extern const char *const part_names[ENTRY_KIND_END];

/* An incident's place in the order in which incidents are listed. */
struct incident_position {
    uint64_t since;
    uint64_t run;
    uint64_t group;
    uint64_t began;
};

/*
 * Selects the entries that overlap the range, and the notes. For samples, it also selects the rest
 * of the chunk before the range, and the first keyframe after it.
 */
struct history_query {
    uint64_t since;
    uint64_t until;
    unsigned parts;
    uint64_t group; /* if not 0, only this serial's captures, incidents and their parts */

    /* These choose among incidents and their parts, as in struct incident_query. */
    const char *victim;
    const char *culprit;
    uint64_t except_run;
    uint64_t limit; /* for each store that answers; 0 is no limit */
    struct incident_position after;
    bool is_newest_first; /* with samples, it selects only the chunk that was written last */

    /* In place of the exit records, the names in the whole history that fit this text best. */
    const char *name;
    const char *process; /* as for lookup_with_process() */
};

/* Whether an incident comes after the query's position, in the query's order. */
bool query_is_before(const struct history_query *query, const struct entry *incident);

/* It may take the entry's data. A result below 0 ends the selection. */
typedef int entry_handler(void *context, struct entry *entry, struct error *error);

/* Where entries come from. It may give one twice, and then the later is the newer. */
struct history_source {
    int (*select)(void *context, const struct history_query *query, entry_handler *handle,
                  void *handler_context, struct error *error);
    void (*close)(void *context); /* or NULL */
    void *context;
};

/* Sets `size` and `data`. */
void entry_pack(struct entry *entry, const struct buffer *content);
/* False: it is damaged. */
bool entry_unpack(const struct entry *entry, struct buffer *content);
void entry_free(struct entry *entry);
bool entry_is_extent(const struct entry *entry);
struct entry note_entry(enum note note, const char *text);
/* Gives the handler a note. */
int hand_note(entry_handler *handle, void *context, enum note note, const char *text,
              struct error *error);

/* An entry_handler that adds to a struct entries. */
int entries_take(void *entries, struct entry *entry, struct error *error);
/* Orders them by kind, run, subject and number, and keeps the last of those that repeat. */
void entries_settle(struct entries *entries);
/* In a settled list. NULL if there is none. */
const struct entry *entries_find(const struct entries *entries, enum entry_kind kind, uint64_t run,
                                 uint64_t subject, uint64_t number);
/* Whether a note says that an entry which began at that time is damaged. */
bool entries_find_damage(const struct entries *entries, uint64_t time);
void entries_free(struct entries *entries);
