/*
 * Whether the settings that advice would change still have the values that it was worked out for.
 * A command made for a past window could otherwise lower a limit that has been raised since.
 */
#pragma once

#include "analyze/fix.h"

struct advice;

struct setting_change {
    enum change setting; /* CHANGE_LIMIT, CHANGE_REQUEST or CHANGE_WEIGHT */
    struct name name;    /* of the workload or cgroup; the texts belong to the advice's view */
    /* Cores, or a weight on cgroup v2's scale. INFINITY is no limit. */
    double then;
    double now; /* NAN: not known, as when the workload has ended */
};

/* Fills the advice's `changes`. `newest` stands for the present; with NULL, nothing is known. */
void advice_find_changes(struct advice *advice, const struct snapshot *newest);
/*
 * Whether the fix must not get a command. A setting that has changed outdates the whole plan. A
 * workload that has ended outdates only its own fixes.
 */
bool is_fix_outdated(const struct advice *advice, const struct fix *fix);
