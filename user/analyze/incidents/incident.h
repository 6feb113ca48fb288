/*
 * One victim's record of an incident: an episode of a pod, or of a workload outside pods, at
 * severity `high`. grouping.h puts the records with one cause together.
 */
#pragma once

#include "analyze/verdict.h"
#include "model/snapshot.h"
#include "model/threads/report.h"

#define LISTED_CULPRITS 5
#define INCIDENT_ID_SIZE 17

struct container_setting {
    char *container;    /* as in the workload's name */
    double limit_cores; /* both NAN if there is none */
    double cpu_weight;
};

/* A group's settings when the incident first met it. They are unknown if it had ended by then. */
struct group_settings {
    double weight; /* of its own cgroup; 0: not known */
    struct container_setting *containers;
    size_t count;
};

struct incident_culprit {
    struct name name;
    uint64_t held; /* the victim's contention behind it */
    struct group_settings settings;
};

struct incident {
    /* These three identify the record. */
    uint64_t run;   /* the agent's start_time */
    uint64_t group; /* its serial */
    uint64_t began; /* on `uptime` */

    /* Equal for all victims of one cause. It is 0 for the first seconds, and in older history. */
    uint64_t id;
    struct name name;
    char *uid;
    char *quota; /* the path of a cgroup above the victim whose quota throttled it, or NULL */
    /* On the wall clock. It ends with its last second at `high`. */
    uint64_t since;
    uint64_t until;
    uint64_t worst_second; /* where each begins */
    uint64_t worst_minute;
    uint64_t high; /* how much of its length was at `high` */

    struct times times;
    bool has_stolen;
    struct group_settings settings;
    struct incident_culprit *culprits; /* the largest first */
    size_t culprit_count;
    bool has_timeline;

    struct thread_report *threads; /* over the parts that the recorder saw, or NULL */
    bool is_ongoing;               /* when its history ends; only a reader sets this */
};

struct incidents {
    struct incident *items; /* the newest last */
    size_t count;
};

/* What one victim's record alone says of the cause. */
enum incident_kind incident_kind(const struct incident *incident);
/* The id of an incident that begins with this record. It is never 0, and differs between nodes. */
uint64_t incident_new_id(const struct incident *first);
/* Equal for one kind and culprit, also after a restart. It is never 0. */
uint64_t cause_id_of(enum incident_kind kind, const struct name *culprit);
const char *format_incident_id(uint64_t id, char text[static INCIDENT_ID_SIZE]);
/* The value of `quota` for a workload that is throttled, or NULL if the quota is its pod's own. */
const char *shared_quota_of(const struct workload *workload);
/* For qsort(): the culprit that held most comes first. */
int compare_culprits(const void *first, const void *second);

/* It never says `ok`. */
enum verdict incident_verdict(const struct incident *incident);
/* Throttled and in contention. */
uint64_t incident_lost(const struct incident *incident);
/* Whether the victim waited chiefly behind its culprits, and not for a quota or itself. */
bool incident_has_culprit(const struct incident *incident);
double incident_share(const struct incident *incident, const struct incident_culprit *culprit);
/* Where a window of that length best begins. */
uint64_t incident_window_start(const struct incident *incident, uint64_t window);

enum role {
    ROLE_VICTIM,
    ROLE_CULPRIT, /* of a tenth of the time lost, or more */
};

bool incident_has_role(const struct incident *incident, const struct name *name, enum role role);

#define MAX_RELATED 3

struct related {
    const struct incident *items[MAX_RELATED]; /* the nearest in time, the newest last */
    size_t count;
    size_t total;
};

/* The records in which the group of that name had that role. `incidents` may be NULL. */
struct related incidents_related(const struct incidents *incidents, const struct name *name,
                                 enum role role, uint64_t time);
/* 0 if it overlaps that moment. */
uint64_t incident_distance(const struct incident *incident, uint64_t time);

struct group_settings group_settings_of(const struct snapshot *snapshot, size_t group);
void group_settings_free(struct group_settings *settings);
/* Accepts a half-built record. */
void incident_free(struct incident *incident);
void incidents_free(struct incidents *incidents);
