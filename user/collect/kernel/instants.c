#include "collect/kernel/instants.h"

#include <stdlib.h>
#include <sys/param.h>

#include "collect/kernel/culprits.h"

/* The hooks may overwrite the oldest records while we read. */
#define UNSAFE_RECORDS 16

static bool has_culprit(const struct earliest *earliest, uint32_t group, uint64_t time)
{
    return earliest->since[earliest->group[0] == group] < time;
}

uint64_t instants_find(struct instants *instants, uint64_t since, const struct turns *turns,
                       const struct copies *copies)
{
    uint32_t records = MIN(turns->count, turns->size - UNSAFE_RECORDS);
    struct earliest earliest = {.since = {NEVER, NEVER}};
    struct turn_record turn = turns->current;
    struct cgroup_stats *runner = turns->runner;
    uint64_t contended = 0;
    uint64_t known = 0;
    uint32_t passed = 0;
    uint64_t elapsed;

    instants->end = instant_after(turn.until, instants->cpu, instants->shift);
    elapsed = time_since(instants->end, instant_after(since, instants->cpu, instants->shift));
    instants->first = instants->end - MIN(elapsed, MAX_INSTANTS);
    for (uint64_t number = instants->end; number-- > instants->first;) {
        uint64_t time = instant_at(number, instants->cpu, instants->shift);

        for (; passed < records; passed++) {
            const struct turn_record *earlier =
                &turns->log[(turns->count - 1 - passed) & (turns->size - 1)];

            if (earlier->until < time)
                break;
            for (int i = 0; i < 2; i++)
                earliest_add(&earliest, turn.until - turn.earliest[i], turn.group[i]);
            turn = *earlier;
            runner = copies_stats(copies, turn.slot);
        }
        if (passed == turns->size - UNSAFE_RECORDS)
            runner = NULL;
        else
            known++;
        instants->runners[number - instants->first] = runner;
        contended += runner && time <= turn.until - turn.contended &&
                     has_culprit(&earliest, runner->group, time);
    }
    /* If we are late, the instants that are still known stand for those that are not. */
    return contended * elapsed / MAX(known, 1) << instants->shift;
}

/* The place among the instants of the first after `time`. */
static uint64_t place_after(const struct instants *instants, uint64_t time)
{
    return bounded(instant_after(time, instants->cpu, instants->shift) - instants->first,
                   instants->end - instants->first);
}

void instants_blame(const struct instants *instants, const struct victim_sample *waits,
                    size_t count, uint64_t budget, unsigned short *random)
{
    uint64_t length = 0;
    uint64_t stride;

    for (size_t i = 0; i < count; i++)
        length += waits[i].sample.length;
    stride = (length >> instants->shift) / budget + 1;
    for (size_t i = 0; i < count; i++) {
        const struct sample *sample = &waits[i].sample;
        uint64_t end = place_after(instants, sample->until);
        /* Not the wait's time over its instants: that would favour what runs in short waits. */
        double each = (double)sample->ns * (1 << instants->shift) / MAX(sample->length, 1);

        /* One lookup in each stride, at a random place, so that no period can hide. */
        for (uint64_t place = place_after(instants, sample->until - sample->length); place < end;
             place += stride) {
            uint64_t span = MIN(stride, end - place);
            uint64_t drawn = span > 1 ? (uint64_t)nrand48(random) * span >> 31 : 0;

            culprits_add(waits[i].victim, instants->runners[place + drawn], each * (double)span);
        }
    }
}
