#include "analyze/incidents/open_record.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"
#include "model/rates.h"
#include "model/threads/stall.h"
#include "model/threads/timeline_merge.h"

/* For so long, every second of an incident is captured. Later, only a worse one is. */
#define CAPTURE_ALL_FOR (10 * SECOND)
#define WORSE 1.25
#define MIN_LEAD_IN (50 * MILLISECOND)

/* A burst counts as late only once it ends, so a stall often turns `high` in its second second. */
static void add_lead_in(struct open_record *open, const struct sample_delta *previous,
                        const struct group *group)
{
    const struct group_delta *delta = &previous->groups[group - previous->after->groups];

    if (times_lost(&delta->times) < MAX(delta->times.running, MIN_LEAD_IN))
        return;
    open->incident.since = previous->since;
    open->times = delta->times;
    culprit_table_add(&open->culprits, previous->after, delta->before, delta->after);
}

struct open_record *open_record_new(const struct sample_delta *interval,
                                    const struct group_delta *delta,
                                    const struct sample_delta *previous)
{
    const struct snapshot *after = interval->after;
    struct open_record *open = allocate(1, sizeof(*open));

    open->incident = (struct incident){
        .run = after->start_time,
        .group = delta->after->serial,
        .began = interval->before->uptime,
        .name = name_copy(&delta->after->name),
        .uid = copy_text(delta->uid),
        .since = interval->since,
        .has_stolen = after->has_stolen,
        .settings = group_settings_of(after, (size_t)(delta->after - after->groups)),
    };
    open->last_behind_culprit = after->uptime;
    if (delta->before && previous)
        add_lead_in(open, previous, delta->before);
    return open;
}

void open_record_free(struct open_record *open)
{
    if (!open)
        return;
    culprit_table_free(&open->culprits);
    open->incident.culprits = NULL;
    open->incident.culprit_count = 0;
    incident_free(&open->incident);
    free(open);
}

static void follow_minute(struct open_record *open, uint64_t lost, uint64_t time)
{
    struct incident *incident = &open->incident;
    double sum = 0;

    open->minute[open->seconds++ % MINUTE_SLOTS] = (float)to_seconds(lost);
    for (int i = 0; i < MINUTE_SLOTS; i++)
        sum += open->minute[i];
    /* History keeps each second of any minute that was once the worst, so ask for a clear gain. */
    if (open->seconds <= MINUTE_SLOTS || sum > 1.1 * open->worst_minute) {
        open->worst_minute = sum;
        incident->worst_minute = MAX(incident->since, counter_gain(MINUTE_SLOTS * SECOND, time));
    }
}

const struct culprit_slot *open_record_add(struct open_record *open,
                                           const struct sample_delta *interval,
                                           const struct group_delta *delta)
{
    const struct culprit_slot *chief =
        culprit_table_add(&open->culprits, interval->after, delta->before, delta->after);

    open->last_seen = interval->after->uptime;
    times_add(&open->times, &delta->times);
    culprit_table_add_settings(&open->culprits, interval->after, times_contention(&open->times));
    culprit_table_list(&open->culprits, &open->incident, open->listed);
    follow_minute(open, times_lost(&delta->times), interval->after->time);
    if (chief && incident_has_role(&open->incident, &chief->culprit.name, ROLE_CULPRIT))
        open->last_behind_culprit = open->last_seen;
    return chief;
}

struct stall_candidate open_record_extend(struct open_record *open,
                                          const struct sample_delta *interval,
                                          const struct group_delta *delta)
{
    struct incident *incident = &open->incident;
    uint64_t lost = times_lost(&delta->times);
    int wait = longest_wait(delta);
    bool is_young = interval->after->uptime - incident->began <= CAPTURE_ALL_FOR;
    bool is_worse = (double)lost > WORSE * (double)open->worst_second || wait > open->longest_wait;
    struct stall_candidate candidate = {
        .is_urgent = is_young || is_worse,
        .is_unseen = !incident->threads,
        .wants_timeline =
            is_worse || (is_young && wait == open->longest_wait) || !incident->has_timeline,
    };

    open->last_severe = interval->after->uptime;
    open->has_changed = true;
    open->longest_wait = MAX(open->longest_wait, wait);
    if (lost > open->worst_second) {
        open->worst_second = lost;
        incident->worst_second = interval->since;
    }
    incident->until = MAX(incident->since, interval->after->time);
    incident->high += interval->length;
    incident->times = open->times;
    if (delta->quota && !incident->quota)
        incident->quota = copy_text(delta->quota);
    culprit_table_confirm(&open->culprits);
    culprit_table_list(&open->culprits, incident, open->listed);
    return candidate;
}

static void add_timeline(const struct analysis_sink *sink, struct open_record *open,
                         const struct timeline *piece)
{
    AUTO(timeline_merge_free) struct timeline_merge merge = {0};
    AUTO(stall_free) struct stall stall = {0};

    if (!timeline_merge_add(&merge, piece))
        return;
    stall = stall_find_worst(timeline_merge_finish(&merge));
    if (!stall.thread || stall.until - stall.since <= open->longest_stall)
        return;
    open->longest_stall = stall.until - stall.since;
    open->incident.has_timeline = open->has_changed = true;
    timeline_shrink(merge.whole, stall.since, stall.until);
    sink->add_timeline(sink->context, &open->incident, merge.whole);
}

void open_record_add_capture(struct open_record *open, uint64_t until,
                             const struct thread_report *report, const struct analysis_sink *sink)
{
    if (until <= open->incident.began || until > open->last_severe)
        return;
    if (report->timeline) {
        add_timeline(sink, open, report->timeline);
        return;
    }
    thread_report_merge(&open->incident.threads, report);
    open->has_new_threads = true;
}

void open_record_report(struct open_record *open, const struct analysis_sink *sink)
{
    struct incident *incident = &open->incident;

    if (!open->has_changed && !open->has_new_threads)
        return;
    if (incident->threads)
        incident->threads->length = MAX(incident->until - incident->since, incident->threads->seen);
    sink->add_incident(sink->context, incident, open->has_new_threads);
    open->has_changed = open->has_new_threads = false;
}
