#include "analyze/severity.h"

#include <math.h>

#include "analyze/verdict.h"

#define NOTICEABLE_MEAN_WAIT 0.01
#define NOTICEABLE_WAIT 0.016

const char *const severity_names[] = {"-", "none", "low", "high"};

static const struct verdict_rule harm_rule = {.share = 0.05, .floor = 10000000};

bool is_cpu_bound(const struct usage *usage)
{
    return usage->runnable >= CPU_BOUND_FROM && usage_mean_burst(usage) >= CPU_BOUND_BURST;
}

static bool counts(const struct usage *usage, double waiting)
{
    return verdict_counts(&harm_rule, waiting, usage->runnable);
}

enum harm harm_of(const struct usage *usage, bool is_idle)
{
    double others = is_idle || usage->is_background ? 0 : usage->others;
    double lost = usage->throttled + others;
    /* Time in which one of the pod's threads had the CPU, however many others then waited. */
    double served = usage->running + usage->self;
    /* A login session or the root cgroup is in its own way whenever someone compiles there. */
    double self = usage->is_outside_containers ? 0 : usage->self;
    double min_late = LATE_SHARE * fmax(usage->running - usage->background_work, 0);

    if (usage->is_failing_to_start && counts(usage, usage->throttled))
        return HARM_FAILING_START;
    if (usage->delayed_work > min_late &&
        counts(usage, usage->throttled + (is_idle ? 0 : self + usage->others)))
        return HARM_DELAYED_WORK;
    if (!counts(usage, lost))
        return HARM_NONE;
    if (usage->late_work > min_late && lost >= served)
        return HARM_LATE_BURSTS;
    return is_cpu_bound(usage) && others >= STARVED_RATIO * served ? HARM_STARVED : HARM_NONE;
}

/* When a quota is refilled, the threads that it stopped all wait for each other. */
enum cause cause_of(const struct usage *usage)
{
    return counts(usage, usage->throttled) && usage->throttled >= usage->others ? CAUSE_THROTTLED
                                                                                : CAUSE_CONTENTION;
}

enum severity severity_of(const struct usage *usage, bool is_idle, double long_wait)
{
    double contention = usage->is_background ? 0 : usage->self + (is_idle ? 0 : usage->others);
    bool is_slow = contention >= NOTICEABLE_MEAN_WAIT * usage->sleeps ||
                   long_wait > NOTICEABLE_WAIT || is_cpu_bound(usage);

    if (harm_of(usage, is_idle) != HARM_NONE)
        return SEVERITY_HIGH;
    if (verdict_counts(&default_verdict_rule, usage->throttled, usage->runnable) ||
        (is_slow && verdict_counts(&default_verdict_rule, contention, usage->runnable)))
        return SEVERITY_LOW;
    return SEVERITY_NONE;
}
