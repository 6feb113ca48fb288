/* A cluster, read from the agents' and kube-state-metrics' series in Prometheus. */
#pragma once

#include "model/pack/cluster.h"
#include "source/client/client.h"

struct cluster_query {
    struct client_options prometheus;
    uint64_t window;
    const char *selector; /* NULL, or label matchers to add to every series */
};

/*
 * Fills an empty cluster, which the caller frees even after a failure. `time` is the
 * window's end on Prometheus's clock, in nanoseconds since the epoch.
 */
int cluster_read(const struct cluster_query *query, struct cluster *cluster, uint64_t *time,
                 struct error *error);
