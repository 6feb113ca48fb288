/*
 * Each stalled group has one open record, so their number is bounded by --max-workloads. A record
 * ends once its group has been quiet for a while, and does not include that while. Each recurrence
 * within an hour doubles the wait, so a pod that stalls again and again soon has one record for all
 * of it.
 *
 * A second with another cause begins a second record, the successor. It takes the first one's place
 * unless the first cause returns within MAX_RECORD_GAP.
 *
 * After each interval the open records are grouped by cause. The victims of one culprit do not all
 * turn `high` in the same second, so a record gets its incident's id only a few seconds later.
 */
#include "analyze/incidents/tracker.h"

#include <stdlib.h>
#include <sys/param.h>

#include "analyze/incidents/open_record.h"
#include "base/memory.h"
#include "base/table.h"
#include "model/rates.h"

#define FIRST_QUIET (15 * SECOND)
#define MAX_QUIET (480 * SECOND)
/* An incident is announced once it has gained no victim for so long, or at the latest then. */
#define SETTLED_AFTER (3 * SECOND / 2)
#define MAX_SETTLING (9 * SECOND / 2)
#define RECURRENCE_MEMORY (3600 * SECOND)
/* With more records open than this, the sink gets each one only at every other pass. */
#define MAX_REPORTS_PER_PASS 64

/* A group that is stalled, or was within RECURRENCE_MEMORY. */
struct victim {
    struct open_record *open;      /* NULL between its stalls */
    struct open_record *successor; /* or NULL */
    uint64_t changed;              /* when `open` last did, on `uptime` */
    uint64_t quiet;                /* so long without a severe second ends the record */
    enum incident_kind kind;       /* of the record, when it got its id */
    uint64_t cause_id;             /* of the incident that gave it that id */
};

struct tracker {
    const struct analysis_sink *sink;
    struct table victims; /* by the group's serial */
    size_t open_count;
    /* The previous interval, without its workloads. It is zeroed if there is none to build on. */
    struct sample_delta previous;
    uint64_t announced; /* how many incidents have been */
};

struct tracker *tracker_new(const struct analysis_sink *sink)
{
    struct tracker *tracker = allocate(1, sizeof(*tracker));

    tracker->sink = sink;
    return tracker;
}

void tracker_free(struct tracker *tracker)
{
    if (!tracker)
        return;
    TABLE_FOR_EACH(struct victim, victim, &tracker->victims) {
        open_record_free(victim->open);
        open_record_free(victim->successor);
    }
    table_free(&tracker->victims);
    interval_free(&tracker->previous);
    free(tracker);
}

static struct victim *find_victim(const struct tracker *tracker, uint64_t group)
{
    return table_find(&tracker->victims, &group, sizeof(group));
}

/* Ends the victim's record, if it has one, and makes `next` its record. `next` may be NULL. */
static void replace_record(struct tracker *tracker, struct victim *victim, struct open_record *next,
                           uint64_t now)
{
    if (victim->open)
        open_record_report(victim->open, tracker->sink);
    tracker->open_count += (next != NULL) - (victim->open != NULL);
    open_record_free(victim->open);
    victim->open = next;
    victim->changed = now;
    if (next)
        victim->quiet = victim->quiet ? MIN(2 * victim->quiet, MAX_QUIET) : FIRST_QUIET;
}

/*
 * Whether the time has come to give the incident's id to those of its records that lack it. Under
 * overload backlogs grow slowly, so its victims get all the time that there is to join.
 */
static bool has_settled(const struct tracker *tracker, const struct incident_group *group,
                        uint64_t now)
{
    bool is_growing = false;

    for (size_t i = 0; i < group->record_count; i++) {
        const struct victim *victim = find_victim(tracker, group->records[i]->group);

        if (group->records[i]->id)
            continue;
        if (now >= victim->changed + MAX_SETTLING || victim->open->last_seen != now)
            return true;
        is_growing |= now < victim->changed + SETTLED_AFTER || group->kind == INCIDENT_OVERLOAD;
    }
    return !is_growing;
}

/*
 * The cause_id under which the log has told of this incident, or 0. A record can begin as throttled
 * and turn out not to be. A line about a cgroup outside pods, which may wait for hours, says
 * nothing of pods that join it. Nor does one about a culprit that was in its own way.
 */
static uint64_t announced_cause(const struct tracker *tracker, const struct incident_group *group)
{
    bool has_new_record = false;

    for (size_t i = 0; i < group->record_count; i++) {
        const struct incident *record = group->records[i];
        const struct victim *victim = find_victim(tracker, record->group);

        if (record->id && (record->name.pod[0] || group->pod_count == 0) &&
            (victim->kind != INCIDENT_OWN_THREADS ||
             !incident_group_blames(group, &record->name)) &&
            kind_is_throttling(victim->kind) == kind_is_throttling(group->kind))
            return victim->cause_id;
        has_new_record |= !record->id;
    }
    return has_new_record ? 0 : find_victim(tracker, group->sum.group)->cause_id;
}

static void give_id(const struct tracker *tracker, struct victim *victim, uint64_t id,
                    uint64_t cause_id)
{
    victim->cause_id = cause_id;
    victim->kind = incident_kind(&victim->open->incident);
    victim->open->incident.id = id;
    victim->open->has_changed = true;
    open_record_report(victim->open, tracker->sink);
}

/* Groups the open records, and announces new incidents. Without a snapshot it waits for none. */
static void group_records(struct tracker *tracker, struct snapshot *snapshot)
{
    AUTO_FREE struct incident *records = allocate(tracker->open_count, sizeof(*records));
    AUTO(incident_groups_free) struct incident_groups groups = {0};
    AUTO_FREE struct incident_group *fresh = NULL;
    size_t fresh_count = 0;
    size_t count = 0;

    TABLE_FOR_EACH(struct victim, victim, &tracker->victims)
        if (victim->open)
            records[count++] = victim->open->incident;
    groups = incident_groups_of(records, count);
    for (size_t i = 0; i < groups.count; i++) {
        const struct incident_group *group = &groups.items[i];
        const struct name culprit = incident_group_culprit(group);
        bool is_settled = !snapshot || has_settled(tracker, group, snapshot->uptime);
        uint64_t cause_id = announced_cause(tracker, group);
        bool is_new = is_settled && !cause_id;

        if (is_new) {
            cause_id = cause_id_of(group->kind, &culprit);
            *APPEND(fresh, fresh_count) = *group;
        }
        for (size_t k = 0; is_settled && k < group->record_count; k++)
            if (is_new || !group->records[k]->id)
                give_id(tracker, find_victim(tracker, group->records[k]->group), group->sum.id,
                        cause_id);
        if (snapshot && cause_id)
            analysis_add_ongoing(&snapshot->analysis,
                                 (struct ongoing_incident){group->sum.id, cause_id, group->kind,
                                                           group->victim_count, culprit});
    }
    tracker->announced += fresh_count;
    if (tracker->sink->announce && fresh_count > 0)
        tracker->sink->announce(fresh, fresh_count);
}

void tracker_flush(struct tracker *tracker)
{
    TABLE_FOR_EACH(struct victim, victim, &tracker->victims)
        if (victim->successor)
            replace_record(tracker, victim, TAKE(victim->successor), victim->open->last_seen);
    group_records(tracker, NULL);
    TABLE_FOR_EACH(struct victim, victim, &tracker->victims)
        if (victim->open)
            open_record_report(victim->open, tracker->sink);
}

static bool is_fellow_victim(const struct tracker *tracker, const struct incident *record,
                             const struct name *name)
{
    TABLE_FOR_EACH(struct victim, other, &tracker->victims)
        if (other->open && other->open->incident.id == record->id &&
            names_share_group(&other->open->incident.name, name))
            return true;
    return false;
}

/*
 * Whether a severe second has another cause than the record: a quota in place of other workloads or
 * the reverse, or a culprit that is new to the record. The backlog that a culprit leaves makes its
 * victims wait behind each other, so that is another cause only once the culprit is long gone.
 */
static bool has_other_cause(const struct tracker *tracker, const struct victim *victim,
                            const struct times *times, const struct culprit_slot *chief)
{
    const struct open_record *open = victim->open;
    enum incident_kind kind = incident_kind(&(struct incident){.times = *times});

    if (kind == INCIDENT_OWN_THREADS)
        return false;
    if (kind_is_behind_others(kind) != kind_is_behind_others(victim->kind))
        return true;
    if (!kind_is_behind_others(kind) || !chief || open->last_behind_culprit == open->last_seen)
        return false;
    if (chief->latest > times_behind_others(times) / 2 &&
        !is_fellow_victim(tracker, &open->incident, &chief->culprit.name))
        return true;
    return victim->kind == INCIDENT_CULPRIT &&
           open->last_seen > open->last_behind_culprit + victim->quiet;
}

/* The least age grows with `quiet`, so that a pod whose cause keeps changing cannot fill the log.
 */
static bool is_old_enough_to_replace(const struct victim *victim, uint64_t now)
{
    return victim->open->incident.id && now >= victim->changed + (victim->quiet - FIRST_QUIET) / 3;
}

static void step_group(struct tracker *tracker, const struct sample_delta *interval,
                       const struct group_delta *delta, struct stall_candidate *candidate)
{
    struct victim *victim = find_victim(tracker, delta->after->serial);
    uint64_t now = interval->after->uptime;
    const struct culprit_slot *chief;

    if (!victim || !victim->open) {
        if (!delta->is_severe)
            return;
        victim = table_ensure(&tracker->victims, &delta->after->serial, sizeof(uint64_t),
                              sizeof(*victim));
        replace_record(
            tracker, victim,
            open_record_new(interval, delta, tracker->previous.after ? &tracker->previous : NULL),
            now);
    }
    chief = open_record_add(victim->open, interval, delta);
    if (delta->is_severe && is_old_enough_to_replace(victim, now) &&
        has_other_cause(tracker, victim, &delta->times, chief)) {
        if (!victim->successor)
            victim->successor = open_record_new(interval, delta, NULL);
    } else if (delta->is_severe && victim->successor) {
        victim->open->incident.high += victim->successor->incident.high;
        open_record_free(TAKE(victim->successor));
    }
    if (victim->successor)
        open_record_add(victim->successor, interval, delta);
    if (delta->is_severe)
        *candidate = open_record_extend(victim->successor ? victim->successor : victim->open,
                                        interval, delta);
}

/* A group that has gone cannot return to its first cause. */
static void promote_successors(struct tracker *tracker, uint64_t now)
{
    TABLE_FOR_EACH(struct victim, victim, &tracker->victims)
        if (victim->successor &&
            (victim->open->last_seen != now || now >= victim->open->last_severe + MAX_RECORD_GAP))
            replace_record(tracker, victim, TAKE(victim->successor), now);
}

/* Gives the sink the records that have changed, and closes those that have ended. */
static void report_records(struct tracker *tracker, uint64_t now)
{
    TABLE_FOR_EACH(struct victim, victim, &tracker->victims) {
        struct open_record *open = victim->open;
        bool has_gone = open && open->last_seen != now;

        if (has_gone || (open && now >= open->last_severe + victim->quiet))
            replace_record(tracker, victim, NULL, now);
        else if (open && (tracker->open_count <= MAX_REPORTS_PER_PASS || open->seconds % 2))
            open_record_report(open, tracker->sink);
        if (has_gone || (!open && now > victim->changed + RECURRENCE_MEMORY))
            table_remove(&tracker->victims, victim);
    }
}

static void remember(struct tracker *tracker, const struct sample_delta *interval)
{
    size_t count = interval->after->group_count;

    interval_free(&tracker->previous);
    tracker->previous = (struct sample_delta){
        snapshot_ref(interval->before), snapshot_ref(interval->after), interval->length,
        interval->since, .groups = allocate(count, sizeof(*interval->groups))};
    for (size_t i = 0; i < count; i++)
        tracker->previous.groups[i] = interval->groups[i];
}

void tracker_step(struct tracker *tracker, const struct sample_delta *interval,
                  struct stall_candidate *candidates)
{
    struct snapshot *after = interval->after;

    /* An incident's times are on the wall clock, so none spans a step of that clock. */
    if (has_clock_stepped(interval->before, after)) {
        tracker_flush(tracker);
        TABLE_FOR_EACH(struct victim, victim, &tracker->victims)
            replace_record(tracker, victim, NULL, after->uptime);
        table_free(&tracker->victims);
        interval_free(&tracker->previous);
    }
    for (size_t i = 0; i < after->group_count; i++)
        step_group(tracker, interval, &interval->groups[i], &candidates[i]);
    promote_successors(tracker, after->uptime);
    group_records(tracker, after);
    for (size_t i = 0; i < after->group_count; i++) {
        const struct victim *victim = find_victim(tracker, after->groups[i].serial);

        if (victim && victim->open && victim->open->incident.id)
            group_analysis_edit(after, &after->groups[i])->cause_id = victim->cause_id;
    }
    after->analysis.incidents = tracker->announced;
    report_records(tracker, after->uptime);
    remember(tracker, interval);
}

void tracker_add_capture(struct tracker *tracker, uint64_t group, uint64_t until,
                         const struct thread_report *report)
{
    const struct victim *victim = find_victim(tracker, group);

    if (victim && victim->open)
        open_record_add_capture(victim->open, until, report, tracker->sink);
    /* A timeline goes straight to history, which a successor may never reach. */
    if (victim && victim->successor && !report->timeline)
        open_record_add_capture(victim->successor, until, report, tracker->sink);
}
