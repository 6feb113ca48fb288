/* An analyzer and its history, fed by pods whose waits follow a script. */
#pragma once

#include "analyze/analyzer.h"
#include "history/reader.h"
#include "history/writer.h"

#define BEHIND_ALL (-1)
#define MAX_BLAMES 16

/* What stalls a pod in one second. Zeroed, nothing does. */
struct wait_cause {
    bool waits;
    int behind; /* a pod's number, or BEHIND_ALL */
    bool is_throttled;
    bool spins;        /* it is batch work */
    const char *quota; /* on a cgroup above it */
    const char *unit;  /* it is no pod, but this cgroup */
};

#define BEHIND(pod) ((struct wait_cause){true, .behind = (pod)})
#define HEALTHY ((struct wait_cause){0})

/* Pods p0, p1... that serve requests. Each can wait behind the first MAX_BLAMES of them. */
struct rig {
    unsigned pods;
    struct wait_cause (*script)(unsigned pod, unsigned second);
    unsigned second;
    struct snapshot *last;
    struct analyzer *analyzer;
    struct history_writer *writer;
    struct history_reader *history;
};

/* A line for each incident that the present rig has announced. */
extern struct buffer announced;

struct rig rig_new(unsigned pods, struct wait_cause (*script)(unsigned, unsigned), bool is_old);
void rig_free(struct rig *rig);
void rig_run(struct rig *rig, unsigned seconds);
void check_listed(struct rig *rig, struct incident_query query, const char *expected);
/* The agent announces these incidents, and both new and old history list the same. */
void check_script(unsigned pods, struct wait_cause (*script)(unsigned, unsigned), unsigned seconds,
                  const char *expected);
