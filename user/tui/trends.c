#include "tui/trends.h"

#include <math.h>

#include "base/buffer.h"
#include "render/columns.h"

/* One second. Readings do not keep to whole seconds, so each adds the part that it covers. */
struct slot {
    float sums[TREND_COUNT];
    float seconds;
};

struct series {
    int64_t latest; /* the second of the newest slot */
    struct slot slots[TREND_SECONDS];
};

/* An only container shares its pod's series, which halves the memory. */
static void key_of(const struct row *row, struct buffer *key)
{
    name_key(row->group->member_count == 1 ? row->group->sum.name : row->name, key);
}

static void add_row(struct trends *trends, const struct row *row, double from, double until)
{
    const double rates[TREND_COUNT] = {row->rates.running, row->rates.throttled,
                                       rates_contention(&row->rates)};
    AUTO_BUFFER struct buffer key = {0};
    int64_t last = (int64_t)ceil(until) - 1;
    struct series *series;

    key_of(row, &key);
    series = table_ensure(&trends->series, key.data, key.length, sizeof(*series));
    for (int64_t second = last;
         second > series->latest && second > last - TREND_SECONDS && second >= 0; second--)
        series->slots[second % TREND_SECONDS] = (struct slot){0};
    series->latest = last;
    for (int64_t second = (int64_t)from; second <= last; second++) {
        struct slot *slot = &series->slots[second % TREND_SECONDS];
        double covered = fmin(until, (double)second + 1) - fmax(from, (double)second);

        slot->seconds += (float)covered;
        for (int trend = 0; trend < TREND_COUNT; trend++)
            slot->sums[trend] += (float)(rates[trend] * covered);
    }
}

void trends_add(struct trends *trends, const struct view *view, double now)
{
    double from = fmax(0, fmax(now - view->seconds, ceil(now) - TREND_SECONDS));

    if (trends->began == 0)
        trends->began = from;
    for (size_t i = 0; i < view->group_count; i++) {
        const struct view_group *group = &view->groups[i];

        add_row(trends, &group->sum, from, now);
        for (size_t k = 0; group->member_count > 1 && k < group->member_count; k++)
            add_row(trends, group->members[k], from, now);
    }
    TABLE_FOR_EACH(struct series, series, &trends->series)
        if ((double)series->latest < now - TREND_SECONDS)
            table_remove(&trends->series, series);
}

void trends_free(struct trends *trends)
{
    table_free(&trends->series);
    *trends = (struct trends){0};
}

static double mean_of(const struct series *series, enum trend trend, int64_t first, int64_t last)
{
    double sum = 0;
    double seconds = 0;

    for (int64_t second = first; second <= last && second <= series->latest; second++) {
        if (second < 0 || second <= series->latest - TREND_SECONDS)
            continue;
        sum += series->slots[second % TREND_SECONDS].sums[trend];
        seconds += series->slots[second % TREND_SECONDS].seconds;
    }
    return seconds > 0 ? sum / seconds : NAN;
}

void trends_read(const struct trends *trends, const struct row *row, enum trend trend, double until,
                 int step, double *means, int count)
{
    AUTO_BUFFER struct buffer key = {0};
    /* Steps keep to the clock, so that the past does not shimmer as it moves left. */
    int64_t first = ((int64_t)ceil(until) - 1) / step * step;
    const struct series *series;

    key_of(row, &key);
    series = table_find(&trends->series, key.data, key.length);
    for (int i = count - 1; i >= 0; i--, first -= step)
        means[i] = series ? mean_of(series, trend, first, first + step - 1) : NAN;
}
