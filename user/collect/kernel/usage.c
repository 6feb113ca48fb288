#include "collect/kernel/usage.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"

/* These are label values that users have in their queries, whatever the code calls things. */
static const char *const map_names[FILLING_MAPS] = {
    [MAP_CGROUP_RQS] = "seats", [MAP_COUNTS] = "ledger",     [MAP_WAITERS] = "waiters",
    [MAP_SPILL] = "spill",      [MAP_CORRECTIONS] = "inbox", [MAP_GROUPS] = "groups",
};
static const char *const loss_names[LOSS_COUNT] = {
    [LOSS_CGROUPS_FULL] = "seats_full",   [LOSS_THREADS_FULL] = "max_threads",
    [LOSS_COUNTS_FULL] = "ledger_full",   [LOSS_CORRECTION] = "migration",
    [LOSS_CGROUP_EVENT] = "cgroup_event", [LOSS_MISSED_EVENT] = "missed_switch",
    [LOSS_CLASS_CHANGE] = "class_change", [LOSS_CPU_ADDED] = "cpu_added",
    [LOSS_THROTTLE_EVENT] = "recursion",  [LOSS_BINS] = "demand",
};

/* By the kernel's count, which before 6.4 is little more than the size of the entries. */
static uint64_t map_bytes(const struct bpf_map *map)
{
    static const char label[] = "memlock:";
    AUTO_FREE char *path = format_text("/proc/self/fdinfo/%d", bpf_map__fd(map));
    AUTO_FREE char *info = NULL;
    const char *line = file_read(AT_FDCWD, path, 4096, &info) ? NULL : strstr(info, label);

    if (line)
        return strtoull(line + strlen(label), NULL, 10);
    return (uint64_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
}

void usage_start(uint64_t bytes[FILLING_MAPS], const struct programs *programs)
{
    for (int i = 0; i < FILLING_MAPS; i++)
        bytes[i] = map_bytes(programs_map(programs, i));
}

static void add_loss(struct snapshot *snapshot, const char *reason, uint64_t count)
{
    *APPEND(snapshot->lost_events, snapshot->lost_event_count) =
        (struct named_count){copy_text(reason), .value = count};
}

void usage_describe(const uint64_t bytes[FILLING_MAPS], const struct programs *programs,
                    const struct kernel_reader *reader, struct snapshot *snapshot)
{
    struct reader_usage used = reader_usage(reader);
    const uint64_t entries[FILLING_MAPS] = {
        [MAP_CGROUP_RQS] = used.cgroup_rqs,   [MAP_COUNTS] = used.counts,
        [MAP_WAITERS] = used.waiters,         [MAP_SPILL] = used.spilled,
        [MAP_CORRECTIONS] = used.corrections, [MAP_GROUPS] = used.groups,
    };

    used.lost[LOSS_THROTTLE_EVENT] += programs_recursion_misses(programs);
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        add_loss(snapshot, loss_names[loss], used.lost[loss]);
    add_loss(snapshot, "groups_full", used.groups_refused);
    for (int i = 0; i < FILLING_MAPS; i++) {
        *APPEND(snapshot->maps, snapshot->map_count) = (struct map_usage){
            .name = copy_text(map_names[i]),
            .entries = entries[i],
            .capacity = bpf_map__max_entries(programs_map(programs, i)),
            .bytes = bytes[i],
        };
    }
}
