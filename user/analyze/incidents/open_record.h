/* A victim's record while the agent still adds to it, second by second. */
#pragma once

#include "analyze/capture_request.h"
#include "analyze/incidents/culprit_table.h"
#include "analyze/sink.h"

#define MINUTE_SLOTS 60

struct open_record {
    struct incident incident; /* its culprits borrow from the next two members */
    struct culprit_table culprits;
    struct incident_culprit listed[MAX_TRACKED_CULPRITS];
    struct times times;   /* up to now, the quiet seconds at its end included */
    uint64_t last_severe; /* these three are on `uptime` */
    uint64_t last_seen;
    uint64_t last_behind_culprit; /* when it last waited most behind one of the record's culprits */

    uint64_t seconds;
    float minute[MINUTE_SLOTS]; /* the seconds lost in each of the last intervals */
    double worst_minute;
    uint64_t worst_second;
    int longest_wait; /* its bucket */
    uint64_t longest_stall;
    bool has_changed;
    bool has_new_threads;
};

/* `previous` is the interval before, if the record may begin with it, or else NULL. */
struct open_record *open_record_new(const struct sample_delta *interval,
                                    const struct group_delta *delta,
                                    const struct sample_delta *previous);
/* Accepts NULL. */
void open_record_free(struct open_record *open);

/*
 * Takes each interval, which counts only once the record is extended over it. Returns the culprit
 * that the group waited behind most in the interval, or NULL.
 */
const struct culprit_slot *open_record_add(struct open_record *open,
                                           const struct sample_delta *interval,
                                           const struct group_delta *delta);
/* Makes the record end with this interval. Returns what it wants of the recorder. */
struct stall_candidate open_record_extend(struct open_record *open,
                                          const struct sample_delta *interval,
                                          const struct group_delta *delta);
/* Takes processes or a timeline, captured up to `until` on `uptime`. */
void open_record_add_capture(struct open_record *open, uint64_t until,
                             const struct thread_report *report, const struct analysis_sink *sink);
/* Gives the sink the record if it has changed. */
void open_record_report(struct open_record *open, const struct analysis_sink *sink);
