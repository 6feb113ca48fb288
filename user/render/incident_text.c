#include "render/incident_text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "analyze/cases.h"
#include "base/log.h"
#include "base/timestamp.h"
#include "render/explanation/prose.h"
#include "render/short_name.h"

#define LABEL_CELLS 13
#define MAX_LISTED 3
#define MAX_LISTED_VICTIMS 5
/* Of one second. */
#define MAX_LOG_LINES 5
#define MIN_SHARE 0.05

void format_length(uint64_t ns, struct buffer *out)
{
    uint64_t seconds = (ns + SECOND / 2) / SECOND;

    if (seconds < 120)
        buffer_format(out, "%" PRIu64 " s", seconds);
    else if (seconds < 3600)
        buffer_format(out, "%" PRIu64 " min %" PRIu64 " s", seconds / 60, seconds % 60);
    else
        buffer_format(out, "%" PRIu64 " h %" PRIu64 " min", seconds / 3600, seconds / 60 % 60);
}

static const char *incident_cause(const struct incident *incident)
{
    enum verdict verdict = incident_verdict(incident);

    return verdict == VERDICT_BOTH ? "throttled and contended" : verdict_names[verdict];
}

/* Where the labelled lines of an incident go, and how they are written. */
struct fields {
    unsigned cgroup_version;
    unsigned width;
    struct buffer *out;
    const struct incident_group *group; /* if the incident is the sum of several records */
};

/* Empties `text`, and wraps it under its own start. */
static void add_field(const char *label, struct buffer *text, const struct fields *fields)
{
    unsigned width = fields->width;
    AUTO_BUFFER struct buffer lines = {0};
    struct prose prose = {&lines, width > LABEL_CELLS ? width - LABEL_CELLS : 0,
                          .paragraph = *text};
    char *rest;

    *text = (struct buffer){0};
    end_paragraph(&prose);
    for (char *line = lines.data ? strtok_r(lines.data, "\n", &rest) : NULL; line;
         line = strtok_r(NULL, "\n", &rest), label = "")
        buffer_format(fields->out, "  %-*s%s\n", LABEL_CELLS - 2, label, line);
}

static void describe_loss(const struct incident *incident, struct buffer *out)
{
    buffer_format(out, "%.1f s throttled and %.1f s in contention, against %.1f s running",
                  to_seconds(incident->times.throttled),
                  to_seconds(times_contention(&incident->times)),
                  to_seconds(incident->times.running));
}

/* A pod's settings are in the units of its manifest. Its request shows only in its weight. */
void describe_settings(const struct name *name, const struct group_settings *settings,
                       unsigned cgroup_version, struct buffer *out)
{
    double request =
        likely_request(request_for_weight(settings->weight, cgroup_version), cgroup_version == 1);

    for (size_t i = 0; i < settings->count; i++) {
        const struct container_setting *container = &settings->containers[i];

        if (settings->count > 1)
            buffer_format(out, "%s%s: ", i > 0 ? "; " : "", container->container);
        if (isnan(container->limit_cores))
            buffer_add(out, "no limit");
        else if (name->pod[0])
            buffer_format(out, "limit %.0fm", 1000 * container->limit_cores);
        else
            buffer_format(out, "limit %.4g", container->limit_cores);
    }
    if (settings->count == 0 || !(settings->weight > 0))
        return;
    buffer_add(out, settings->count > 1 ? "; the pod's " : ", ");
    if (!name->pod[0] || cgroup_version == 0)
        buffer_format(out, "weight %.0f", fmax(1, settings->weight));
    else if (settings->weight <= 1)
        buffer_add(out, "request under 30m");
    else
        buffer_format(out, "request %s%.0fm", cgroup_version == 1 ? "" : "about ", 1000 * request);
}

void describe_processes(const struct thread_report *report, bool by_spending, struct buffer *out)
{
    struct processes all = {report, NULL};
    struct thread_times sum = processes_sum(all);
    double whole = (double)(by_spending ? sum.spent : sum.throttled + sum.contention);
    size_t count = 0;

    PROCESSES_FOR_EACH(process, all) {
        const struct thread_times *times = &process->times;
        double share =
            (double)(by_spending ? times->spent : times->throttled + times->contention) / whole;

        if (share >= MIN_SHARE && count++ < MAX_LISTED)
            buffer_format(out, "%s%s %.0f%%", count > 1 ? ", " : "", process->name, 100 * share);
    }
}

static void add_culprits(const struct incident *incident, const struct fields *fields)
{
    uint64_t own = incident->times.contention[SOURCE_SELF];
    uint64_t contention = times_contention(&incident->times);
    AUTO_BUFFER struct buffer text = {0};
    const char *label = "behind";

    if (incident_verdict(incident) == VERDICT_THROTTLED)
        return;
    for (size_t i = 0; i < incident->culprit_count && i < MAX_LISTED; i++) {
        const struct incident_culprit *culprit = &incident->culprits[i];
        const struct culprit_entry *seen =
            fields->group ? incident_group_processes(fields->group, &culprit->name)
                          : culprit_named(incident->threads, &culprit->name);

        if (i > 0 && incident_share(incident, culprit) < MIN_SHARE)
            break;
        buffer_format(&text, "%.0f%% ", 100 * incident_share(incident, culprit));
        describe_name(&culprit->name, &text);
        if (seen && seen->held > 0) {
            buffer_add(&text, ": ");
            list_processes(seen, &text);
        }
        if (culprit->settings.count > 0) {
            buffer_add(&text, " (");
            describe_settings(&culprit->name, &culprit->settings, fields->cgroup_version, &text);
            buffer_add(&text, ")");
        }
        add_field(label, &text, fields);
        label = "";
    }
    if ((double)own > MIN_SHARE * (double)contention)
        buffer_format(&text, "%.0f%% %s own threads", 100 * (double)own / (double)contention,
                      fields->group ? "their" : "its");
    add_field(label, &text, fields);
}

static void add_details(const struct incident *incident, const struct fields *fields)
{
    AUTO_BUFFER struct buffer text = {0};

    describe_loss(incident, &text);
    add_field("time", &text, fields);
    if (incident->high < (incident->until - incident->since) / 2) {
        buffer_add(&text, "on and off, for ");
        format_length(incident->high, &text);
        add_field("severe", &text, fields);
    }
    describe_settings(&incident->name, &incident->settings, fields->cgroup_version, &text);
    add_field("settings", &text, fields);
    if (incident_kind(incident) == INCIDENT_SHARED_QUOTA)
        buffer_add(&text, incident->quota);
    add_field("quota of", &text, fields);
    if (incident->threads) {
        describe_processes(incident->threads, false, &text);
        add_field("waiting", &text, fields);
    }
    if (incident->threads && incident_verdict(incident) != VERDICT_CONTENDED) {
        describe_processes(incident->threads, true, &text);
        add_field("spent by", &text, fields);
    }
    add_culprits(incident, fields);
}

static void add_length(const struct incident *incident, struct buffer *out)
{
    format_length(incident->until - incident->since, out);
    buffer_add(out, incident->is_ongoing ? " so far" : "");
}

void render_incident(const struct incident *incident, unsigned cgroup_version, unsigned width,
                     struct buffer *out)
{
    AUTO_BUFFER struct buffer text = {0};
    struct fields fields = {cgroup_version, width, .out = out};
    char time[LOCAL_TIME_SIZE];

    buffer_format(out, "%s: %s for ", format_local_time(incident->since, time),
                  incident_cause(incident));
    add_length(incident, out);
    buffer_add(out, "\n");
    describe_name(&incident->name, &text);
    add_field("workload", &text, &fields);
    add_details(incident, &fields);
}

static void count_victims(const struct incident_group *group, struct buffer *out)
{
    size_t others = group->victim_count - group->pod_count;

    if (group->pod_count > 0)
        buffer_format(out, "%zu pod%s%s", group->pod_count, group->pod_count > 1 ? "s" : "",
                      others > 0 ? " and " : "");
    if (others > 0)
        buffer_format(out, "%zu %sworkload%s", others, group->pod_count > 0 ? "other " : "",
                      others > 1 ? "s" : "");
}

void describe_incident(const struct incident_group *group, struct buffer *out)
{
    static const char *const causes[INCIDENT_KIND_COUNT] = {
        [INCIDENT_OWN_LIMIT] = "by its CPU limit",
        [INCIDENT_SHARED_QUOTA] = "by the CPU limit of ",
        [INCIDENT_OWN_THREADS] = "behind its own threads",
        [INCIDENT_CULPRIT] = "behind ",
        [INCIDENT_OVERLOAD] = "on overloaded CPUs",
    };

    if (group->victim_count == 1)
        describe_name(&group->victims[0]->name, out);
    else
        count_victims(group, out);
    buffer_format(out, " stalled %s%s", causes[group->kind],
                  group->kind == INCIDENT_SHARED_QUOTA ? group->sum.quota : "");
    for (size_t i = 0; i < group->blamed_count; i++) {
        buffer_add(out, i > 0 ? " and " : "");
        describe_name(&group->sum.culprits[i].name, out);
    }
}

static void add_victims(const struct incident_group *group, const struct name *first,
                        const struct fields *fields)
{
    AUTO_BUFFER struct buffer text = {0};
    size_t listed = 0;

    for (int is_first = 1; is_first >= 0; is_first--) {
        for (size_t i = 0; i < group->victim_count && listed < MAX_LISTED_VICTIMS; i++) {
            const struct incident *victim = group->victims[i];

            if ((first && names_share_group(first, &victim->name)) != is_first)
                continue;
            describe_name(&victim->name, &text);
            buffer_format(&text, " lost %.1f s", to_seconds(incident_lost(victim)));
            add_field(listed++ ? "" : "victims", &text, fields);
        }
    }
    if (listed < group->victim_count)
        buffer_format(&text, "and %zu more, which --json lists", group->victim_count - listed);
    add_field("", &text, fields);
}

void render_incident_group(const struct incident_group *group, const struct name *subject,
                           unsigned cgroup_version, unsigned width, struct buffer *out)
{
    struct fields fields = {cgroup_version, width, .out = out, .group = group};
    AUTO_BUFFER struct buffer text = {0};
    char time[LOCAL_TIME_SIZE];

    if (group->record_count == 1 && !(subject && incident_group_blames(group, subject))) {
        render_incident(group->records[0], cgroup_version, width, out);
        return;
    }
    buffer_format(out, "%s: ", format_local_time(group->sum.since, time));
    describe_incident(group, out);
    buffer_add(out, "\n");
    add_length(&group->sum, &text);
    add_field("length", &text, &fields);
    add_culprits(&group->sum, &fields);
    add_victims(group, subject, &fields);
    describe_loss(&group->sum, &text);
    add_field("time", &text, &fields);
}

static void log_incident(const struct incident_group *group)
{
    const struct incident *sum = &group->sum;
    AUTO_BUFFER struct buffer line = {0};
    char time[TIMESTAMP_SIZE];

    /* Others may join the one victim of a shared quota or of overload, so the line names that. */
    if (group->record_count > 1 || group->kind == INCIDENT_SHARED_QUOTA ||
        group->kind == INCIDENT_OVERLOAD) {
        describe_incident(group, &line);
    } else {
        describe_name(&sum->name, &line);
        buffer_format(&line, " is %s", incident_cause(sum));
        if (incident_has_culprit(sum)) {
            buffer_format(&line, ", %.0f%% behind ", 100 * incident_share(sum, sum->culprits));
            describe_name(&sum->culprits[0].name, &line);
        }
    }
    log_info("incident at %s: %s", format_timestamp(sum->since, time), line.data);
}

void log_incidents(const struct incident_group *groups, size_t count)
{
    size_t skipped = 0;

    for (size_t i = 0; i < count; i++) {
        if (i < MAX_LOG_LINES || groups[i].record_count > 1)
            log_incident(&groups[i]);
        else
            skipped++;
    }
    if (skipped > 0)
        log_info("%zu more stalled in that second: see 'stallsplit incidents'", skipped);
}
