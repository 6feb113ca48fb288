/*
 * The hooks go on during a scan. It takes the waiters first, the runner next and the ring last,
 * which is the way that a thread goes. So a wait can be met twice, but not missed.
 */
#include "collect/kernel/unfinished.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/table.h"
#include "collect/kernel/calls.h"
#include "collect/kernel/copies.h"
#include "collect/kernel/corrections.h"

static_assert((int)RECORD_RUN == EVENT_RUN && (int)RECORD_WAIT == EVENT_WAIT &&
                  (int)RECORD_THROTTLING == EVENT_THROTTLING &&
                  (int)RECORD_UNCHARGED == EVENT_UNCHARGED,
              "kinds");

#define RUNNER_TRIES 100
/* A hook goes by the clock of the latest tick, at worst. */
#define MAX_CLOCK_LAG (10 * MILLISECOND)

struct open_event {
    uint64_t task; /* 0: it is of no thread */
    uint64_t state;
    struct event event;
};

struct spilled {
    unsigned cpu;
    struct waiter waiter;
};

struct unfinished {
    const struct maps *maps;
    struct spilled *spilled;
    size_t spilled_count;
    struct posted_correction *corrections;
    size_t correction_count;

    /* Of the present scan. */
    unsigned cpu;
    uint64_t until;
    struct open_event *open_events;
    size_t count;
};

struct record record_of(const struct event *event)
{
    struct record record = {
        .since = event->since,
        .until = event->until,
        .stolen = event->stolen,
        .cgroup = event->cgroup,
        .tid = event->pid,
        .pid = event->tgid,
        .kind = event->kind,
        .is_kernel = event->flags & EVENT_KERNEL,
        .is_real_time = event->cgroup && event->flags & EVENT_REAL_TIME,
        .has_ended = event->flags & EVENT_ENDED,
        .is_delayed = event->flags & EVENT_DELAYED,
    };

    if (event->tgid) {
        memccpy(record.thread, event->thread_name, '\0', sizeof(event->thread_name));
        memccpy(record.process, event->process_name, '\0', sizeof(event->process_name));
    }
    return record;
}

static void keep_spilled(void *context, const void *key, const void *value)
{
    struct unfinished *unfinished = context;

    *APPEND(unfinished->spilled, unfinished->spilled_count) =
        (struct spilled){((const struct thread *)key)->cpu, *(const struct waiter *)value};
}

struct unfinished *unfinished_new(const struct maps *maps)
{
    struct unfinished *unfinished = allocate(1, sizeof(*unfinished));
    bool has_spilled = false;

    unfinished->maps = maps;
    unfinished->corrections = corrections_read(maps, &unfinished->correction_count);
    for (unsigned cpu = 0; cpu < maps->sizes.cpus; cpu++)
        has_spilled |= maps->cpus[cpu].spilled > 0;
    if (has_spilled)
        visit_hash(maps->spill, sizeof(struct thread), sizeof(struct waiter), keep_spilled,
                   unfinished);
    return unfinished;
}

void unfinished_free(struct unfinished *unfinished)
{
    free(unfinished->spilled);
    free(unfinished->corrections);
    free(unfinished->open_events);
    free(unfinished);
}

static struct event *add_open_event(struct unfinished *unfinished, uint64_t task, uint64_t state,
                                    uint32_t pid, uint64_t since)
{
    struct open_event *open = APPEND(unfinished->open_events, unfinished->count);

    *open =
        (struct open_event){task, state, {.since = since, .until = unfinished->until, .pid = pid}};
    open->event.cgroup = state >> KEY_SHIFT;
    open->event.kind = state & STATE_RUNNING ? EVENT_RUN : EVENT_WAIT;
    return &open->event;
}

static void add_waiter(struct unfinished *unfinished, struct waiter waiter)
{
    const struct cgroup_rq *crq = cgroup_rq_of(unfinished->maps, unfinished->cpu, waiter.slot);

    if (waiter.task && waiter.generation == crq->generation)
        add_open_event(unfinished, waiter.task, crq->key, waiter.pid, waiter.since);
}

static void find_waiters(struct unfinished *unfinished)
{
    unsigned size = unfinished->maps->sizes.each.waiters;
    const struct waiter *waiters = &unfinished->maps->waiters[(size_t)unfinished->cpu * size];

    for (unsigned i = 0; i < size; i++)
        if (waiters[i].task)
            add_waiter(unfinished, waiters[i]);
    for (size_t i = 0; i < unfinished->spilled_count; i++)
        if (unfinished->spilled[i].cpu == unfinished->cpu)
            add_waiter(unfinished, unfinished->spilled[i].waiter);
}

static void add_throttling(struct unfinished *unfinished, uint64_t key, uint64_t since,
                           uint64_t until)
{
    struct event *event = add_open_event(unfinished, 0, key, 0, since);

    event->kind = EVENT_THROTTLING;
    event->until = until;
}

/* Returns false if it is that of a stale correction. */
static bool split_open(struct unfinished *unfinished, uint64_t key, struct request request)
{
    const struct maps *maps = unfinished->maps;
    const struct request *answer = &maps->node->batch[0];
    struct cpu_clocks *clocks = &maps->node->clocks;
    uint64_t latest;

    *clocks = maps->cpus[unfinished->cpu].clocks;
    clocks->now = later(clocks->now, monotonic_ns() + maps->node->clock_offset);
    maps->node->batch[0] = request;
    if (!split_requests(maps, unfinished->cpu, 1, monotonic_ns() + HOOK_TIMEOUT) ||
        answer->is_stale)
        return false;
    latest = answer->interval.since - answer->split.contended_until;
    if (answer->split.throttled > latest)
        add_throttling(unfinished, key, request.interval.since,
                       request.interval.since + answer->split.throttled - latest);
    if (latest)
        add_throttling(unfinished, key, answer->split.contended_until, answer->interval.since);
    return true;
}

static void find_throttling(struct unfinished *unfinished)
{
    unsigned slots = SLOT_FIRST + unfinished->maps->cpus[unfinished->cpu].slots;
    uint64_t deadline = monotonic_ns() + HOOK_TIMEOUT;

    for (unsigned slot = SLOT_OTHER; slot < slots; slot++) {
        const struct cgroup_rq *crq = cgroup_rq_of(unfinished->maps, unfinished->cpu, slot);
        struct cgroup_rq copy;

        if (!crq->open.waiting)
            continue;
        if (!copy_whole(&copy, unfinished->maps, unfinished->cpu, slot, deadline))
            return;
        split_open(unfinished, copy.key, (struct request){.interval = copy.open});
    }
}

/* Returns how many events there were at that moment. */
static uint64_t find_runner(struct unfinished *unfinished)
{
    const volatile struct cpu_state *state = &unfinished->maps->cpus[unfinished->cpu];
    struct event *event;
    uint64_t events;
    uint32_t stolen;

    /* An empty split finds the stolen time up to now. */
    split_open(unfinished, 0, (struct request){0});
    stolen = unfinished->maps->node->clocks.stolen;
    for (unsigned tries = 1;; tries++) {
        events = __atomic_load_n(&state->events, __ATOMIC_ACQUIRE);
        event = add_open_event(unfinished, state->runner, state->runner_key | STATE_RUNNING,
                               state->runner_pid, state->runner_since);
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        if (events == state->events || tries == RUNNER_TRIES)
            break;
        unfinished->count--;
    }
    event->stolen = stolen;
    return events;
}

/* A thread that comes to run ends the run of any other. */
static void apply_correction(struct unfinished *unfinished, const struct posted_correction *posted,
                             size_t runner)
{
    const struct correction *correction = &posted->correction;
    uint64_t since = correction->joined.since;
    size_t count = unfinished->count;
    uint32_t stolen = unfinished->open_events[runner].event.stolen;

    if (!split_open(unfinished, correction->state,
                    (struct request){posted->key, since, .interval = correction->joined}))
        return;
    for (size_t i = 0; (posted->key.state || correction->joined.is_running) && i < count; i++) {
        struct open_event *open = &unfinished->open_events[i];

        if (open->event.until > since && (open->task == posted->key.thread.task ||
                                          (correction->state & open->state & STATE_RUNNING))) {
            open->event.until = since;
            open->event.stolen = correction->joined.stolen;
        }
    }
    if (correction->state)
        add_open_event(unfinished, posted->key.thread.task, correction->state, correction->wait.pid,
                       since)
            ->stolen = stolen;
}

static void find_names(struct unfinished *unfinished)
{
    struct node_state *node = unfinished->maps->node;

    for (size_t first = 0; first < unfinished->count; first += BATCH_SIZE) {
        struct open_event *open_events = &unfinished->open_events[first];
        size_t count = MIN(unfinished->count - first, BATCH_SIZE);

        for (size_t i = 0; i < count; i++) {
            node->batch[i].key.thread.task = open_events[i].task;
            node->described[i] = open_events[i].event;
        }
        run_program(unfinished->maps->describe_batch, count, 0);
        for (size_t i = 0; i < count; i++) {
            struct event event = node->described[i];

            event.kind = open_events[i].event.kind;
            event.flags = (event.flags & EVENT_KERNEL) | (open_events[i].state & KEY_REAL_TIME);
            open_events[i].event = event;
        }
    }
}

uint64_t unfinished_find(struct unfinished *unfinished, unsigned cpu, uint64_t until)
{
    const struct cpu_state *state = &unfinished->maps->cpus[cpu];
    uint64_t before = __atomic_load_n(&state->events, __ATOMIC_ACQUIRE);
    uint64_t events;
    size_t runner;

    unfinished->cpu = cpu;
    unfinished->until = until;
    unfinished->count = 0;
    if (!state->epoch && !state->posted)
        return before;
    find_waiters(unfinished);
    find_throttling(unfinished);
    events = find_runner(unfinished);
    runner = unfinished->count - 1;
    for (size_t i = 0; i < unfinished->correction_count; i++)
        if (unfinished->corrections[i].key.thread.cpu == cpu)
            apply_correction(unfinished, &unfinished->corrections[i], runner);
    find_names(unfinished);
    return events;
}

/* Returns whether it is the first record of that wait. */
static bool note_wait(struct table *waits, const struct record *record)
{
    const uint64_t key[] = {record->tid, record->cgroup, record->since};
    bool *is_known = table_ensure(waits, key, sizeof(key), sizeof(*is_known));
    bool was_known = *is_known;

    *is_known = true;
    return !was_known;
}

void unfinished_add(struct unfinished *unfinished, struct cpu_records *records)
{
    AUTO(table_free) struct table waits = {0};

    for (size_t i = 0; i < unfinished->count; i++)
        if (unfinished->open_events[i].event.kind == EVENT_RUN)
            *APPEND(records->records, records->count) =
                record_of(&unfinished->open_events[i].event);
    /* What ended during the scan did so after `until`, or nearly. */
    for (size_t i = 0; i < records->count; i++) {
        const struct record *record = &records->records[i];

        if (record->tid && record->since < record->until &&
            record->until + MAX_CLOCK_LAG >= unfinished->until)
            note_wait(&waits, record);
    }
    for (size_t i = 0; i < unfinished->count; i++) {
        struct record record = record_of(&unfinished->open_events[i].event);

        if (record.kind == RECORD_THROTTLING ||
            (record.kind == RECORD_WAIT && record.since < record.until &&
             note_wait(&waits, &record)))
            *APPEND(records->records, records->count) = record;
    }
}
