#include "analyze/whatif/limit_choices.h"

#include <math.h>

#include "base/memory.h"

static struct prediction as_measured(const struct usage *usage)
{
    return (struct prediction){usage->running, usage->throttled, usage->self + usage->others, NAN};
}

/*
 * The curve has wall time, and a prediction has the time of all threads. Those that wake during a
 * stop wait too, up to as many as wait now. A stop lasts about half of the p99 on average.
 */
static struct prediction replayed_under(const struct measured_demand *demand, double limit)
{
    const struct demand_span *before = &demand->before;
    const struct usage *stall = &demand->stall.usage;
    struct prediction prediction = as_measured(&before->usage);
    double most = stall->throttled / stopped_share(stall, &demand->limit);

    prediction.p99_wait = demand_curve_added_p99(&before->curve, limit);
    prediction.throttled = demand_curve_throttled(&before->curve, limit) *
                           fmin(1 + before->usage.sleeps * prediction.p99_wait / 4, most);
    return prediction;
}

static struct prediction predict_limit(const struct measured_demand *demand, double limit)
{
    const struct usage *stall = &demand->stall.usage;
    double pace = spinning_cores(demand);
    double running = fmin(pace / (1 + stall->others / (stall->running + stall->self)), limit);

    if (is_reproduced(demand))
        return replayed_under(demand, limit);
    if (pace > 0 && limit >= pace)
        return (struct prediction){running, 0, fmax(stall->runnable - running, 0), NAN};
    return (struct prediction){NAN, isinf(limit) ? 0 : NAN, NAN, isinf(limit) ? 0 : NAN};
}

/* Below the needed limit, a small error in the demand makes a large one in the throttling. */
struct choices limit_choices(const struct measured_demand *demand, const struct usage *now,
                             double suggested)
{
    double limits[] = {suggested, INFINITY};
    struct choices choices = {.present = as_measured(now)};

    if (is_reproduced(demand))
        choices.present.p99_wait =
            demand_curve_added_p99(&demand->before.curve, demand->limit.cores);
    else if (is_saturated(&demand->stall.usage) && spinning_cores(demand) == 0)
        choices.present.p99_wait = INFINITY;
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        struct prediction prediction = predict_limit(demand, limits[i]);

        if (limits[i] > demand->limit.cores && prediction.throttled < now->throttled &&
            !isinf(prediction.p99_wait))
            choices.items[choices.count++] = (struct choice){
                isinf(limits[i]) ? CHANGE_NO_LIMIT : CHANGE_LIMIT, limits[i], prediction};
    }
    return choices;
}
