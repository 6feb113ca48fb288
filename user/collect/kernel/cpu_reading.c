/*
 * Only the states need a consistent view, and copy_whole() gives it. Samples and turns are read
 * without any ordering: one that is torn, missed or taken twice shifts a millisecond or so of blame
 * or pressure, which are estimates, and every slot in them is checked before use.
 */
#include "collect/kernel/cpu_reading.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/memory.h"
#include "collect/kernel/calls.h"
#include "collect/kernel/culprits.h"

#define LOOKUPS_PER_READING 65536
#define MIN_LOOKUPS_PER_CPU 256
/* Sampled pressure that exceeds the busy time makes up for a shortfall soon after. */
#define MAX_PRESSURE_CARRIED (20 * MILLISECOND)

struct open_interval {
    struct cgroup_stats *stats;
    int sign;
    struct request request;
    unsigned slot; /* SLOT_UNKNOWN for a correction, or SLOT_OTHER if it is to have no bins */
};

struct cpu_reading {
    struct cpu_state state; /* a copy, up to its `lost` */
    const struct reading *reading;
    unsigned cpu;
    struct cpu_reader *reader;
    struct cgroup_stats *runner;
    bool has_moved_runner;
    __u64 open_busy;

    struct open_interval *intervals;
    size_t interval_count;
    struct victim_sample *samples; /* those not yet in the log: one for each slot at most */
    size_t sample_count;
    struct victim_sample *unknown; /* whose culprits are not known */
    size_t unknown_count;
};

static void add_time(struct cpu_reading *work, struct cgroup_stats *stats, const struct sums *sums,
                     bool is_open)
{
    stats_add(stats, sums, is_open, work->reader->is_reserved);
    *(is_open ? &work->open_busy : &work->reader->busy_unreported) += sums->running + sums->stolen;
}

static void queue_interval(struct cpu_reading *work, struct cgroup_stats *stats, int sign,
                           struct request request, unsigned slot)
{
    if (request.interval.waiting || request.interval.is_running)
        *APPEND(work->intervals, work->interval_count) =
            (struct open_interval){stats, sign, request, slot};
}

/* As the CPU's next event will have it. */
static void replace_runner(struct cpu_reading *work, struct cgroup_stats *runner, uint64_t since)
{
    struct cpu_clocks *clocks = &work->state.clocks;

    work->runner = runner;
    work->has_moved_runner = true;
    if (clocks->idle & 1) {
        clocks->idle = stopwatch_set(clocks->idle, since, false);
        clocks->idle_until = work->state.turn.since = since;
    }
}

static void add_corrections(struct cpu_reading *work, const struct posted_correction *corrections,
                            size_t count)
{
    struct stats_table *table = work->reading->table;

    for (size_t i = 0; i < count; i++) {
        const struct correction *correction = &corrections[i].correction;
        struct request request = {corrections[i].key, correction->joined.since,
                                  .interval = correction->left};
        struct cgroup_stats *joined = stats_of(table, correction->state >> KEY_SHIFT);

        queue_interval(work, stats_of(table, request.key.state >> KEY_SHIFT), -1, request,
                       SLOT_OTHER);
        request.interval = correction->joined;
        queue_interval(work, joined, 1, request,
                       correction->state & KEY_REAL_TIME ? SLOT_OTHER : SLOT_UNKNOWN);
        if (correction->joined.is_running)
            replace_runner(work, joined, correction->joined.since);
    }
}

static void add_cgroup_rq(void *context, unsigned slot, struct cgroup_stats *stats,
                          const struct cgroup_rq *crq, const struct sums *growth, bool has_changed)
{
    struct cpu_reading *work = context;

    add_time(work, stats, growth, false);
    if (crq->key & KEY_REAL_TIME && crq->key != KEY_OTHER)
        stats->real_time_unreported += growth->running;
    if (crq->open.waiting || crq->open.is_running)
        queue_interval(work, stats, 1, (struct request){.interval = crq->open}, slot);
    work->reader->waiting += crq->open.waiting;
    if (has_changed && crq->sample.ns)
        work->samples[work->sample_count++] = (struct victim_sample){stats, crq->sample};
}

static inline void add_sample(struct cpu_reading *work, struct cgroup_stats *victim,
                              struct sample sample)
{
    if (victim && sample.culprit == SLOT_UNKNOWN)
        work->unknown[work->unknown_count++] = (struct victim_sample){victim, sample};
    else if (victim)
        culprits_add(victim, copies_stats(&work->reader->copies, sample.culprit),
                     (double)sample.ns);
}

static void add_samples(struct cpu_reading *work)
{
    const struct maps *maps = work->reading->maps;
    struct cpu_reader *reader = work->reader;
    unsigned size = maps->sizes.each.samples;
    const struct sample *log = &maps->sample_log[(size_t)work->cpu * size];

    /* Each open interval may add one later. */
    work->unknown = reallocate(
        NULL, work->sample_count + (work->state.samples - reader->samples) + work->interval_count,
        sizeof(*work->unknown));
    for (size_t i = 0; i < work->sample_count; i++)
        add_sample(work, work->samples[i].victim, work->samples[i].sample);
    for (; reader->samples != work->state.samples; reader->samples++) {
        struct sample sample = log[reader->samples & (size - 1)];

        add_sample(work, copies_stats(&reader->copies, sample.victim), sample);
    }
}

/*
 * Bins all that is in the copies. The checkpoints that were logged during the copying are read now
 * and again next time, since each may be older or newer than its cgroup_rq's copy.
 */
static void add_bins(struct cpu_reading *work)
{
    const struct reading *reading = work->reading;
    const struct maps *maps = reading->maps;
    const struct copies *copies = &work->reader->copies;
    unsigned size = maps->sizes.each.checkpoints;
    const __u64 *log = &maps->checkpoint_log[(size_t)work->cpu * size];
    const __u32 *logged = &maps->cpus[work->cpu].checkpoints;
    uint32_t end = __atomic_load_n(logged, __ATOMIC_ACQUIRE);
    uint32_t first = work->reader->checkpoints;
    bool is_lost;

    if (end - first <= size && !reading->is_late)
        bins_add_checkpoints(copies, &reading->bins, (struct checkpoints){log, size, first, end});
    is_lost = __atomic_load_n(logged, __ATOMIC_ACQUIRE) - first > size;
    for (unsigned slot = SLOT_FIRST; slot < copies->slots; slot++) {
        struct sums_copy *copy = copies_at(copies, slot);

        if (!copy || !copy->has_bins)
            continue;
        copy->stats->lacks_bins |= is_lost || reading->is_late;
        bins_add_gain(copy, &reading->bins, copy->sums.running, copy->until);
    }
    work->reader->lost_bins += is_lost;
    work->reader->checkpoints = work->state.checkpoints;
}

/*
 * A runner that only a correction knows gets no more than this reading's bins. The CPU's next event
 * gives it a cgroup_rq, whose checkpoints fill the later ones.
 */
static void bin_open_run(struct cpu_reading *work, const struct open_interval *open,
                         const struct request *answer)
{
    const struct bin_range *range = &work->reading->bins;
    struct sums_copy *copy = copies_at(&work->reader->copies, open->slot);
    uint64_t until = answer->interval.since;
    uint64_t running = answer->split.running;

    if (running && copy && copy->has_bins && !work->has_moved_runner)
        bins_add_gain(copy, range, copy->sums.running + running, until);
    if (running && open->slot == SLOT_UNKNOWN)
        bins_add_run(open->stats, range,
                     time_since(running, time_since(until, range->end << BIN_SHIFT)),
                     earlier(until, range->end << BIN_SHIFT));
}

/* The part of an open wait since the last reading, as blame() in bpf/blame.h has the rest. If
 * all its threads have been moved away, their time before that still needs a culprit. */
static void blame_open(struct cpu_reading *work, struct cgroup_stats *victim,
                       const struct split *split, unsigned threads)
{
    uint64_t until = split->contended_until;
    uint64_t since = later(until - split->contention, work->reader->until);
    struct sample sample = {MAX((until - since) * threads, 1), until, age(until, since), 0,
                            SLOT_UNKNOWN};

    if (since >= until)
        return;
    if (threads > 0)
        turn_add_wait(&work->state.turn, victim->group, since, until);
    if (since >= work->state.turn.since) {
        culprits_add(victim, work->runner, (double)sample.ns);
    } else {
        add_sample(work, victim, sample);
        /* In case it is too short to hold an instant. */
        culprits_add(victim, work->runner, 1);
    }
}

static void add_answer(struct cpu_reading *work, const struct open_interval *open,
                       const struct request *answer)
{
    const struct interval *interval = &answer->interval;
    struct cgroup_stats *stats = open->stats;
    unsigned threads = interval->waiting;
    struct sums sums = {0};

    if (answer->is_stale)
        return;
    sums_add(&sums, interval, &answer->split, open->sign);
    add_time(work, stats, &sums, true);
    bin_open_run(work, open, answer);
    if (open->sign < 0) {
        stats->leaving += threads;
    } else if (!interval->is_running) {
        unsigned left = MIN(stats->leaving, threads);

        stats->leaving -= left;
        blame_open(work, stats, &answer->split, threads - left);
    }
}

static void split_intervals(struct cpu_reading *work)
{
    const struct maps *maps = work->reading->maps;

    for (size_t first = 0; first < work->interval_count; first += BATCH_SIZE) {
        size_t count = MIN(work->interval_count - first, BATCH_SIZE);

        maps->node->clocks = work->state.clocks;
        for (size_t i = 0; i < count; i++)
            maps->node->batch[i] = work->intervals[first + i].request;
        work->reader->lacks_open_time =
            !split_requests(maps, work->cpu, count, work->reading->deadline);
        if (work->reader->lacks_open_time)
            break;
        for (size_t i = 0; i < count; i++)
            add_answer(work, &work->intervals[first + i], &maps->node->batch[i]);
    }
    for (size_t i = 0; i < work->interval_count; i++)
        work->intervals[i].stats->leaving = 0;
}

/* Also finds the culprits of long waits. */
static uint64_t estimate_pressure(struct cpu_reading *work)
{
    const struct maps *maps = work->reading->maps;
    struct instants *instants = work->reading->instants;
    const struct cpu_state *state = &work->state;
    const struct cpu_reader *reader = work->reader;
    unsigned size = maps->sizes.each.turns;
    const struct turns turns = {&maps->turn_log[(size_t)work->cpu * size], size, state->turns,
                                turn_record(&state->turn, state->clocks.now), work->runner};
    uint64_t contended = state->contended - reader->contended;

    if (work->runner)
        contended +=
            time_since(state->clocks.now, later(state->turn.contended_since, reader->until));
    instants->cpu = work->cpu;
    instants->shift = maps->sizes.each.instant_shift;
    contended += instants_find(instants, reader->until, &turns, &reader->copies);
    instants_blame(instants, work->unknown, work->unknown_count,
                   MAX(LOOKUPS_PER_READING / maps->sizes.cpus, MIN_LOOKUPS_PER_CPU),
                   work->reading->table->random);
    return contended;
}

static void emit_cpu(struct cpu_reading *work, uint64_t contended)
{
    struct cpu_reader *reader = work->reader;
    uint64_t busy;

    reader->busy_unreported += work->open_busy;
    busy = take_positive(&reader->busy_unreported);
    reader->busy_unreported -= work->open_busy;
    contended += reader->contended_unreported;
    reader->contended_unreported = MIN(time_since(contended, busy), MAX_PRESSURE_CARRIED);
    emit(work->reading->sink, (struct charge){CHARGE_CPU_BUSY, work->cpu, 0, .ns = busy});
    emit(work->reading->sink,
         (struct charge){CHARGE_CPU_CONTENDED, work->cpu, 0, .ns = MIN(contended, busy)});
}

void cpu_read(const struct reading *reading, unsigned cpu, struct cpu_reader *reader,
              const struct posted_correction *corrections, size_t count)
{
    const struct maps *maps = reading->maps;
    struct cpu_state *state = &maps->cpus[cpu];
    struct cpu_reading work = {.reading = reading, .cpu = cpu, .reader = reader};
    uint32_t epoch = __atomic_load_n(&state->epoch, __ATOMIC_ACQUIRE);
    uint64_t now = monotonic_ns() + maps->node->clock_offset;
    bool has_all;

    memcpy(&work.state, state, offsetof(struct cpu_state, lost));
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    if (!reader->until)
        reader->until = maps->node->started + maps->node->clock_offset;
    now = work.state.clocks.now = later(later(now, work.state.clocks.now), reader->until + 1);
    work.samples = reallocate(NULL, SLOT_FIRST + work.state.slots, sizeof(*work.samples));
    reader->waiting = 0;
    add_corrections(&work, corrections, count);
    has_all = copies_update(&reader->copies, maps, cpu, &work.state, reading->table,
                            reading->deadline, add_cgroup_rq, &work);
    add_samples(&work);
    add_bins(&work);
    if (has_all)
        __atomic_store_n(&state->published.epoch, epoch, __ATOMIC_RELEASE);
    __atomic_store_n(&state->published.samples, reader->samples, __ATOMIC_RELEASE);
    __atomic_store_n(&state->published.until, now, __ATOMIC_RELEASE);
    if (!work.runner)
        work.runner = copies_stats(&reader->copies, work.state.turn.slot);
    work.state.turn.group = work.runner ? work.runner->group : 0;
    split_intervals(&work);
    emit_cpu(&work, estimate_pressure(&work));
    reader->contended = work.state.contended;
    reader->until = now;
    free(work.intervals);
    free(work.samples);
    free(work.unknown);
}
