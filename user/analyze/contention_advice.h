/* The part of advice on requests, weights and culprits. */
#pragma once

#include "analyze/advice.h"

/* Fills in the remedy, the culprit and the plan. The subject need not wait: it may be a culprit. */
void advise_on_contention(struct advice *advice, const struct basis *basis,
                          const struct verdict_rule *rule);
/* Adds the plan's changes to the fixes, if the subject is its culprit or needs its remedy. */
void add_plan_fixes(struct advice *advice);
/* Fills in the alternative. Call it once the fixes are complete. */
void add_alternative(struct advice *advice);
/* Whether most of its contention is behind its own pod. */
bool is_in_own_way(const struct row *row);
