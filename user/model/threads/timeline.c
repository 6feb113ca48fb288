#include "model/threads/timeline.h"

#include <stdlib.h>

const char *const thread_state_names[THREAD_STATE_COUNT] = {
    [THREAD_RUNNING] = "running",
    [THREAD_THROTTLED] = "throttled",
    [THREAD_CONTENTION] = "contention",
    [THREAD_WAKEUP] = "wakeup",
};

void timeline_free(struct timeline *timeline)
{
    if (!timeline)
        return;
    for (size_t i = 0; i < timeline->thread_count; i++) {
        free(timeline->threads[i].process);
        free(timeline->threads[i].name);
        name_free(&timeline->threads[i].workload);
    }
    free(timeline->threads);
    free(timeline->spans);
    free(timeline->throttlings);
    free(timeline->gaps);
    free(timeline);
}

bool timeline_has_edge_at(const struct timeline *timeline, uint64_t time)
{
    for (size_t i = 0; i < timeline->gap_count; i++)
        if (time >= timeline->gaps[i].since && time <= timeline->gaps[i].until)
            return true;
    return time <= timeline->since || time >= timeline->until;
}

uint64_t timeline_seen(const struct timeline *timeline)
{
    uint64_t seen = timeline->until - timeline->since;

    for (size_t i = 0; i < timeline->gap_count; i++)
        seen -= timeline->gaps[i].until - timeline->gaps[i].since;
    return seen;
}
