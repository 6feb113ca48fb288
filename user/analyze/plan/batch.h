/*
 * Tells batch work from a service. Nobody waits for one of its jobs, so it may yield to others.
 * This is an inference: a server that was overloaded from its start can look the same.
 */
#pragma once

#include "analyze/interval.h"
#include "model/rates.h"

/*
 * Batch work never pauses as a whole. Either its threads seldom sleep, or they wait only for each
 * other, as in a build or a pipeline, which shows in that it has never let up. `pool` has the rates
 * of its CPU pool over the same time.
 */
bool is_batch(const struct workload_delta *delta, const struct startup *startup,
              const struct pool_rates *pool);
