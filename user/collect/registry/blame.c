/*
 * Each victim's culprits, and its top five.
 *
 * Pairs grow with the square of the pods, so victims share a budget. One that has used its part
 * replaces the culprit with the least claim, and the newcomer inherits that claim (the space-saving
 * algorithm). So no crowd of small culprits can keep a large one out. Inherited claims decide only
 * who is kept: the ranking and the counters use nothing but measured time.
 *
 * A reading's time goes to a series only after the ranking, so that a culprit gets the time that
 * put it on the list.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "collect/registry/records.h"

#define MIN_CULPRITS 16
#define MAX_CULPRITS 128
#define LISTED_CULPRITS 5
#define RETAINED_CULPRITS 4
#define RETURNING_CULPRITS 3
#define MIN_LISTED_RATE 0.001
/* Equal culprits would otherwise take turns on the list, and rate() needs a series to last. */
#define INCUMBENT_BONUS 1.1F
/*
 * A burst would be over before it had passed five steady culprits. So one that has just begun, and
 * causes this much and this share of the reading's time, goes before them for a while.
 */
#define SUDDEN_SECONDS 0.05F
#define SUDDEN_SHARE 0.125F
/* Its last minute holds no more than so many seconds like this one, earlier bursts included. */
#define SUDDEN_SPAN 12
#define SUDDEN_LIFE (10 * SECOND)
/* For views that compare two snapshots. */
#define IDLE_LIFE (10 * MINUTE)

/*
 * VictoriaMetrics looks five minutes back for a series' last sample. If it finds none, it counts
 * the first value as a gain. So a series that was gone for longer than this starts again at zero.
 */
#define MAX_SERIES_GAP SCRAPER_LIFE

#define MINUTE (60 * SECOND)
#define SLICE (10 * SECOND)
/* A minute that ends inside one slice begins inside another. */
#define SLICES (MINUTE / SLICE + 1)

struct culprit {
    /* Booking searches the first three, so they share a cache line. */
    struct group_account *group;
    float claim;
    bool is_protected;
    bool is_listed;
    bool is_retained;
    uint64_t fresh; /* since the last advance */
    uint64_t total;
    uint64_t serial; /* 0 until its first advance */
    uint64_t series;
    struct birth birth;
    uint64_t changed; /* the last reading in which the series did */
    uint64_t last_blamed;
    uint64_t last_shown; /* as a series */
    uint64_t sudden_until;
    float slices[SLICES]; /* seconds, the newest first */
    float score;          /* seconds in the last minute */
    float recent;         /* and in about the last second */
};

/* What one advance does to every culprit. */
struct decay_step {
    uint64_t shift;
    float parts[SLICES]; /* of the time since the last advance, in each slice */
    float oldest_weight;
    float claim_kept;
    float recent_kept;
    float fresh_kept; /* of a long pause, only the last second is recent */
    float least_score;
};

static size_t room_per_victim(const struct registry *registry)
{
    size_t room = PAIR_BUDGET / MAX(registry->shown_groups.count, 1);

    return MIN(MAX(room, MIN_CULPRITS), MAX_CULPRITS);
}

/*
 * Returns the place of the culprit with the least claim, for the caller to reuse or close. Fewer
 * than MIN_CULPRITS are protected, so a full victim has one.
 */
static struct culprit *forget_weakest(struct group_account *victim)
{
    struct culprit *found = victim->culprits;
    float least = INFINITY;

    for (size_t i = 0; i < victim->culprit_count; i++) {
        struct culprit *other = &victim->culprits[i];

        if (other->claim < least && !other->is_protected) {
            least = other->claim;
            found = other;
        }
    }
    victim->unlisted_blame += found->fresh;
    return found;
}

static struct culprit *culprit_ensure(const struct registry *registry, struct group_account *victim,
                                      struct group_account *group)
{
    struct culprit *culprit;

    for (size_t i = 0; i < victim->culprit_count; i++)
        if (victim->culprits[i].group == group)
            return &victim->culprits[i];
    culprit = victim->culprit_count < room_per_victim(registry)
                  ? APPEND(victim->culprits, victim->culprit_count)
                  : forget_weakest(victim);
    *culprit = (struct culprit){.group = group, .claim = culprit->claim};
    return culprit;
}

void blame_add(struct registry *registry, struct group_account *victim, struct group_account *group,
               uint64_t ns)
{
    struct culprit *culprit;

    if (!group || group == registry->other->group) {
        victim->unlisted_blame += ns;
        return;
    }
    culprit = culprit_ensure(registry, victim, group);
    culprit->total += ns;
    culprit->fresh += ns;
    culprit->claim += (float)to_seconds(ns);
}

static struct decay_step plan_step(const struct registry *registry, uint64_t elapsed)
{
    uint64_t age = registry->age;
    uint64_t into_slice = age % SLICE;
    struct decay_step step = {
        .shift = age / SLICE - (age - elapsed) / SLICE,
        .oldest_weight = 1 - (float)into_slice / (float)SLICE,
        .claim_kept = expf(-(float)elapsed / (float)MINUTE),
        .recent_kept = expf(-(float)elapsed / (float)SECOND),
        .fresh_kept = (float)SECOND / (float)MAX(elapsed, SECOND),
        .least_score = (float)(MIN_LISTED_RATE * to_seconds(MIN(MAX(age, SECOND), MINUTE))),
    };
    uint64_t whole = MAX(elapsed, 1);
    uint64_t left = whole;

    /* After a long pause, only the last minute's part of what was charged counts. */
    for (size_t i = 0; i < SLICES; i++) {
        uint64_t part = MIN(left, i == 0 ? into_slice : SLICE);

        step.parts[i] = (float)part / (float)whole;
        left -= part;
    }
    return step;
}

static void age_culprit(struct culprit *culprit, const struct decay_step *step, uint64_t now)
{
    float fresh = (float)to_seconds(culprit->fresh);

    for (size_t i = SLICES; step->shift > 0 && i-- > 0;)
        culprit->slices[i] = i >= step->shift ? culprit->slices[i - step->shift] : 0;
    for (size_t i = 0; i < SLICES; i++)
        culprit->slices[i] += fresh * step->parts[i];
    culprit->score = culprit->slices[SLICES - 1] * step->oldest_weight;
    for (size_t i = SLICES - 1; i-- > 0;)
        culprit->score += culprit->slices[i];
    if (culprit->fresh > 0)
        culprit->last_blamed = now;
    culprit->recent = culprit->recent * step->recent_kept + fresh * step->fresh_kept;
    culprit->claim *= step->claim_kept;
}

/* `all` is the victim's time in this reading. */
static bool is_sudden(const struct culprit *culprit, uint64_t all)
{
    return culprit->recent >= SUDDEN_SECONDS && SUDDEN_SPAN * culprit->recent >= culprit->score &&
           (float)culprit->fresh > SUDDEN_SHARE * (float)all;
}

static float standing(const struct culprit *culprit)
{
    return culprit->is_listed ? culprit->score * INCUMBENT_BONUS : culprit->score;
}

static bool goes_before(const struct culprit *one, const struct culprit *other, uint64_t now)
{
    if ((one->sudden_until > now) != (other->sudden_until > now))
        return one->sudden_until > now;
    return standing(one) > standing(other);
}

/* Keeps the first `most` of those that it is offered. `best` has room for one more. */
static void offer(struct culprit **best, size_t *count, size_t most, struct culprit *culprit,
                  uint64_t now)
{
    size_t place = *count;

    for (; place > 0 && goes_before(culprit, best[place - 1], now); place--)
        best[place] = best[place - 1];
    best[place] = culprit;
    *count = MIN(*count + 1, most);
}

static void rank(const struct registry *registry, struct group_account *victim,
                 const struct decay_step *step)
{
    struct culprit *best[LISTED_CULPRITS + 1];
    size_t count = 0;

    for (size_t i = 0; i < victim->culprit_count; i++) {
        struct culprit *culprit = &victim->culprits[i];

        if (standing(culprit) > step->least_score || culprit->sudden_until > registry->now)
            offer(best, &count, LISTED_CULPRITS, culprit, registry->now);
    }
    for (size_t i = 0; i < count; i++) {
        if (best[i]->is_listed || best[i]->is_retained)
            continue;
        if (registry->now - best[i]->last_shown > MAX_SERIES_GAP)
            best[i]->series = 0;
        best[i]->birth = (struct birth){registry->reading, best[i]->series};
    }
    for (size_t i = 0; i < victim->culprit_count; i++) {
        victim->culprits[i].is_retained |= victim->culprits[i].is_listed;
        victim->culprits[i].is_listed = false;
    }
    for (size_t i = 0; i < count; i++) {
        best[i]->is_listed = true;
        best[i]->is_retained = false;
    }
}

/* Those that have left the list stay until every scraper has their last value. */
static void retain(struct registry *registry, struct group_account *victim)
{
    struct culprit *best[RETAINED_CULPRITS + 1];
    size_t wanted = 0;
    size_t count = 0;

    for (size_t i = 0; i < victim->culprit_count; i++) {
        struct culprit *culprit = &victim->culprits[i];

        if (culprit->is_retained && is_unscraped(registry, culprit->changed)) {
            offer(best, &count, RETAINED_CULPRITS, culprit, registry->now);
            wanted++;
        }
        culprit->is_retained = false;
    }
    for (size_t i = 0; i < count; i++)
        best[i]->is_retained = true;
    registry->losses[LOSS_UNSCRAPED_BLAME] += wanted - count;
}

static void settle(const struct registry *registry, struct group_account *victim)
{
    size_t spare = RETURNING_CULPRITS;

    for (size_t i = victim->culprit_count; i-- > 0;) {
        struct culprit *culprit = &victim->culprits[i];

        *(culprit->is_listed ? &culprit->series : &victim->unlisted_blame) += culprit->fresh;
        if (culprit->is_listed && culprit->fresh > 0)
            culprit->changed = registry->reading;
        culprit->fresh = 0;
        culprit->is_protected = culprit->is_listed || culprit->is_retained;
        if (culprit->is_protected)
            culprit->last_shown = registry->now;
        /* One that is soon back on the list should find its series where it was. */
        if (!culprit->is_protected && culprit->series > 0 && spare > 0) {
            culprit->is_protected = true;
            spare--;
        }
    }
}

/* Drops the idle culprits, and keeps the rest in order of serial, so with the newcomers last. */
static void put_in_order(struct registry *registry, struct group_account *victim)
{
    struct culprit newcomers[MAX_CULPRITS];
    size_t new_count = 0;
    size_t kept = 0;

    for (size_t i = 0; i < victim->culprit_count; i++) {
        const struct culprit *culprit = &victim->culprits[i];

        if (culprit->serial == 0)
            newcomers[new_count++] = *culprit;
        else if (registry->now - culprit->last_blamed < IDLE_LIFE)
            victim->culprits[kept++] = *culprit;
    }
    for (size_t i = 0; i < new_count; i++) {
        newcomers[i].serial = ++registry->last_blame_serial;
        victim->culprits[kept++] = newcomers[i];
    }
    victim->culprit_count = kept;
}

static void advance_victim(struct registry *registry, struct group_account *victim,
                           const struct decay_step *step)
{
    uint64_t all = 0;

    for (size_t i = 0; i < victim->culprit_count; i++)
        all += victim->culprits[i].fresh;
    for (size_t i = 0; i < victim->culprit_count; i++) {
        struct culprit *culprit = &victim->culprits[i];

        age_culprit(culprit, step, registry->now);
        if (!culprit->is_listed && culprit->sudden_until <= registry->now &&
            is_sudden(culprit, all))
            culprit->sudden_until = registry->now + SUDDEN_LIFE;
    }
    put_in_order(registry, victim);
    rank(registry, victim, step);
    retain(registry, victim);
    settle(registry, victim);
    /* Its part of the budget shrinks as other victims arrive. */
    while (victim->culprit_count > room_per_victim(registry)) {
        struct culprit *gap = forget_weakest(victim);

        memmove(gap, gap + 1,
                (size_t)(victim->culprits + --victim->culprit_count - gap) * sizeof(*gap));
    }
    if (victim->culprit_count == 0)
        free(TAKE(victim->culprits));
    for (size_t i = 0; i < victim->culprit_count; i++)
        victim->culprits[i].group->is_used = victim->culprits[i].group->is_culprit = true;
}

void blame_advance(struct registry *registry, uint64_t elapsed)
{
    struct decay_step step = plan_step(registry, elapsed);

    TABLE_FOR_EACH(struct group_account *, shown, &registry->shown_groups)
        advance_victim(registry, *shown, &step);
}

void blame_clear(struct group_account *victim)
{
    free(TAKE(victim->culprits));
    victim->culprit_count = 0;
    victim->unlisted_blame = 0;
}

void blame_describe(const struct group_account *victim, struct group *group)
{
    group->unlisted_blame = victim->unlisted_blame;
    group->blame_count = victim->culprit_count;
    group->blames = reallocate(NULL, victim->culprit_count, sizeof(*group->blames));
    for (size_t i = 0; i < victim->culprit_count; i++) {
        const struct culprit *culprit = &victim->culprits[i];

        group->blames[i] = (struct blame){
            .culprit = culprit->group->culprit_index,
            .serial = culprit->serial,
            .total = culprit->total,
            .listed = culprit->is_listed,
            .is_retained = culprit->is_retained,
            .series = culprit->series,
            .birth = culprit->birth,
        };
    }
}
