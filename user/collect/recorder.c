#include "collect/recorder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/thread.h"
#include "collect/kernel/rings.h"
#include "model/threads/accumulator.h"

/* A request can be for a snapshot that is this old. */
#define SNAPSHOT_AGE SECOND
/* Between requests, records are accounted for when they are this old or this many. */
#define OLDEST_RECORDS (2 * SECOND)
#define MAX_RECORDS 100000

#define MAX_KEPT_CAPTURES 32
#define CAPTURE_LIFE (600 * SECOND)
/* A group's next capture takes the place of the last only after this, or if twice as bad. */
#define CAPTURE_REST (10 * SECOND)
#define GROUPS_PER_CAPTURE 4
#define EVENTS_PER_CAPTURE 32768
/* Captures take at most this small a part of a CPU. */
#define PAUSE_PER_CAPTURE 1000
/* An incident that begins or worsens may have more groups captured, on this much credit. */
#define URGENT_GROUPS_PER_CAPTURE 8
#define URGENT_CREDIT (120 * SECOND)
#define TIMELINES_PER_CAPTURE 2
/* A timeline begins this much before its second, as a stall that ends in that may. */
#define TIMELINE_LEAD SECOND

struct watcher {
    uint64_t since; /* both on monotonic_ns() */
    uint64_t deadline;
    bool has_timeline;
    struct accumulator *accumulator;
};

struct kept_capture {
    uint64_t until;
    uint64_t lost;
    struct thread_report *report;
};

struct recorder {
    struct recorder_host host;
    pthread_t thread;

    /* Over what follows, and never held for long. No other lock is taken under it. */
    pthread_mutex_t request_lock;
    pthread_cond_t has_request;
    bool is_stopping;
    bool is_recording;
    struct capture_request request;

    pthread_mutex_t lock; /* over what follows; it comes before the host's */
    struct rings *rings;  /* while anyone watches */
    uint64_t cut;
    struct table watchers; /* by reader and group */
    struct table captures; /* by group, the oldest first */
    uint64_t next_capture;
};

/* The clocks' offset may have changed since the cut, so its time is not converted again. */
static struct accumulator *start_accumulator(const struct recorder *recorder, uint64_t group,
                                             const struct rings *rings, bool has_timeline)
{
    uint64_t now = rings_time(recorder->host.maps, monotonic_ns());

    return accumulator_new(&(struct accumulator_options){
        group, rings_last_cut(rings), clock_ns(CLOCK_REALTIME) - now, has_timeline});
}

static struct table find_places(const struct recorder_host *host,
                                const struct recorded_interval *stretch)
{
    struct table places = {0};

    for (unsigned cpu = 0; cpu < stretch->cpu_count; cpu++)
        for (size_t i = 0; i < stretch->cpus[cpu].count; i++)
            table_ensure(&places, &stretch->cpus[cpu].records[i].cgroup, sizeof(uint32_t),
                         sizeof(struct place));
    pthread_mutex_lock(host->lock);
    TABLE_FOR_EACH(struct place, place, &places)
        *place = registry_place(host->registry, *(const uint32_t *)table_key(place));
    pthread_mutex_unlock(host->lock);
    return places;
}

/* Gives the accumulators every event from the last cut to `until`. */
static void account(const struct recorder_host *host, struct rings *rings, uint64_t until,
                    struct accumulator *const *accumulators, size_t count)
{
    AUTO(places_free) struct table places = {0};
    AUTO_FREE struct schedule *schedules = NULL;
    struct recorded_interval stretch;

    rings_drain(rings);
    pthread_mutex_lock(host->lock);
    stretch = rings_cut(rings, rings_time(host->maps, until));
    pthread_mutex_unlock(host->lock);
    places = find_places(host, &stretch);
    schedules = allocate(stretch.cpu_count, sizeof(*schedules));
    for (unsigned cpu = 0; cpu < stretch.cpu_count; cpu++)
        schedules[cpu] = schedule_of(&stretch, cpu);
    for (size_t i = 0; i < count; i++)
        accumulator_add(accumulators[i], &stretch, schedules, &places);
    for (unsigned cpu = 0; cpu < stretch.cpu_count; cpu++)
        schedule_free(&schedules[cpu]);
}

/*
 * Brings every watcher up to the latest reading or to `until`, whichever is earlier, and starts to
 * record if nobody watched.
 */
static void catch_up(struct recorder *recorder, uint64_t age, uint64_t until)
{
    const struct recorder_host *host = &recorder->host;
    struct accumulator *accumulators[MAX_WATCHES];
    size_t count = 0;
    uint64_t reading;

    pthread_mutex_lock(host->lock);
    reading = host->read(host->context, age);
    pthread_mutex_unlock(host->lock);
    until = MIN(until, reading);
    if (recorder->rings && until <= recorder->cut)
        return;
    TABLE_FOR_EACH(struct watcher, watcher, &recorder->watchers)
        accumulators[count++] = watcher->accumulator;
    if (recorder->rings)
        account(host, recorder->rings, until, accumulators, count);
    else
        recorder->rings = rings_open(host->maps, rings_time(host->maps, until), SIZE_MAX);
    recorder->cut = until;
}

/* The agent's own readings, and those of other clients, may have come since the snapshot. */
static uint64_t wanted_end(const struct recorder *recorder, const struct watch *watch)
{
    uint64_t until = recorder->host.started + watch->until;

    return watch->until && monotonic_ns() < until + SNAPSHOT_AGE ? until : UINT64_MAX;
}

/* Ends the watches that are over at `now`, and with the last one the recording. */
static void end_watches(struct recorder *recorder, uint64_t now)
{
    TABLE_FOR_EACH(struct watcher, watcher, &recorder->watchers) {
        if (watcher->deadline <= now) {
            accumulator_free(watcher->accumulator);
            table_remove(&recorder->watchers, watcher);
        }
    }
    if (recorder->watchers.count == 0 && recorder->rings)
        rings_close(TAKE(recorder->rings));
    pthread_mutex_lock(&recorder->request_lock);
    if (!recorder->is_recording && recorder->rings)
        pthread_cond_signal(&recorder->has_request);
    recorder->is_recording = recorder->rings;
    pthread_mutex_unlock(&recorder->request_lock);
}

static int check_new_watch(const struct recorder *recorder, const struct watch *watch,
                           struct error *error)
{
    const struct recorder_host *host = &recorder->host;
    int timelines = 0;
    bool is_known;

    TABLE_FOR_EACH(struct watcher, watcher, &recorder->watchers)
        timelines += watcher->has_timeline;
    pthread_mutex_lock(host->lock);
    is_known = registry_has_group(host->registry, watch->group);
    pthread_mutex_unlock(host->lock);
    if (!is_known)
        return fail(error, -ENOENT, "the workload has gone");
    if (recorder->watchers.count >= MAX_WATCHES)
        return fail(error, -EBUSY, "%d readers watch threads already: try again later",
                    MAX_WATCHES);
    if (watch->has_timeline && timelines >= MAX_TIMELINES)
        return fail(error, -EBUSY, "%d readers take a timeline already: try again later",
                    MAX_TIMELINES);
    return 0;
}

static struct thread_report *report_to(struct recorder *recorder, struct watcher *watcher,
                                       const struct watch *watch)
{
    struct thread_report *report = accumulator_report(watcher->accumulator, watch->restarts);
    const struct kept_capture *kept =
        table_find(&recorder->captures, &watch->group, sizeof(watch->group));

    if (kept && kept->until <= watcher->since && watcher->since < kept->until + CAPTURE_LIFE)
        thread_report_merge(&report->capture, kept->report);
    watcher->deadline = watch->is_last ? 0 : monotonic_ns() + MIN(watch->hold, MAX_HOLD);
    return report;
}

int recorder_watch(struct recorder *recorder, const struct watch *watch,
                   struct thread_report **report, struct error *error)
{
    /* So a request without the right to a timeline can never meet one. */
    const uint64_t key[] = {watch->reader, watch->group, watch->has_timeline};
    struct watcher *watcher;
    int result = 0;

    pthread_mutex_lock(&recorder->lock);
    end_watches(recorder, monotonic_ns());
    watcher = table_find(&recorder->watchers, key, sizeof(key));
    if (!watcher)
        result = check_new_watch(recorder, watch, error);
    if (result == 0) {
        catch_up(recorder, SNAPSHOT_AGE, wanted_end(recorder, watch));
        if (!watcher) {
            watcher = table_ensure(&recorder->watchers, key, sizeof(key), sizeof(*watcher));
            watcher->since = recorder->cut;
            watcher->has_timeline = watch->has_timeline;
            watcher->accumulator =
                start_accumulator(recorder, watch->group, recorder->rings, watch->has_timeline);
        }
        *report = report_to(recorder, watcher, watch);
        end_watches(recorder, 0);
    }
    pthread_mutex_unlock(&recorder->lock);
    return result;
}

static void forget_capture(struct recorder *recorder, struct kept_capture *kept)
{
    if (!kept)
        return;
    thread_report_free(kept->report);
    table_remove(&recorder->captures, kept);
}

/* The rings of a busy CPU hold only the end of the second, and the stall may not be in that. */
static void keep_capture(struct recorder *recorder, uint64_t group, struct kept_capture second)
{
    AUTO(thread_report_release) struct thread_report *report = second.report;
    uint64_t lost = 0;

    for (size_t i = 0; i < report->process_count; i++)
        lost += report->processes[i].times.throttled + report->processes[i].times.contention;
    if (lost == 0 ||
        (double)lost * (double)report->length < 0.25 * (double)second.lost * (double)report->seen)
        return;
    recorder->host.keep(recorder->host.keep_context, group, second.until - recorder->host.started,
                        report);
    second.report = TAKE(report);
    forget_capture(recorder, table_find(&recorder->captures, &group, sizeof(group)));
    if (recorder->captures.count >= MAX_KEPT_CAPTURES)
        forget_capture(recorder, table_first(&recorder->captures));
    *(struct kept_capture *)table_ensure(&recorder->captures, &group, sizeof(group),
                                         sizeof(second)) = second;
}

/* Gives a report for each group. */
static void capture(const struct recorder *recorder, const struct stall_candidate *const *groups,
                    size_t count, struct gap stretch, bool has_timeline,
                    struct thread_report **reports)
{
    const struct recorder_host *host = &recorder->host;
    struct accumulator *accumulators[URGENT_GROUPS_PER_CAPTURE];
    struct rings *rings;

    if (count == 0)
        return;
    rings = rings_open(host->maps, rings_time(host->maps, stretch.since), EVENTS_PER_CAPTURE);
    for (size_t i = 0; i < count; i++)
        accumulators[i] = start_accumulator(recorder, groups[i]->group, rings, has_timeline);
    account(host, rings, stretch.until, accumulators, count);
    rings_close(rings);
    for (size_t i = 0; i < count; i++) {
        reports[i] = accumulator_report(accumulators[i], has_timeline);
        accumulator_free(accumulators[i]);
    }
}

static void keep_timelines(const struct recorder *recorder,
                           const struct stall_candidate *const *groups, size_t count,
                           const struct capture_request *request)
{
    const struct recorder_host *host = &recorder->host;
    const struct gap stretch = {host->started + request->since - MIN(request->since, TIMELINE_LEAD),
                                host->started + request->until};
    const struct stall_candidate *chosen[TIMELINES_PER_CAPTURE];
    struct thread_report *reports[TIMELINES_PER_CAPTURE];
    size_t wanted = 0;

    for (size_t i = 0; i < count && wanted < TIMELINES_PER_CAPTURE; i++)
        if (groups[i]->wants_timeline)
            chosen[wanted++] = groups[i];
    capture(recorder, chosen, wanted, stretch, true, reports);
    for (size_t i = 0; i < wanted; i++) {
        host->keep(host->keep_context, chosen[i]->group, request->until, reports[i]);
        thread_report_free(reports[i]);
    }
}

static bool is_due(const struct recorder *recorder, const struct stall_candidate *group,
                   uint64_t until, size_t chosen)
{
    const struct kept_capture *kept =
        table_find(&recorder->captures, &group->group, sizeof(group->group));

    if (group->is_urgent)
        return until + URGENT_CREDIT >= recorder->next_capture;
    return chosen < GROUPS_PER_CAPTURE && until >= recorder->next_capture &&
           (!kept || until >= kept->until + CAPTURE_REST || group->lost >= 2 * kept->lost);
}

static void serve_request(struct recorder *recorder, const struct capture_request *request)
{
    uint64_t used = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    const struct gap second = {recorder->host.started + request->since,
                               recorder->host.started + request->until};
    const struct stall_candidate *chosen[URGENT_GROUPS_PER_CAPTURE];
    struct thread_report *reports[URGENT_GROUPS_PER_CAPTURE];
    size_t count = 0;

    for (size_t i = 0; i < request->count && count < URGENT_GROUPS_PER_CAPTURE; i++)
        if (is_due(recorder, &request->groups[i], second.until, count))
            chosen[count++] = &request->groups[i];
    if (count == 0)
        return;
    capture(recorder, chosen, count, second, false, reports);
    keep_timelines(recorder, chosen, count, request);
    for (size_t i = 0; i < count; i++)
        keep_capture(recorder, chosen[i]->group,
                     (struct kept_capture){second.until, chosen[i]->lost, reports[i]});
    recorder->next_capture = MAX(recorder->next_capture, second.until) +
                             (clock_ns(CLOCK_THREAD_CPUTIME_ID) - used) * PAUSE_PER_CAPTURE;
}

static void work(struct recorder *recorder, const struct capture_request *request)
{
    uint64_t now = monotonic_ns();

    pthread_mutex_lock(&recorder->lock);
    end_watches(recorder, now);
    serve_request(recorder, request);
    if (recorder->rings && rings_drain(recorder->rings) > MAX_RECORDS)
        catch_up(recorder, 0, UINT64_MAX);
    else if (recorder->rings && now > recorder->cut + OLDEST_RECORDS)
        catch_up(recorder, SECOND, now - SNAPSHOT_AGE);
    pthread_mutex_unlock(&recorder->lock);
}

static void *run(void *context)
{
    struct recorder *recorder = context;

    pthread_mutex_lock(&recorder->request_lock);
    while (!recorder->is_stopping) {
        struct timespec due = to_timespec(monotonic_ns() + rings_interval(recorder->host.maps));
        struct capture_request request;

        if (recorder->request.count == 0 && recorder->is_recording)
            pthread_cond_clockwait(&recorder->has_request, &recorder->request_lock, CLOCK_MONOTONIC,
                                   &due);
        else if (recorder->request.count == 0)
            pthread_cond_wait(&recorder->has_request, &recorder->request_lock);
        request = recorder->request;
        recorder->request = (struct capture_request){0};
        pthread_mutex_unlock(&recorder->request_lock);
        work(recorder, &request);
        free(request.groups);
        pthread_mutex_lock(&recorder->request_lock);
    }
    pthread_mutex_unlock(&recorder->request_lock);
    return NULL;
}

void recorder_capture(struct recorder *recorder, struct capture_request request)
{
    if (request.count == 0) {
        free(request.groups);
        return;
    }
    pthread_mutex_lock(&recorder->request_lock);
    free(recorder->request.groups);
    recorder->request = request;
    pthread_cond_signal(&recorder->has_request);
    pthread_mutex_unlock(&recorder->request_lock);
}

int recorder_start(const struct recorder_host *host, struct recorder **recorder,
                   struct error *error)
{
    AUTO_FREE struct recorder *made = allocate(1, sizeof(*made));
    int code;

    *made = (struct recorder){.host = *host,
                              .request_lock = PTHREAD_MUTEX_INITIALIZER,
                              .has_request = PTHREAD_COND_INITIALIZER,
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    code = thread_start(&made->thread, run, made);
    if (code != 0)
        return fail(error, -code, NO_THREAD_FORMAT, strerror(code));
    *recorder = TAKE(made);
    return 0;
}

void recorder_stop(struct recorder *recorder)
{
    if (!recorder)
        return;
    pthread_mutex_lock(&recorder->request_lock);
    recorder->is_stopping = true;
    pthread_cond_signal(&recorder->has_request);
    pthread_mutex_unlock(&recorder->request_lock);
    pthread_join(recorder->thread, NULL);
    end_watches(recorder, UINT64_MAX);
    TABLE_FOR_EACH(struct kept_capture, kept, &recorder->captures)
        forget_capture(recorder, kept);
    table_free(&recorder->captures);
    table_free(&recorder->watchers);
    free(recorder->request.groups);
    free(recorder);
}
