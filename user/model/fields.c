#include "model/fields.h"

#include <math.h>

#define MAX_CPUS 65536

/* A row is a name, a type, a place and any flags. AT() and COUNTER() give the place. */
#define AT(type, member) .offset = offsetof(struct type, member), sizeof(((struct type *)0)->member)
#define COUNTER(counter) AT(workload, counters[counter])
#define NEEDS(flag) .needs = offsetof(struct snapshot, flag)
#define VALUES(names) .value_names = (names), .max = COUNT_OF(names) - 1
#define LADDER(member) TYPE_LADDER, AT(workload, curve.member), FIELD_OPTIONAL
#define CUSTOM_ANALYSIS (FIELD_OF_ANALYSIS | FIELD_CUSTOM_JSON)
#define STARTUP(member)                                                                            \
    AT(workload_analysis, startup.member), FIELD_OF_ANALYSIS | FIELD_OPTIONAL | FIELD_SPARSE

static const char contention[] = "contention";
static const char pressure[] = "pressure";

static const struct field workload_rows[] = {
    /* The counters, in the order of enum counter. */
    {"running", TYPE_DURATION, COUNTER(COUNTER_RUNNING), .column = "on a CPU", .brief = "run",
     .metric = "stallsplit_running_seconds_total",
     .metric_help = "Thread time on a CPU, and charged for."},
    {"stolen", TYPE_DURATION, COUNTER(COUNTER_STOLEN), NEEDS(has_stolen), .rank = 2,
     .column = "on a CPU that the hypervisor or an interrupt had taken",
     .metric = "stallsplit_stolen_seconds_total",
     .metric_help = "Thread time on a CPU that the hypervisor or an interrupt had taken, as far as "
                    "the kernel accounts for them."},
    {"throttled", TYPE_DURATION, COUNTER(COUNTER_THROTTLED), NEEDS(has_split), .brief = "throt",
     .column = "held back by a CPU quota", .metric = "stallsplit_throttled_seconds_total",
     .metric_help = "Thread time held back by a CPU quota, its own or an ancestor's."},
    {"self", TYPE_DURATION, COUNTER(COUNTER_SELF), NEEDS(has_split), .json_parent = contention,
     .column = "the part of contention behind its own pod", .rank = 3,
     .metric = "stallsplit_contention_seconds_total",
     .metric_help = "Thread time free to run while the CPU ran something else."},
    {"neighbor", TYPE_DURATION, COUNTER(COUNTER_NEIGHBOR), NEEDS(has_split), .rank = 3,
     .json_parent = contention, .column = "the part behind other pods and containers"},
    {"system", TYPE_DURATION, COUNTER(COUNTER_SYSTEM), NEEDS(has_split), .rank = 3,
     .json_parent = contention, .column = "the part behind daemons, sessions and kernel threads"},
    {"wakeup", TYPE_DURATION, COUNTER(COUNTER_WAKEUP), NEEDS(has_split), .rank = 3,
     .column = "queued and free to run, while its CPU was idle",
     .metric = "stallsplit_wakeup_seconds_total",
     .metric_help = "Thread time queued and free to run while the CPU was idle. It leaves out the "
                    "time that a CPU takes to wake up."},
    {"reserved_running", TYPE_DURATION, COUNTER(COUNTER_RESERVED_RUNNING), FIELD_OPTIONAL,
     .metric = "stallsplit_reserved_running_seconds_total",
     .metric_help = "A pod's time on reserved CPUs."},
    {"inflicted", TYPE_DURATION, COUNTER(COUNTER_INFLICTED), FIELD_OPTIONAL, NEEDS(has_split),
     .column = "contention that it caused outside its own pod", .rank = 1,
     .metric = "stallsplit_inflicted_seconds_total",
     .metric_help = "Contention that a workload caused outside its own pod."},
    {"sleeps", TYPE_INTEGER, COUNTER(COUNTER_SLEEPS), FIELD_CUSTOM_JSON},
    {"late_work", TYPE_DURATION, COUNTER(COUNTER_LATE_WORK), FIELD_CUSTOM_JSON},
    {"stops", TYPE_INTEGER, COUNTER(COUNTER_STOPS), FIELD_CUSTOM_JSON},
    {"stopped_runners", TYPE_INTEGER, COUNTER(COUNTER_STOPPED_RUNNERS), FIELD_CUSTOM_JSON},
    {"stopped_sleepers", TYPE_INTEGER, COUNTER(COUNTER_STOPPED_SLEEPERS), FIELD_CUSTOM_JSON},
    {"real_time", TYPE_DURATION, COUNTER(COUNTER_REAL_TIME), FIELD_CUSTOM_JSON},
    {"exhausted", TYPE_DURATION, COUNTER(COUNTER_EXHAUSTED), FIELD_CUSTOM_JSON},
    {"counted", TYPE_DURATION, COUNTER(COUNTER_COUNTED), FIELD_CUSTOM_JSON},
    {"delayed_work", TYPE_DURATION, COUNTER(COUNTER_DELAYED_WORK), FIELD_OPTIONAL},
    {"background_work", TYPE_DURATION, COUNTER(COUNTER_BACKGROUND_WORK), FIELD_OPTIONAL},
    {"memory_stall", TYPE_DURATION, COUNTER(COUNTER_MEMORY_STALL), FIELD_OPTIONAL},
    {"io_stall", TYPE_DURATION, COUNTER(COUNTER_IO_STALL), FIELD_OPTIONAL},
    {"frozen", TYPE_DURATION, COUNTER(COUNTER_FROZEN), FIELD_OPTIONAL},
    {"refaults", TYPE_INTEGER, COUNTER(COUNTER_REFAULTS), FIELD_OPTIONAL},

    /* All that is not a counter. */
    {"kind", TYPE_ENUM, AT(workload, kind), VALUES(kind_names)},
    {"qos_class", TYPE_ENUM, AT(workload, qos), VALUES(qos_names)},
    {"uid", TYPE_TEXT, AT(workload, uid)},
    {"container_id", TYPE_TEXT, AT(workload, container_id), FIELD_SPARSE},
    {"alive", TYPE_BOOL, AT(workload, alive)},
    {"is_idle", TYPE_BOOL, AT(workload, is_idle), FIELD_SPARSE},
    {"limit_owner", TYPE_ENUM, AT(workload, limit.owner), FIELD_SPARSE, VALUES(limit_owner_names)},
    {"biting_cores", TYPE_DOUBLE, AT(workload, limit.cores), FIELD_CUSTOM_JSON},
    {"limit_since", TYPE_DURATION, AT(workload_analysis, limit_since),
     FIELD_OF_ANALYSIS | FIELD_OPTIONAL},
    {"limit_period", TYPE_DURATION, AT(workload, limit.period), FIELD_SPARSE},
    {"limit_burst", TYPE_DURATION, AT(workload, limit.burst), FIELD_SPARSE},
    {"tightest_cores", TYPE_DOUBLE, AT(workload, limit.tightest), FIELD_CUSTOM_JSON},
    {"limit_is_inner", TYPE_BOOL, AT(workload, limit.is_inner), FIELD_CUSTOM_JSON},
    {"limit_cgroup", TYPE_TEXT, AT(workload, quota_cgroup), FIELD_SPARSE},
    {"cpu_weight", TYPE_DOUBLE, AT(workload, cpu_weight), FIELD_OPTIONAL},
    {"cpu_pool", TYPE_ENUM, AT(workload, pool), VALUES(pool_names)},
    {"cpus", TYPE_INTEGER, AT(workload, cpus), .max = MAX_CPUS},
    {"findings", TYPE_FINDINGS, AT(workload_analysis, findings), FIELD_OF_ANALYSIS},
    {"startup_limit_cores", TYPE_DOUBLE, STARTUP(limit)},
    {"startup_seconds", TYPE_ROUNDED, STARTUP(seconds)},
    {"startup_work", TYPE_ROUNDED, STARTUP(work)},
    {"startup_wanted", TYPE_ROUNDED, STARTUP(wanted)},
    {"startup_calm", TYPE_ROUNDED, STARTUP(calm)},
    {"startup_until", TYPE_DOUBLE, STARTUP(until)},
    {"startup_later", TYPE_ROUNDED, STARTUP(later)},
    {"startup_failures", TYPE_ROUNDED, STARTUP(failures)},
    {"startup_flat_out", TYPE_ROUNDED, STARTUP(flat_out)},

    /* The demand curve. */
    {"replayed", TYPE_DURATION, AT(workload, curve.time), FIELD_OPTIONAL},
    {"replayed_work", TYPE_DURATION, AT(workload, curve.work), FIELD_OPTIONAL},
    {"throttled_work", TYPE_DURATION, AT(workload, curve.throttled_work), FIELD_OPTIONAL},
    {"replayed_busy", TYPE_DURATION, AT(workload, curve.busy), FIELD_OPTIONAL},
    {"would_throttle", LADDER(throttled)},
    {"late_0ms", LADDER(late[0])},
    {"late_10ms", LADDER(late[1])},
    {"late_25ms", LADDER(late[2])},
    {"late_50ms", LADDER(late[3])},
    {"late_100ms", LADDER(late[4])},
    {"late_200ms", LADDER(late[5])},
    {"late_400ms", LADDER(late[6])},
    {"late_1000ms", LADDER(late[7])},
};

static const struct field group_rows[] = {
    {"weight", TYPE_DOUBLE, AT(group, level.weight), FIELD_SPARSE},
    {"parent", TYPE_INDEX, AT(group, level.parent), FIELD_SPARSE},
    {"severe_throttled", TYPE_DURATION, AT(group_analysis, severe[0]), CUSTOM_ANALYSIS},
    {"severe_contention", TYPE_DURATION, AT(group_analysis, severe[1]), CUSTOM_ANALYSIS},
    {"throttled_latency", TYPE_HISTOGRAM, AT(group, throttled_latency), FIELD_SPARSE},
    {"contention_latency", TYPE_HISTOGRAM, AT(group, contention_latency), FIELD_SPARSE},
    {"unlisted_blame", TYPE_DURATION, AT(group, unlisted_blame), FIELD_NOT_STORED,
     NEEDS(has_split)},
    {"suggested_request_cores", TYPE_DOUBLE, AT(group_analysis, suggested_request),
     FIELD_OF_ANALYSIS | FIELD_SPARSE | FIELD_NOT_STORED},
};

static const struct field level_rows[] = {
    {"cgroup", TYPE_TEXT, AT(level, cgroup)},
    {"weight", TYPE_DOUBLE, AT(level, weight), FIELD_SPARSE},
    {"parent", TYPE_INDEX, AT(level, parent), FIELD_SPARSE},
};

static const struct field snapshot_rows[] = {
    {"start_time", TYPE_TIMESTAMP, AT(snapshot, start_time), .max = INT64_MAX - 1},
    {"time", TYPE_TIMESTAMP, AT(snapshot, time), .max = INT64_MAX - 1},
    {"uptime_seconds", TYPE_TIMESTAMP, AT(snapshot, uptime), .max = INT64_MAX - 1},
    {"node_name", TYPE_TEXT, AT(snapshot, node_name)},
    {"version", TYPE_TEXT, AT(snapshot, version)},
    {"kernel", TYPE_TEXT, AT(snapshot, kernel)},
    {"throttle_source", TYPE_TEXT, AT(snapshot, throttle_source)},
    {"cgroup_version", TYPE_INTEGER, AT(snapshot, cgroup_version), .max = 2},
    {"has_stolen", TYPE_BOOL, AT(snapshot, has_stolen)},
    {"has_split", TYPE_BOOL, AT(snapshot, has_split)},
    {"is_incomplete", TYPE_BOOL, AT(snapshot, is_incomplete)},
};

static const struct field node_rows[] = {
    {"has_psi", TYPE_BOOL, AT(node, has_psi), FIELD_CUSTOM_JSON},
    {"has_steal", TYPE_BOOL, AT(node, has_steal), FIELD_CUSTOM_JSON},
    {"psi", TYPE_DURATION, AT(node, psi), NEEDS(node.has_psi)},
    {"steal", TYPE_DURATION, AT(node, steal), NEEDS(node.has_steal)},
    {"findings", TYPE_FINDINGS, AT(analysis, findings), FIELD_OF_ANALYSIS},
};

#define PRESSURE(i) AT(pool_usage, pressure[i]), NEEDS(has_split), .max = 1, .json_parent = pressure

static const struct field pool_rows[] = {
    {"cpus", TYPE_INTEGER, AT(pool_usage, cpus), .max = MAX_CPUS},
    {"contended", TYPE_DURATION, AT(pool_usage, contended), NEEDS(has_split)},
    {"busy", TYPE_DURATION, AT(pool_usage, busy)},
    {"capacity", TYPE_DURATION, AT(pool_usage, capacity)},
    {"10s", TYPE_ROUNDED, PRESSURE(0)},
    {"60s", TYPE_ROUNDED, PRESSURE(1)},
    {"300s", TYPE_ROUNDED, PRESSURE(2)},
};

static const struct field loss_rows[] = {
    {"reason", TYPE_TEXT, AT(named_count, name)},
    {"count", TYPE_INTEGER, AT(named_count, value)},
};

/* History stores none of these three. */

static const struct field namespace_rows[] = {
    {"namespace", TYPE_TEXT, AT(named_count, name)},
    {"inflicted", TYPE_DURATION, AT(named_count, value), NEEDS(has_split)},
};

static const struct field map_rows[] = {
    {"name", TYPE_TEXT, AT(map_usage, name)},
    {"entries", TYPE_INTEGER, AT(map_usage, entries)},
    {"capacity", TYPE_INTEGER, AT(map_usage, capacity)},
    {"bytes", TYPE_INTEGER, AT(map_usage, bytes)},
};

static const struct field process_rows[] = {
    {"cpu_seconds", TYPE_DOUBLE, AT(process_usage, cpu_seconds)},
    {"resident_bytes", TYPE_DOUBLE, AT(process_usage, resident_bytes)},
    {"virtual_bytes", TYPE_DOUBLE, AT(process_usage, virtual_bytes)},
    {"open_fds", TYPE_DOUBLE, AT(process_usage, open_fds)},
    {"max_fds", TYPE_DOUBLE, AT(process_usage, max_fds)},
};

#define ROWS(rows, type) rows, COUNT_OF(rows), sizeof(struct type)

const struct field_table workload_fields = {"workload", ROWS(workload_rows, workload)};
const struct field_table group_fields = {"group", ROWS(group_rows, group)};
const struct field_table level_fields = {"level", ROWS(level_rows, level)};
const struct field_table snapshot_fields = {"snapshot", ROWS(snapshot_rows, snapshot)};
const struct field_table node_fields = {"node", ROWS(node_rows, node)};
const struct field_table pool_fields = {"pool", ROWS(pool_rows, pool_usage)};
const struct field_table loss_fields = {"loss", ROWS(loss_rows, named_count)};
const struct field_table namespace_fields = {"namespace", ROWS(namespace_rows, named_count)};
const struct field_table map_fields = {"map", ROWS(map_rows, map_usage)};
const struct field_table process_fields = {"process", ROWS(process_rows, process_usage)};

void field_set_absent(const struct field *field, void *address)
{
    if (field->type == TYPE_DOUBLE || field->type == TYPE_ROUNDED)
        *(double *)address = NAN;
    else if (field->type == TYPE_TEXT)
        *(char **)address = NULL;
    else if (field->type == TYPE_LADDER)
        *(struct ladder *)address = (struct ladder){0};
    else
        *(uint64_t *)address = COUNTER_ABSENT;
}
