#include "tests/sim/trace.h"

#include <stdio.h>
#include <stdlib.h>

static void print_thread(const struct sim_task *task)
{
    const struct cfs_rq *queue = task->task.se.cfs_rq;

    dprintf(1, " %s%d/%lu%s%s%s%s%s", task == runner_of(task->cpu) ? "*" : "", task->task.pid,
            task->cgroup->id, is_real_time(task) ? "r" : "", task->task.se.sched_delayed ? "d" : "",
            queue->throttle_count ? "q" : "", queue->throttled_clock_self ? "c" : "",
            task->task.throttled ? "t" : "");
}

void trace(const char *what, const struct sim_cpu *cpu)
{
    static _Atomic int is_wanted = -1;

    if (is_wanted < 0)
        is_wanted = getenv("SIM_TRACE") != NULL;
    if (!is_wanted)
        return;
    dprintf(1, "%lu %-8s %c", (uint64_t)model.now, what, cpu ? '0' + cpu->number % 10 : ' ');
    for (unsigned i = 0; i < model.options.cpus; i++) {
        dprintf(1, " |");
        for (size_t j = 0; j < model.cpus[i]->queued.count; j++)
            print_thread(model.cpus[i]->queued.items[j]);
    }
    dprintf(1, "\n");
}
