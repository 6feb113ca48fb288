#include "model/threads/report.h"

#include <stdlib.h>

#include "base/memory.h"

static struct process_entry copy_process(const struct process_entry *process)
{
    struct process_entry copy = *process;

    copy.name = copy_text(process->name);
    copy.container = copy_text(process->container);
    copy.threads = allocate(process->thread_count, sizeof(*copy.threads));
    for (size_t i = 0; i < process->thread_count; i++) {
        copy.threads[i] = process->threads[i];
        copy.threads[i].name = copy_text(process->threads[i].name);
    }
    return copy;
}

static struct culprit_entry copy_culprit(const struct culprit_entry *culprit)
{
    struct culprit_entry copy = *culprit;

    copy.name = name_copy(&culprit->name);
    copy.processes = allocate(culprit->process_count, sizeof(*copy.processes));
    for (size_t i = 0; i < culprit->process_count; i++) {
        copy.processes[i] = culprit->processes[i];
        copy.processes[i].name = copy_text(culprit->processes[i].name);
    }
    return copy;
}

struct thread_report *thread_report_copy(const struct thread_report *report)
{
    struct thread_report *copy = allocate(1, sizeof(*copy));

    *copy = *report;
    copy->timeline = NULL;
    copy->bad_second = NULL;
    copy->processes = allocate(report->process_count, sizeof(*copy->processes));
    for (size_t i = 0; i < report->process_count; i++)
        copy->processes[i] = copy_process(&report->processes[i]);
    copy->culprits = allocate(report->culprit_count, sizeof(*copy->culprits));
    for (size_t i = 0; i < report->culprit_count; i++)
        copy->culprits[i] = copy_culprit(&report->culprits[i]);
    return copy;
}

static void free_one(struct thread_report *report)
{
    if (!report)
        return;
    for (size_t i = 0; i < report->process_count; i++) {
        struct process_entry *process = &report->processes[i];

        for (size_t j = 0; j < process->thread_count; j++)
            free(process->threads[j].name);
        free(process->threads);
        free(process->name);
        free(process->container);
    }
    for (size_t i = 0; i < report->culprit_count; i++) {
        struct culprit_entry *culprit = &report->culprits[i];

        for (size_t j = 0; j < culprit->process_count; j++)
            free(culprit->processes[j].name);
        free(culprit->processes);
        name_free(&culprit->name);
    }
    free(report->processes);
    free(report->culprits);
    timeline_free(report->timeline);
    free(report);
}

void thread_report_free(struct thread_report *report)
{
    if (report)
        free_one(report->bad_second);
    free_one(report);
}

void thread_report_release(struct thread_report **report)
{
    thread_report_free(TAKE(*report));
}

void thread_times_add(struct thread_times *sum, const struct thread_times *more)
{
    sum->running += more->running;
    sum->stolen += more->stolen;
    sum->throttled += more->throttled;
    sum->contention += more->contention;
    sum->wakeup += more->wakeup;
    sum->spent += more->spent;
}

uint64_t thread_times_runnable(const struct thread_times *times)
{
    return times->running + times->stolen + times->throttled + times->contention + times->wakeup;
}
