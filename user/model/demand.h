/* A workload's throttled time, filed under the limit that would have spared it. */
#pragma once

#include "model/charge.h"
#include "model/snapshot.h"

/* NULL until the workload is first throttled. Every function accepts that. */
struct demand_tracker;

/* Takes each of one workload's charges. */
void demand_charge(struct demand_tracker **tracker, const struct charge *charge);
/* Follows each reading's charges. `cpus` is how many the workload may use, or 0 if not known. */
void demand_advance(struct demand_tracker *tracker, const struct limit *limit, unsigned cpus,
                    uint64_t now);
/* Sets `demand`. */
void demand_describe(const struct demand_tracker *tracker, struct workload *workload);
void demand_free(struct demand_tracker *tracker);

/* The lowest bucket that allows this many cores, or else the last. */
size_t demand_bucket(double cores);
/* What was filed between two readings. Either may be NULL. */
struct demand demand_between(const struct demand *before, const struct demand *after);
/* The cores for one period that nearly all bursts needed, or 0 if they differ or did not end. */
double demand_usual_burst(const struct demand *demand);
