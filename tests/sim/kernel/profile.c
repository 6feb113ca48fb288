#include "tests/sim/kernel/profile.h"

#include <stdio.h>

#include "base/memory.h"
#include "tests/unit/unit.h"

const struct profile profiles[PROFILE_COUNT] = {
    [LINUX_7_3] = {"7.3", VERSION(7, 3), THROTTLE_SELF},
    [LINUX_6_12] = {"6.12", VERSION(6, 12), THROTTLE_SELF, .is_arm64 = true},
    [LINUX_6_1_FENTRY] = {"6.1 with fentry", VERSION(6, 1), THROTTLE_HOOKS},
    [LINUX_6_1_KPROBES] = {"6.1 with kprobes", VERSION(6, 1), THROTTLE_HOOKS, .has_kprobes = true},
    [LINUX_6_1_LOCKDOWN] = {"6.1 under lockdown", VERSION(6, 1), THROTTLE_HOOKS,
                            .is_locked_down = true},
    [LINUX_5_10] = {"5.10", VERSION(5, 10), THROTTLE_PELT},
};

const struct profile *profile;

static const struct {
    const char *type;
    const char *field;
    unsigned since;
} fields[] = {
    {"cfs_rq", "h_nr_queued", VERSION(6, 12)},
    {"cfs_rq", "throttled_clock_pelt", VERSION(5, 19)},
    {"cfs_rq", "throttled_clock_pelt_time", VERSION(5, 19)},
    {"cfs_rq", "throttled_clock_self", VERSION(6, 6)},
    {"cfs_rq", "throttled_limbo_list", VERSION(6, 18)},
    {"pt_regs___x86", "di", 0},
    {"rq", "__lock", VERSION(5, 14)},
    {"rq", "core_enabled", VERSION(5, 14)},
    {"rq", "donor", VERSION(6, 13)},
    {"task_struct", "__state", VERSION(5, 14)},
    {"task_struct", "blocked_on", VERSION(6, 17)},
    {"task_struct", "is_blocked", VERSION(7, 3)},
    {"task_struct", "sched_info.last_arrival", 0},
    {"task_struct", "sched_info.last_queued", 0},
    {"task_struct", "se.sched_delayed", VERSION(6, 12)},
    {"task_struct", "thread_info.cpu", VERSION(5, 16)},
    {"task_struct", "throttled", VERSION(6, 18)},
};

bool profile_has(const char *expression)
{
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        char known[128];

        snprintf(known, sizeof(known), "((struct %s *)0)->%s", fields[i].type, fields[i].field);
        if (strcmp(known, expression) == 0)
            return profile->version >= fields[i].since;
    }
    unit_fail(__FILE__, __LINE__, "say since when the kernel has %s", expression);
}
