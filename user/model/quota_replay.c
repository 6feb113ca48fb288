/*
 * A replayed period is a whole number of bins: 100.7 ms for 100 ms. So it also drifts against a
 * load that repeats in step with the real period, and meets that load at every phase.
 *
 * A request is as late as its last instruction, and the bins do not show where requests end. So all
 * the work of a bin counts as being as late as the end of that work.
 */
#include "model/quota_replay.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/memory.h"

#define DEFAULT_PERIOD (100 * MILLISECOND)
/*
 * A CPU that goes idle keeps this much of its slice into later periods (min_cfs_rq_runtime). It is
 * a backlog of minus so much, and the stored backlogs count from there.
 */
#define KEPT_RUNTIME (1.0 * MILLISECOND)
#define BIN ((double)BIN_LENGTH)
/* Each of curve_waits is a whole number of these steps, and fewer than this many. */
#define WAIT_STEP (5.0 * MILLISECOND)
#define WAIT_STEPS 202

/* A bin that has work. Times are nanoseconds from the first bin that the replay still has. */
struct busy_bin {
    double start;
    double end;         /* of its work, which is taken to lie in the middle of the bin */
    double work_before; /* in the earlier bins */
    uint64_t weight_before;
};

struct period {
    double start;
    const struct busy_bin *first;
    const struct busy_bin *end;
};

/* What one call adds to the curve. */
struct gains {
    uint64_t time;
    uint64_t busy;
    double length;                /* of a period */
    double speed;                 /* in cores, at which a backlog is worked off */
    uint8_t exceeded[WAIT_STEPS]; /* how many of curve_waits a delay of so many steps exceeds */
    size_t rungs;                 /* that are in use */
    struct rung_gain {
        double quota;
        double pace;         /* the time that a nanosecond of backlog takes */
        double full_backlog; /* behind this, all work is later than the longest wait */
        double throttled;
        /* Periods in which this rung and all below it stayed overloaded, and their work. */
        unsigned overloads;
        uint64_t overloaded_work;
        uint64_t work[CURVE_WAITS + 1]; /* by how many of curve_waits its delay exceeds */
    } at[CURVE_RUNGS];
};

/* One phase's part of a time, in the whole microseconds that history stores. */
static uint64_t part_of(uint64_t ns)
{
    return (ns / REPLAY_PHASES + MICROSECOND / 2) / MICROSECOND * MICROSECOND;
}

/* Lists the bins that have work, and one more whose sums are of them all. */
static struct busy_bin *list_busy_bins(const uint32_t *bins, size_t count)
{
    struct busy_bin *list = reallocate(NULL, count + 1, sizeof(*list));
    struct busy_bin *next = list;
    uint64_t weight = 0;
    int64_t work = 0;

    for (int64_t i = 0; i < (int64_t)count; i++) {
        *next = (struct busy_bin){(double)i * BIN, (double)i * BIN + (BIN + MIN(bins[i], BIN)) / 2,
                                  (double)work, weight};
        next += bins[i] != 0;
        work += bins[i];
        weight += part_of(bins[i]);
    }
    *next = (struct busy_bin){INFINITY, INFINITY, (double)work, weight};
    return list;
}

static void start_gains(struct gains *gains, const struct quota_replay *replay)
{
    gains->rungs = gains->time = gains->busy = gains->exceeded[0] = 0;
    gains->length = (double)replay->period * BIN;
    gains->speed = MAX(replay->speed, 1);
    for (size_t i = 0; i < CURVE_WAITS; i++) {
        size_t first = (size_t)(curve_waits[i] * SECOND / WAIT_STEP + 0.5) + 1;

        memset(gains->exceeded + first, (int)i + 1, WAIT_STEPS - first);
    }
}

static struct rung_gain *gain_at(struct gains *gains, size_t rung)
{
    while (gains->rungs <= rung) {
        double cores = rung_cores(gains->rungs);

        gains->at[gains->rungs++] = (struct rung_gain){
            .quota = cores * gains->length,
            .pace = 1 / MAX(gains->speed, cores),
            .full_backlog = cores * (curve_waits[CURVE_WAITS - 1] * SECOND + 2 * gains->length),
        };
    }
    return &gains->at[rung];
}

/* The replay spends most of its time here, so it rounds the delay up and looks that up. */
static inline void add_delay(const struct gains *gains, struct rung_gain *gain,
                             const struct busy_bin *bin, double delay)
{
    int64_t steps = (int64_t)((delay + (WAIT_STEP - 1)) * (1 / WAIT_STEP));

    steps = MAX(steps, 0);
    gain->work[gains->exceeded[MIN(steps, WAIT_STEPS - 1)]] +=
        bin[1].weight_before - bin->weight_before;
}

/* Replays one period under one limit. `backlog` is the work that earlier periods left over. */
static void replay_rung(const struct period *period, double backlog, const struct gains *gains,
                        struct rung_gain *gain)
{
    const struct busy_bin *bin = period->first;
    const double quota = gain->quota;
    const double pace = gain->pace;
    double offset = backlog - bin->work_before;
    double exhausted = 0;

    if (backlog > gain->full_backlog) {
        gain->work[CURVE_WAITS] += period->end->weight_before - bin->weight_before;
        gain->throttled += gains->length - quota * pace;
        return;
    }
    /* Until the quota runs out, only the backlog can delay work. */
    for (; bin < period->end && offset + bin[1].work_before <= quota; bin++) {
        double delay = period->start + (offset + bin[1].work_before) * pace - bin->end;

        if (backlog > 0)
            add_delay(gains, gain, bin, MIN(delay, backlog * pace));
    }
    if (backlog <= quota && bin == period->end)
        return;
    if (backlog <= quota)
        exhausted =
            bin->start - period->start +
            BIN * (quota - offset - bin->work_before) / (bin[1].work_before - bin->work_before);
    gain->throttled += gains->length - MAX(exhausted, quota * pace);
    for (; bin < period->end; bin++) {
        double queued = offset + bin[1].work_before;
        double refills = (double)(int64_t)((queued - 1) * (1 / quota));
        double done = period->start + queued * pace + refills * (gains->length - quota * pace);

        add_delay(gains, gain, bin, done - bin->end);
    }
}

/* Most rungs are far below a busy workload's use. They are booked together, in add_gains(). */
static void replay_overloaded(const struct period *period, double work, struct replay_phase *phase,
                              struct gains *gains)
{
    while (phase->overloaded > 0 && gain_at(gains, phase->overloaded - 1)->quota > work)
        phase->overloaded--;
    if (phase->overloaded > 0) {
        struct rung_gain *highest = &gains->at[phase->overloaded - 1];

        highest->overloads++;
        highest->overloaded_work += period->end->weight_before - period->first->weight_before;
    }
}

/* A higher limit never has more of a backlog, so the first rung that delays nothing is the last. */
static void replay_period(const struct period *period, struct replay_phase *phase,
                          struct gains *gains)
{
    double work = period->end->work_before - period->first->work_before;
    size_t backlogged;

    replay_overloaded(period, work, phase, gains);
    backlogged = phase->overloaded;
    for (size_t rung = phase->overloaded; rung < CURVE_RUNGS; rung++) {
        struct rung_gain *gain = gain_at(gains, rung);
        double left = (rung < phase->rungs ? phase->backlog[rung] : 0) + work - gain->quota;
        /* A backlog is cut short, so that an overload is soon forgotten. */
        double largest = gain->full_backlog + gain->quota;

        if (rung >= phase->backlogged && left <= 0)
            break;
        if (rung == phase->rungs)
            APPEND(phase->backlog, phase->rungs);
        replay_rung(period, phase->backlog[rung] - KEPT_RUNTIME, gains, gain);
        phase->backlog[rung] = left > 0 ? (float)MIN(left, largest) : 0;
        if (left > 0)
            backlogged = rung + 1;
        if (rung == phase->overloaded && left >= largest)
            phase->overloaded++;
    }
    phase->backlogged = backlogged;
}

static void add_gains(struct demand_curve *curve, const struct gains *gains)
{
    uint64_t throttled[CURVE_RUNGS];
    uint64_t late[CURVE_RUNGS];
    uint64_t overloaded_work = 0;
    unsigned overloads = 0;

    for (size_t rung = gains->rungs; rung-- > 0;) {
        const struct rung_gain *gain = &gains->at[rung];

        overloads += gain->overloads;
        late[rung] = overloaded_work += gain->overloaded_work;
        throttled[rung] = part_of((uint64_t)fmax(
            gain->throttled + overloads * (gains->length - gain->quota * gain->pace), 0));
    }
    ladder_add(&curve->throttled, throttled, gains->rungs);
    for (size_t i = CURVE_WAITS; i-- > 0;) {
        for (size_t rung = 0; rung < gains->rungs; rung++)
            late[rung] += gains->at[rung].work[i + 1];
        ladder_add(&curve->late[i], late, gains->rungs);
    }
}

/* The phases begin before the first bin, so that each of them replays all the work. */
static void start_over(struct quota_replay *replay, size_t period)
{
    quota_replay_free(replay);
    replay->period = replay->bin_count = period;
    replay->bins = allocate(period, sizeof(*replay->bins));
    for (size_t i = 0; i < REPLAY_PHASES; i++)
        replay->phases[i].start = period - i * period / REPLAY_PHASES;
}

/* The speed is the mean of the bins' cores, weighted by their work. */
static void measure_speed(struct quota_replay *replay, const struct replay_input *input)
{
    double work = 0;
    double squares = 0;

    for (size_t i = 0; input->bins && i < input->count; i++) {
        work += input->bins[i];
        squares += (double)input->bins[i] * input->bins[i];
    }
    if (work > 0)
        replay->speed = squares / work / BIN;
}

/* Replays a phase's complete periods among the first `count` bins. Returns their work. */
static uint64_t replay_phase(const struct quota_replay *replay, struct replay_phase *phase,
                             const struct busy_bin *bin, size_t count, struct gains *gains)
{
    struct period period;
    uint64_t weight_before;

    while (bin->start < (double)phase->start * BIN)
        bin++;
    weight_before = bin->weight_before;
    for (; phase->start + replay->period <= count; phase->start += replay->period) {
        period.start = (double)phase->start * BIN;
        period.first = bin;
        while (bin->start < period.start + gains->length)
            bin++;
        period.end = bin;
        replay_period(&period, phase, gains);
        gains->time += part_of(replay->period * BIN_LENGTH);
        gains->busy += period.first < period.end ? part_of(replay->period * BIN_LENGTH) : 0;
    }
    return bin->weight_before - weight_before;
}

void quota_replay_run(struct quota_replay *replay, const struct replay_input *input,
                      struct demand_curve *curve)
{
    uint64_t length = input->period ? MIN(input->period, SECOND) : DEFAULT_PERIOD;
    size_t period_bins = MAX((length + BIN_LENGTH / 2) / BIN_LENGTH, 1);
    AUTO_FREE struct busy_bin *busy_bins = NULL;
    AUTO_FREE uint32_t *bins = NULL;
    size_t replayed = SIZE_MAX;
    struct gains gains;
    uint64_t work = 0;
    size_t count;

    if (period_bins != replay->period)
        start_over(replay, period_bins);
    measure_speed(replay, input);
    count = replay->bin_count + input->count;
    bins = allocate(count, sizeof(*bins));
    memcpy(bins, replay->bins, replay->bin_count * sizeof(*bins));
    if (input->bins)
        memcpy(bins + replay->bin_count, input->bins, input->count * sizeof(*bins));
    busy_bins = list_busy_bins(bins, count);
    start_gains(&gains, replay);
    for (size_t i = 0; i < REPLAY_PHASES; i++) {
        work += replay_phase(replay, &replay->phases[i], busy_bins, count, &gains);
        replayed = MIN(replayed, replay->phases[i].start);
    }
    curve->time += gains.time;
    curve->busy += gains.busy;
    curve->work += work;
    curve->throttled_work += input->was_throttled ? work : 0;
    add_gains(curve, &gains);
    replay->bin_count = count - replayed;
    memcpy(replay->bins, bins + replayed, replay->bin_count * sizeof(*bins));
    for (size_t i = 0; i < REPLAY_PHASES; i++)
        replay->phases[i].start -= replayed;
}

void quota_replay_free(struct quota_replay *replay)
{
    for (size_t i = 0; i < REPLAY_PHASES; i++)
        free(replay->phases[i].backlog);
    free(replay->bins);
    *replay = (struct quota_replay){0};
}
