/*
 * A batch job is meant to yield to services, so it is not stalled while it waits behind them. It
 * can still be starved by other batch work, or harmed by its quota.
 */
#pragma once

#include "analyze/interval.h"

/*
 * Sets each workload's `is_batch`, and lowers such a job's `severity` from high to low. The list
 * has each active workload of `after`.
 */
void judge_batch_work(const struct snapshot *before, const struct snapshot *after,
                      struct workload_delta *workloads, size_t count);
