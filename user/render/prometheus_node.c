#include "render/prometheus_node.h"

#include <math.h>
#include <stdio.h>

#include "analyze/incidents/incident.h"
#include "base/clock.h"

static void put_seconds(struct exposition *page, struct family family, uint64_t ns)
{
    family_begin(page, family);
    sample_begin(page, NULL);
    sample_end_seconds(page, ns);
}

static void put_pressure(struct exposition *page, const struct node *node)
{
    family_begin(page, GAUGE("node_pressure_ratio",
                             "Share of a pool's CPU time during which a thread waited behind "
                             "another pod or the system, as a decaying average."));
    for (int pool = 0; pool < POOL_COUNT; pool++) {
        for (int window = 0; window < PRESSURE_WINDOWS; window++) {
            double pressure = node->pools[pool].pressure[window];
            char label[16];

            if (node->pools[pool].cpus == 0 || !isfinite(pressure))
                continue;
            snprintf(label, sizeof(label), "%us", pressure_window_seconds[window]);
            sample_begin(page, NULL);
            sample_label(page, "cpu_pool", pool_names[pool]);
            sample_label(page, "window", label);
            sample_end_number(page, pressure);
        }
    }
}

/* `field` is the offset of a counter in struct pool_usage. */
static void put_pool_counter(struct exposition *page, const struct node *node, size_t field,
                             struct family family)
{
    family_begin(page, family);
    for (int pool = 0; pool < POOL_COUNT; pool++) {
        const struct pool_usage *usage = &node->pools[pool];

        if (usage->cpus == 0 && usage->capacity == 0)
            continue;
        sample_begin(page, NULL);
        sample_label(page, "cpu_pool", pool_names[pool]);
        sample_end_seconds(page, *(const uint64_t *)((const char *)usage + field));
    }
}

static void put_cpus(struct exposition *page, const struct node *node)
{
    unsigned known = 0;

    for (int pool = 0; pool < POOL_COUNT; pool++)
        known += node->pools[pool].cpus;
    family_begin(page, GAUGE("node_cpus", "CPUs in a pool."));
    for (int pool = 0; known > 0 && pool < POOL_COUNT; pool++) {
        sample_begin(page, NULL);
        sample_label(page, "cpu_pool", pool_names[pool]);
        sample_end_count(page, node->pools[pool].cpus);
    }
}

void put_node_metrics(struct exposition *page, const struct snapshot *snapshot)
{
    const struct node *node = &snapshot->node;

    if (snapshot->has_split) {
        put_pressure(page, node);
        put_pool_counter(page, node, offsetof(struct pool_usage, contended),
                         COUNTER("node_contended_seconds_total",
                                 "CPU time during which a thread waited behind another pod or the "
                                 "system."));
    }
    put_pool_counter(page, node, offsetof(struct pool_usage, busy),
                     COUNTER("node_busy_seconds_total", "CPU time that was not idle."));
    put_pool_counter(page, node, offsetof(struct pool_usage, capacity),
                     COUNTER("node_capacity_seconds_total", "CPU time in all, idle or not."));
    put_cpus(page, node);
    if (node->has_psi)
        put_seconds(page,
                    COUNTER("node_psi_seconds_total",
                            "The kernel's CPU pressure (some), which includes throttling."),
                    node->psi);
    if (node->has_steal)
        put_seconds(page,
                    COUNTER("node_steal_seconds_total",
                            "The kernel's count of CPU time that the hypervisor took."),
                    node->steal);
}

static void put_build_info(struct exposition *page, const struct snapshot *snapshot)
{
    char cgroup_version[16];

    snprintf(cgroup_version, sizeof(cgroup_version), "%u", snapshot->cgroup_version);
    family_begin(page, GAUGE("build_info", "The agent's version, and how it measures this node."));
    sample_begin(page, NULL);
    sample_label(page, "version", snapshot->version);
    sample_label(page, "kernel", snapshot->kernel);
    sample_label(page, "cgroup_version", cgroup_version);
    sample_label(page, "throttle_source", snapshot->throttle_source);
    sample_end_count(page, 1);
}

static void put_incomplete(struct exposition *page)
{
    family_begin(page, GAUGE("figures_incomplete",
                             "1 where the agent could not find the threads that were already "
                             "waiting when it started. Otherwise absent."));
    sample_begin(page, NULL);
    sample_end_count(page, 1);
}

static void put_lost_events(struct exposition *page, const struct snapshot *snapshot)
{
    family_begin(page, COUNTER("lost_events_total",
                               "Events that were not accounted, or were accounted under _other."));
    for (size_t i = 0; i < snapshot->lost_event_count; i++) {
        sample_begin(page, NULL);
        sample_label(page, "reason", snapshot->lost_events[i].name);
        sample_end_count(page, snapshot->lost_events[i].value);
    }
}

/* `field` is the offset of a figure in struct map_usage. */
static void put_map_gauge(struct exposition *page, const struct snapshot *snapshot, size_t field,
                          struct family family)
{
    family_begin(page, family);
    for (size_t i = 0; i < snapshot->map_count; i++) {
        const struct map_usage *map = &snapshot->maps[i];

        sample_begin(page, NULL);
        sample_label(page, "map", map->name);
        sample_end_count(page, *(const uint64_t *)((const char *)map + field));
    }
}

/* These keep the names that every Prometheus client library gives them. */
static void put_process(struct exposition *page, const struct snapshot *snapshot)
{
    const struct process_usage *usage = &snapshot->process;
    const struct {
        struct family family;
        double value;
    } figures[] = {
        {{"process_cpu_seconds_total", "counter", "CPU time that the agent's process has used."},
         usage->cpu_seconds},
        {{"process_resident_memory_bytes", "gauge", "Resident memory of the agent's process."},
         usage->resident_bytes},
        {{"process_virtual_memory_bytes", "gauge", "Virtual memory of the agent's process."},
         usage->virtual_bytes},
        {{"process_open_fds", "gauge", "Open file descriptors."}, usage->open_fds},
        {{"process_max_fds", "gauge", "The limit on open file descriptors."}, usage->max_fds},
    };

    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        if (!isfinite(figures[i].value))
            continue;
        family_begin(page, figures[i].family);
        sample_begin(page, NULL);
        sample_end_number(page, figures[i].value);
    }
    put_seconds(page,
                (struct family){"process_start_time_seconds", "gauge",
                                "When the agent began to count, since the Unix epoch."},
                snapshot->start_time);
}

void put_agent_metrics(struct exposition *page, const struct snapshot *snapshot)
{
    put_build_info(page, snapshot);
    if (snapshot->is_incomplete)
        put_incomplete(page);
    put_lost_events(page, snapshot);
    put_map_gauge(page, snapshot, offsetof(struct map_usage, entries),
                  GAUGE("bpf_map_entries", "Entries in use in a BPF map."));
    put_map_gauge(page, snapshot, offsetof(struct map_usage, capacity),
                  GAUGE("bpf_map_max_entries", "Entries that a BPF map has room for."));
    put_map_gauge(page, snapshot, offsetof(struct map_usage, bytes),
                  GAUGE("bpf_map_memory_bytes", "Kernel memory that a BPF map takes."));
    put_process(page, snapshot);
}

static void put_history_size(struct exposition *page, const struct history_status *status,
                             bool is_bytes, struct family family)
{
    family_begin(page, family);
    for (int is_disk = 0; is_disk <= (status->disk.bytes > 0); is_disk++) {
        const struct history_size *size = is_disk ? &status->disk : &status->memory;

        sample_begin(page, NULL);
        sample_label(page, "place", is_disk ? "disk" : "memory");
        if (is_bytes)
            sample_end_count(page, size->bytes);
        else
            sample_end_seconds(page, size->length);
    }
}

void put_history_metrics(struct exposition *page, const struct history_status *status)
{
    static const char *const reasons[FAULT_COUNT] = {
        [FAULT_FULL] = "full",     [FAULT_SLOW] = "slow",       [FAULT_READ_ONLY] = "read_only",
        [FAULT_IN_USE] = "in_use", [FAULT_DAMAGED] = "damaged", [FAULT_NEWER] = "newer_format",
        [FAULT_OTHER] = "other",
    };

    put_history_size(page, status, true, GAUGE("history_bytes", "What history takes."));
    put_history_size(page, status, false,
                     GAUGE("history_seconds", "From history's first sample to its last."));
    family_begin(page, COUNTER("history_errors_total",
                               "Writes to the history folder that failed or were late."));
    for (int fault = 0; status->has_folder && fault < FAULT_COUNT; fault++) {
        sample_begin(page, NULL);
        sample_label(page, "reason", reasons[fault]);
        sample_end_count(page, status->faults[fault]);
    }
    family_begin(page, COUNTER("history_damaged_entries_total",
                               "Damaged entries of the history file that queries have skipped."));
    if (status->has_folder) {
        sample_begin(page, NULL);
        sample_end_count(page, status->damaged_entries);
    }
}

static void put_ongoing(struct exposition *page, const struct ongoing_incident *incident,
                        bool no_blame)
{
    char id[INCIDENT_ID_SIZE];

    sample_begin(page, NULL);
    sample_label(page, "incident_id", format_incident_id(incident->id, id));
    sample_label(page, "cause_id", format_incident_id(incident->cause_id, id));
    sample_label(page, "kind", incident_kind_names[incident->kind]);
    sample_label(
        page, "cause",
        cause_names[kind_is_throttling(incident->kind) ? CAUSE_THROTTLED : CAUSE_CONTENTION]);
    sample_label(page, "culprit_namespace", no_blame ? "" : incident->culprit.namespace);
    sample_label(page, "culprit_pod", no_blame ? "" : incident->culprit.pod);
    sample_label(page, "culprit_cgroup", no_blame ? "" : incident->culprit.cgroup);
    sample_end_count(page, incident->victim_count);
}

void put_incident_metrics(struct exposition *page, const struct analysis *analysis, bool no_blame)
{
    family_begin(page, GAUGE("incident_victims", "The stalled workloads of an ongoing incident."));
    for (size_t i = 0; i < analysis->ongoing_count; i++)
        put_ongoing(page, &analysis->ongoing[i], no_blame);
    family_begin(page, COUNTER("incidents_total", "Incidents that have begun."));
    sample_begin(page, NULL);
    sample_end_count(page, analysis->incidents);
    put_seconds(page,
                COUNTER("incidents_unkept_seconds_total",
                        "Time at severity high of the workloads past --max-workloads, which get no "
                        "incidents."),
                analysis->unnamed_severe);
}
